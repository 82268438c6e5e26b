"""The host's driver against diffusers', with the real ComfyUI imported into this process."""

import asyncio
import sys
from importlib import import_module

import pytest
import torch

from fw_core.backbone import ChunkRequest
from fw_core.demo import backbone as demo
from fw_core.weave.checkpoint import Checkpoint
from fw_core.weave.denoiser import Denoiser
from fw_core.weave.euler import EulerSampler
from fw_core.weave.recipe import Recipe
from tests import tiny
from tools.paths import PACK

SETTINGS = {"steps": 3, "sampler": "euler", "scheduler": "simple"}


@pytest.fixture(scope="module")
def pack(comfyui, tmp_path_factory):
    """Imports one of the pack's `nodes.backbones` modules."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(comfyui)  # first, or the pack's `nodes` would hide the host's
        arguments = import_module("comfy.cli_args").args
        arguments.cpu, arguments.base_directory = True, str(tmp_path_factory.mktemp("comfyui"))
        assert asyncio.run(import_module("nodes").load_custom_node(str(PACK)))
        name = next(name for name in sys.modules if name.endswith(".nodes.backbones"))
        yield lambda module: import_module(f"{name}.{module}")


def stock_loaded(checkpoint):
    return import_module("comfy.sd").load_diffusion_model_state_dict(
        dict(checkpoint.transformer), {"dtype": torch.float32}
    )


@pytest.mark.parametrize("attention", ["cached", "joint"])
@pytest.mark.parametrize(("keyframes", "past"), [(0, 0), (0, 7), (2, 0), (3, 19)])
@torch.inference_mode()
def test_the_host_samples_the_same_chunk_as_diffusers(pack, attention, keyframes, past):
    checkpoint = tiny.checkpoint(Recipe(attention=attention))
    caches = [tiny.latents(length, length) if length else None for length in (keyframes, past)]
    host = pack("sampler").HostSampler(stock_loaded(checkpoint), "", SETTINGS, guidance=6.0)
    ours, theirs = (
        sampler(Denoiser(checkpoint.recipe, *caches), tiny.latents(6, 1), tiny.text(), 0, lambda: None)
        for sampler in (host, EulerSampler(checkpoint, 3, 7.0))
    )
    print("difference", (ours - theirs).abs().max())
    assert (ours - theirs).abs().max() < 1e-4


@torch.inference_mode()
def test_with_no_context_the_host_gives_what_its_own_sampler_does(pack):
    model, noise, text = stock_loaded(tiny.checkpoint(Recipe())), tiny.latents(7, 1), tiny.text()
    ours = pack("sampler").HostSampler(model, "", SETTINGS, 6.0)(
        Denoiser(Recipe(), None, None), noise, text, 0, lambda: None
    )
    prompt = [[text.tokens, {"pooled_output": text.pooled}]]
    stock = import_module("comfy.sample").sample(
        model, noise, 3, 1.0, "euler", "simple", prompt, prompt, noise * 0, seed=0
    )
    print("difference", (ours - model.model.process_latent_in(stock)).abs().max())
    assert (ours - model.model.process_latent_in(stock)).abs().max() < 1e-4
    assert not model.wrappers  # only a clone was patched


@torch.inference_mode()
def test_the_demo_is_the_same_in_the_nodes_and_on_the_command_line(pack):
    checkpoint = Checkpoint.load(demo.BUILT_IN)
    in_nodes = pack("demo").load(SETTINGS | {"checkpoint": "built-in", "size": 128}, None)
    headless = demo.demo_backbone(checkpoint, EulerSampler(checkpoint, 3, demo.SHIFT), 128)
    caches = tiny.latents(2, 0, 8, 8), tiny.latents(7, 1, 8, 8)
    ours, theirs = (
        backbone.sample(ChunkRequest("A ball circles.", *caches, torch.Generator().manual_seed(0)), lambda: None)
        for backbone in (in_nodes, headless)
    )
    print("difference", (ours - theirs).abs().max())
    assert (ours - theirs).abs().max() < 1e-4
