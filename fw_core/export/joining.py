"""Shots joined into one video file. Nothing is blended across a cut."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import accumulate, pairwise
from math import log2
from pathlib import Path
from tempfile import TemporaryDirectory

from fw_core.errors import FilmWeaverError
from fw_core.export.soundtrack import soundtrack
from fw_core.film.shot import Format, Shot, Span
from fw_core.media import sound, video
from fw_core.media.pictures import MAX_SIDE, Picture, contain
from fw_core.progress import Progress, part_of, reported, silent
from fw_core.store.digest import digest
from fw_core.store.files import atomic, remove_stale_drafts
from fw_core.store.previews import preview_keys, segment_key
from fw_core.store.store import Store

MAX_FPS = 120
_SHAPE_STEPS = 2.5  # for each doubling of the ratio, which parts 1:1, 4:3, 16:9 and 2.39:1
_NTSC_RATES = [Fraction(whole * 1000, 1001) for whole in (15, 24, 30, 48, 60, 120)]


def _typed_rate(fps: float) -> Fraction:
    """The rate that a typed number means: 29.97 is how people write 30000/1001, and 23.98 is 24000/1001."""
    return next((rate for rate in _NTSC_RATES if abs(fps - rate) < 0.005), Fraction(fps).limit_denominator(1000))


def _shape(form: Format) -> Fraction:
    """The aspect ratio, roughly: a model's 832 x 480 and a camera's 1920 x 1080 are one shape."""
    return Fraction(round(_SHAPE_STEPS * log2(form.width / form.height)))


def _commonest(shots: Sequence[Shot], measure: Callable[[Format], Fraction]) -> Fraction:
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
    if not (0 <= min(width, height) <= max(width, height) <= MAX_SIDE and (fps == 0 or 1 <= fps <= MAX_FPS)):
        raise FilmWeaverError(f"Set the width and height from 0 to {MAX_SIDE}, and fps to 0 or from 1 to {MAX_FPS}.")
    shape = _commonest(shots, _shape)
    largest = max((shot.format for shot in shots if _shape(shot.format) == shape), key=lambda form: form.width)
    scale = width / largest.width or height / largest.height or 1
    width = width or max(round(largest.width * scale), 1)
    height = height or max(round(largest.height * scale), 1)
    rate = _typed_rate(fps) or _commonest(shots, lambda form: form.fps)
    return Format(width, height, rate).with_even_sides()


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


def _segment(store: Store, shot: Shot, form: Format, count: int, kind: str, progress: Progress, skip: int = 0) -> Path:
    """One shot's picture as it is delivered. It is kept, so that exporting after a retake encodes only that shot."""
    encoding = video.DELIVERY[kind]
    key = segment_key(shot, form, count, kind, skip)
    pictures = reported(_conformed(store, shot, form, count, skip), count, progress)
    store.set_aside_if_damaged(kind, key)
    return store.keep(kind, key, lambda draft: video.write(draft, pictures, form.fps, encoding))


def spans(shots: Sequence[Shot], form: Format) -> list[Span]:
    if not cuts(shots, form.fps)[-1]:
        raise FilmWeaverError(f"The film is shorter than one frame at {float(form.fps):g} fps. Raise `fps`.")
    return [Span(shot, *ends) for shot, ends in zip(shots, pairwise(cuts(shots, form.fps)), strict=True)]


def write_spans(
    store: Store,
    placed: Sequence[Span],
    blocks: Iterable[video.Block] | None,
    form: Format,
    path: Path,
    kind: str,
    progress: Progress = silent,
    tags: Mapping[str, str] | None = None,
) -> None:
    """Writes the shots' pictures to one file, with `blocks` as its sound."""
    parts = [
        _segment(store, span.shot, form, count, kind, part_of(progress, span.start, count, placed[-1].stop))
        for span in placed
        if (count := span.stop - span.start)
    ]
    with atomic(path) as draft:
        video.join(draft, parts, form.fps, video.DELIVERY[kind], blocks, tags)


def export(
    store: Store,
    shots: Sequence[Shot],
    path: Path,
    kind: str = "mp4",
    progress: Progress = silent,
    form: Format | None = None,
    tags: Mapping[str, str] | None = None,
) -> int:
    """Writes the film, by default in `film_format`, and gives its number of frames."""
    form = form or film_format(shots)
    placed = spans(shots, form)
    remove_stale_drafts(path.parent)
    write_spans(store, placed, soundtrack(store, placed, form.fps), form, path, kind, progress, tags)
    return placed[-1].stop


def preview(store: Store, shot: Shot, start: int = 0, progress: Progress = silent) -> Path:
    """A disposable MP4 in the store, of a shot from frame `start`."""
    form = film_format([shot])
    picture = _segment(store, shot, form, shot.frames - start, "mp4", progress, start)
    if not shot.has_audio:
        return picture
    blocks = store.sound(shot, sound.samples_in(start, form.fps))
    _, key = preview_keys(shot, start)
    return store.keep("mp4", key, lambda draft: video.join(draft, [picture], form.fps, video.DELIVERY["mp4"], blocks))


def lossless_key(shot: Shot) -> str:
    return digest("lossless", [(chunk.clip, chunk.sound) for chunk in shot.chunks], shot.frames)


def lossless(store: Store, shot: Shot, progress: Progress = silent) -> Path:
    """A disposable file in the store with a whole shot's pictures and sound, exactly as they are stored."""

    def write(draft: Path) -> None:
        with TemporaryDirectory(dir=store.root) as folder:
            picture, fps = Path(folder) / "picture", shot.format.fps
            video.write(picture, reported(store.frames(shot), shot.frames, progress), fps, video.EXACT_MOVIE)
            video.join(draft, [picture], fps, video.EXACT_MOVIE, store.sound(shot) if shot.has_audio else None)

    return store.keep("movies", lossless_key(shot), write)
