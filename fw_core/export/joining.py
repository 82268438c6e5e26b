"""Shots joined into one video file. Nothing is blended across a cut."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate, pairwise, repeat
from math import log2
from pathlib import Path
from tempfile import TemporaryDirectory

from fw_core.errors import FilmWeaverError
from fw_core.export.soundtrack import recording_under, soundtrack
from fw_core.film.shot import Format, Shot, Span
from fw_core.media import sound, video
from fw_core.media.pictures import MAX_SIDE, Picture, contain
from fw_core.media.rates import MAX_FPS, typed_rate
from fw_core.progress import Progress, part_of, reported, silent
from fw_core.store.digest import digest
from fw_core.store.files import atomic, remove_stale_drafts
from fw_core.store.previews import preview_keys, segment_key
from fw_core.store.store import Store

_ASPECT_STEPS = 2.5  # for each doubling of the ratio, which parts 1:1, 4:3, 16:9 and 2.39:1


def _rough_aspect(video_format: Format) -> Fraction:
    """The aspect ratio, roughly: a model's 832 x 480 and a camera's 1920 x 1080 are one shape."""
    return Fraction(round(_ASPECT_STEPS * log2(video_format.width / video_format.height)))


def _most_common(shots: Sequence[Shot], measure: Callable[[Format], Fraction]) -> Fraction:
    """The value that holds for most of the film's running time, or of two such the earlier."""
    seconds: dict[Fraction, Fraction] = defaultdict(Fraction)
    for shot in shots:
        seconds[measure(shot.format)] += shot.seconds
    return max(seconds, key=seconds.__getitem__)


def film_format(shots: Sequence[Shot], width: int = 0, height: int = 0, fps: float = 0) -> Format:
    """The format to deliver. Sides are even, as players need, and one side alone keeps the shape.

    What is left at 0 is the rate and the shape that most of the film has, at the largest size of that shape.
    """
    if not shots:
        raise FilmWeaverError("The film has no shots. Add one with FW Append Shot.")
    size_is_valid = 0 <= width <= MAX_SIDE and 0 <= height <= MAX_SIDE
    rate_is_valid = fps == 0 or 1 <= fps <= MAX_FPS
    if not (size_is_valid and rate_is_valid):
        raise FilmWeaverError(f"Set the width and height from 0 to {MAX_SIDE}, and fps to 0 or from 1 to {MAX_FPS}.")
    shape = _most_common(shots, _rough_aspect)
    of_that_shape = [shot.format for shot in shots if _rough_aspect(shot.format) == shape]
    largest = max(of_that_shape, key=lambda video_format: video_format.width)
    scale = width / largest.width or height / largest.height or 1
    width = width or max(round(largest.width * scale), 1)
    height = height or max(round(largest.height * scale), 1)
    rate = typed_rate(fps) or _most_common(shots, lambda video_format: video_format.fps)
    return Format(width, height, rate).with_even_sides()


def cuts(shots: Sequence[Shot], fps: Fraction) -> list[int]:
    """The frame at which each shot starts, then the film's length. Rounded on the film's clock, so no error adds up."""
    return [0, *(round(end * fps) for end in accumulate(shot.seconds for shot in shots))]


def _conformed(store: Store, shot: Shot, video_format: Format, count: int, start: int) -> Iterator[Picture]:
    """A shot from frame `start` as `count` frames, dropped or repeated evenly, and fitted whole on black."""
    yielded = 0
    for read, picture in enumerate(store.frames(shot, start), 1):
        due = round(Fraction(read * count, shot.frames - start))
        if due > yielded:
            yield from repeat(contain(picture, video_format.width, video_format.height, (0, 0, 0)), due - yielded)
            yielded = due


def _segment(
    store: Store, shot: Shot, video_format: Format, count: int, kind: str, progress: Progress, skip: int = 0
) -> Path:
    """Encodes one shot's picture for delivery. It is stored, so an export after a retake encodes only that shot."""
    encoding = video.DELIVERY[kind]
    key = segment_key(shot, video_format, count, kind, skip)
    pictures = reported(_conformed(store, shot, video_format, count, skip), count, progress)
    store.set_aside_if_damaged(kind, key)
    return store.keep(kind, key, lambda draft: video.write(draft, pictures, video_format.fps, encoding))


def spans(shots: Sequence[Shot], video_format: Format) -> list[Span]:
    """Places each shot on the film's frames."""
    bounds = cuts(shots, video_format.fps)
    if bounds[-1] == 0:
        raise FilmWeaverError(f"The film is shorter than one frame at {float(video_format.fps):g} fps. Raise `fps`.")
    return [Span(shot, start, stop) for shot, (start, stop) in zip(shots, pairwise(bounds), strict=True)]


def write_spans(
    store: Store,
    placed: Sequence[Span],
    blocks: Iterable[video.Block] | None,
    video_format: Format,
    path: Path,
    kind: str,
    progress: Progress = silent,
    tags: Mapping[str, str] | None = None,
    handle: int = 0,
) -> None:
    """Writes the shots' pictures and `handle` frames more to one file, with `blocks` as its sound."""
    parts = []
    for span in placed:
        if count := span.stop - span.start:
            span_progress = part_of(progress, span.start, count, placed[-1].stop)
            parts.append(_segment(store, span.shot, video_format, count, kind, span_progress))
    if handle:
        last = placed[-1].shot
        longer = replace(last, frames=last.frames + handle)
        parts.append(_segment(store, longer, video_format, handle, kind, silent, last.frames))
    with atomic(path) as draft:
        video.join(draft, parts, video_format.fps, video.DELIVERY[kind], blocks, tags)


def export(
    store: Store,
    shots: Sequence[Shot],
    path: Path,
    kind: str = "mp4",
    progress: Progress = silent,
    video_format: Format | None = None,
    tags: Mapping[str, str] | None = None,
    track: str | None = None,
) -> int:
    """Writes the film, by default in `film_format`, and gives its number of frames.

    `track` is the key of a recording that takes the place of the shots' sound.
    """
    video_format = video_format or film_format(shots)
    placed = spans(shots, video_format)
    remove_stale_drafts(path.parent)
    blocks = (
        recording_under(store, track, placed, video_format.fps)
        if track
        else soundtrack(store, placed, video_format.fps)
    )
    write_spans(store, placed, blocks, video_format, path, kind, progress, tags)
    return placed[-1].stop


def preview(store: Store, shot: Shot, start: int = 0, progress: Progress = silent) -> Path:
    """Encodes a shot from frame `start` as a disposable MP4 in the store, and gives its path."""
    video_format = film_format([shot])
    picture = _segment(store, shot, video_format, shot.frames - start, "mp4", progress, start)
    if not shot.has_audio:
        return picture
    blocks = store.sound(shot, sound.samples_in(start, video_format.fps))
    _, key = preview_keys(shot, start)
    return store.keep(
        "mp4", key, lambda draft: video.join(draft, [picture], video_format.fps, video.DELIVERY["mp4"], blocks)
    )


def lossless_key(shot: Shot) -> str:
    """The key of the file that `lossless` makes."""
    return digest("lossless", [(chunk.clip, chunk.sound) for chunk in shot.chunks], shot.frames)


def lossless(store: Store, shot: Shot, progress: Progress = silent) -> Path:
    """Writes a whole shot's pictures and sound, exactly as they are stored, to a disposable file in the store."""

    def write(draft: Path) -> None:
        with TemporaryDirectory(dir=store.root) as folder:
            picture = Path(folder) / "picture"
            fps = shot.format.fps
            video.write(picture, reported(store.frames(shot), shot.frames, progress), fps, video.EXACT_MOVIE)
            video.join(draft, [picture], fps, video.EXACT_MOVIE, store.sound(shot) if shot.has_audio else None)

    return store.keep("movies", lossless_key(shot), write)
