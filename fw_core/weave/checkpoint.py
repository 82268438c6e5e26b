"""A FilmWeaver checkpoint: one safetensors file that ComfyUI's stock loaders can also read.

The transformer, or the LoRA, has ComfyUI's weight names and carries the recipe's stamp. A model with a codec of its
own, as the demo has, keeps it under `codec.`. The `filmweaver` metadata entry is the JSON of `Header`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.store.files import atomic
from fw_core.strict import Strict
from fw_core.weave.lora import LORA_STAMP_KEY
from fw_core.weave.recipe import STAMP_KEY, Recipe, read_stamp, stamp

_METADATA_KEY = "filmweaver"
_CODEC_PREFIX = "codec."


class Architecture(Strict):
    """The sizes of a HunyuanVideo transformer. The defaults are the 13B's."""

    channels: PositiveInt = 16
    heads: PositiveInt = 24
    rope_axes: tuple[PositiveInt, PositiveInt, PositiveInt] = (16, 56, 56)
    rope_theta: PositiveInt = 256
    double_blocks: PositiveInt = 20
    single_blocks: PositiveInt = 40
    mlp_ratio: PositiveFloat = 4.0
    text_width: PositiveInt = 4096
    pooled_width: PositiveInt = 768
    guidance: bool = True

    @property
    def width(self) -> int:
        """The size of a token's hidden state."""
        return self.heads * sum(self.rope_axes)


class Header(BaseModel):
    """What a checkpoint's metadata says about its weights."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Literal[1] = 1
    architecture: Architecture
    trained_steps: int
    lora: bool = False

    @property
    def stamp_key(self) -> str:
        """The name of the tensor that carries the recipe."""
        return LORA_STAMP_KEY if self.lora else STAMP_KEY


@dataclass(frozen=True)
class Checkpoint:
    """A trained model in memory. `transformer` holds whole weights or a LoRA, and `codec` is empty but for a demo."""

    header: Header
    recipe: Recipe
    transformer: dict[str, Tensor]
    codec: dict[str, Tensor]

    def save(self, path: Path) -> None:
        """Writes the file, with the recipe stamped into its weights."""
        key = self.header.stamp_key
        tensors = self.transformer | {key: stamp(self.transformer[key], self.recipe)}
        tensors |= {_CODEC_PREFIX + name: tensor for name, tensor in self.codec.items()}
        with atomic(path) as draft:
            save_file(tensors, draft, {_METADATA_KEY: self.header.model_dump_json()})

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads a file that `save` wrote, and refuses any other."""
        if not path.is_file():
            raise FilmWeaverError(f"There is no model file at {path}. Name a checkpoint from `filmweaver train`.")
        unreadable = FilmWeaverError(
            f"{path.name} is not a checkpoint that this version can read. "
            "Choose a whole file made by `filmweaver train`, or update the pack."
        )
        try:
            with safe_open(path, "pt") as file:
                header = Header.model_validate_json((file.metadata() or {}).get(_METADATA_KEY, ""))
                # Cloned, so that the file is not left mapped.
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, ValidationError) as error:
            raise unreadable from error
        recipe = read_stamp(tensors[header.stamp_key])
        if recipe is None:
            raise unreadable
        codec = {
            name.removeprefix(_CODEC_PREFIX): tensor
            for name, tensor in tensors.items()
            if name.startswith(_CODEC_PREFIX)
        }
        transformer = {name: tensor for name, tensor in tensors.items() if not name.startswith(_CODEC_PREFIX)}
        return cls(header, recipe, transformer, codec)
