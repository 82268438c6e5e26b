"""When each shot and beat of a production starts, as plain JSON values."""

from collections.abc import Sequence
from typing import Any

from fw_core.errors import in_shot
from fw_core.script.production import Production
from fw_core.script.timing import beat_starts


def _shot(production: Production, number: int, state: str | None) -> dict[str, Any]:
    shot = production.shots[number]
    timing = production.timings[number]
    starts = [0] * len(shot.beats)
    if not shot.video and not shot.lock:
        with in_shot(number):
            starts[1:] = beat_starts(production.model_of(shot).backbone, shot, timing.beat_ends)[1:]
    beats = [
        {
            "prompt": production.plan.prompt_of(beat).text,
            "seconds": beat.seconds,
            "starts_at": float(start / timing.fps),
            "cast": beat.members,
        }
        for beat, start in zip(shot.beats, starts, strict=True)
    ]
    return {
        "id": shot.id,
        "seconds": float(timing.frames / timing.fps),
        "take": shot.take,
        "new_scene": shot.new_scene,
        "state": state,
        "beats": beats,
    }


def timetable(production: Production, states: Sequence[str | None]) -> dict[str, Any]:
    """The film as `plan --json` gives it. `states` has each scripted shot's."""
    shots = [_shot(production, number, state) for number, state in zip(production.shots, states, strict=True)]
    seconds = float(sum(timing.frames / timing.fps for timing in production.timings.values()))
    return {"title": production.plan.title, "format": production.plan.kind, "seconds": seconds, "shots": shots}
