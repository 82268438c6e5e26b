"""The models that the artist gave a node: checked for family, and digested for the store."""

from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from secrets import token_hex
from typing import Any

from comfy_api.latest import io

from fw_core.errors import FilmWeaverError
from fw_core.film.shot import Format
from fw_core.sampling.backbone import MAX_SIDE
from fw_core.store.digest import digest

from .fingerprint import Origin, model_digest

DRAFT = "draft"  # the name of every backbone's small, few-step recipe
MIN_SCALE = 0.25


def size_inputs(width: int, height: int, multiple: int) -> list[Any]:
    """The `width` and `height` widgets."""
    options = {"min": multiple, "max": MAX_SIDE, "step": multiple, "tooltip": f"In pixels, a multiple of {multiple}."}
    return [io.Int.Input("width", default=width, **options), io.Int.Input("height", default=height, **options)]


def is_a(value: object, class_name: str) -> bool:
    """Whether a value is of a class. It goes by name, so the pack loads on a host that lacks one family's module."""
    return any(kind.__name__ == class_name for kind in type(value).__mro__)


@dataclass
class Wiring:
    """The inputs of one FW Load Model, or the stock models of one FW Finish Film.

    `settings` holds the backbone's own inputs. `upstream` gives the origin of an input, by its name after `prefix`.

    `patchers` gathers the models that the backbone uses.
    """

    settings: dict[str, Any]
    upstream: Callable[[str], Origin]
    sampler: Any = None
    sigmas: Any = None
    prefix: str = "backbone."
    notices: list[str] = field(default_factory=list)
    patchers: list[Any] = field(default_factory=list)

    def format(self, multiple: int, fps: int) -> Format:
        """The format to sample. A draft's sides are the multiples that come nearest to its share of the widgets'."""
        width = self.settings["width"]
        height = self.settings["height"]
        scale = (self.settings.get("recipe") or {}).get("scale", 1)
        if not MIN_SCALE <= scale <= 1:  # a wired value skips the widget's check
            raise FilmWeaverError(f"`scale` is {scale:g}. Set it between {MIN_SCALE} and 1.")
        if scale < 1:
            short, long = sorted((width, height))
            short_side = multiple * max(int(short * scale / multiple + 0.5), 1)
            long_side = multiple * round(short_side * long / short / multiple)  # from the other, to keep the shape
            width, height = (long_side, short_side) if width >= height else (short_side, long_side)
        return Format(width, height, Fraction(fps))

    def warn_without_few_step_lora(self, name: str) -> None:
        """Adds a notice if the draft recipe is chosen for a MODEL with no LoRA, as its few steps then give a blur."""
        if self.settings["recipe"]["recipe"] == DRAFT and not self.settings[name].patches:
            self.notices.append(f"`{name}` has no LoRA. A draft needs a few-step LoRA, or a checkpoint that has one.")

    def checked(self, name: str, fits: Callable[[Any], bool], wanted: str) -> Any:
        """The input of that name, or None if it is optional and unwired."""
        value = self.settings.get(name)
        if value is not None and not fits(value):
            raise FilmWeaverError(f"`{name}` holds another kind of model. Wire {wanted}.")
        return value

    def require_lora(self, name: str, wanted: str, word: str) -> None:
        """Refuses a MODEL that did not come through the wanted LoRA, which is known by a word in its file's path."""
        if not self.settings[name].patches:
            raise FilmWeaverError(f"`{name}` has no LoRA that fits it. Wire it through {wanted}.")
        loras = self.upstream(self.prefix + name).loras
        if loras and not any(word in lora.lower() for lora in loras):
            raise FilmWeaverError(
                f"`{name}` comes through {', '.join(loras)}, but not {wanted}. Add that, with `{word}` in its name."
            )

    def identity(self, *names: str) -> str:
        """A digest of the MODEL, CLIP and VAE inputs of these names."""
        parts: list[object] = []
        for name in names:
            if (value := self.settings.get(name)) is None:
                parts.append(None)
                continue
            patcher = getattr(value, "patcher", value)
            self.patchers.append(patcher)
            fingerprint = model_digest(patcher, self.upstream(self.prefix + name))
            if fingerprint is None:
                self.notices.append(f"The weights on `{name}` cannot be identified, so a restart samples again.")
            parts.append(fingerprint or token_hex(16))
        return digest(parts)
