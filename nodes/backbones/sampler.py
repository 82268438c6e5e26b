"""The paper's backbone sampled by the host's own samplers and schedules."""

from collections.abc import Callable
from typing import Any

import comfy.sample
import comfy.samplers
import torch
from comfy_api.latest import io
from torch import Tensor

from fw_core.digest import digest
from fw_core.errors import FilmWeaverError
from fw_core.weave.denoiser import Denoiser, Text

from .weave_driver import with_context

_MOST_STEPS = 200


def sampler_inputs(steps: int) -> list[Any]:
    return [
        io.Int.Input("steps", default=steps, min=1, max=_MOST_STEPS, tooltip="Denoising steps for each chunk."),
        io.Combo.Input(
            "sampler", comfy.samplers.KSampler.SAMPLERS, default="euler", advanced=True, tooltip="As in KSampler."
        ),
        io.Combo.Input(
            "scheduler", comfy.samplers.KSampler.SCHEDULERS, default="simple", advanced=True, tooltip="As in KSampler."
        ),
    ]


class HostSampler:
    """`settings` holds the values of `sampler_inputs`, and `model_identity` a digest of the MODEL."""

    def __init__(self, model: Any, model_identity: str, settings: dict[str, Any], guidance: float | None) -> None:
        self._model, self._guidance, self._sampler = model, guidance, settings["sampler"]
        if not 1 <= settings["steps"] <= _MOST_STEPS:  # a wired value skips the widget's check
            raise FilmWeaverError(f"`steps` is {settings['steps']}. Set it between 1 and {_MOST_STEPS}.")
        self._sigmas = comfy.samplers.KSampler(
            model, settings["steps"], "cpu", sampler=self._sampler, scheduler=settings["scheduler"], denoise=1.0
        ).sigmas
        self.steps = len(self._sigmas) - 1
        self.identity = digest("host", model_identity, self._sampler, self._sigmas, guidance)

    def __call__(self, denoiser: Denoiser, noise: Tensor, text: Text, seed: int, on_step: Callable[[], None]) -> Tensor:
        conditioning = [[text.tokens, {"pooled_output": text.pooled, "guidance": self._guidance}]]
        model = with_context(self._model, denoiser)
        samples = comfy.sample.sample_custom(
            model=model,
            noise=noise,
            cfg=1.0,
            sampler=comfy.samplers.sampler_object(self._sampler),
            sigmas=self._sigmas,
            positive=conditioning,
            negative=conditioning,
            latent_image=torch.zeros_like(noise),
            callback=lambda *_: on_step(),
            disable_pbar=True,
            seed=seed,
        )
        latents: Tensor = model.model.process_latent_in(samples.float())  # the host gives them unscaled
        return latents
