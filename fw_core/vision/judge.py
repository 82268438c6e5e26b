"""The one judge of a shot's faults, for the evaluator, `best_of`, the storyboard and FW Sample Chunk."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

import torch

from fw_core.film.prompt import SETTLING_SECONDS
from fw_core.film.shot import Chunk, Shot
from fw_core.media.colour_maps import lab
from fw_core.progress import Progress, silent
from fw_core.store.store import Store
from fw_core.vision import faults as rules
from fw_core.vision.faults import Fault, Kind
from fw_core.vision.motion import FrameMeasures, measure_chunk, movement_frames

OnFaults = Callable[[list[Fault]], None]
_OPENING_SECONDS = 0.5
_MIN_SECONDS = 1.0  # that a fault must last, or else for the last third of a shorter shot
_MIN_PAUSE_SECONDS = 2.0  # that a freeze must last, if the shot does not end in it


@dataclass(frozen=True)
class Verdict:
    """A shot's faults, gravest first, and its measures. Each is None where there is nothing to measure.

    `jump` is the worst join's step over its neighbours', and `drift` the dE76 between the mean colours of the first and
    last half second. `movement` is the change over a quarter second in the last third, and `nearest_reference` the
    least difference between a frame and one.
    """

    faults: list[Fault]
    jump: float | None
    drift: float
    movement: float | None
    nearest_reference: float | None

    def has(self, kind: Kind) -> bool:
        return any(fault.kind is kind for fault in self.faults)


def _mean(frames: list[FrameMeasures]) -> FrameMeasures:
    return FrameMeasures._make(fmean(value or 0 for value in column) for column in zip(*frames, strict=True))


def _mean_colour(frames: list[FrameMeasures]) -> torch.Tensor:
    return lab(torch.tensor([frame.colour for frame in frames]) / 255).mean(0)


class Judge:
    """Follows one shot as it grows, and looks at each frame once.

    Footage or an image that the model went on from is not judged, as the artist chose it.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._chunks = 0  # that have been measured or passed over
        self._skipped = 0  # frames of footage in front
        self._frames: list[FrameMeasures] = []
        self._seen = 0  # of those, which are all that come before the out-point
        self._joins: dict[int, tuple[float | None, Kind | None]] = {}
        self._new_prompts: set[int] = set()
        self._jumps: list[float] = []
        self._lit: list[FrameMeasures] = []  # the first frames that can be seen
        self._opening: FrameMeasures | None = None
        self._palette: FrameMeasures | None = None  # the colour to keep, which a new prompt may change
        self._settled_at = 0
        self._since: dict[Kind, int] = {}  # the first frame of each sign of a fault that still shows
        self._found: dict[Kind, int] = {}

    def _measure(self, shot: Shot, progress: Progress) -> None:
        """Takes in the chunks that are new."""
        if not self._chunks:
            self._chunks = next((index for index, chunk in enumerate(shot.chunks) if chunk.prompt), 0)
            self._skipped = sum(chunk.frames for chunk in shot.chunks[: self._chunks])
        for index in range(self._chunks, len(shot.chunks)):
            self._add(shot, shot.chunks[index], shot.chunks[index - 1] if index else None, progress)
        self._chunks = len(shot.chunks)

    def _add(self, shot: Shot, chunk: Chunk, previous: Chunk | None, progress: Progress) -> None:
        new = measure_chunk(self._store, shot.format, chunk, previous, progress)
        if previous:
            before = self._frames[-rules.JOIN_NEIGHBOURS :]
            self._joins[len(self._frames)] = rules.jump_ratio(before, new), rules.fault_at_join(before, new)
        if previous and previous.prompt and previous.prompt != chunk.prompt:
            self._new_prompts.add(len(self._frames))
        self._frames += new

    def _signs(self, index: int, fps: float) -> dict[Kind, bool]:
        """Whether a frame shows each of the faults that last."""
        frame = self._frames[index]
        signs = {Kind.FROZEN: rules.is_still(frame)}
        if not rules.is_lit(frame):
            return signs
        if self._opening is None or self._palette is None:
            self._lit.append(frame)
            if len(self._lit) >= _OPENING_SECONDS * fps:
                self._opening = self._palette = _mean(self._lit)
            return signs
        if index < self._settled_at:
            self._palette = frame
        return signs | {
            Kind.FALLEN_APART: rules.has_fallen_apart(frame, self._opening),
            Kind.BURNT_OUT: rules.is_burnt(frame, self._opening),
            Kind.COLOUR_CAST: rules.has_cast(frame, self._palette),
        }

    def _look_at(self, index: int, shot: Shot) -> None:
        fps = float(shot.format.fps)
        if index in self._new_prompts:
            self._settled_at = index + round(SETTLING_SECONDS * fps)
        jump, at_join = self._joins.pop(index, (None, None))
        if jump is not None:
            self._jumps.append(jump)
        if at_join:
            self._found.setdefault(at_join, index)
        # A shot that goes on from a picture is bound to be like it at first.
        is_copy = rules.is_copy(self._frames[index])
        if is_copy and not (rules.is_copy(self._frames[index - 1]) if index else self._skipped):
            self._found.setdefault(Kind.NEAR_COPY, index)
        shown = [kind for kind, shows in self._signs(index, fps).items() if shows]
        # Stillness is seen only once it has lasted for as long as movement is measured over.
        starts = {Kind.FROZEN: max(index - movement_frames(shot.format.fps), 0)}
        self._since = {kind: self._since.get(kind, starts.get(kind, index)) for kind in shown}
        for kind, start in self._since.items():
            if index + 1 - start >= (_MIN_PAUSE_SECONDS if kind is Kind.FROZEN else _MIN_SECONDS) * fps:
                self._found.setdefault(kind, start)

    def faults(self, shot: Shot, progress: Progress = silent) -> list[Fault]:
        """The faults up to the shot's out-point, gravest first. The shot must go on from the one last given."""
        self._measure(shot, progress)
        end = min(shot.frames - self._skipped, len(self._frames))
        for index in range(self._seen, end):
            self._look_at(index, shot)
        self._seen = max(end, self._seen)
        enough = min(_MIN_SECONDS * shot.format.fps, self._seen / 3)
        starts = {kind: start for kind, start in self._since.items() if self._seen - start >= enough} | self._found
        return [Fault(kind, float((self._skipped + starts[kind]) / shot.format.fps)) for kind in Kind if kind in starts]

    def verdict(self, shot: Shot, progress: Progress = silent) -> Verdict:
        """The faults of a finished shot, with its measures."""
        faults = self.faults(shot, progress)
        frames = self._frames[: max(self._seen, 1)]
        ends = max(min(round(shot.format.fps * _OPENING_SECONDS), len(frames) // 2), 1)
        moves = [frame.movement for frame in frames if frame.movement is not None]
        nearness = [frame.nearest_reference for frame in frames if frame.nearest_reference is not None]
        return Verdict(
            faults,
            jump=max(self._jumps, default=None),
            drift=float((_mean_colour(frames[:ends]) - _mean_colour(frames[-ends:])).norm()),
            movement=fmean(moves[len(moves) * 2 // 3 :]) if moves else None,
            nearest_reference=min(nearness, default=None),
        )


def judge(store: Store, shot: Shot, progress: Progress = silent) -> Verdict:
    """The verdict on a finished shot."""
    return Judge(store).verdict(shot, progress)


def watcher(store: Store, on_faults: OnFaults) -> Callable[[Shot], None]:
    """A callback for `render`, which judges a shot after each chunk and tells its faults whenever they change."""
    following = Judge(store)
    told: list[Fault] = []

    def on_chunk(shot: Shot) -> None:
        if (found := following.faults(shot)) != told:
            told[:] = found
            on_faults(found)

    return on_chunk
