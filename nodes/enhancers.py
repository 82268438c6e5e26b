"""The host's upscalers and frame interpolation, as `fw_core.finishing` calls them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import comfy.sample

from fw_core.media.pictures import Picture, cover, from_floats, to_floats

from .backbones.vram import as_a_node


@dataclass
class PictureUpscaler:
    """An UPSCALE_MODEL, which sees one frame at a time. Its result is scaled to the size that is asked for."""

    model: Any
    identity: str
    window: int = 240
    overlap: int = 0

    def __call__(self, pictures: Iterable[Picture], width: int, height: int) -> Iterator[Picture]:
        from comfy_extras.nodes_upscale_model import ImageUpscaleWithModel

        for picture in pictures:
            with as_a_node():
                (large,) = ImageUpscaleWithModel.execute(upscale_model=self.model, image=to_floats([picture])).result
            yield cover(from_floats(large[0]), width, height)


@dataclass
class SeedVR2:
    """SeedVR2, as the host's template runs it. A window with its overlap is the stock nodes' chunk of 21 frames."""

    model: Any
    vae: Any
    identity: str
    window: int = 17
    overlap: int = 4

    def __call__(self, pictures: Iterable[Picture], width: int, height: int) -> Iterator[Picture]:
        from comfy_extras.nodes_seedvr import SeedVR2Conditioning, SeedVR2PostProcessing, SeedVR2Preprocess

        resized = to_floats([cover(picture, width, height) for picture in pictures])
        (padded,) = SeedVR2Preprocess.execute(resized_images=resized).result
        with as_a_node():
            latents = self.vae.encode(padded)
        prompts = SeedVR2Conditioning.execute(model=self.model, vae_conditioning={"samples": latents}).result
        noise = comfy.sample.prepare_noise(latents, 0)
        with as_a_node():
            latents = comfy.sample.sample(
                self.model, noise, 1, 1.0, "euler", "simple", *prompts, latents, disable_pbar=True, seed=0
            )
        with as_a_node():
            decoded = self.vae.decode(latents)[0]
        # Each frame gets its source's colours, so that no window differs in tone from the next.
        (restored,) = SeedVR2PostProcessing.execute(
            images=decoded, original_resized_images=resized, color_correction_method="lab"
        ).result
        yield from map(from_floats, restored)


@dataclass
class FrameInterpolator:
    """An INTERP_MODEL: RIFE or FILM."""

    model: Any
    identity: str

    @as_a_node()
    def __call__(self, pictures: Sequence[Picture], multiplier: int) -> Sequence[Picture]:
        from comfy_extras.nodes_frame_interpolation import FrameInterpolate

        images = to_floats(list(pictures))
        (frames,) = FrameInterpolate.execute(interp_model=self.model, images=images, multiplier=multiplier).result
        return list(map(from_floats, frames))
