"""Loading each backbone on tiny parts, with no server."""

from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import cached_property
from importlib import import_module
from unittest.mock import patch

import numpy as np
import torch
from safetensors.torch import save_file

from fw_core.film.caches import ShotCache
from fw_core.film.shot import Shot
from fw_core.sampling.job import ChunkJob
from fw_core.sampling.request import Request
from fw_core.weave.recipe import STAMP_KEY, Recipe, stamp
from tests import tiny

WAN_LAYER, LTX_LAYER = ("blocks.0.self_attn.v", 24), ("transformer_blocks.0.attn1.to_v", 32)


def lora(layer, width, seed=0, rank=2, prefix="diffusion_model.", down=None):
    rng = torch.Generator().manual_seed(seed)
    shapes = {"lora_A": (rank, down or width), "lora_B": (width, rank)}
    return {f"{prefix}{layer}.{name}.weight": torch.randn(shape, generator=rng) / 8 for name, shape in shapes.items()}


def picture(seed, width=40, height=24):
    return np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8)


def job(backbone, store, prompt="a fox", references=(), past=None, guides=()):
    """The longest chunk that can follow the shot `past`."""
    past = past or Shot(backbone.description.format, (), 0)
    cache = ShotCache().with_references(list(map(store.put_image, references)))
    frames = backbone.chunk_frames(past.stored_frames, len(references))[-1]
    past = replace(past, codec=backbone.description.codec)
    return ChunkJob(
        store, Request(prompt, 0, 0, cache, guides=guides), past, frames, backbone.description.reference_form
    )


class Host:
    def __init__(self, package, base, loading=nullcontext):
        self._package, self._parts, self.loras = package, {}, base / "models" / "loras"
        self._loading = loading
        self.loras.mkdir(parents=True)
        for seed, level in enumerate(("high", "low")):
            save_file(lora(*WAN_LAYER, seed, prefix="base_model.model."), self.loras / f"{level}.safetensors")

    def fresh(self, base, loading=nullcontext):
        """A host that builds its parts anew, and loads models inside the context `loading`."""
        return Host(self._package, base, loading)

    def module(self, name):
        return import_module(f"{self._package}.{'wan_i2v' if name == 'wan' else name}")

    def parts(self, family):
        if family not in self._parts:
            families = import_module("tests.host.tiny_pack.families")
            with torch.inference_mode(), patch.object(families, "loading", self._loading):
                self._parts[family] = families.FAMILIES[family]()
        return self._parts[family]

    def with_lora(self, model, weights):
        return import_module("comfy.sd").load_lora_for_models(model, None, weights, 1.0, 0)[0]

    def stock_loaded(self, checkpoint):
        with self._loading():
            return import_module("comfy.sd").load_diffusion_model_state_dict(
                dict(checkpoint.transformer), {"dtype": torch.float32}
            )

    def wiring(self, settings, **edges):
        return self.module("wiring").Wiring(settings, lambda name: self.module("fingerprint").Origin(), **edges)

    def _wired(self, name):
        if name == "demo":
            return {"checkpoint": "built-in", "size": 32}
        parts = self.parts(
            {"storymem": "wan_i2v", "svi": "wan_i2v", "wan": "wan_i2v", "h3_fl2va": "h3"}.get(name, name)
        )
        shared = {"clip": parts.clip, "vae": parts.vae, "width": 32, "height": 32, "clip_frames": 17, "negative": "bad"}
        match name:
            case "hunyuan":
                return shared | {"model": self._hunyuan, "guidance": 6.0}
            case "vace":
                return shared | {"model": parts.model, "clip_frames": 21}
            case "storymem":
                text, loras = (
                    self.parts("wan_t2v"),
                    {"high_noise_lora": "high.safetensors", "low_noise_lora": "low.safetensors"},
                )
                models = {"high_noise": parts.model, "low_noise": parts.second}
                models |= {"text_high_noise": text.model, "text_low_noise": text.second}
                return shared | models | loras | {"lora_kind": "MM2V", "lora_strength": 1.0}
            case "svi":
                high, low = (self.with_lora(model, lora(*WAN_LAYER)) for model in parts[:2])
                return shared | {"high_noise": high, "low_noise": low}
            case "wan":
                return shared | {"high_noise": parts.model, "low_noise": parts.second}
            case "h3" | "h3_fl2va":
                return shared | {"model": parts.model, "audio_vae": parts.audio_vae, "clip_frames": 39}
            case "ltx":
                models = {"model": parts.model, "sheet_model": self.with_lora(parts.model, lora(*LTX_LAYER))}
                return shared | models | {"audio_vae": parts.audio_vae, "clip_frames": 41, "width": 64, "height": 64}

    @cached_property
    def _hunyuan(self):
        checkpoint = tiny.checkpoint(Recipe())
        checkpoint.transformer[STAMP_KEY] = stamp(checkpoint.transformer[STAMP_KEY], Recipe())
        return self.stock_loaded(checkpoint)

    def settings(self, name, steps=3):
        """With the backbone's first recipe, cut to a few steps."""
        module = self.module(name)
        if hasattr(module, "RECIPES"):
            recipe, sampling = next(iter(module.RECIPES.items()))
            values = {key: value for key, value in asdict(sampling).items() if value is not None}
            settings = {"recipe": values | {"recipe": recipe, "steps": steps}}
        else:
            settings = {"steps": steps, "sampler": "euler", "scheduler": "simple"}
        return settings | self._wired(name)

    def load(self, name, edges=(), steps=3, **changes):
        wiring = self.wiring(self.settings(name, steps) | changes, **dict(edges))
        # StoryMem's only load here is of its LoRA files, which with dynamic VRAM the host maps through a card's driver.
        with nullcontext() if name == "storymem" else self._loading():
            return self.module(name).load(wiring)
