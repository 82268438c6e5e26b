"""Shots joined into one video file. Nothing is blended across a cut."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate, pairwise
from pathlib import Path

from fw_core import video
from fw_core.errors import FilmWeaverError
from fw_core.files import atomic
from fw_core.film import Format, Shot
from fw_core.pictures import Picture, contain
from fw_core.progress import Progress, reported, silent
from fw_core.store import Store


def film_format(shots: Sequence[Shot]) -> Format:
    """The first shot's, with even sides as players need."""
    if not shots:
        raise FilmWeaverError("The film has no shots. Add one with FW Append Shot.")
    first = shots[0].format
    return Format(first.width + first.width % 2, first.height + first.height % 2, first.fps)


def cuts(shots: Sequence[Shot], fps: Fraction) -> list[int]:
    """The frame at which each shot starts, then the film's length. Rounded on the film's clock, so no error adds up."""
    return [0, *(round(end * fps) for end in accumulate(shot.seconds for shot in shots))]


def _conformed(store: Store, shot: Shot, form: Format, count: int, start: int) -> Iterator[Picture]:
    """Shown whole, on black, as `count` frames."""
    made = 0
    for seen, picture in enumerate(store.frames(shot, start), 1):
        due = round(Fraction(seen * count, shot.frames - start))
        if due > made:
            yield from [contain(picture, form.width, form.height, (0, 0, 0))] * (due - made)
            made = due


def export(store: Store, shots: Sequence[Shot], path: Path, kind: str = "mp4", progress: Progress = silent) -> int:
    """Writes the film and gives its number of frames."""
    form = film_format(shots)
    starts = cuts(shots, form.fps)
    pictures = (
        picture
        for shot, (begin, end) in zip(shots, pairwise(starts), strict=True)
        for picture in _conformed(store, shot, form, end - begin, 0)
    )
    with atomic(path) as draft:
        video.write(draft, reported(pictures, starts[-1], progress), form.fps, video.DELIVERY[kind])
    return starts[-1]


def preview(store: Store, shot: Shot, path: Path, start: int = 0, progress: Progress = silent) -> None:
    """An MP4 of a shot from frame `start`."""
    form, count = film_format([shot]), shot.frames - start
    with atomic(path) as draft:
        pictures = reported(_conformed(store, shot, form, count, start), count, progress)
        video.write(draft, pictures, form.fps, video.DELIVERY["mp4"])
