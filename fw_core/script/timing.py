"""Where a shot's beats start and end, in a backbone's frames."""

from itertools import accumulate

from fw_core.errors import FilmWeaverError
from fw_core.sampling.backbone import Backbone
from fw_core.sampling.render import chunk_lengths, frames_in
from fw_core.script.plan import PlannedShot


def first_sampled_frame(shot: PlannedShot) -> int:
    """A start image is frame 0, and comes on top of the shot's length."""
    return 1 if shot.image else 0


def beat_ends(backbone: Backbone, shot: PlannedShot) -> list[int]:
    """The frame at which each beat should end."""
    ends = accumulate(beat.seconds for beat in shot.beats)
    return [first_sampled_frame(shot) + frames_in(end, backbone.description) for end in ends]


def beat_starts(backbone: Backbone, shot: PlannedShot, references: int = 0) -> list[int]:
    """The frame at which each beat will start: the chunk boundary that is nearest to its time."""
    starts = [first_sampled_frame(shot)]
    ends = beat_ends(backbone, shot)
    for end in ends[:-1]:
        lengths = chunk_lengths(backbone, starts[-1], end, references, end_on_chunk_boundary=True)
        starts.append(starts[-1] + sum(lengths))
    if starts[-1] >= ends[-1]:
        step_seconds = backbone.chunk_frames(starts[-1], references).step / backbone.description.format.fps
        raise FilmWeaverError(
            f"Its last beat would never be reached, as {backbone.description.name} changes prompt in steps of "
            f"{float(step_seconds):.2g} s. Make the beats longer."
        )
    return starts
