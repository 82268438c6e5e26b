"""A curated dataset, which curation writes and training reads. docs/research/curation.md gives its layout."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from fw_core.store.store import KEY

VIDEOS = "videos"


class Manifest(BaseModel):
    """One stage's result for one video. `made_from` is a digest of the stage before it, and `settings` of its own."""

    version: Literal[1] = 1
    made_from: str = ""
    settings: str = ""
    unfinished: bool = False  # a request failed in a way that may pass, so the next run tries it again


class Example(BaseModel):
    """One encoded part of a video.

    Its file holds `latents` [C, T, h, w], `keyframes` [C, K, h, w], `tokens` [L, D] and `pooled` [P]. `shot_cache` is
    what retrieval picked from the scene's other shots, best first, as (key, index in `keyframes`).
    """

    key: Annotated[str, Field(pattern=f"^{KEY}$")]
    scene: NonNegativeInt
    caption: str
    latents: PositiveInt
    keyframes: PositiveInt
    shot_cache: list[tuple[Annotated[str, Field(pattern=f"^{KEY}$")], NonNegativeInt]]


class Encoded(Manifest):
    """The result of the `encode` stage: a video's size bucket and its examples."""

    width: int
    height: int
    examples: list[Example]


def example_path(video_folder: Path, key: str) -> Path:
    """The path of the file that holds an example's tensors."""
    return video_folder / "examples" / f"{key}.safetensors"
