"""Shots joined into one video file. Nothing is blended across a cut."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate, pairwise
from pathlib import Path

from fw_core import sound, video
from fw_core.errors import FilmWeaverError
from fw_core.files import atomic
from fw_core.film import Format, Shot
from fw_core.pictures import Picture, contain
from fw_core.progress import Progress, reported, silent
from fw_core.store import Store

MOST_SIDE, MOST_FPS = 8192, 120


def film_format(shots: Sequence[Shot], width: int = 0, height: int = 0, fps: float = 0) -> Format:
    """What is left at 0 is the first shot's, and one side alone keeps its shape. Sides are even, as players need."""
    if not shots:
        raise FilmWeaverError("The film has no shots. Add one with FW Append Shot.")
    if not (0 <= min(width, height) <= max(width, height) <= MOST_SIDE and (fps == 0 or 1 <= fps <= MOST_FPS)):
        raise FilmWeaverError(f"Set the width and height from 0 to {MOST_SIDE}, and fps to 0 or from 1 to {MOST_FPS}.")
    first = shots[0].format
    scale = width / first.width or height / first.height or 1
    width, height = width or max(round(first.width * scale), 1), height or max(round(first.height * scale), 1)
    ntsc = Fraction(round(fps) * 1000, 1001)  # 29.97 is how people write 30000/1001
    rate = ntsc if abs(fps - ntsc) < 0.002 else Fraction(fps).limit_denominator(1000)
    return Format(width + width % 2, height + height % 2, rate or first.fps)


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


def _write(
    store: Store, shots: Sequence[Shot], form: Format, path: Path, kind: str, progress: Progress, skip: int = 0
) -> int:
    """`skip` leaves out the first frames of a single shot."""
    starts = cuts([replace(shot, frames=shot.frames - skip) for shot in shots], form.fps)
    spans = list(zip(shots, pairwise(starts), strict=True))
    pictures = (picture for shot, (begin, end) in spans for picture in _conformed(store, shot, form, end - begin, skip))
    # Each shot's sound is cut where its picture is, so no error can build up along the film.
    blocks = (
        block
        for shot, (begin, end) in spans
        for block in sound.fitted(
            store.sound(shot, sound.samples_in(skip, shot.format.fps)),
            sound.samples_in(end, form.fps) - sound.samples_in(begin, form.fps),
        )
    )
    heard = any(chunk.sound for shot in shots for chunk in shot.chunks)
    with atomic(path) as draft:
        frames = reported(pictures, starts[-1], progress)
        video.write(draft, frames, form.fps, video.DELIVERY[kind], blocks if heard else None)
    return starts[-1]


def export(
    store: Store,
    shots: Sequence[Shot],
    path: Path,
    kind: str = "mp4",
    progress: Progress = silent,
    form: Format | None = None,
) -> int:
    """Writes the film, by default in `film_format`, and gives its number of frames."""
    form = form or film_format(shots)
    if not cuts(shots, form.fps)[-1]:
        raise FilmWeaverError(f"The film is shorter than one frame at {float(form.fps):g} fps. Raise `fps`.")
    return _write(store, shots, form, path, kind, progress)


def preview(store: Store, shot: Shot, path: Path, start: int = 0, progress: Progress = silent) -> None:
    """An MP4 of a shot from frame `start`."""
    _write(store, [shot], film_format([shot]), path, "mp4", progress, start)
