"""HunyuanVideo at its real width with random weights: whole on a GPU, and two blocks on small frames on a CPU."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from statistics import median
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from benchmarks.speed import host
from benchmarks.speed.rows import now
from fw_core.sampling.backbone import OnStep
from fw_core.weave.backbone import Start
from fw_core.weave.checkpoint import Architecture
from fw_core.weave.denoiser import Denoiser, Text
from fw_core.weave.hunyuan import defaults
from fw_core.weave.hunyuan.diffusers_driver import build_transformer
from fw_core.weave.hunyuan.weight_names import to_host
from fw_core.weave.layout import CHUNK_LATENTS, KEYFRAMES, PAST_LATENTS, PATCH
from fw_core.weave.recipe import Attention, Recipe

Run = Callable[[int, OnStep], object]  # samples one chunk in so many steps
_TIMED_STEPS = 4


@dataclass(frozen=True)
class Size:
    """The model, the frames and the length of prompt that are timed, and where."""

    architecture: Architecture
    width: int
    height: int
    words: int
    device: str
    dtype: torch.dtype

    @classmethod
    def here(cls) -> Self:
        """The size for this machine."""
        if torch.cuda.is_available():
            return cls(Architecture(), defaults.WIDTH, defaults.HEIGHT, 128, "cuda", torch.bfloat16)
        # The prompt shrinks with the picture, so that it keeps its share of the tokens.
        return cls(Architecture(double_blocks=1, single_blocks=1), 128, 128, 4, "cpu", torch.float32)

    @property
    def tokens(self) -> int:
        """The number of tokens in one latent."""
        return self.width * self.height // (8 * PATCH) ** 2

    def latents(self, length: int) -> Tensor:
        """Random latents of this length."""
        return torch.randn(1, 16, length, self.height // 8, self.width // 8)

    def text(self) -> Text:
        """Random text embeddings."""
        sizes = self.architecture
        return Text(torch.randn(1, self.words, sizes.text_width), torch.randn(1, sizes.pooled_width))

    def denoiser(self, attention: Attention) -> Denoiser:
        """A denoiser with both caches full."""
        return Denoiser(Recipe(attention=attention), self.latents(KEYFRAMES), self.latents(PAST_LATENTS))

    def filled(self, shapes: dict[str, Tensor], device: str | None = None) -> dict[str, Tensor]:
        """Random weights of these shapes, and of sizes that keep activations finite."""

        def drawn(name: str, like: Tensor) -> Tensor:
            values = torch.randn(like.shape, device=device or self.device, dtype=self.dtype)
            if like.ndim > 1:
                return values.mul_(like[0].numel() ** -0.5 / 2)
            return values * 0.02 + (0 if "bias" in name else 1)  # any other vector is a norm's scale

        return {name: drawn(name, like) for name, like in shapes.items()}

    def host_weights(self) -> dict[str, Tensor]:
        """A random transformer's weights, under the host's names."""
        with torch.device("meta"):
            shapes = to_host(build_transformer(self.architecture).state_dict(), self.architecture)
        return self.filled(shapes)


def stock_loaded(weights: dict[str, Tensor], dtype: torch.dtype) -> Any:
    """A MODEL of these weights, from the host's own loader."""
    return import_module("comfy.sd").load_diffusion_model_state_dict(weights, {"dtype": dtype})


def shared_sampler(model: Any, steps: int) -> Any:
    """The nodes' sampler on a MODEL, with Euler and the simple schedule."""
    settings = {"steps": steps, "sampler": "euler", "scheduler": "simple"}
    return host.pack("sampler").HostSampler(host.pack("wiring").Wiring({}, str), [model], settings)


def on_host(size: Size, model: Any, attention: Attention) -> Run:
    """A `Run` of the paper's backbone as the nodes drive it."""

    def run(steps: int, on_step: OnStep) -> object:
        sampler = host.pack("weave_driver").WeaveSampler(shared_sampler(model, steps), "", defaults.GUIDANCE)
        return sampler(size.denoiser(attention), Start(size.latents(CHUNK_LATENTS)), size.text(), 0, on_step)

    return run


def chunk_seconds(run: Run, steps: float = defaults.STEPS) -> float:
    """Estimates the time of a chunk of `steps`, from a few steps after a warm-up.

    The first step holds the context's pass, and the others are alike.
    """
    run(1, lambda _: None)
    times = [now()]
    run(_TIMED_STEPS, lambda _: times.append(now()))
    first, *others = np.diff(times).tolist()
    return float(first + (steps - 1) * median(others))
