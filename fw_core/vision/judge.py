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
        """Whether the shot has a fault of this kind."""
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
        self._chunks_done = 0  # measured, or passed over as footage
        self._footage_frames = 0  # in front of the first sampled chunk. The indices below start after them
        self._frames: list[FrameMeasures] = []
        self._frames_judged = 0  # all of `_frames` that come before the out-point
        self._joins: dict[int, tuple[float | None, Kind | None]] = {}  # the jump ratio and fault at each unjudged join
        self._prompt_changes: set[int] = set()
        self._jumps: list[float] = []
        self._first_lit: list[FrameMeasures] = []  # the first frames that can be seen
        self._opening: FrameMeasures | None = None  # their mean, once there are enough
        self._palette: FrameMeasures | None = None  # the colour to keep, which a new prompt may change
        self._settled_at = 0  # the frame up to which it may
        self._sign_starts: dict[Kind, int] = {}  # the first frame of each sign of a fault that still shows
        self._fault_starts: dict[Kind, int] = {}  # the first frame of each fault that is certain

    def _measure(self, shot: Shot, progress: Progress) -> None:
        """Takes in the chunks that are new."""
        if not self._chunks_done:
            self._chunks_done = next((index for index, chunk in enumerate(shot.chunks) if chunk.prompt), 0)
            self._footage_frames = sum(chunk.frames for chunk in shot.chunks[: self._chunks_done])
        for index in range(self._chunks_done, len(shot.chunks)):
            self._measure_chunk(shot, shot.chunks[index], shot.chunks[index - 1] if index else None, progress)
        self._chunks_done = len(shot.chunks)

    def _measure_chunk(self, shot: Shot, chunk: Chunk, previous: Chunk | None, progress: Progress) -> None:
        new = measure_chunk(self._store, shot.format, chunk, previous, progress)
        if previous:
            before = self._frames[-rules.JOIN_NEIGHBOURS :]
            self._joins[len(self._frames)] = rules.jump_ratio(before, new), rules.fault_at_join(before, new)
        if previous and previous.prompt and previous.prompt != chunk.prompt:
            self._prompt_changes.add(len(self._frames))
        self._frames += new

    def _signs(self, index: int, fps: float) -> dict[Kind, bool]:
        """Whether a frame shows each of the faults that last."""
        frame = self._frames[index]
        signs = {Kind.FROZEN: rules.is_still(frame)}
        if not rules.is_lit(frame):
            return signs
        if self._opening is None or self._palette is None:
            self._first_lit.append(frame)
            if len(self._first_lit) >= _OPENING_SECONDS * fps:
                self._opening = self._palette = _mean(self._first_lit)
            return signs
        if index < self._settled_at:
            self._palette = frame
        return signs | {
            Kind.FALLEN_APART: rules.has_fallen_apart(frame, self._opening),
            Kind.BURNT_OUT: rules.is_burnt(frame, self._opening),
            Kind.COLOUR_CAST: rules.has_cast(frame, self._palette),
        }

    def _judge_frame(self, index: int, shot: Shot) -> None:
        fps = float(shot.format.fps)
        if index in self._prompt_changes:
            self._settled_at = index + round(SETTLING_SECONDS * fps)
        jump, at_join = self._joins.pop(index, (None, None))
        if jump is not None:
            self._jumps.append(jump)
        if at_join:
            self._fault_starts.setdefault(at_join, index)
        # A shot that goes on from a picture is bound to be like it at first.
        follows_a_copy = rules.is_copy(self._frames[index - 1]) if index else self._footage_frames > 0
        if rules.is_copy(self._frames[index]) and not follows_a_copy:
            self._fault_starts.setdefault(Kind.NEAR_COPY, index)
        shown = [kind for kind, shows in self._signs(index, fps).items() if shows]
        # Stillness is seen only once it has lasted for as long as movement is measured over.
        starts = {Kind.FROZEN: max(index - movement_frames(shot.format.fps), 0)}
        self._sign_starts = {kind: self._sign_starts.get(kind, starts.get(kind, index)) for kind in shown}
        for kind, start in self._sign_starts.items():
            min_seconds = _MIN_PAUSE_SECONDS if kind is Kind.FROZEN else _MIN_SECONDS
            if index + 1 - start >= min_seconds * fps:
                self._fault_starts.setdefault(kind, start)

    def faults(self, shot: Shot, progress: Progress = silent) -> list[Fault]:
        """The faults up to the shot's out-point, gravest first. The shot must go on from the one last given."""
        self._measure(shot, progress)
        end = min(shot.frames - self._footage_frames, len(self._frames))
        for index in range(self._frames_judged, end):
            self._judge_frame(index, shot)
        self._frames_judged = max(end, self._frames_judged)
        enough = min(_MIN_SECONDS * shot.format.fps, self._frames_judged / 3)
        starts = {kind: start for kind, start in self._sign_starts.items() if self._frames_judged - start >= enough}
        starts |= self._fault_starts
        seconds = {kind: float((self._footage_frames + start) / shot.format.fps) for kind, start in starts.items()}
        return [Fault(kind, seconds[kind]) for kind in Kind if kind in seconds]

    def verdict(self, shot: Shot, progress: Progress = silent) -> Verdict:
        """The faults of a finished shot, with its measures."""
        faults = self.faults(shot, progress)
        frames = self._frames[: max(self._frames_judged, 1)]
        end_frames = max(min(round(shot.format.fps * _OPENING_SECONDS), len(frames) // 2), 1)
        moves = [frame.movement for frame in frames if frame.movement is not None]
        reference_distances = [frame.nearest_reference for frame in frames if frame.nearest_reference is not None]
        return Verdict(
            faults,
            jump=max(self._jumps, default=None),
            drift=float((_mean_colour(frames[:end_frames]) - _mean_colour(frames[-end_frames:])).norm()),
            movement=fmean(moves[len(moves) * 2 // 3 :]) if moves else None,
            nearest_reference=min(reference_distances, default=None),
        )


def judge(store: Store, shot: Shot, progress: Progress = silent) -> Verdict:
    """The verdict on a finished shot."""
    return Judge(store).verdict(shot, progress)


def watcher(store: Store, on_faults: OnFaults) -> Callable[[Shot], None]:
    """A callback for `render`, which judges a shot after each chunk and tells its faults whenever they change."""
    shot_judge = Judge(store)
    reported: list[Fault] = []

    def on_chunk(shot: Shot) -> None:
        nonlocal reported
        found = shot_judge.faults(shot)
        if found != reported:
            reported = found
            on_faults(found)

    return on_chunk
