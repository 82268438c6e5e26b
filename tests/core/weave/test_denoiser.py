"""Our driver against diffusers' own forward pass, blocks, processor and RoPE."""

import pytest
import torch
from diffusers import HunyuanVideoTransformer3DModel
from diffusers.models.embeddings import get_1d_rotary_pos_embed

from fw_core.weave.denoiser import Denoiser
from fw_core.weave.hunyuan.diffusers_driver import DiffusersDriver
from fw_core.weave.kv_cache import KVRecorder
from fw_core.weave.layout import context_tokens, join, pack, unpack
from fw_core.weave.recipe import Recipe
from tests import tiny

KEYFRAMES, PAST, CHUNK, TEXT = tiny.latents(3, 0), tiny.latents(19, 1), tiny.latents(6, 2), tiny.text()
GUIDANCE = torch.tensor([6000.0])


def stock_pass(timestep, cached):
    """Context, chunk and text in one sequence. If `cached`, the context is at timestep 0 and sees only itself."""
    plain = tiny.transformer()
    model = HunyuanVideoTransformer3DModel.from_config(plain.config, image_condition_type="token_replace").eval()
    model.load_state_dict(plain.state_dict())
    context = context_tokens(KEYFRAMES, PAST, -21)
    tokens, count = join([context, pack(CHUNK, 1)]), len(context)
    tables = [
        get_1d_rotary_pos_embed(width, tokens.positions[:, axis], 256, use_real=True)
        for axis, width in enumerate((16, 56, 56))
    ]
    rope = tuple(torch.cat(parts, 1) for parts in zip(*tables, strict=True))
    vector, at_zero = model.time_text_embed(timestep, TEXT.pooled, GUIDANCE)
    picture, words = model.x_embedder(tokens.patches), model.context_embedder(TEXT.tokens, timestep)
    mask = torch.ones(1, 1, len(tokens) + 5, len(tokens) + 5, dtype=torch.bool)
    mask[:, :, :count, count:] = not cached
    for block in [*model.transformer_blocks, *model.single_transformer_blocks]:
        picture, words = block(picture, words, vector, mask, rope, at_zero if cached else vector, count)
    patches = model.proj_out(model.norm_out(picture, vector))[:, count:]
    return unpack(patches.unflatten(2, (16, 2, 2)).transpose(1, 2), CHUNK)


def test_with_no_context_it_is_stock_hunyuan_video():
    opening, timestep = tiny.latents(7, 3), torch.tensor([640.0])
    stock = tiny.transformer()(opening, timestep, TEXT.tokens, torch.ones(1, 5), TEXT.pooled, GUIDANCE).sample
    ours = Denoiser(Recipe(), None, None)(DiffusersDriver(tiny.transformer()), opening, timestep, TEXT)
    print("difference", (ours - stock).abs().max())
    assert (ours - stock).abs().max() < 1e-4


@pytest.mark.parametrize("attention", ["cached", "joint"])
@torch.no_grad()
def test_each_attention_form_equals_one_stock_pass_over_everything(attention):
    denoiser, driver = Denoiser(Recipe(attention=attention), KEYFRAMES, PAST), DiffusersDriver(tiny.transformer())
    for timestep in torch.tensor([[1000.0], [510.0], [30.0]]):
        ours = denoiser(driver, CHUNK, timestep, TEXT)
        print("difference", (ours - stock_pass(timestep, attention == "cached")).abs().max())
        assert (ours - stock_pass(timestep, attention == "cached")).abs().max() < 1e-4
        assert (ours - stock_pass(timestep, attention != "cached")).abs().max() > 1e-2


def test_cached_attention_passes_the_context_once_a_chunk():
    lengths, driver = [], DiffusersDriver(tiny.transformer())
    driver.register_forward_pre_hook(lambda _, arguments: lengths.append(len(arguments[0])))
    denoiser = Denoiser(Recipe(), KEYFRAMES, PAST)
    for timestep in torch.tensor([[900.0], [500.0], [100.0]]):
        denoiser(driver, CHUNK, timestep, TEXT)
    assert lengths == [denoiser.context_length, 90, 90, 90]


def test_an_x0_model_gives_the_velocity_towards_its_output():
    clean = tiny.latents(6, 5)
    velocity = Denoiser(Recipe(prediction="x0"), None, None)(
        lambda *_: pack(clean, 0).patches, CHUNK, torch.tensor([250.0]), TEXT
    )
    torch.testing.assert_close(CHUNK - 0.25 * velocity, clean)


def test_keys_and_values_past_the_budget_on_the_card_go_to_main_memory():
    class OnCard(torch.Tensor):
        def cpu(self):
            return self.as_subclass(torch.Tensor)

    record, heads = KVRecorder(kv_budget_bytes=2.5 * 2 * 4 * 6), torch.zeros(1, 1, 3, 2).as_subclass(OnCard)
    for block in range(4):
        with record.at(block) as attended:
            attended(heads, heads, slice(None))
    assert [isinstance(keys, OnCard) for keys, _ in record.blocks.values()] == [True, True, False, False]
