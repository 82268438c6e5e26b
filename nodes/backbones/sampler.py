"""The one sampler that every backbone shares: the host's own, over one model or two experts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import comfy.sample
import comfy.samplers
import latent_preview
from comfy_api.latest import io

from fw_core.errors import FilmWeaverError
from fw_core.sampling.backbone import OnStep
from fw_core.sampling.draft import refining_sigmas
from fw_core.store.digest import digest

from .vram import as_a_node
from .wiring import MIN_SCALE, Wiring, is_a

_MAX_STEPS = 200
_SCALE_TOOLTIP = "The draft's share of the width and height. FW Finish Film takes an approved draft to the full size."
_CFG_TOOLTIP = "How closely to follow the prompt. At 1 the negative prompt is not used, and steps take half as long."


@dataclass(frozen=True)
class Sampling:
    """A model's default settings. Without `cfg` it takes no negative prompt; without `shift` it keeps the loader's.

    With `scale`, it samples at that share of the width and height.
    """

    steps: int
    sampler: str = "euler"
    scheduler: str = "simple"
    cfg: float | None = None
    shift: float | None = None
    scale: float | None = None

    def as_draft(self) -> Self:
        """These settings at half the size, as LTX's makers draft."""
        return replace(self, scale=0.5)

    def inputs(self) -> list[Any]:
        """The widgets for these settings."""
        widgets = [
            io.Int.Input("steps", default=self.steps, min=1, max=_MAX_STEPS, tooltip="Denoising steps for each chunk.")
        ]
        if self.cfg:
            widgets.append(io.Float.Input("cfg", default=self.cfg, min=0, max=100, step=0.1, tooltip=_CFG_TOOLTIP))
        if self.scale:
            limits = {"min": MIN_SCALE, "max": 1, "step": 0.05, "round": 0.01}
            widgets.append(io.Float.Input("scale", default=self.scale, tooltip=_SCALE_TOOLTIP, **limits))
        as_stock = {"advanced": True, "tooltip": "As in KSampler."}
        return [
            *widgets,
            io.Combo.Input("sampler", comfy.samplers.KSampler.SAMPLERS, default=self.sampler, **as_stock),
            io.Combo.Input("scheduler", comfy.samplers.KSampler.SCHEDULERS, default=self.scheduler, **as_stock),
        ]


def recipe_input(recipes: dict[str, Sampling]) -> Any:
    """The `recipe` widget, whose choice shows that recipe's own settings."""
    return io.DynamicCombo.Input(
        "recipe",
        options=[io.DynamicCombo.Option(name, sampling.inputs()) for name, sampling in recipes.items()],
        tooltip="Fills in the sampler settings. Choose the one that suits the checkpoint and LoRAs that you loaded.",
    )


def _shifted(model: Any, shift: float | None) -> Any:
    """The model with this shift of its noise levels, unless the artist has wired a shift in front of it."""
    from comfy_extras.nodes_minimax_h3 import MiniMaxH3SigmaShift
    from comfy_extras.nodes_model_advanced import ModelSamplingSD3

    if shift is None or "model_sampling" in model.object_patches:
        return model
    if is_a(model.model, "MiniMaxH3"):
        shifts = {"shift_video": shift, "shift_audio": model.model.model_sampling.audio_shift}
        return MiniMaxH3SigmaShift.execute(model=model, **shifts).result[0]
    return ModelSamplingSD3().patch(model=model, shift=shift)[0]


class HostSampler:
    """Samples latents through the host, with the settings and the wired sampler or sigmas of FW Load Model.

    With two experts, the first takes the steps that start at `boundary` or above.
    """

    def __init__(
        self,
        wiring: Wiring,
        experts: Sequence[Any],
        settings: dict[str, Any],
        shift: float | None = None,
        boundary: float = 0,
    ) -> None:
        self.experts = [_shifted(model, shift) for model in experts]
        self.cfg: float = settings.get("cfg", 1.0)
        if not 1 <= settings["steps"] <= _MAX_STEPS:  # a wired value skips the widget's check
            raise FilmWeaverError(f"`steps` is {settings['steps']}. Set it between 1 and {_MAX_STEPS}.")
        self._sampler = wiring.sampler or comfy.samplers.sampler_object(settings["sampler"])
        self._sigmas = wiring.sigmas
        if self._sigmas is None:
            names = {"sampler": settings["sampler"], "scheduler": settings["scheduler"]}
            self._sigmas = comfy.samplers.KSampler(
                self.experts[0], settings["steps"], "cpu", denoise=1.0, **names
            ).sigmas
        elif len(self._sigmas) < 2 or self._sigmas[-1] != 0:
            raise FilmWeaverError("`sigmas` must take at least one step and end at 0. Wire a whole schedule.")
        self.steps = len(self._sigmas) - 1
        self._boundary = boundary if len(experts) > 1 else 0
        self.handover = self._handover(self._sigmas)
        sampler = wiring.upstream("sampler").digest if wiring.sampler else settings["sampler"]
        self.identity = digest(sampler, self._sigmas, self.cfg, self.handover)

    @classmethod
    def of_recipe(
        cls, wiring: Wiring, experts: Sequence[Any], recipes: dict[str, Sampling], boundary: float = 0
    ) -> Self:
        """A sampler with the settings of the recipe that is chosen in `recipe_input`'s widget."""
        settings = wiring.settings.get("recipe")
        if settings is None:  # the host drops a choice that it does not know
            raise FilmWeaverError(f"Set `recipe` to one of: {', '.join(recipes)}.")
        return cls(wiring, experts, settings, recipes[settings["recipe"]].shift, boundary)

    def _handover(self, sigmas: Any) -> int:
        """How many of a schedule's steps the first expert takes."""
        return int((sigmas[:-1] >= self._boundary).sum())

    def _sampler_for(self, sigmas: Any) -> Any:
        """The host's UniPC does nothing if it has only one step, as an expert may. Its first step is Euler's."""
        function = getattr(self._sampler, "sampler_function", None)
        is_unipc = "unipc" in getattr(function, "__name__", "")
        if is_unipc and len(sigmas) == 2:
            return comfy.samplers.sampler_object("euler")
        return self._sampler

    def __call__(
        self,
        positive: Any,
        negative: Any,
        latent: dict[str, Any],
        seed: int,
        on_step: OnStep,
        patch: Callable[[Any], Any] = lambda model: model,
        noise: Any = None,
        previewed: int = -1,
        strength: float = 1.0,
    ) -> Any:
        """Denoises latents, which are as the stock nodes have them. `patch` makes each expert's clone for the chunk.

        Live previews show the latent at `previewed`. The host would show the first, which is a reference or the past.
        With a `strength` below 1, the latents are given that much noise, and only the end of the schedule is run.
        """
        samples = latent["samples"]
        noise = comfy.sample.prepare_noise(samples, seed) if noise is None else noise
        previewer = latent_preview.get_previewer(self.experts[0].load_device, self.experts[0].model.latent_format)

        def callback(step: int, clean: Any, *_: Any) -> None:
            video = clean.tensors[0] if clean.is_nested else clean
            picture = video.narrow(2, previewed, 1)
            on_step(previewer and previewer.decode_latent_to_preview_image("JPEG", picture))

        schedule = refining_sigmas(self._sigmas, strength)
        handover = self._handover(schedule)
        schedules = schedule[: handover + 1], schedule[handover:]
        for model, sigmas in zip(self.experts, schedules, strict=False):
            if len(sigmas) < 2:
                continue
            with as_a_node():
                samples = comfy.sample.sample_custom(
                    model=patch(model),
                    noise=noise,
                    cfg=self.cfg,
                    sampler=self._sampler_for(sigmas),
                    sigmas=sigmas.clone(),  # UniPC writes into them
                    positive=positive,
                    negative=negative,
                    latent_image=samples,
                    noise_mask=latent.get("noise_mask"),
                    callback=callback,
                    disable_pbar=True,
                    seed=seed,
                )
            noise = comfy.sample.prepare_empty_noise(samples)
        return samples
