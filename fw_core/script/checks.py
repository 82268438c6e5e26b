"""What a plan comes to on a backbone, worked out before any sampling."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate

from fw_core.errors import FilmWeaverError, ShotError
from fw_core.film.caches import Mode
from fw_core.film.prompt import checked_prompt
from fw_core.sampling.backbone import Backbone
from fw_core.sampling.render import chunk_lengths, frames_in, require_mode
from fw_core.script.plan import Plan, PlannedShot


@contextmanager
def in_shot(number: int) -> Iterator[None]:
    try:
        yield
    except FilmWeaverError as error:
        raise ShotError(number, error) from error


def beat_ends(backbone: Backbone, shot: PlannedShot) -> list[int]:
    """The frame at which each beat should end. A start image comes on top."""
    ends = accumulate(beat.seconds for beat in shot.beats)
    return [bool(shot.image) + frames_in(end, backbone.description) for end in ends]


def beat_starts(backbone: Backbone, shot: PlannedShot, references: int = 0) -> list[int]:
    """The frame at which each beat will start: the chunk boundary that is nearest to its time."""
    starts, ends = [int(bool(shot.image))], beat_ends(backbone, shot)
    for end in ends[:-1]:
        starts.append(starts[-1] + sum(chunk_lengths(backbone, starts[-1], end, references, meet=True)))
    if starts[-1] >= ends[-1]:
        least = backbone.chunk_frames(starts[-1], references).step / backbone.description.format.fps
        raise FilmWeaverError(
            f"Its last beat would never be reached, as {backbone.description.name} changes prompt in steps of "
            f"{float(least):.2g} s. Make the beats longer."
        )
    return starts


def takes_keyframes(backbone: Backbone, shot: PlannedShot) -> bool:
    return Mode.of(shot=True, temporal=bool(shot.image)) in backbone.description.modes


def check_shot(backbone: Backbone, plan: Plan, shot: PlannedShot, may_retrieve: bool) -> None:
    """`may_retrieve` says whether any earlier shot could give it a keyframe."""
    about, given = backbone.description, 0
    for beat in shot.beats:
        checked_prompt(plan.prompt_of(beat))
        given = max(given, len({*shot.pin, *(member.images[0] for member in plan.members(beat) if member.images)}))
    if given > about.max_references:
        raise FilmWeaverError(
            f"Its pins and cast images come to {given}, but {about.name} takes {about.max_references}. Remove some."
        )
    keyframes = bool(given) or (may_retrieve and takes_keyframes(backbone, shot))
    require_mode(Mode.of(shot=keyframes, temporal=bool(shot.image)), about)
    beat_starts(backbone, shot, keyframes)
    if len(shot.beats) > 1 or beat_ends(backbone, shot)[0] > backbone.chunk_frames(0, keyframes)[-1]:
        require_mode(Mode.of(shot=keyframes, temporal=True), about, "It takes several chunks, but ")
