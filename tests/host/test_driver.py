"""The host's driver against diffusers', with the real ComfyUI imported into this process."""

from importlib import import_module

import pytest
import torch

from fw_core.demo import backbone as demo
from fw_core.demo.headless import headless_demo
from fw_core.errors import FilmWeaverError
from fw_core.film.caches import ShotCache
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.weave.backbone import Start
from fw_core.weave.denoiser import Denoiser
from fw_core.weave.hunyuan.diffusers_sampler import DiffusersSampler
from fw_core.weave.recipe import Recipe
from tests import tiny
from tests.host.in_process import picture

SETTINGS = {"steps": 3, "sampler": "euler", "scheduler": "simple"}


def host_sampler(host, model):
    shared = host.module("sampler").HostSampler(host.wiring({}), [model], SETTINGS)
    return host.module("weave_driver").WeaveSampler(shared, "", guidance=6.0)


@pytest.mark.parametrize("attention", ["cached", "joint"])
@pytest.mark.parametrize(("keyframes", "past"), [(0, 0), (0, 7), (2, 0), (3, 19)])
@torch.inference_mode()
def test_the_host_samples_the_same_chunk_as_diffusers(host, attention, keyframes, past):
    checkpoint = tiny.checkpoint(Recipe(attention=attention))
    caches = [tiny.latents(length, length) if length else None for length in (keyframes, past)]
    ours, theirs = (
        sampler(Denoiser(checkpoint.recipe, *caches), Start(tiny.latents(6, 1)), tiny.text(), 0, lambda _: None)
        for sampler in (host_sampler(host, host.stock_loaded(checkpoint)), DiffusersSampler.of(checkpoint, 3, 7.0))
    )
    print("difference", (ours - theirs).abs().max())
    assert (ours - theirs).abs().max() < 1e-4


@torch.inference_mode()
def test_with_no_context_the_host_gives_what_its_own_sampler_does(host):
    model, noise, text = host.stock_loaded(tiny.checkpoint(Recipe())), tiny.latents(7, 1), tiny.text()
    ours = host_sampler(host, model)(Denoiser(Recipe(), None, None), Start(noise), text, 0, lambda _: None)
    prompt = [[text.tokens, {"pooled_output": text.pooled}]]
    stock = import_module("comfy.sample").sample(
        model, noise, 3, 1.0, "euler", "simple", prompt, prompt, noise * 0, seed=0
    )
    print("difference", (ours - model.model.process_latent_in(stock)).abs().max())
    assert (ours - model.model.process_latent_in(stock)).abs().max() < 1e-4
    assert not model.wrappers  # only a clone was patched


@pytest.mark.parametrize(("steps", "tolerance"), [(1, 1e-4), (demo.STEPS, 1e-3)])
def test_the_demo_is_the_same_in_the_nodes_and_on_the_command_line(host, store, monkeypatch, steps, tolerance):
    """One step compares the drivers. Over two whole chunks, each step feeds on the rounding of the last."""
    monkeypatch.setattr(demo, "STEPS", steps)
    cache = ShotCache().with_references([store.put_image(picture(0))])
    shots = [
        render(Model(backbone, correct_drift=False), store, Request("A ball circles.", 2, 0, cache)).shot
        for backbone in (host.load("demo", steps=steps, sampler=demo.SAMPLER), headless_demo(size=32))
    ]
    ours, theirs = (store.tensors(shot.chunks[-1].latents)["video"] for shot in shots)
    print("difference", (ours - theirs).abs().max())
    assert (ours - theirs).abs().max() < tolerance


def chunk(host, model, keyframes=3, past=19):
    caches = [tiny.latents(length, length) if length else None for length in (keyframes, past)]
    return host_sampler(host, model)(
        Denoiser(Recipe(), *caches), Start(tiny.latents(6, 1)), tiny.text(), 0, lambda _: None
    )


@torch.inference_mode()
def test_a_compiled_model_gives_each_mode_its_own_result_from_graphs_that_the_blocks_share(host):
    model, graphs = host.stock_loaded(tiny.checkpoint(Recipe())), []

    def backend(graph, _, **options):
        graphs.append(graph)
        return graph.forward

    # The host's attention for CPUs asks how much memory is free, which splits a graph.
    plain = import_module("comfy.ldm.modules.attention").attention_pytorch.__wrapped__
    model.model_options["transformer_options"]["optimized_attention_override"] = lambda _, *a, **k: plain(*a, **k)
    (compiled,) = import_module("comfy_extras.nodes_torch_compile").TorchCompileModel.execute(model, backend).result
    for keyframes in (0, 2, 0):
        torch.testing.assert_close(chunk(host, compiled, keyframes, 0), chunk(host, model, keyframes, 0))
    assert len(graphs) == 6  # two kinds of block: with no context, recording it and replaying it


@torch.inference_mode()
def test_the_stock_easy_cache_skips_steps_and_the_context_passes_once(host):
    model, lengths = host.stock_loaded(tiny.checkpoint(Recipe())), []
    model.model.diffusion_model.img_in.register_forward_pre_hook(lambda _, given: lengths.append(given[0].shape[2]))
    (cached,) = import_module("comfy_extras.nodes_easycache").EasyCacheNode.execute(model, 3.0, 0, 1, False).result
    exact = chunk(host, model)
    context, lengths[:] = lengths[0], []
    skipping = chunk(host, cached)
    assert lengths == [context, 90, 90]
    assert 0 < (skipping - exact).norm() < 0.5 * exact.norm()


@torch.inference_mode()
def test_another_packs_block_is_run_at_each_step_and_one_that_bypasses_attention_is_refused(host):
    model, calls = host.stock_loaded(tiny.checkpoint(Recipe())), []
    patched = model.clone()
    patched.set_model_patch_replace(
        lambda inputs, extra: calls.append(1) or extra["original_block"](inputs), "dit", "single_block", 1
    )
    assert chunk(host, patched).equal(chunk(host, model)) and len(calls) == SETTINGS["steps"]
    model.add_object_patch("diffusion_model.single_blocks.0.forward", lambda x, **_: x)
    with pytest.raises(FilmWeaverError, match="bypasses its attention"):
        chunk(host, model)


@torch.inference_mode()
def test_keys_and_values_get_room_only_where_the_card_has_it(host, monkeypatch):
    model, rooms, results = host.stock_loaded(tiny.checkpoint(Recipe())), [], []
    for reserved in (0, 10**15):  # as --reserve-vram sets it
        monkeypatch.setattr("comfy.model_management.EXTRA_RESERVED_VRAM", reserved)
        denoiser = Denoiser(Recipe(), tiny.latents(3, 0), None)
        results.append(host_sampler(host, model)(denoiser, Start(tiny.latents(6, 1)), tiny.text(), 0, lambda _: None))
        rooms.append(max(denoiser.kv_budget_bytes, 0))
    assert rooms == [2 * 4 * 45 * 128 * 4, 0]  # keys and values, blocks, tokens, width, bytes
    assert results[0].equal(results[1])
