"""A chunk on the paper's backbone, beside the paper's joint pass, stock HunyuanVideo and FramePack-F1."""

import gc
from importlib import import_module
from math import ceil

import torch
from diffusers import HunyuanVideoFramepackTransformer3DModel

from benchmarks.speed import host
from benchmarks.speed.hunyuan import Run, Size, chunk_seconds, on_host, shared_sampler, stock_loaded
from benchmarks.speed.rows import compare, state
from fw_core.sampling.backbone import OnStep
from fw_core.weave.backbone import Start
from fw_core.weave.hunyuan import defaults
from fw_core.weave.hunyuan.diffusers_driver import DiffusersDriver, build_transformer
from fw_core.weave.hunyuan.diffusers_sampler import DiffusersSampler
from fw_core.weave.layout import CHUNK_LATENTS
from fw_core.weave.recipe import Attention

_FRAMES = 24
_STOCK_LATENTS = 33
_STOCK_FRAMES = 129
_F1_LATENTS = 9
_F1_FRAMES = 36
_SIGLIP = (729, 1152)
_REFINER_BLOCKS = 2


def operations(size: Size, queries: int, context: int = 0) -> float:
    """Counts a chunk's FLOPs. Each step has these picture tokens and the text, and the `context` passes once."""
    width = size.architecture.width
    blocks = size.architecture.double_blocks + size.architecture.single_blocks

    def a_block(queries: int, keys: int) -> int:
        return 24 * width**2 * queries + 4 * width * queries * keys

    queries += size.words
    step = blocks * a_block(queries, queries + context) + _REFINER_BLOCKS * a_block(size.words, size.words)
    return defaults.STEPS * step + blocks * a_block(context, context)


def _f1_tokens(size: Size) -> int:
    rows = size.height // 16
    columns = size.width // 16
    pooled = ceil(rows / 2) * ceil(columns / 2) + 4 * ceil(rows / 4) * ceil(columns / 4)
    return (_F1_LATENTS + 2) * size.tokens + pooled + _SIGLIP[0]


def measured(name: str, run: Run) -> float:
    """The seconds of a chunk. On a GPU it also prints the peak memory."""
    if not torch.cuda.is_available():
        return chunk_seconds(run)
    torch.cuda.reset_peak_memory_stats()
    taken = chunk_seconds(run)
    state(f"Peak memory on the card: {name}", f"{torch.cuda.max_memory_allocated() / 1e9:.1f} GB")
    return taken


def in_the_host(size: Size) -> tuple[float, float, float]:
    """The seconds of 24 frames in the host, on one model: cached, joint, and stock HunyuanVideo."""
    model = stock_loaded(size.host_weights(), size.dtype)
    text = size.text()

    def stock(steps: int, on_step: OnStep) -> object:
        prompt = [[text.tokens, {"pooled_output": text.pooled, "guidance": defaults.GUIDANCE}]]
        return shared_sampler(model, steps)(prompt, prompt, {"samples": 0 * size.latents(_STOCK_LATENTS)}, 0, on_step)

    cached, joint = (
        measured(f"nodes, {attention}", on_host(size, model, attention)) for attention in ("cached", "joint")
    )
    return cached, joint, measured("stock at 129 frames", stock) * _FRAMES / _STOCK_FRAMES


def in_diffusers(size: Size) -> tuple[float, float, float]:
    """The seconds of 24 frames on diffusers: cached, joint, and FramePack-F1 with the same blocks' weights."""
    sizes = size.architecture
    with torch.device("meta"):
        plain = build_transformer(sizes)
        f1 = HunyuanVideoFramepackTransformer3DModel(
            num_layers=sizes.double_blocks,
            num_single_layers=sizes.single_blocks,
            has_image_proj=True,
            image_proj_dim=_SIGLIP[1],
            has_clean_x_embedder=True,
        )
    weights = size.filled(f1.state_dict())
    f1.load_state_dict(weights, assign=True)
    plain.load_state_dict({name: weights[name] for name in plain.state_dict()}, assign=True)
    driver = DiffusersDriver(plain)
    text = size.text()

    def ours(attention: Attention) -> Run:
        return lambda steps, on_step: DiffusersSampler(lambda: driver, "", steps, defaults.SHIFT)(
            size.denoiser(attention), Start(size.latents(CHUNK_LATENTS)), text, 0, on_step
        )

    tensors = {
        "hidden_states": size.latents(_F1_LATENTS),
        "timestep": torch.tensor([500.0]),
        "encoder_hidden_states": text.tokens,
        "encoder_attention_mask": torch.ones(1, size.words),
        "pooled_projections": text.pooled,
        "image_embeds": torch.randn(1, *_SIGLIP),
        "guidance": torch.tensor([10000.0]),
        "latents_clean": size.latents(2),
        "latents_history_2x": size.latents(2),
        "latents_history_4x": size.latents(16),
    }
    given = {name: tensor.to(size.device, size.dtype) for name, tensor in tensors.items()}
    given["encoder_attention_mask"] = given["encoder_attention_mask"].bool()
    times = {"": range(20, 29), "_clean": (0, 19), "_history_2x": (17, 18), "_history_4x": range(1, 17)}
    given |= {f"indices_latents{name}": torch.tensor(indices) for name, indices in times.items()}

    def framepack(steps: int, on_step: OnStep) -> None:
        for _ in range(steps):
            f1(**given)
            on_step(None)

    cached, joint = (measured(f"command line, {attention}", ours(attention)) for attention in ("cached", "joint"))
    return cached, joint, measured("FramePack-F1", framepack) * _FRAMES / _F1_FRAMES


@torch.inference_mode()
def main() -> None:
    """Prints each comparison, with the ratio that a count of operations predicts."""
    host.enter(highvram=True, use_pytorch_cross_attention=True)
    size = Size.here()
    chunk = CHUNK_LATENTS * size.tokens
    context = size.denoiser("cached").context_length
    count = operations(size, chunk, context)
    by_count = {
        "joint": operations(size, chunk + context) / count,
        "stock": operations(size, _STOCK_LATENTS * size.tokens) * _FRAMES / _STOCK_FRAMES / count,
        "f1": operations(size, _f1_tokens(size)) * _FRAMES / _F1_FRAMES / count,
    }

    def row(work: str, ours: float, theirs: float, peer: str) -> None:
        compare(f"{work} ({by_count[peer]:.2f}x by count)", ours, theirs)

    nodes, joint, stock = in_the_host(size)
    row("A chunk in the nodes, against the joint pass", nodes, joint, "joint")
    row("24 frames in the nodes, against stock HunyuanVideo", nodes, stock, "stock")
    import_module("comfy.model_management").current_loaded_models.clear()
    gc.collect()
    headless, joint, f1 = in_diffusers(size)
    row("A chunk on the command line, against the joint pass", headless, joint, "joint")
    row("24 frames on the command line, against FramePack-F1", headless, f1, "f1")
    row("24 frames in the nodes, against FramePack-F1", nodes, f1, "f1")


if __name__ == "__main__":
    main()
