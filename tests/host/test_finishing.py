"""Drafts and finishing on the real classes: against the stock nodes wired by hand, and through the server."""

from importlib import import_module

import numpy as np
import pytest
import torch

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import TemporalCache
from fw_core.film.film import Film
from fw_core.film.footage import Still
from fw_core.finishing.finish import Finish, finished
from fw_core.media import video
from fw_core.media.pictures import cover, from_floats, to_floats
from fw_core.retrieval.keyframes import with_keyframes
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.store.digest import generator
from samples.queue_workflow import QueueError
from tests.host.enhancer_files import INTERPOLATOR, LATENT_UPSCALER, UPSCALER, write_enhancers
from tests.host.in_process import picture
from tests.host.test_conditioning import same, stock, text
from tests.host.test_contract import BACKBONES, Model, references
from tests.host.test_public import on_tiny_parts
from tools.graphs import Graph, shipped

PUBLIC = [name for name in BACKBONES if name not in ("demo", "hunyuan")]


@pytest.fixture(autouse=True)
def like_a_node():
    with torch.inference_mode():
        yield


def recipe(host, name, chosen, **changes):
    values = {key: value for key, value in vars(host.module(name).RECIPES[chosen]).items() if value is not None}
    return values | {"recipe": chosen} | changes


def pair(host, name):
    """A backbone in its draft recipe, and the same at the final size."""
    if name not in PUBLIC:
        return [host.load(name, steps=1, size=side, width=side, height=side) for side in (16, 32)]
    side = {"ltx": 128, "h3": 64, "h3_fl2va": 64}.get(name, 32)
    final = "second stage" if name == "ltx" else "few-step LoRA"
    return [host.load(name, width=side, height=side, recipe=recipe(host, name, chosen)) for chosen in ("draft", final)]


def refined(store, draft, final, strength=0):
    film = Film((with_keyframes(store, draft),))
    return finished(store, film, Finish((Model(final),), strength)).film.shot(1).shot


def latents_of(store, chunk):
    return store.tensors(chunk.latents)["video"]


def sound_of(store, shot):
    return np.concatenate(list(store.sound(shot)))


@pytest.fixture(scope="module")
def enhancers(host):
    write_enhancers(host.loras.parent)


@pytest.mark.parametrize("name", BACKBONES)
def test_a_draft_of_two_chunks_is_finished_at_twice_its_size_with_its_sound(host, store, name):
    small, final = pair(host, name)
    cache = references(store, 1) if small.description.max_references else None
    start = TemporalCache(Still(store.put_image(picture(3))))
    frames = small.chunk_frames(1, bool(cache))[-1] + 1
    draft = render(
        Model(small), store, Request("a fox", float(frames / small.description.format.fps), 0, cache, start)
    ).shot
    shot = refined(store, draft, final)
    assert shot.format.width == 2 * draft.format.width and len(shot.chunks) == len(draft.chunks) == 3
    assert len(list(store.frames(shot))) == draft.frames
    assert np.array_equal(sound_of(store, shot), sound_of(store, draft))


@pytest.mark.parametrize("name", ["hunyuan", "storymem", "svi", "ltx"])  # the tests below cover the other kinds
def test_with_little_noise_a_later_chunk_is_its_draft_encoded(host, store, name):
    model = host.load(name, steps=1)
    start = TemporalCache(Still(store.put_image(picture(3))))
    seconds = float(model.chunk_frames(1, 1)[-1] / model.description.format.fps)
    draft = render(Model(model), store, Request("a fox", seconds, 0, references(store, 1), start)).shot
    encoded = (model.codec if name == "hunyuan" else model.vae).encode(to_floats(list(store.frames(draft))))[:, :, 1:]
    ours = latents_of(store, refined(store, draft, model, 0.001).chunks[1])[:, :, -encoded.shape[2] :]
    assert (ours - encoded).std() < 0.05 * encoded.std()


@pytest.mark.parametrize(
    ("name", "size", "wanted"),
    [("vace", (832, 480), (416, 240)), ("h3", (864, 480), (448, 256)), ("ltx", (704, 1280), (352, 640))],
)
def test_a_draft_is_about_half_as_wide_and_keeps_the_shape(host, name, size, wanted):
    made = host.load(name, width=size[0], height=size[1], recipe=recipe(host, name, "draft")).description.format
    assert (made.width, made.height) == wanted


def test_a_draft_with_no_lora_gets_a_notice(host):
    wiring = host.wiring(host.settings("vace") | {"recipe": recipe(host, "vace", "draft")})
    host.module("vace").load(wiring)
    assert "needs a few-step LoRA" in wiring.notices[0]


def test_h3s_768p_recipe_shifts_as_the_stock_node_does(host):
    ours = host.load("h3", recipe=recipe(host, "h3", "768p turbo LoRA")).sampler.experts[0]
    sampling = ours.get_model_object("model_sampling")
    assert (sampling.shift, sampling.audio_shift) == (6, 3)
    assert ours.model_options["transformer_options"]["minimax_h3_sigma_shift_video"] == 6


def by_hand(model, conditioning, sampler, sigmas, chunk=0):
    """The stock SamplerCustom, with the seed that a refined chunk of this index gets."""
    positive, negative, latent = conditioning
    seed = int(torch.randint(2**31, (), generator=generator("refining noise", 0, chunk)))
    nodes = "nodes_custom_sampler"
    settings = {
        "sampler": stock(nodes, "KSamplerSelect", sampler_name=sampler)[0],
        "sigmas": stock(nodes, "ManualSigmas", sigmas=sigmas)[0],
        "positive": positive,
        "negative": negative,
    }
    return stock(
        nodes, "SamplerCustom", model=model, add_noise=True, noise_seed=seed, cfg=1, latent_image=latent, **settings
    )[0]


def shifted(model, shift):
    return import_module("comfy_extras.nodes_model_advanced").ModelSamplingSD3().patch(model, shift)[0]


def enlarged(store, shot, side):
    """Its frames through the stock Upscale Image node."""
    frames = to_floats(list(store.frames(shot)))
    return import_module("nodes").ImageScale().upscale(frames, "lanczos", side, side, "center")[0]


def test_a_refine_step_on_vace_is_the_stock_nodes_in_a_first_and_a_later_chunk(host, store):
    small, final = pair(host, "vace")
    cache = references(store, 1)
    draft = render(Model(small), store, Request("a fox", 25 / 16, 0, cache)).shot
    ours = refined(store, draft, final)
    frames, finished_frames = enlarged(store, draft, 32), to_floats(list(store.frames(ours)))
    still = to_floats(final.description.reference_form.pictures(store, cache.in_order, final.description.format))
    prompt = text(final, "a fox")
    mask = (torch.arange(21) >= 13).float().view(-1, 1, 1).expand(-1, 32, 32)
    later = {"control_video": finished_frames[4:17], "control_masks": mask}
    for index, (clip, control) in enumerate(
        [(frames[:21], {}), (torch.cat([finished_frames[4:17], frames[17:]]), later)]
    ):
        sizes = {"width": 32, "height": 32, "length": 21, "batch_size": 1, "strength": 1.0}
        *prompts, _, _ = stock(
            "nodes_wan",
            "WanVaceToVideo",
            positive=prompt,
            negative=prompt,
            vae=final.vae,
            reference_image=still,
            **sizes,
            **control,
        )
        latent = {"samples": torch.cat([final.vae.encode(still), final.vae.encode(clip)], 2)}
        theirs = by_hand(shifted(host.parts("vace").model, 8), (*prompts, latent), "euler", "0.6, 0", index)
        same(latents_of(store, ours.chunks[index]), theirs["samples"][:, :, 1:])


def test_a_refine_step_on_wan_is_the_stock_nodes_on_the_low_noise_expert(host, store):
    small, final = pair(host, "wan")
    still = picture(3, 32, 32)
    draft = render(Model(small), store, Request("a fox", 1, 0, None, TemporalCache(Still(store.put_image(still))))).shot
    prompt, start = text(final, "a fox"), to_floats([still])
    sizes = {"width": 32, "height": 32, "length": 17, "batch_size": 1}
    *prompts, _ = stock(
        "nodes_wan", "WanImageToVideo", positive=prompt, negative=prompt, vae=final.vae, start_image=start, **sizes
    )
    latent = {"samples": final.vae.encode(torch.cat([start, enlarged(store, draft, 32)[1:]]))}
    theirs = by_hand(shifted(host.parts("wan_i2v").second, 5), (*prompts, latent), "euler", "0.6, 0", 1)
    same(latents_of(store, refined(store, draft, final).chunks[1]), theirs["samples"])


def heard(store, shot):
    return {"waveform": torch.from_numpy(sound_of(store, shot)).T[None] / 2**15, "sample_rate": 48000}


def test_a_refine_step_on_h3_is_the_stock_nodes_with_the_sound_held(host, store):
    small, final = pair(host, "h3")
    prompt = "detailed_description: a fox"
    draft = render(Model(small), store, Request(prompt, 39 / 24)).shot
    parts = {"clip": final.clip, "vae": final.vae, "audio_vae": final.audio_vae}
    positive, empty = stock(
        "nodes_minimax_h3", "MiniMaxH3ReferenceToVideo", prompt=prompt, width=64, height=64, length=39, **parts
    )
    (sound,) = stock("nodes_audio", "VAEEncodeAudio", vae=final.audio_vae, audio=heard(store, draft))
    sound["noise_mask"] = torch.zeros_like(sound["samples"])
    assert sound["samples"].shape == empty["samples"].unbind()[1].shape
    pictures = {"samples": final.vae.encode(enlarged(store, draft, 64))}
    (latent,) = stock("nodes_lt", "LTXVConcatAVLatent", video_latent=pictures, audio_latent=sound)
    theirs = by_hand(host.parts("h3").model, (positive, positive, latent), "res_multistep", "0.6, 0")
    same(latents_of(store, refined(store, draft, final).chunks[0]), theirs["samples"].unbind()[0])


def test_ltx_is_finished_by_the_official_second_stage(host, store, enhancers):
    small, final = pair(host, "ltx")
    (upscaler,) = stock("nodes_hunyuan", "LatentUpscaleModelLoader", model_name=LATENT_UPSCALER)
    draft = render(Model(small), store, Request("a fox", 41 / 24)).shot
    ours = refined(store, draft, final.with_latent_upscaler(upscaler, "tiny"))

    first_stage = {"samples": latents_of(store, draft.chunks[0])}
    (pictures,) = stock(
        "nodes_lt_upsampler", "LTXVLatentUpsampler", samples=first_stage, upscale_model=upscaler, vae=final.vae
    )
    (sound,) = stock("nodes_lt_audio", "LTXVAudioVAEEncode", audio=heard(store, draft), audio_vae=final.audio_vae)
    (empty,) = stock(
        "nodes_lt_audio",
        "LTXVEmptyLatentAudio",
        frames_number=42,
        frame_rate=24,
        batch_size=1,
        audio_vae=final.audio_vae,
    )
    (latent,) = stock("nodes_lt", "LTXVConcatAVLatent", video_latent=pictures, audio_latent=empty)
    sound["noise_mask"] = torch.zeros_like(sound["samples"])
    (latent,) = stock("nodes_lt", "LTXVConcatAVLatent", video_latent=latent, audio_latent=sound)
    prompts = stock(
        "nodes_lt", "LTXVConditioning", positive=text(final, "a fox"), negative=text(final, "a fox"), frame_rate=24
    )
    theirs = by_hand(host.parts("ltx").model, (*prompts, latent), "euler", "0.85, 0.725, 0.421875, 0")
    same(latents_of(store, ours.chunks[0]), theirs["samples"].unbind()[0])


def test_ltxs_second_stage_takes_a_sheet_and_other_chunks_but_no_other_size(host, store, enhancers):
    (upscaler,) = stock("nodes_hunyuan", "LatentUpscaleModelLoader", model_name=LATENT_UPSCALER)
    draft = render(
        Model(host.load("ltx", steps=1, clip_frames=49)), store, Request("a fox", 2.5, 0, references(store, 1))
    ).shot
    final = host.load("ltx", steps=1, width=128, height=128).with_latent_upscaler(upscaler, "tiny")
    shot = refined(store, draft, final)
    assert len(shot.chunks) > len(draft.chunks) and np.array_equal(sound_of(store, shot), sound_of(store, draft))
    with pytest.raises(FilmWeaverError, match="does not give 192x192"):
        refined(store, draft, host.load("ltx", width=192, height=192).with_latent_upscaler(upscaler, "tiny"))


def test_seedvr2_is_run_as_the_stock_nodes_run_it(host):
    model, _, _, vae, _ = host.parts("seedvr2")
    small = [picture(seed, 20, 12) for seed in range(6)]
    enhancers = import_module(host.module("demo").__package__.removesuffix("backbones") + "enhancers")
    ours = list(enhancers.SeedVR2(model, vae, "tiny")(small, 40, 24))

    resized, nodes = to_floats([cover(one, 40, 24) for one in small]), import_module("nodes")
    (latent,) = nodes.VAEEncode().encode(vae, stock("nodes_seedvr", "SeedVR2Preprocess", resized_images=resized)[0])
    prompts = stock("nodes_seedvr", "SeedVR2Conditioning", model=model, vae_conditioning=latent)
    (decoded,) = nodes.VAEDecode().decode(
        vae, nodes.KSampler().sample(model, 0, 1, 1, "euler", "simple", *prompts, latent)[0]
    )
    settings = {"original_resized_images": resized, "color_correction_method": "lab"}
    (theirs,) = stock("nodes_seedvr", "SeedVR2PostProcessing", images=decoded, **settings)
    assert np.shape(ours) == (6, 24, 40, 3) and np.array_equal(ours, list(map(from_floats, theirs)))


@pytest.mark.parametrize("name", ["vace", "storymem", "dialogue", "music_video", "product_ad"])
def test_a_template_drafts_and_then_finishes_the_same_film(server, host, name):
    write_enhancers(server.models)
    graph = on_tiny_parts(server, name, prompt=shipped(name), upscaler=LATENT_UPSCALER)
    graph["4"]["inputs"]["stop_after"] = 3 if name == "product_ad" else 1
    reports = server.run(graph)
    assert "5" not in reports  # the final model is not loaded for drafts
    graph["6"]["inputs"]["finish"] = True
    done = server.run(graph)
    assert done["6"]["chunks_made"] and not done["6"]["notices"]
    assert [done["10"][key] for key in ("frames", "cuts")] == [reports["10"][key] for key in ("frames", "cuts")]
    assert "64x64" in reports["1"]["lines"][0] and "128x128" in done["5"]["lines"][0]


@pytest.mark.parametrize("upscaler", ["upscale_model", "seedvr2"])
def test_the_hosts_upscalers_and_interpolation_run_through_the_node(server, host, upscaler):
    write_enhancers(server.models)
    graph = Graph()
    drafts = graph.add("FWRenderScript", model=graph.demo(size=16), script="seconds: 0.8\nshots: [A ball., A box.]")
    wires = {"interpolation_model": graph.add("FrameInterpolationModelLoader", model_name=INTERPOLATOR), "fps": 60}
    if upscaler == "seedvr2":
        parts, _ = graph.add("TinyParts", family="seedvr2")
        wires |= {"seedvr2_model": [parts, 0], "seedvr2_vae": [parts, 3]}
    else:
        wires["upscale_model"] = graph.add("UpscaleModelLoader", model_name=UPSCALER)
    finish = graph.add("FWFinishFilm", film=drafts, scale=3, **wires)
    export = graph.add("FWExportFilm", film=finish, format="mp4")
    report = server.run(graph)[export[0]]
    made, seconds = video.probe(server.saved(report["file"]))
    assert (str(made), report["cuts"], seconds) == ("48x48 at 60 fps", [48], pytest.approx(38 / 24, abs=0.01))
    graph[drafts[0]]["inputs"]["storyboard"] = '{"2": {"take": 2}}'
    assert "Only shot 2 had changed" in server.run(graph)[finish[0]]["lines"]


@pytest.mark.parametrize(
    ("wires", "message"),
    [
        (lambda graph: {}, "Wire something to finish with"),
        (lambda graph: {"seedvr2_model": graph.add("TinyParts", family="vace")}, "Wire SeedVR2"),
        (lambda graph: {"seedvr2_model": graph.add("TinyParts", family="seedvr2")}, "needs both"),
        (
            lambda graph: {"latent_upscale_model": graph.add("LatentUpscaleModelLoader", model_name=LATENT_UPSCALER)},
            "only for LTX",
        ),
    ],
)
def test_wrong_wiring_is_named(server, host, wires, message):
    write_enhancers(server.models)
    graph = Graph()
    graph.add("FWFinishFilm", film=graph.add("FWAppendShot", shot=graph.sample(graph.demo())), **wires(graph))
    with pytest.raises(QueueError, match=message):
        server.run(graph)
