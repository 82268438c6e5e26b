"""The last render of each shot, kept so that the next one can say what changed and offer the earlier takes."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from fw_core.film.keys import key_fields
from fw_core.sampling.request import changed_fields
from fw_core.script.plan import PlannedShot
from fw_core.script.production import Production
from fw_core.script.resolving import bare_requests
from fw_core.script.walk import Step
from fw_core.store.records import read_record, write_record
from fw_core.store.takes import Take, find_take, mark_take_used

_KNOWN_LATER = {"shot_cache", "temporal_cache", "guides"}


class History(BaseModel):
    """A shot's last render. `requests` has each beat's key fields, and is empty in a record from format 1.

    `sources` has the id of the shot that gave each reference, and `takes` the key of each take's latest result.
    """

    requests: list[dict[str, Any]] = []
    take: int
    style: str
    sources: dict[str, str | None]
    takes: dict[int, str]


def _last_render(production: Production, shot: PlannedShot) -> History | None:
    return read_record(production.store, "boards", production.plan.history_of(shot), History)


def _this_render(production: Production, step: Step) -> History:
    request = step.asked[step.planned.take]
    keyframes = [keyframe for beat in request.beats for keyframe in beat.references]
    return History(
        requests=request.fields,
        take=step.planned.take,
        style=production.plan.style,
        sources={frame.image: production.ids[frame.shot - 1] if frame.shot else None for frame in keyframes},
        takes={number: step.planned.lock or asked.key for number, asked in step.asked.items()},
    )


def is_edited(production: Production, number: int) -> bool:
    """Whether a shot differs from its last render in a way that is known before any earlier shot is made."""
    shot = production.shots[number]
    if shot.lock or shot.video:
        return False
    last = _last_render(production, shot)
    requests = [key_fields(production.model_of(shot).fitted(request)) for request in bare_requests(production, number)]
    return last is None or bool(changed_fields(last.requests, requests).keys() - _KNOWN_LATER)


def _source_changes(old: History, new: History, numbers: Mapping[str, int]) -> list[str]:
    """How the Shot Cache differs. `numbers` gives each shot's, by its id."""
    gone = [source for image, source in old.sources.items() if image not in new.sources]
    come = [source for image, source in new.sources.items() if image not in old.sources]
    found = []
    for source in dict.fromkeys([*come, *gone]):
        shot = f"shot {numbers[source]}" if source and source in numbers else "a shot that was edited or removed"
        if source is None:
            found.append("a reference image changed")
        elif source in come and source in gone:
            found.append(f"keyframe from {shot} changed")
        elif source in come:
            found.append(f"draws on a new keyframe from {shot}")
        elif source in numbers or not come:
            found.append(f"no longer draws on a keyframe from {shot}")
    return found or ["its keyframes are in other slots"]


def _words(history: History) -> list[Any]:
    return [request["prompt"]["parts"] for request in history.requests]


def _differences(old: History, new: History, numbers: Mapping[str, int]) -> list[str]:
    if not old.requests:
        return ["FilmWeaver was updated"]
    changed = changed_fields(old.requests, new.requests)
    from_sources = _source_changes(old, new, numbers) if changed.pop("shot_cache", None) else []
    if "prompt" in changed or old.take != new.take:  # the seed is made from both
        changed.pop("seed", None)
    if "prompt" in changed and old.style != new.style:
        changed["prompt"] = "the style"
    elif "prompt" in changed and _words(old) == _words(new):
        changed["prompt"] = "a line or a voice"
    found = [f"{name} changed" for name in dict.fromkeys(changed.values())]
    if old.take != new.take:
        found.append(f"take {new.take}")
    return found + from_sources


def changes(production: Production, step: Step, take: Take) -> list[str]:
    """What differs since the shot's last render or, if it is locked, since its take. It is in the artist's words."""
    last = _last_render(production, step.planned)
    now = _this_render(production, step)
    if not step.planned.lock:
        return _differences(last, now, production.numbers) if last else ["new shot"]
    known = (last.sources if last else {}) | now.sources
    sources = {image: known.get(image) for image in take.references}
    then = now.model_copy(update={"requests": take.requests, "sources": sources})
    return _differences(then, now, production.numbers)


def _earlier_takes(last: History | None, now: History) -> dict[int, str]:
    """The takes to go on offering. An edit replaces a take, but an update does not: that one gets a spare number."""
    if last is None:
        return {}
    if last.requests:
        return last.takes
    replaced = [key for number, key in last.takes.items() if now.takes.get(number, key) != key]
    return last.takes | dict(enumerate(replaced, max(last.takes | now.takes) + 1))


def record(production: Production, step: Step) -> dict[int, Take]:
    """Keeps this render for the next to compare itself with. Gives the shot's stored takes, and marks them as used."""
    store = production.store
    last = _last_render(production, step.planned)
    now = _this_render(production, step)
    keys = _earlier_takes(last, now) | now.takes
    if not step.planned.lock:
        write_record(store, "boards", production.plan.history_of(step.planned), now.model_copy(update={"takes": keys}))
    takes = {number: take for number, key in keys.items() if (take := find_take(store, key))}
    for take in takes.values():
        mark_take_used(store, take)
    return takes
