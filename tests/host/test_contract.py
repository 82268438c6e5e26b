"""What every backbone must do, on tiny random weights of the real classes, through the host's real sampler."""

import gc
import re
import sys
import weakref
from dataclasses import replace
from fractions import Fraction
from functools import partial
from importlib import import_module
from itertools import groupby
from pathlib import Path
from types import CodeType

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import Mode, ShotCache, TemporalCache
from fw_core.film.footage import Still
from fw_core.media.pictures import from_floats
from fw_core.sampling import backbone
from fw_core.sampling.chunking import chunk_lengths
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.script.formats.reading import read_script
from fw_core.script.production import Production
from fw_core.script.running import Observer, run
from fw_core.script.timing import beat_starts
from fw_core.store.footage import store_frames
from tests.host.in_process import WAN_LAYER, lora, picture
from tests.painter import ColourClip
from tools.paths import PACK

Model = partial(backbone.Model, correct_drift=False)  # random weights draw noise, which has no colour to hold
# Frames a second, modes, and whether it makes sound.
BACKBONES = {
    "demo": (24, {1, 2, 3, 4}, False),
    "hunyuan": (24, {1, 2, 3, 4}, False),
    "vace": (16, {1, 2, 3, 4}, False),
    "storymem": (16, {1, 2, 3, 4}, False),
    "svi": (16, {2, 4}, False),
    "h3": (24, {1, 2, 3, 4}, True),
    "ltx": (24, {1, 2, 3, 4}, True),
    "wan": (16, {2}, False),
    "h3_fl2va": (24, {1, 2}, True),
}


def references(store, *seeds):
    return ShotCache().with_references([store.put_image(picture(seed)) for seed in seeds])


def footage(store, seed, frames, fps):
    pictures = torch.tensor(np.array([picture(seed + index) for index in range(frames)])) / 255
    tone = torch.sin(torch.arange(round(frames / fps * 8000)) * (0.2 + seed / 500))[None] / 2
    return TemporalCache(store_frames(store, pictures, Fraction(fps), (tone, 8000)))


def newest(store, done):
    return store.tensors(done.shot.chunks[-1].latents)["video"]


def test_every_backbone_is_under_contract(host):
    assert set(import_module(host.module("demo").__package__.removesuffix("backbones") + "model").BACKBONES) == set(
        BACKBONES
    )


@pytest.mark.parametrize("mode", Mode)
@pytest.mark.parametrize("name", BACKBONES)
def test_each_mode_gives_exact_frames_and_heeds_each_cache(host, store, name, mode):
    (fps, modes, has_sound), model = BACKBONES[name], Model(host.load(name))

    def made(seconds, shot_seed=1, past_seed=100):
        shot = references(store, shot_seed) if mode in (3, 4) else None
        past = footage(store, past_seed, 30, fps) if mode in (2, 4) else None
        return render(model, store, Request("a fox", seconds, 0, shot, past))

    if mode not in modes:
        with pytest.raises(FilmWeaverError, match=f"cannot run mode {mode.value}.*(storymem or vace|choose h3)"):
            made(1)
        return
    done = made(2)
    frames = 2 * fps + 30 * (mode in (2, 4))
    assert (done.mode, done.shot.format.fps, done.shot.frames) == (mode, fps, frames)
    assert done.sampled >= 2  # so there was a join
    assert len(list(store.frames(done.shot))) == frames
    sound = np.concatenate(list(store.sound(done.shot)))
    assert len(sound) == frames * 48000 // fps
    assert sound[-48000:].any() == has_sound
    assert made(2).sampled == 0
    if mode in (3, 4):
        assert not newest(store, made(0.25)).equal(newest(store, made(0.25, shot_seed=2)))
    if mode in (2, 4):
        assert not newest(store, made(0.25)).equal(newest(store, made(0.25, past_seed=200)))


@pytest.mark.parametrize("name", BACKBONES)
def test_a_still_or_a_few_frames_can_be_continued_and_the_sampled_past_is_heeded(host, store, name):
    model, fps = Model(host.load(name)), BACKBONES[name][0]
    starts = [TemporalCache(Still(store.put_image(picture(3)))), footage(store, 0, 3, fps), footage(store, 0, 10, fps)]
    shots = [render(model, store, Request("a fox", 0.25, 0, temporal_cache=start)).shot for start in starts]
    assert [len(list(store.frames(shot))) for shot in shots] == [held + fps // 4 for held in (1, 3, 10)]
    # Two takes from one start differ only in what was sampled.
    takes = shots[0], render(model, store, Request("a fox", 0.25, 1, temporal_cache=starts[0])).shot
    pasts = [TemporalCache(replace(take, frames=take.stored_frames)) for take in takes]
    first, second = (
        newest(store, render(model, store, Request("a fox", 0.25, 0, temporal_cache=past))) for past in pasts
    )
    assert not first.equal(second)


@pytest.mark.parametrize("name", BACKBONES)
def test_a_backbone_is_freed_as_soon_as_its_script_is_done(host, store, name):
    """If a clone and its parent wait for the garbage collector, the host takes their model for a leak."""
    model = Model(host.load(name, steps=1))
    backbone = weakref.ref(model.backbone)
    (plan,) = read_script("shots: [{image: a.png, prompt: a fox, seconds: 0.25}]")
    gc.disable()
    try:
        list(run(Production(model, store, None, plan, {"a.png": store.put_image(picture(3))})))
        del model
        assert backbone() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("name", BACKBONES)
def test_a_script_changes_prompt_near_each_beat_and_when_the_plan_says(host, store, name):
    model, fps = Model(host.load(name, steps=1)), BACKBONES[name][0]
    beats = "[{prompt: a fox, seconds: 0.8}, {prompt: an owl, seconds: 0.7}, {prompt: a hare, seconds: 0.75}]"
    (plan,) = read_script(f"shots: [{{image: a.png, beats: {beats}}}]")
    production = Production(model, store, None, plan, {"a.png": store.put_image(picture(3))})
    (card,) = run(production)
    assert len(list(store.frames(card.keyed.shot))) == 2.25 * fps
    assert card.take.starts[1:] == beat_starts(model.backbone, plan.shots[0], production.timings[1].beat_ends)[1:]
    step = model.backbone.chunk_frames(30, 0).step
    assert card.take.starts[1:] == pytest.approx([0.8 * fps, 1.5 * fps], abs=step / 2 + 0.5)


@pytest.mark.parametrize("name", BACKBONES)
def test_its_most_references_are_taken_and_one_more_is_refused(host, store, name):
    model, past = Model(host.load(name, steps=1)), TemporalCache(Still(store.put_image(picture(3))))
    most = model.backbone.description.max_references
    assert (
        len(render(model, store, Request("a fox", 0.25, 0, references(store, *range(most)), past)).references) == most
    )
    with pytest.raises(FilmWeaverError, match=f"takes {most}. Remove 1" if most else "cannot run mode 4"):
        render(model, store, Request("a fox", 0.25, 0, references(store, *range(most + 1)), past))


@pytest.mark.parametrize("name", ["h3", "svi"])
def test_latent_carry_never_encodes_its_own_pictures_again(host, store, name, monkeypatch):
    loaded, start = host.load(name), TemporalCache(Still(store.put_image(picture(3))))
    shot = render(Model(loaded), store, Request("a fox", 0.25, 0, temporal_cache=start)).shot
    monkeypatch.setattr(loaded.vae, "encode", lambda _: pytest.fail("a round trip"))
    assert render(Model(loaded), store, Request("a fox", 3, 0, temporal_cache=TemporalCache(shot))).sampled >= 2


def test_svi_extends_a_shot_that_storymem_opened(host, store):
    opened = render(Model(host.load("storymem")), store, Request("a fox", 1, 0, references(store, 1))).shot
    assert (
        render(Model(host.load("svi")), store, Request("a fox", 1, 0, temporal_cache=TemporalCache(opened))).shot.frames
        == 32
    )


WRONG = [
    ("vace", lambda host: {"model": host.parts("wan_t2v").model}, "`model`.*a Wan VACE model"),
    ("vace", lambda host: {"vae": host.parts("hunyuan").vae}, "`vae`.*Wan 2.1 VAE"),
    ("vace", lambda host: {"clip": host.parts("h3").clip}, "`clip`.*type wan"),
    ("vace", lambda host: {"clip_frames": 80}, "Set `clip_frames` to 77"),
    ("hunyuan", lambda host: {"vae": host.parts("vace").vae}, "HunyuanVideo's VAE"),
    ("storymem", lambda host: {"high_noise": host.parts("wan_t2v").model}, "I2V's high noise expert"),
    ("storymem", lambda host: {"low_noise": host.parts("wan_i2v").model}, "wired twice"),
    ("storymem", lambda host: {"low_noise_lora": "high.safetensors"}, "LoRAs are the same"),
    ("storymem", lambda host: {"text_low_noise": None}, "Only one T2V expert"),
    ("svi", lambda host: {"low_noise": host.parts("wan_i2v").second}, "no LoRA"),
    ("h3", lambda host: {"audio_vae": host.parts("h3").vae}, "H3's audio VAE"),
    ("h3", lambda host: {"model": host.parts("ltx").model}, "Wire MiniMax H3"),
    ("h3", lambda host: {"width": 48}, "multiple of 32"),
    ("ltx", lambda host: {"sheet_model": host.parts("ltx").model}, "Ingredients LoRA"),
    ("ltx", lambda host: {"audio_vae": host.parts("h3").audio_vae}, "LTX-2's audio VAE"),
]


@pytest.mark.parametrize(("name", "changes", "message"), WRONG)
def test_a_wrong_pairing_is_refused_as_it_loads(host, name, changes, message):
    with pytest.raises(FilmWeaverError, match=message):
        host.load(name, **changes(host))


def test_without_their_optional_models_storymem_and_ltx_declare_fewer_modes(host):
    assert host.load("storymem", text_high_noise=None, text_low_noise=None).description.modes == {2, 3, 4}
    assert host.load("ltx", sheet_model=None).description.modes == {1, 2}


@pytest.mark.parametrize(("sampler", "tolerance"), [("euler", 1e-4), ("uni_pc", 0.25)])
def test_two_experts_split_one_schedule(host, store, sampler, tolerance):
    """At shift 8 the second takes the last of four steps. UniPC starts afresh there, so it only comes close."""

    def latents(**changes):
        recipe = {"recipe": "standard", "steps": 4, "cfg": 1.0, "sampler": sampler, "scheduler": "simple"}
        return newest(store, render(Model(host.load("vace", recipe=recipe, **changes)), store, Request("a fox", 1, 0)))

    parts = host.parts("vace")
    errors = [(latents(low_noise=model) - latents()).std() / latents().std() for model in parts[:2]]
    print(errors)
    assert errors[0] < tolerance < errors[1]


def test_each_setting_and_edge_reaches_the_result(host, store):
    def latents(**changes):
        return newest(store, render(Model(host.load("vace", **changes)), store, Request("a fox", 1, 0)))

    model = host.parts("vace").model
    shifted = import_module("comfy_extras.nodes_model_advanced").ModelSamplingSD3().patch(model, 2.0)[0]
    for changes in (
        {"negative": "worse"},
        {"model": shifted},
        {"model": host.with_lora(model, lora(*WAN_LAYER))},
        {"edges": {"sigmas": torch.tensor([1.0, 0.4, 0.0])}},
        {"edges": {"sampler": import_module("comfy.samplers").sampler_object("heun")}},
    ):
        assert not latents(**changes).equal(latents()), changes


def test_a_model_that_cannot_be_read_gets_fresh_keys_and_a_notice(host):
    known = host.parts("vace").model
    unknown = known.clone()
    unknown.add_patches({f"diffusion_model.{WAN_LAYER[0]}.weight": object()})
    for model, stable in ((known, True), (unknown, False)):
        first, second = (host.wiring({"model": model}) for _ in range(2))
        assert (first.identity("model") == second.identity("model")) == stable
        assert any("cannot be identified" in notice for notice in first.notices) != stable


def test_a_sigmas_edge_is_left_as_it_came(host, store):
    sigmas = torch.tensor([1.0, 0.8, 0.5, 0.0])
    render(Model(host.load("vace", edges={"sigmas": sigmas})), store, Request("a fox", 1, 0))
    assert sigmas[-1] == 0


@pytest.mark.parametrize("name", BACKBONES)
def test_each_step_brings_a_live_preview(host, store, name, monkeypatch):
    arguments, previews = import_module("comfy.cli_args"), []
    monkeypatch.setattr(arguments.args, "preview_method", arguments.LatentPreviewMethod.Latent2RGB)
    start = TemporalCache(Still(store.put_image(picture(3))))
    render(Model(host.load(name)), store, Request("a fox", 0.25, 0, temporal_cache=start), on_preview=previews.append)
    assert [preview[0] for preview in previews] == ["JPEG"] * 3


@pytest.mark.parametrize("name", BACKBONES)
def test_any_lengths_are_covered_by_chunks_that_lie_on_the_backbones_grid(host, name):
    loaded = host.load(name)
    first, step = {"h3": (5, 17), "h3_fl2va": (5, 17), "ltx": (1, 8)}.get(name, (1, 4))

    @given(st.integers(name in ("svi", "wan"), 400), st.integers(1, 900), st.integers(0, 3), st.booleans())
    def check(held, wanted, keyframes, on_boundary):
        lengths, before = chunk_lengths(loaded, held, held + wanted, keyframes, on_boundary), held
        for frames in lengths:
            repeated = loaded.overlap(before, keyframes) if hasattr(loaded, "overlap") else min(before, 1)
            assert 0 <= repeated <= before and frames > 0 and (repeated + frames - first) % step == 0
            before += frames - loaded.description.blurred_tail
        if on_boundary:
            assert abs(before - held - wanted) <= 2 * step
        else:
            assert 0 <= before + loaded.description.blurred_tail - held - wanted < lengths[-1]

    check()


@pytest.mark.parametrize("name", ["hunyuan", "vace", "h3"])
def test_a_script_visits_the_text_encoder_once_or_on_h3_once_a_shot(host, store, name, monkeypatch):
    events, (plan,) = [], read_script("seconds: 1.8\nshots: [red, green, blue]")
    clip = host.parts(name).clip
    monkeypatch.setattr(clip, "tokenize", lambda *a, own=clip.tokenize, **k: events.append("text") or own(*a, **k))
    production = Production(Model(host.load(name, steps=1)), store, ColourClip, plan)
    list(run(production, Observer(on_preview=lambda _: events.append("step"))))
    assert [event for event, _ in groupby(events)].count("text") == (3 if name == "h3" else 1)


@pytest.mark.parametrize("shape", [(1, 1, 3), (7, 301, 4), (33, 17, 1), (200, 3, 2)])
@pytest.mark.parametrize("name", ["hunyuan", "vace", "h3", "ltx"])
def test_an_image_of_any_shape_and_channels_is_a_start_and_a_reference(host, store, name, shape):
    image, loaded = store.put_image(from_floats(torch.rand(shape))), host.load(name, steps=1)
    done = render(
        Model(loaded), store, Request("a", 0.2, 0, ShotCache().with_references([image]), TemporalCache(Still(image)))
    )
    form = loaded.description.format
    assert {frame.shape for frame in store.frames(done.shot)} == {(form.height, form.width, 3)}


def test_loading_the_pack_and_rendering_change_nothing_in_the_hosts_classes_or_modules(host, store):
    render(Model(host.load("hunyuan")), store, Request("a", 0.2, 0, references(store, 1)))
    render(Model(host.load("storymem")), store, Request("a", 0.2, 0, references(store, 1)))
    modules = [
        module for name, module in list(sys.modules.items()) if re.match(r"comfy\w*(\.|$)|nodes$|folder_paths", name)
    ]
    spaces = [vars(module) for module in modules]
    spaces += [
        vars(value)
        for space in spaces
        for value in space.values()
        if isinstance(value, type) and value.__module__.startswith("comfy")
    ]
    codes = [
        getattr(getattr(value, "__func__", value), "__code__", None) for space in spaces for value in space.values()
    ]
    files = {Path(code.co_filename) for code in codes if isinstance(code, CodeType)}
    assert len(files) > 100 and not [
        file for file in files if file.is_relative_to(PACK / "nodes") or file.is_relative_to(PACK / "fw_core")
    ]


@pytest.mark.parametrize(
    ("name", "seconds", "clips"),
    [
        ("h3", 6, [158]),
        ("h3", 2, [124]),
        ("h3", 12, [158, 158]),
        ("vace", 2, [33]),
        ("vace", 6, [57, 57]),
        ("ltx", 2, [49]),
    ],
)
def test_clips_are_sized_to_the_shot_within_the_trained_lengths(host, name, seconds, clips):
    loaded = host.load(name, clip_frames={"h3": 209, "vace": 81, "ltx": 121}[name])
    lengths = chunk_lengths(loaded, 0, seconds * BACKBONES[name][0], 0)
    assert [frames + loaded.max_overlap * bool(index) for index, frames in enumerate(lengths)] == clips


def test_a_short_beat_on_h3_is_the_start_of_a_clip_of_a_trained_length(host, store, monkeypatch):
    loaded, sampled = host.load("h3", steps=1, clip_frames=124), []
    monkeypatch.setattr(
        loaded,
        "sampler",
        lambda *a, own=loaded.sampler, **k: sampled.append(a[2]["samples"].unbind()[0].shape[2]) or own(*a, **k),
    )
    shot = render(Model(loaded), store, Request("a fox", 2, end_on_chunk_boundary=True)).shot
    assert (sampled, shot.stored_frames, len(list(store.frames(shot)))) == ([37], 56, 56)
