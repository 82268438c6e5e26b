"""A chunk on each public backbone beside the stock nodes, and how often a script moves from one model to another.

The transformers are tiny, so that our overhead shows at its worst. Wan's VAE is the real one, with random weights.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.speed import host
from benchmarks.speed.rows import compare, now, seconds, state
from fw_core.film.caches import ShotCache, TemporalCache
from fw_core.film.footage import Still
from fw_core.sampling.backbone import Model
from fw_core.sampling.job import ChunkJob
from fw_core.sampling.prompt_encoding import AHEAD
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.script import running
from fw_core.script.formats.reading import read_script
from fw_core.script.production import Production
from fw_core.store.footage import as_shot
from fw_core.store.store import Store

_CHUNK_FRAMES = {"vace": 81, "storymem": 81, "svi": 81, "h3": 124, "ltx": 121}
_WAN = ("vace", "storymem", "svi")


class Meter:
    """Counts a VAE's calls, and times them."""

    def __init__(self, vae: Any) -> None:
        self.calls = Counter[str]()
        self.seconds = 0.0
        vae.encode, vae.decode = (partial(self._run, name, getattr(vae, name)) for name in ("encode", "decode"))

    def _run(self, name: str, work: Callable[[Any], Any], given: Any) -> Any:
        start = now()
        result = work(given)
        self.seconds += now() - start
        self.calls[f"{name} {len(given) if name == 'encode' else result.shape[1]}"] += 1
        return result

    def of(self, work: Callable[[], object]) -> tuple[str, float]:
        """Runs `work`, and gives the VAE's calls in words and their seconds."""
        self.calls = Counter()
        self.seconds = 0
        work()
        return ", ".join(f"{count} x {name}" for name, count in self.calls.items()), self.seconds


def chunk(parts: Any, name: str, store: Store) -> None:
    """Prints the VAE's work for a shot's third chunk, with one keyframe.

    The stock nodes take the past as pictures, and store no encoding.
    """
    families = import_module("tests.host.tiny_pack.families")
    settings = dict[str, Any](clip_frames=_CHUNK_FRAMES[name])
    if name in _WAN:
        shape = {"dim_mult": [1, 2, 4, 4], "attn_scales": [], "temperal_downsample": [False, True, True]}
        real = families.vae(import_module("comfy.ldm.wan.vae").WanVAE(dim=96, z_dim=16, **shape))
        settings |= {"vae": real, "width": 32, "height": 16}
    backbone = parts.load(name, steps=20, **settings)
    model = Model(backbone, correct_drift=False)
    meter = Meter(backbone.vae)
    picture = np.random.default_rng(0).integers(256, size=(backbone.height, backbone.width, 3), dtype=np.uint8)
    cache = ShotCache().with_references([store.put_image(picture)])
    fps = backbone.description.format.fps
    start = TemporalCache(Still(cache.manual[0].image))
    shot = render(model, store, Request("A fox.", float(_CHUNK_FRAMES[name] / fps), 0, cache, start)).shot
    shot = replace(shot, frames=shot.stored_frames)
    ours = meter.of(lambda: render(model, store, Request("A fox.", 0.1, 0, cache, TemporalCache(shot))))

    as_pictures = replace(shot, chunks=tuple(replace(one, strayed=True) for one in shot.chunks))
    frames = backbone.chunk_frames(shot.stored_frames, 1)[-1]
    job = ChunkJob(store, Request("A fox.", 0, 0, cache), as_pictures, frames, backbone.description.reference_form)
    with patch.object(job, "encoded", lambda encode, pixels: encode(pixels)):  # the stock nodes store nothing
        theirs = meter.of(lambda: backbone.decode(job, backbone.sample(job, lambda _: None)))
    work = f"{name}'s VAE, by frames: {ours[0]}; stock {theirs[0]}"
    if name in _WAN:
        compare(work, ours[1], theirs[1])
    else:
        state(work, "not timed")


def sampling(parts: Any, name: str) -> None:
    """Prints the time of 20 steps in the shared sampler, beside the stock one."""
    backbone = parts.load(name, steps=20, width=128, height=128)
    sampler = backbone.sampler
    sample = import_module("comfy.sample")
    with TemporaryDirectory() as folder:
        store = Store(Path(folder))
        blank = np.zeros((128, 128, 3), np.uint8)
        shot = as_shot(store, Still(store.put_image(blank)))
        frames = backbone.chunk_frames(shot.frames, 0)[-1]
        positive, negative, latent = backbone.conditioning(
            ChunkJob(store, Request("A fox.", 0), shot, frames, backbone.description.reference_form)
        )
    recipe = next(iter(host.pack(name).RECIPES.values()))

    def stock() -> None:
        """As KSampler Advanced does for each expert."""
        samples = latent["samples"]
        noise = sample.prepare_noise(latent["samples"], 0)
        ends = [0, sampler.handover, 20] if len(sampler.experts) > 1 else [0, 20]
        for model, first, last in zip(sampler.experts, ends, ends[1:], strict=False):
            settings = 20, sampler.cfg, recipe.sampler, recipe.scheduler, positive, negative, samples
            options = {"noise_mask": latent.get("noise_mask"), "disable_pbar": True, "seed": 0}
            samples = sample.sample(model, noise, *settings, start_step=first, last_step=last, **options)

    ours = partial(sampler, positive, negative, latent, 0, lambda _: None)
    mine, theirs = np.min([(seconds(ours), seconds(stock)) for _ in range(7)], 0)
    compare(f"{name}'s sampling", mine, theirs)


def moves(parts: Any, name: str, store: Store) -> None:
    """Prints how often a script moves a model onto the card, with prompts encoded ahead and without."""
    memory = import_module("comfy.model_management")
    clip_encoder = import_module("tests.painter").ColourClip
    counts = []
    for seed, ahead in enumerate((AHEAD, 0)):
        (plan,) = read_script(f"seed: {seed}\nseconds: 2\nshots: {[f'A red fox, shot {n}.' for n in range(10)]}")
        with (
            patch.object(running, "AHEAD", ahead),
            patch.object(memory, "load_models_gpu", wraps=memory.load_models_gpu) as loads,
        ):
            list(running.run(Production(Model(parts.load(name, steps=1)), store, clip_encoder, plan)))
        used = (type(call.args[0][0].model).__name__ for call in loads.call_args_list)
        counts.append(Counter(model for model, _ in groupby(used)))
    kinds = ", ".join(f"{model} {count}" for model, count in counts[0].items())
    compare(f"Models moved in for 10 shots on {name} ({kinds})", counts[0].total(), counts[1].total(), "moves")


@torch.inference_mode()
def main() -> None:
    """Runs each measure on each backbone."""
    host.enter(use_pytorch_cross_attention=True)
    with TemporaryDirectory() as folder:
        parts = host.tiny(Path(folder))
        store = Store(Path(folder) / "store")
        for name in ("hunyuan", "vace", "h3"):
            moves(parts, name, store)
        for name in _CHUNK_FRAMES:
            sampling(parts, name)
            chunk(parts, name, store)


if __name__ == "__main__":
    main()
