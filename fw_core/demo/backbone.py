"""The demo model as a backbone: the paper's, with the demo's own codec and vocabulary."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Final

import torch
from torch import Tensor

from fw_core.demo import vocabulary
from fw_core.demo.codec import CELLS, CHANNELS, DemoCodec
from fw_core.film.references import Reference
from fw_core.film.shot import Format
from fw_core.media.masks import mask_by_colour, on_ground, plain_ground
from fw_core.media.pictures import Picture
from fw_core.sampling.reference_forms import WholeFrames
from fw_core.store.digest import digest
from fw_core.store.store import Store
from fw_core.weave.backbone import Sampler, WeaveBackbone, describe
from fw_core.weave.checkpoint import Checkpoint
from fw_core.weave.denoiser import Text
from fw_core.weave.layout import KEYFRAMES

BUILT_IN = Path(__file__).with_name("model.safetensors")
SIZE = 256
STEPS = 20
SHIFT = 3.0
# Fresh noise at each step lets a chunk settle on one path. With Euler, about one opening in twenty jumps between two.
SAMPLER: Final = "lcm"
_BRIGHT = 150  # of 255; the codec begins to see a character here, and no sky of the demo's is as bright


class _Codec:
    """The demo's `Codec`. Its latents are 8x8 whatever the size, which only says how finely they are painted."""

    latent_shape = (CHANNELS, CELLS, CELLS)
    decode_latents = 1

    def __init__(self, weights: dict[str, Tensor], size: int) -> None:
        self._network = DemoCodec().eval()
        self._size = size
        self._network.load_state_dict(weights)
        self.identity = digest("demo codec", weights)

    def encode(self, frames: Tensor) -> Tensor:
        return self._network.encode(frames)

    def decode(self, latents: Tensor) -> Tensor:
        return self._network.decode(latents, self._size)


class _DemoKeyframes(WholeFrames):
    """The codec takes whatever is bright for a character, so a bright plain ground is made dark."""

    ground = (40, 48, 72)

    def picture(self, store: Store, reference: Reference) -> Picture:
        picture = super().picture(store, reference)
        colour = plain_ground(picture)
        if colour is None or max(colour) < _BRIGHT:
            return picture
        return on_ground(picture, mask_by_colour(picture, colour), self.ground)

    def pictures(self, store: Store, references: Sequence[Reference], canvas: Format) -> list[Picture]:
        """A lone keyframe is repeated, since the model copies a colour better from three, even if they are the same."""
        pictures = super().pictures(store, references, canvas)
        return pictures * KEYFRAMES if len(pictures) == 1 else pictures


class _VocabularyEncoder:
    """The demo's `TextEncoder`."""

    identity = digest("demo words", vocabulary.SLOTS)

    def __call__(self, prompt: str) -> Text:
        return vocabulary.embed(torch.tensor([vocabulary.read(prompt)]))

    def notices(self, prompt: str) -> list[str]:
        advice = vocabulary.advice(prompt)
        return [advice] if advice else []


def demo_backbone(checkpoint: Checkpoint, sampler: Sampler, size: int = SIZE) -> WeaveBackbone:
    """A backbone of a demo checkpoint, which draws squares of `size` pixels."""
    codec = _Codec(checkpoint.codec, size)
    description = describe("the demo model", size, size, sampler.steps, codec.identity)
    description = replace(description, reference_form=_DemoKeyframes())
    return WeaveBackbone(description, checkpoint.recipe, codec, _VocabularyEncoder(), sampler)
