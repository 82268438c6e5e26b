"""What the host does by default on a graphics card, as far as a CPU can show it."""

from contextlib import contextmanager
from importlib import import_module
from itertools import groupby
from pathlib import Path
from uuid import uuid4

import pytest
import torch
from safetensors.torch import load_file, save_file

from fw_core.film.caches import ShotCache, TemporalCache
from fw_core.film.footage import Still
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from tests.host.in_process import job, picture
from tests.host.test_contract import BACKBONES, footage

PUBLIC = ["vace", "storymem", "svi", "h3", "ltx"]


def both_caches(store):
    return ShotCache().with_references([store.put_image(picture(1))]), TemporalCache(Still(store.put_image(picture(3))))


@contextmanager
def dynamic_vram():
    memory = import_module("comfy.memory_management")
    memory.aimdo_enabled = True
    try:
        yield
    finally:
        memory.aimdo_enabled = False


@pytest.mark.parametrize("name", BACKBONES)
def test_a_backbone_that_is_loaded_under_dynamic_vram_samples_the_same(host, tmp_path, store, name):
    def latents(loaded, store):
        references, past = both_caches(store)
        request = Request("a box", 0.25, 0, references if loaded.description.max_references else None, past)
        done = render(Model(loaded, correct_drift=False), store, request)
        return store.tensors(done.shot.chunks[-1].latents)["video"]

    usual = latents(host.load(name, steps=1), store)
    dynamic = host.fresh(tmp_path, dynamic_vram).load(name, steps=1)
    assert torch.allclose(latents(dynamic, type(store)(tmp_path / "other")), usual, atol=1e-4)


@pytest.mark.parametrize("name", [*PUBLIC, "hunyuan"])
def test_buffers_are_let_go_in_order_after_each_model_is_used(host, store, name, monkeypatch):
    loaded, events = host.load(name, steps=1), []
    parts = host.parts({"storymem": "wan_i2v", "svi": "wan_i2v"}.get(name, name))

    def watch(owner, method, event, real=True):
        original = getattr(owner, method) if real else lambda: None
        monkeypatch.setattr(owner, method, lambda *a, **k: events.append(event) or original(*a, **k))

    watch(parts.clip, "encode_from_tokens", "text")
    watch(parts.vae, "decode", "decode")
    watch(parts.vae, "encode", "encode")
    watch(import_module("comfy.sample"), "sample_custom", "sample")
    watch(import_module("comfy.model_prefetch"), "cleanup_prefetch_queues", "queues")
    watch(import_module("comfy.model_management"), "reset_cast_buffers", "buffers")
    watch(import_module("comfy_aimdo.model_vbar"), "vbars_reset_watermark_limits", "marks", real=False)  # needs a card
    with dynamic_vram():
        render(Model(loaded, correct_drift=False), store, Request("a fox", 0.25, 0, *both_caches(store)))
    events = [event for event, _ in groupby(events)]
    used = [index for index, event in enumerate(events) if event in ("text", "encode", "sample", "decode")]
    assert {events[index] for index in used} == {"text", "encode", "sample", "decode"}
    assert all(events[index + 1 : index + 4] == ["queues", "buffers", "marks"] for index in used)


@pytest.mark.parametrize("name", PUBLIC)
@torch.inference_mode()
def test_with_gpu_only_stored_latents_join_the_hosts_on_its_device(host, store, name, monkeypatch):
    """The meta device stands for the card: torch refuses to join its tensors with the CPU's too."""
    loaded = host.load(name, steps=1)
    shot = render(Model(loaded, correct_drift=False), store, Request("a fox", 0.25, 0, *both_caches(store))).shot
    asked = job(loaded, store, references=[picture(1)], past=shot)
    loaded.conditioning(asked)  # so that the prompt is encoded
    monkeypatch.setattr(import_module("comfy.model_management"), "intermediate_device", lambda: torch.device("meta"))
    samples = loaded.conditioning(asked)[2]["samples"]
    assert (samples.tensors[0] if samples.is_nested else samples).device.type == "meta"


@pytest.mark.parametrize("name", PUBLIC)
def test_a_live_preview_shows_the_chunks_own_last_latent(host, store, name, monkeypatch):
    class Previewer:
        def decode_latent_to_preview_image(self, kind, latents):
            return latents

    monkeypatch.setattr(import_module("latent_preview"), "get_previewer", lambda *_: Previewer())
    loaded, previews = host.load(name, steps=2), []
    model = Model(loaded, correct_drift=False)
    done = render(model, store, Request("a fox", 0.25, 0, *both_caches(store)), on_preview=previews.append)
    last = store.tensors(done.shot.chunks[-1].latents)["video"][:, :, -1:]
    shown = loaded.sampler.experts[0].model.latent_format.process_out(previews[-1])
    assert torch.allclose(shown, last, atol=0.05)


def test_the_host_can_see_which_weights_a_model_edge_uses(host):
    parts, wiring = host.parts("vace"), host.wiring(host.settings("vace"))
    node = import_module(host.module("demo").__package__.removesuffix("backbones") + "model")
    edge = node.LoadedModel(host.module("vace").load(wiring), patchers=tuple(wiring.patchers))
    assert set(edge.get_models()) == {parts.model, parts.clip.patcher, parts.vae.patcher}


@pytest.mark.parametrize("name", ["h3", "ltx"])
def test_no_uninitialised_memory_reaches_a_chunk_with_sound(host, tmp_path, store, name):
    torch.use_deterministic_algorithms(True, warn_only=True)  # which also fills new memory with NaN
    try:
        model = Model(host.fresh(tmp_path).load(name, steps=1), correct_drift=False)
        done = render(model, store, Request("a fox", 1.5, 0, temporal_cache=footage(store, 0, 30, 24)))
    finally:
        torch.use_deterministic_algorithms(False)
    assert done.sampled >= 2 and all(store.tensors(c.latents)["sound"].isfinite().all() for c in done.shot.chunks[1:])


@pytest.fixture
def vae_file(host):
    """A VAE's file that lacks a key, and the graph of a stock loader that names it."""
    folders, weights = import_module("folder_paths"), host.parts("vace").vae.first_stage_model.state_dict()
    path = Path(folders.get_folder_paths("vae")[0]) / f"{uuid4()}.safetensors"
    path.parent.mkdir(exist_ok=True)
    save_file({name: weight.contiguous() for name, weight in weights.items() if name != "conv2.bias"}, path)
    prompt = {"1": {"class_type": "VAELoader", "inputs": {"vae_name": path.name}}}
    return path, import_module("comfy_execution.graph").DynamicPrompt(prompt)


def test_a_model_is_known_by_its_file_in_any_precision_and_the_file_is_read_once(host, vae_file, monkeypatch):
    (path, graph), fingerprint = vae_file, host.module("fingerprint")

    def identity(dtype):
        vae = import_module("comfy.sd").VAE(load_file(path), dtype=dtype)
        return fingerprint.model_digest(vae.patcher, fingerprint.origin_of(graph, ["1", 0]))

    first = identity(torch.float32)
    monkeypatch.setattr(host.module("model_files"), "file_digest", lambda *_, **__: pytest.fail("it was read again"))
    monkeypatch.setattr(fingerprint, "_plain", lambda _: pytest.fail("its tensors were read"))
    assert identity(torch.bfloat16) == identity(torch.float16) == first


def test_reading_a_model_file_shows_progress_and_can_be_cancelled(host, vae_file, monkeypatch):
    (path, graph), memory, shown = vae_file, import_module("comfy.model_management"), []
    monkeypatch.setattr(import_module("comfy.utils"), "PROGRESS_BAR_HOOK", lambda *step, **_: shown.append(step[:2]))
    memory.interrupt_current_processing()
    with pytest.raises(memory.InterruptProcessingException):
        host.module("fingerprint").origin_of(graph, ["1", 0])
    host.module("fingerprint").origin_of(graph, ["1", 0])
    assert shown[-1] == (path.stat().st_size,) * 2
