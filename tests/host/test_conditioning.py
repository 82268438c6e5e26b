"""What each public model is given, against the stock nodes, diffusers or its authors' rules, tiny and at full size."""

from dataclasses import replace
from fractions import Fraction
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from diffusers import WanVACEPipeline

from fw_core.errors import FilmWeaverError
from fw_core.media.pictures import to_floats
from fw_core.store.digest import digest
from fw_core.store.footage import as_shot, store_frames
from tests.host.in_process import WAN_LAYER, job, lora, picture

# The real length and the real size apart, since together they take a CPU minutes for each encode.
WAN_SIZES = pytest.mark.parametrize("size", [(32, 16, 81), (832, 480, 21)], ids=["81 frames", "832x480"])
ENCODED = {}


@pytest.fixture(autouse=True)
def like_a_node():
    with torch.inference_mode():
        yield


def stock(module, node, **inputs):
    return getattr(import_module(f"comfy_extras.{module}"), node).execute(**inputs).result


def loaded(host, name, size, monkeypatch, **changes):
    """Its VAE remembers what it has encoded, since at full size even a tiny one is slow."""
    backbone = host.load(name, width=size[0], height=size[1], clip_frames=size[2], **changes)
    encode, family = backbone.vae.encode, type(backbone.vae.first_stage_model).__name__

    def remembering(pixels):
        key = digest(family, (pixels * 510).round())  # whole and half grey levels, less rounding error
        ENCODED[key] = ENCODED[key] if key in ENCODED else encode(pixels)
        return ENCODED[key].clone()

    monkeypatch.setattr(backbone.vae, "encode", remembering)
    return backbone


def frames(count, size, first=100):
    return to_floats([picture(first + index, *size[:2]) for index in range(count)])


def past_of(store, pictures, fps, sound=None, latents=None):
    shot = as_shot(store, store_frames(store, pictures, Fraction(fps), sound))
    if latents:
        store.put("1" * 32, latents)
        shot = replace(shot, chunks=(replace(shot.chunks[0], sound=None, latents="1" * 32),))
    return shot


def same(ours, theirs):
    """Nests of tensors and plain values."""
    if getattr(ours, "is_nested", False):
        same(ours.unbind(), theirs.unbind())
    elif isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        same(list(ours.values()), [theirs[key] for key in ours])
    elif isinstance(ours, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            same(*pair)
    elif isinstance(ours, torch.Tensor):
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    else:
        assert ours == theirs


def text(backbone, prompt):
    return backbone.clip.encode_from_tokens_scheduled(backbone.clip.tokenize(prompt))


def model_input(backbone, name, conditioning, latent):
    """What the transformer gets, after the host has normalised it."""
    model = backbone.sampler.experts[0].model
    return model.extra_conds(**conditioning[0][1], noise=latent["samples"], device="cpu")[name].cond


@WAN_SIZES
def test_vace_with_one_reference_is_the_stock_node(host, store, size, monkeypatch):
    vace, (width, height, length) = loaded(host, "vace", size, monkeypatch), size
    past, mask = frames(14, size), (torch.arange(length) >= 13).float().view(-1, 1, 1).expand(-1, height, width)
    ours = vace.conditioning(job(vace, store, "a fox", [picture(1, width, height)], past_of(store, past, 16)))
    sizes = {"width": width, "height": height, "length": length, "batch_size": 1, "strength": 1.0}
    control = {"control_video": past[1:], "control_masks": mask, "reference_image": frames(1, size, 1)}
    prompts = {"positive": text(vace, "a fox"), "negative": text(vace, "bad")}
    same(ours, stock("nodes_wan", "WanVaceToVideo", vae=vace.vae, **prompts, **sizes, **control)[:3])


@WAN_SIZES
def test_vace_with_three_references_is_diffusers(host, store, size, monkeypatch):
    vace, (width, height, length) = loaded(host, "vace", size, monkeypatch), size
    narrow = picture(3, width // 2, height)
    positive, _, latent = vace.conditioning(
        job(
            vace,
            store,
            "a fox",
            [picture(1, width, height), picture(2, width, height), narrow],
            past_of(store, frames(14, size), 16),
        )
    )

    statistics = import_module("comfy.latent_formats").Wan21()
    config = SimpleNamespace(
        z_dim=16,
        latents_mean=statistics.latents_mean.flatten().tolist(),
        latents_std=statistics.latents_std.flatten().tolist(),
    )
    pipeline = SimpleNamespace(
        vae=SimpleNamespace(
            dtype=torch.float32,
            config=config,
            encode=lambda video: SimpleNamespace(latents=vace.vae.encode(video[0].permute(1, 2, 3, 0) / 2 + 0.5)),
        ),
        transformer=SimpleNamespace(config=SimpleNamespace(patch_size=(1, 2, 2))),
        vae_scale_factor_temporal=4,
        vae_scale_factor_spatial=8,
    )
    video, mask = torch.zeros(1, 3, length, height, width), torch.ones(1, 1, length, height, width)
    video[0, :, :13], mask[:, :, :13] = frames(14, size)[1:].permute(3, 0, 1, 2) * 2 - 1, 0
    on_white = np.pad(narrow, ((0, 0), (width // 4, width // 4), (0, 0)), constant_values=255)
    # diffusers puts each in front of the last, where the authors keep the order given.
    references = [list(torch.cat([frames(2, size, 1), to_floats([on_white])]).permute(0, 3, 1, 2).flip(0) * 2 - 1)]
    theirs = [
        WanVACEPipeline.prepare_video_latents(pipeline, video, mask, references, device="cpu"),
        WanVACEPipeline.prepare_masks(pipeline, mask, references),
    ]
    same(model_input(vace, "vace_context", positive, latent)[:, 0], torch.cat(theirs, 1))
    assert latent["samples"].shape == (1, 16, 3 + (length + 3) // 4, height // 8, width // 8)


@WAN_SIZES
def test_storymem_is_its_keyframes_and_then_the_stock_image_node(host, store, size, monkeypatch):
    storymem, (width, height, length) = loaded(host, "storymem", size, monkeypatch), size
    keyframes, past = [picture(seed, width, height) for seed in (1, 2, 3)], frames(6, size)
    positive, _, latent = storymem.conditioning(job(storymem, store, "a fox", keyframes, past_of(store, past, 16)))
    given = model_input(storymem, "c_concat", positive, latent)

    sizes = {"width": width, "height": height, "length": length, "batch_size": 1}
    prompts = {"positive": text(storymem, "a fox"), "negative": text(storymem, "bad")}
    plain, _, empty = stock("nodes_wan", "WanImageToVideo", vae=storymem.vae, start_image=past[1:], **prompts, **sizes)
    same(given[:, :, 3:], model_input(storymem, "c_concat", plain, empty))
    stills = torch.cat([storymem.vae.encode(still[None]) for still in frames(3, size, 1)], 2)
    same(given[:, 4:, :3], import_module("comfy.latent_formats").Wan21().process_in(stills))
    assert given[0, :4].amin((2, 3)).tolist() == [[1] * 5 + [0] * (given.shape[2] - 5)] * 4


@pytest.mark.parametrize(("length", "height", "width"), [(8, 4, 6), (24, 60, 104)])
def test_storymems_keyframes_sit_five_apart_before_the_clip(host, length, height, width):
    model = host.parts("wan_i2v").model
    patched = host.module("storymem").with_keyframe_times(model, 3).get_model_object("diffusion_model.rope_encode")
    times = torch.tensor([-15.0, -10, -5, *range(length - 3)])
    places = torch.cartesian_prod(times, torch.arange(height / 2), torch.arange(width / 2))
    same(patched(length, height, width), model.model.diffusion_model.rope_embedder(places[None]).movedim(1, 2))
    assert not model.object_patches


@pytest.mark.parametrize(("prefix", "scale"), [("base_model.model.", 11.3137), ("", 11.3137), ("diffusion_model.", 1)])
def test_storymems_raw_lora_is_renamed_and_scaled_and_a_converted_one_is_not(host, prefix, scale):
    layer, model = "blocks.0.self_attn.v", import_module("tests.host.tiny_pack.families").FAMILIES["wan_i2v"]().model
    weights = lora(*WAN_LAYER, rank=128, prefix=prefix)
    patched = host.module("storymem").with_lora(model, "memory", weights, 1.0)
    key = f"diffusion_model.{layer}.weight"
    change = import_module("comfy.lora").calculate_weight(patched.patches[key], torch.zeros(24, 24), key)
    same(change, scale * weights[f"{prefix}{layer}.lora_B.weight"] @ weights[f"{prefix}{layer}.lora_A.weight"])


def test_a_lora_that_matches_nothing_is_refused(host):
    with pytest.raises(FilmWeaverError, match="No weight in other fits"):
        host.module("storymem").with_lora(host.parts("wan_i2v").model, "other", lora("double_blocks.0.qkv", 24), 1.0)


@WAN_SIZES
def test_svi_is_the_anchor_then_the_last_raw_latent_then_normalised_zeros(host, store, size, monkeypatch):
    svi, last = loaded(host, "svi", size, monkeypatch), torch.randn(1, 16, 3, size[1] // 8, size[0] // 8)
    positive, _, latent = svi.conditioning(
        job(svi, store, past=past_of(store, frames(9, size), 16, latents={"video": last}))
    )
    given, normalised = (
        model_input(svi, "c_concat", positive, latent),
        import_module("comfy.latent_formats").Wan21().process_in,
    )
    same(given[:, 4:, :2], normalised(torch.cat([svi.vae.encode(frames(1, size)), last[:, :, -1:]], 2)))
    assert given[:, 4:, 2:].abs().max() < 1e-6
    assert given[0, :4].amax((2, 3)).tolist() == [[1] + [0] * (size[2] // 4)] * 4


@pytest.mark.parametrize("size", [(32, 32, 39), (864, 480, 124)], ids=["tiny", "864x480"])
def test_h3s_references_are_the_stock_nodes_and_its_past_is_the_end_of_its_latents(host, store, size, monkeypatch):
    h3, nodes = loaded(host, "h3", size, monkeypatch), "nodes_minimax_h3"
    sizes, prompt = {"width": size[0], "height": size[1], "length": size[2]}, "detailed_description: a fox"
    video, sound = (
        torch.randn_like(part) for part in stock(nodes, "EmptyMiniMaxH3LatentAV", **sizes)[0]["samples"].unbind()
    )
    past = past_of(store, frames(22, (32, 32)), 24, latents={"video": video, "sound": sound})
    positive, _, latent = h3.conditioning(job(h3, store, prompt, [picture(1, 416, 240), picture(2, 64, 96)], past))
    pictures, sounds = positive[0][1].pop("minimax_keyframes")

    images = {"ref_image_0": frames(1, (416, 240), 1), "ref_image_1": frames(1, (64, 96), 2)}
    parts = {"clip": h3.clip, "vae": h3.vae, "audio_vae": h3.audio_vae}
    same(
        (positive, latent),
        stock(nodes, "MiniMaxH3ReferenceToVideo", prompt=prompt, ref_images=images, **parts, **sizes),
    )
    same(pictures, {"resolved_frame_index": 0, "latent": video[:, :, -7:]})
    # The last 22 frames start at sound latent 170 of a 124-frame clip, and a third past latent 28 of a 39-frame one.
    first, late = {124: (170, 0), 39: (29, 0.4)}[size[2]]
    same(sounds, {"resolved_frame_index": late, "audio_latent": sound[..., first:]})


def test_h3s_slice_of_latents_is_what_the_stock_guide_encodes(host, store, monkeypatch):
    h3, clip = loaded(host, "h3", (32, 32, 124), monkeypatch), frames(124, (32, 32))
    latents = {"video": h3.vae.encode(clip), "sound": torch.zeros(1, 32, 2, 207)}
    carried, _, latent = h3.conditioning(job(h3, store, past=past_of(store, clip, 24, latents=latents)))
    (guided,) = stock(
        "nodes_minimax_h3",
        "MiniMaxH3AddGuide",
        positive=text(h3, "a"),
        latent=latent,
        frame_idx=0,
        vae=h3.vae,
        image=clip[-22:],
    )
    encoded = h3.conditioning(job(h3, store, past=past_of(store, clip, 24)))[0]
    same(
        [carried[0][1]["minimax_keyframes"][:1], encoded[0][1]["minimax_keyframes"]],
        [guided[0][1]["minimax_keyframes"]] * 2,
    )


@pytest.mark.parametrize("size", [(64, 64, 41), (768, 448, 121)], ids=["tiny", "768x448"])
def test_ltx_is_the_stock_nodes_as_the_ingredients_template_wires_them(host, store, size, monkeypatch):
    ltx, (width, height, length) = loaded(host, "ltx", size, monkeypatch), size
    tone = torch.sin(torch.arange(52000) / 9).expand(2, -1) / 2
    past, prompt = (
        past_of(store, frames(26, size), 24, (tone, 48000)),
        "Reference sheet: a fox. Generated video: it runs.",
    )
    keyframes = [picture(1), picture(2)]
    asked = job(ltx, store, prompt, keyframes, past)
    positive, negative, latent = ltx.conditioning(asked)

    prompts = stock(
        "nodes_lt", "LTXVConditioning", positive=text(ltx, prompt), negative=text(ltx, prompt), frame_rate=24
    )
    (video,) = stock("nodes_lt", "EmptyLTXVLatentVideo", width=width, height=height, length=length)
    (video,) = stock(
        "nodes_lt", "LTXVImgToVideoInplace", vae=ltx.vae, image=frames(26, size)[1:], latent=video, strength=1.0
    )
    sheet = to_floats(asked.references * length)
    guide = {"vae": ltx.vae, "latent": video, "image": sheet, "frame_idx": 0, "strength": 1.0}
    *prompts, video = stock("nodes_lt", "LTXVAddGuide", positive=prompts[0], negative=prompts[1], **guide)
    same([positive, negative], prompts)
    same([latent[key].unbind()[0] for key in ("samples", "noise_mask")], [video["samples"], video["noise_mask"]])

    # 25 frames are 26 of sound's latents, at 25 a second.
    audio = {"waveform": asked.past.sound(25)[None], "sample_rate": 48000}
    (heard,) = stock("nodes_lt_audio", "LTXVAudioVAEEncode", audio=audio, audio_vae=ltx.audio_vae)
    sound, mask = (latent[key].unbind()[1] for key in ("samples", "noise_mask"))
    same(sound[:, :, :26], heard["samples"][:, :, :26])
    assert mask[0, 0, :, 0].tolist() == [0] * 26 + [1] * (sound.shape[2] - 26)
    assert ltx.audio_vae.decode(sound).shape[1] / 16000 >= length / 24  # so no join has a gap


@pytest.mark.parametrize(("name", "dropped"), [("vace", 13), ("storymem", 5), ("svi", 4), ("h3", 22), ("ltx", 25)])
def test_a_join_drops_exactly_the_frames_and_sound_that_repeat_the_past(host, store, name, dropped):
    backbone = host.load(name)
    past = past_of(store, frames(30, (backbone.width, backbone.height)), backbone.description.format.fps)
    asked = job(backbone, store, references=[picture(1)], past=past)
    latents = backbone.sample(asked, lambda _: None)
    whole, new = backbone.vae.decode(latents["video"])[0], backbone.decode(asked, latents)
    assert len(whole) == backbone.length and new.frames.equal(whole[dropped:])
    if new.sound:
        waveform, rate = new.sound
        assert waveform.equal(backbone.audio_vae.decode(latents["sound"])[0].T[:, round(dropped / 24 * rate) :])
