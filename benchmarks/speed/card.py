"""On a GPU: the attention kernel, waits for the host, torch.compile, and whole chunks within a small card's memory."""

import sys
import warnings
from collections import Counter
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Any

import numpy as np
import torch
from torch.profiler import ProfilerActivity, profile

from benchmarks.speed import host
from benchmarks.speed.hunyuan import Size, chunk_seconds, on_host, stock_loaded
from benchmarks.speed.rows import compare, now, state
from fw_core.film.caches import ShotCache
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.store.store import Store
from fw_core.weave.recipe import STAMP_KEY, Recipe, stamp
from tools.paths import PACK

_CARD_BYTES = 16 * 2**30
_DRIVER_BYTES = 2**30  # of a card, which no tensor can have


def kernels_and_waits(size: Size, model: Any) -> None:
    """Prints which attention kernel runs, and where a step waits for the card."""
    run = on_host(size, model, "cached")
    run(1, lambda _: None)
    with profile(activities=[ProfilerActivity.CPU]) as traced:
        run(2, lambda _: None)
    kernels = Counter(event.name for event in traced.events() if event.name.startswith("aten::_scaled_dot_product"))
    state("Attention calls", ", ".join(f"{count} `{name[6:]}`" for name, count in kernels.items()))
    marks: list[int] = []
    with warnings.catch_warnings(record=True) as waits:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        run(4, lambda _: marks.append(len(waits)))
        torch.cuda.set_sync_debug_mode("default")
    places = Counter(f"{Path(wait.filename).name}:{wait.lineno}" for wait in waits[marks[0] : marks[-1]])
    ours = sum(Path(wait.filename).is_relative_to(PACK) for wait in waits[marks[0] : marks[-1]])
    state("Waits for the card in steps 2 to 4", f"{ours} in the pack; in all, {dict(places) or 0}")


def compiled(size: Size, model: Any) -> None:
    """Prints what TorchCompileModel costs, saves and changes."""
    (faster,) = host.node("nodes_torch_compile", "TorchCompileModel", model, "inductor")
    results = []
    start = now()
    for one in (faster, model):
        torch.manual_seed(0)
        results.append(torch.as_tensor(on_host(size, one, "cached")(2, lambda _: None)))
    difference = (results[0] - results[1]).norm() / results[1].norm()
    state("Compiling", f"{now() - start:.0f} s; the latents differ by {difference:.1%}")
    ours, plain = (chunk_seconds(on_host(size, one, "cached")) for one in (faster, model))
    compare("A chunk behind TorchCompileModel, against none", ours, plain)


def small_card(name: str) -> None:
    """Prints the memory and time of four chunks with both caches, within 16 GiB.

    It uses the 13B in fp8 and the real VAE. The text encoder is tiny.
    """
    families = import_module("tests.host.tiny_pack.families")
    total = torch.cuda.mem_get_info()[1]
    size = Size.here()
    size = replace(size, architecture=size.architecture.model_copy(update={"text_width": 32}))
    weights = size.host_weights()
    weights[STAMP_KEY] = stamp(weights[STAMP_KEY], Recipe())
    weights = {key: weights.pop(key).to(torch.float8_e4m3fn).cpu() for key in list(weights)}
    sizes = {"z_channels": 16, "ch": 128, "ch_mult": [1, 2, 4, 4], "num_res_blocks": 2, "attn_resolutions": []}
    sizes |= {"double_z": True, "resolution": 256, "in_channels": 3, "out_ch": 3, "conv3d": True, "time_compress": 4}
    sd = import_module("comfy.sd")
    settings = {
        "model": stock_loaded(weights, torch.float8_e4m3fn),
        "vae": sd.VAE(size.filled(sd.AutoencoderKL(ddconfig=sizes, embed_dim=16).state_dict(), "cpu")),
        "clip": families.hunyuan().clip,
        "width": size.width,
        "height": size.height,
        "guidance": 6.0,
    }
    settings |= {"steps": 3, "sampler": "euler", "scheduler": "simple"}
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((_CARD_BYTES - _DRIVER_BYTES) / total)
    start = now()
    backbone = host.pack("hunyuan").load(host.pack("wiring").Wiring(settings, str))
    state("Fingerprinting the 13B in fp8, 12.8 GB", f"{now() - start:.1f} s")

    used = [0]
    done = Event()
    steps: list[float] = []

    def watch() -> None:
        while not done.wait(0.02):
            used.append(total - torch.cuda.mem_get_info()[0])

    Thread(target=watch, daemon=True).start()
    with TemporaryDirectory() as folder:
        store = Store(Path(folder))
        rng = np.random.default_rng(0)
        shape = size.height, size.width, 3
        images = [store.put_image(rng.integers(256, size=shape, dtype=np.uint8)) for _ in range(3)]
        model = Model(backbone, correct_drift=False)
        cache = ShotCache().with_references(images)
        render(model, store, Request("A fox.", 4, 0, cache), on_preview=lambda _: steps.append(now()))
    done.set()
    figures = f"peak {max(used) / 2**30:.1f} GiB; {steps[-1] - steps[-2]:.2f} s a step"
    state(f"4 s at 960x544 within 16 GiB, {name}", f"{figures}; {steps[-3] - steps[-4]:.1f} s between chunks")


@torch.inference_mode()
def main(part: str) -> None:
    """Runs one part: `checks`, or the small card with `static` or `dynamic` VRAM."""
    if not torch.cuda.is_available():
        state(f"The card's checks ({part})", "not run: there is no GPU")
    elif part == "checks":
        host.enter(highvram=True)
        size = Size.here()
        model = stock_loaded(size.host_weights(), size.dtype)
        kernels_and_waits(size, model)
        compiled(size, model)
    else:
        others = torch.cuda.mem_get_info()[1] - _CARD_BYTES + _DRIVER_BYTES
        host.enter(reserve_vram=others / 2**30, disable_dynamic_vram=part != "dynamic")
        small_card(f"{part} VRAM")


if __name__ == "__main__":
    main(sys.argv[1])
