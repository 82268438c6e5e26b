"""Pictures from anywhere, stored as a shot that was sampled in chunks."""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from fw_core.film.shot import Chunk, Format, Shot
from fw_core.media import video
from fw_core.media.pictures import Picture, cover
from fw_core.store.digest import digest
from fw_core.store.store import Store

CHUNK = 27  # frames. The files do not say where their joins were, so these are joins with nothing wrong
WIDTH = 416


def read(path: Path) -> tuple[Format, list[Picture]]:
    """Reads a whole video, scaled to `WIDTH`."""
    source_format = video.probe(path)[0]
    video_format = Format(WIDTH, round(WIDTH * source_format.height / source_format.width), source_format.fps)
    return video_format, [cover(picture, video_format.width, video_format.height) for picture in video.read_clip(path)]


def stored_shot(store: Store, video_format: Format, pictures: list[Picture], references: tuple[str, ...] = ()) -> Shot:
    """Stores pictures as a shot with chunks of `CHUNK` frames."""
    chunks = []
    for start in range(0, len(pictures), CHUNK):
        part = pictures[start : start + CHUNK]
        key = digest(torch.from_numpy(np.stack(part)), str(video_format))
        store.keep("clips", key, partial(video.write, pictures=part, fps=video_format.fps, encoding=video.LOSSLESS))
        chunks.append(Chunk(key, len(part), prompt="A shot.", references=references))
    return Shot(video_format, tuple(chunks), len(pictures))
