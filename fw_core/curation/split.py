"""Stage 1: a video's shots, and a few small frames of each for the later stages to look at."""

from itertools import pairwise
from math import ceil
from pathlib import Path

from PIL import Image

from fw_core.curation.manifests import Part, Split, VideoFolder
from fw_core.media import splitting, video
from fw_core.progress import Progress, reported
from fw_core.store.files import atomic

FRAMES = 3  # near each part's start, at its middle and near its end
MIDDLE = FRAMES // 2
_MAX_PART_SECONDS = 10  # a longer shot outgrows one caption, and is over twice what the Temporal Cache can see
_SIDE = 512


def _parts(bounds: list[int], max_frames: int) -> list[Part]:
    """Divides each shot between `bounds` evenly into parts of at most `max_frames`."""
    parts = []
    for shot, (start, stop) in enumerate(pairwise(bounds)):
        pieces = ceil((stop - start) / max_frames)
        borders = (start + (stop - start) * piece // pieces for piece in range(pieces + 1))
        parts += [Part(shot=shot, start=begin, stop=end) for begin, end in pairwise(borders)]
    return parts


def split(path: Path, folder: VideoFolder, progress: Progress) -> Split:
    """Runs the stage on the video at `path`, and saves `FRAMES` frames of each part in its folder."""
    video_format, seconds = video.probe(path)
    pictures = reported(
        video.read_at(path, video_format.fps, side=splitting.SIDE), round(seconds * video_format.fps), progress
    )
    bounds = splitting.shot_bounds(pictures, video_format.fps)
    parts = _parts(bounds, ceil(_MAX_PART_SECONDS * video_format.fps))
    files: dict[int, list[Path]] = {}
    for number, part in enumerate(parts):
        for index in range(FRAMES):
            frame = part.start + (part.stop - part.start) * (2 * index + 1) // (2 * FRAMES)
            files.setdefault(frame, []).append(folder.frame(number, index))
    pictures = video.read_at(path, video_format.fps, side=_SIDE, wanted=lambda frame: frame in files)
    for targets, picture in zip(files.values(), pictures, strict=True):
        for target in targets:
            with atomic(target) as draft:
                Image.fromarray(picture).save(draft, "JPEG", quality=88)
    return Split(
        width=video_format.width, height=video_format.height, fps=video_format.fps, cuts=bounds[1:-1], parts=parts
    )
