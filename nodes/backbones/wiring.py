"""What the artist gave FW Load Model: checked for family, and digested for the store."""

from collections.abc import Callable
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any

from comfy_api.latest import io

from fw_core.errors import FilmWeaverError
from fw_core.sampling.backbone import MAX_SIDE
from fw_core.store.digest import digest

from .fingerprint import Origin, model_digest


def size_inputs(width: int, height: int, multiple: int) -> list[Any]:
    """The `width` and `height` widgets."""
    options = {"min": multiple, "max": MAX_SIDE, "step": multiple, "tooltip": f"In pixels, a multiple of {multiple}."}
    return [io.Int.Input("width", default=width, **options), io.Int.Input("height", default=height, **options)]


def is_a(value: object, class_name: str) -> bool:
    """Whether a value is of a class. It goes by name, so the pack loads on a host that lacks one family's module."""
    return any(kind.__name__ == class_name for kind in type(value).__mro__)


@dataclass
class Wiring:
    """The inputs of one FW Load Model.

    `settings` holds the backbone's own inputs. `upstream` gives the origin of the input of a full name.

    `patchers` gathers the models that the backbone uses.
    """

    settings: dict[str, Any]
    upstream: Callable[[str], Origin]
    sampler: Any = None
    sigmas: Any = None
    notices: list[str] = field(default_factory=list)
    patchers: list[Any] = field(default_factory=list)

    def checked(self, name: str, fits: Callable[[Any], bool], wanted: str) -> Any:
        """The input of that name, or None if it is optional and unwired."""
        value = self.settings.get(name)
        if value is not None and not fits(value):
            raise FilmWeaverError(f"`{name}` is not what this backbone takes. Wire {wanted}.")
        return value

    def require_lora(self, name: str, wanted: str, word: str) -> None:
        """Refuses a MODEL that did not come through the wanted LoRA, which is known by a word in its file's path."""
        if not self.settings[name].patches:
            raise FilmWeaverError(f"`{name}` has no LoRA that fits it. Wire it through {wanted}.")
        loras = self.upstream(f"backbone.{name}").loras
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
            fingerprint = model_digest(patcher, self.upstream(f"backbone.{name}"))
            if fingerprint is None:
                self.notices.append(f"The weights on `{name}` cannot be identified, so a restart samples again.")
            parts.append(fingerprint or token_hex(16))
        return digest(parts)
