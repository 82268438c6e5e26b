"""The film's clock: where each shot starts, and where its beats start and end in its own frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from math import floor

from fw_core.errors import FilmWeaverError
from fw_core.film.footage import MAX_SECONDS
from fw_core.sampling.backbone import Backbone
from fw_core.sampling.chunking import chunk_lengths
from fw_core.script.plan import PlannedShot


def first_sampled_frame(shot: PlannedShot) -> int:
    """A start image is frame 0."""
    return 1 if shot.image else 0


@dataclass(frozen=True)
class Timing:
    """A shot's start in seconds, its rate, and the frame at which each of its beats should end."""

    start: Fraction
    fps: Fraction
    beat_ends: tuple[int, ...]

    @property
    def frames(self) -> int:
        return self.beat_ends[-1]


def _exact(seconds: float) -> Fraction:
    return Fraction(seconds).limit_denominator(10**6)


def _nearest_frame(seconds: Fraction, fps: Fraction) -> int:
    return floor(seconds * fps + Fraction(1, 2))


class Clock:
    """Places shots one after another. Each cut is rounded from its time in the film, so no error builds up."""

    def __init__(self, start: Fraction) -> None:
        self._intended = start
        self._actual = start
        self._rates: set[Fraction] = set()

    def _intended_end(self, shot: PlannedShot, fps: Fraction) -> Fraction:
        end = self._intended + _exact(shot.seconds) if shot.until is None else _exact(shot.until)
        if (end - self._intended) * fps >= 0.5 and end - self._intended <= MAX_SECONDS:
            return end
        if shot.until is None:
            raise FilmWeaverError(
                f"`seconds` is {shot.seconds:g}. Set it between {float(1 / fps):.2g} and {MAX_SECONDS}."
            )
        raise FilmWeaverError(
            f"`until` is {shot.until:g} s, but the shot starts at {float(self._intended):g} s. "
            f"Set it later than that, by up to {MAX_SECONDS} s."
        )

    def _frames_to(self, end: Fraction, fps: Fraction, is_sampled: bool) -> int:
        """Among mixed rates a cut may be a frame out, so that another model on one shot changes no other's length."""
        frames = _nearest_frame(end, fps) - _nearest_frame(self._intended, fps)
        tolerance = 1 if is_sampled and self._rates - {fps} else Fraction(1, 2)
        if abs((self._actual - end) * fps + frames) > tolerance:
            return _nearest_frame(end - self._actual, fps)
        return frames

    def place(self, shot: PlannedShot, fps: Fraction, fixed_frames: int | None = None) -> Timing:
        """The next shot's timing. A locked take, or footage with no length given, has `fixed_frames`."""
        has_length = shot.until is not None or shot.seconds > 0
        end = self._intended_end(shot, fps) if has_length else self._intended
        frames = max(self._frames_to(end, fps, is_sampled=not shot.video), first_sampled_frame(shot) + 1)
        if fixed_frames is not None:
            if not has_length or abs(fixed_frames - frames) > 1:
                end = self._intended + fixed_frames / fps
            frames = fixed_frames
        inner = accumulate(_exact(beat.seconds) for beat in shot.beats[:-1])
        timing = Timing(self._actual, fps, (*(_nearest_frame(time, fps) for time in inner), frames))
        self._intended = end
        self._actual += frames / fps
        self._rates.add(fps)
        return timing


def beat_chunks(backbone: Backbone, shot: PlannedShot, ends: Sequence[int], references: int = 0) -> list[list[int]]:
    """The frames that each chunk of each beat will keep. A beat ends on the chunk boundary nearest to its time."""
    tail = backbone.description.blurred_tail
    stored = first_sampled_frame(shot)
    chunks = []
    for end in ends[:-1]:
        lengths = chunk_lengths(backbone, stored, end, references, end_on_chunk_boundary=True)
        chunks.append([frames - tail for frames in lengths])
        stored += sum(chunks[-1])
    if stored >= ends[-1]:
        step_seconds = backbone.chunk_frames(stored, references).step / backbone.description.format.fps
        raise FilmWeaverError(
            f"Its last beat would never be reached, as {backbone.description.name} changes prompt in steps of "
            f"{float(step_seconds):.2g} s. Make the beats longer."
        )
    return [*chunks, chunk_lengths(backbone, stored, ends[-1], references)]


def beat_starts(backbone: Backbone, shot: PlannedShot, ends: Sequence[int], references: int = 0) -> list[int]:
    """The first frame that each beat will sample."""
    chunks = beat_chunks(backbone, shot, ends, references)
    return list(accumulate(map(sum, chunks[:-1]), initial=first_sampled_frame(shot)))
