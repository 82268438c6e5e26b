"""The storyboard's cards, as web/storyboard.js draws them and `/history` holds them."""

import re
from time import monotonic
from typing import Any

from comfy_execution.utils import get_executing_context
from server import PromptServer

from fw_core.errors import FilmWeaverError, LineError
from fw_core.film.caches import Mode
from fw_core.film.film import KeyedShot
from fw_core.film.references import Keyframe
from fw_core.script.card import Card
from fw_core.script.formats.reading import SCRIPT_NAME
from fw_core.script.plan import Beat, PlannedShot
from fw_core.script.production import Production
from fw_core.script.rehearsal import Rehearsal
from fw_core.script.running import Observer
from fw_core.store.store import Store
from fw_core.vision.faults import Fault, as_json, in_words
from fw_core.words import counted, duration

from .host import ProgressBar
from .report import as_sent, location, picture, preview_file

_MAX_LISTED = 5
EVENT = "filmweaver.storyboard"


def plain_card(store: Store, keyed: KeyedShot, number: int, id: str) -> dict[str, Any]:
    """The card of a shot that came in on the `film` input, which is also the part that every card has."""
    return {
        "number": number,
        "id": id,
        "state": "wired",
        "seconds": float(keyed.shot.seconds),
        "clip": location(preview_file(store, keyed.shot)),
        "keyframes": [picture(store, Keyframe(image, number, frame)) for frame, image in keyed.keyframes],
    }


def _beat(beat: Beat) -> dict[str, Any]:
    return {"prompt": beat.text, "lines": [f"{line.speaker.name}: {line.words}" for line in beat.prompt.lines]}


def full_card(store: Store, card: Card, written: PlannedShot) -> dict[str, Any]:
    """A rendered shot's card. `written` is the shot as the script has it, without the storyboard's choices."""
    shot = card.planned
    if shot.video:
        return plain_card(store, card.keyed, card.number, shot.id) | {"state": card.state, "why": card.why}
    fps = card.keyed.shot.format.fps
    beats = [
        {**_beat(beat), "starts_at": float(start / fps), "mode": mode, "mode_name": Mode(mode).label}
        for beat, start, mode in zip(shot.beats, card.take.starts, card.take.modes, strict=False)
    ]
    used = set(card.take.references)
    slots = {(slot.reference.image, slot.purpose): slot.reference for beat in card.slots for slot in beat}
    drew_on = [picture(store, one, purpose=purpose) for (image, purpose), one in slots.items() if image in used]
    drew_on += [
        picture(store, Keyframe(image), purpose="as locked")
        for image in sorted(used - {image for image, _ in slots})
        if store.has("images", image)
    ]
    takes = {
        number: {
            "result": take.key,
            "clip": location(preview_file(store, take.keyed.shot)),
            "outdated": card.is_outdated(take),
        }
        for number, take in card.takes.items()
    }
    return plain_card(store, card.keyed, card.number, shot.id) | {
        "state": card.state,
        "why": card.why,
        "beats": beats,
        "drew_on": drew_on,
        "sent": [as_sent(store, beat) for beat in card.take.sent],
        "script": {"take": written.take if written.best_of == 1 else None, "lock": written.lock},
        "model": shot.model,
        "take": shot.take,
        "takes": takes,
        "result": card.result,
        "chunks_sampled": card.sampled,
        "notices": card.notices,
        "verdict": in_words(card.faults),
        **as_json(card.faults),
    }


def _cost(frames: int, seconds: float | None) -> str:
    time = "a time that is not known until the model has run here" if seconds is None else f"about {duration(seconds)}"
    return f"{counted(frames, 'frame')} to sample, in {time}"


def rehearsed_card(production: Production, rehearsal: Rehearsal) -> dict[str, Any]:
    """A shot's card in a dry run. It has a clip only if the shot has been rendered."""
    store = production.store
    step = rehearsal.step
    timing = production.timings[step.number]
    card: dict[str, Any] = {"number": step.number, "id": step.planned.id, "seconds": float(timing.frames / timing.fps)}
    if step.take and store.holds(step.keyed.shot.chunks[-1]):
        card = plain_card(store, step.keyed, step.number, step.planned.id)
    notices = [notice for filled in step.caches for notice in filled.notices]
    if rehearsal.awaited:
        numbers = ", ".join(map(str, rehearsal.awaited[:_MAX_LISTED]))
        notices.append(f"It may also draw on shots that are not yet made, such as {numbers}.")
    slots = (slot for filled in step.caches for slot in filled.slots)
    frames = sum(rehearsal.chunks)
    return card | {
        "state": "planned",
        "why": _cost(frames, rehearsal.seconds) if frames else f"{rehearsal.state}, with nothing to sample",
        "model": step.planned.model,
        "beats": [_beat(beat) for beat in step.planned.beats],
        "stills": [location(store.image_path(image)) for image in rehearsal.stills if store.has("images", image)],
        "drew_on": [picture(store, slot.reference, purpose=slot.purpose) for slot in dict.fromkeys(slots)],
        "sent": [as_sent(store, sent) for sent in rehearsal.sent],
        "frames_to_sample": frames,
        "expected_seconds": rehearsal.seconds,
        "notices": notices,
    }


def rehearsal_summary(rehearsals: list[Rehearsal]) -> str:
    """The board's status line after a dry run."""
    times = [rehearsal.seconds for rehearsal in rehearsals if rehearsal.chunks]
    total = None if None in times else sum(filter(None, times))
    frames = sum(sum(rehearsal.chunks) for rehearsal in rehearsals)
    return f"Dry run of {counted(len(rehearsals), 'shot')}: {_cost(frames, total) if frames else 'nothing to sample'}"


def mistake(error: FilmWeaverError, script: str, line: int | None = None) -> dict[str, Any]:
    """An error as the board shows it: its message, and the number and text of the script's line if that is known."""
    if isinstance(error, LineError) and error.name == SCRIPT_NAME:
        line = error.line
    rows = re.split(r"\r\n?|\n", script)
    return {"message": str(error), "line": line, "text": rows[min(line, len(rows)) - 1][:300] if line else None}


class LiveBoard:
    """The node's progress bar, which also sends the page each card as it is made, and the time left."""

    def __init__(self, node: str) -> None:
        self._bar = ProgressBar()
        self._address = {"node": node, "prompt_id": get_executing_context().prompt_id}
        self._shot_count = 0
        self._number = 1
        self._last_status_at = 0.0
        self._frames_done = 0
        self._shot_began = (0, monotonic())  # the frames that were done then, and the time
        # The totals of the shots that were sampled, from which the time left is judged.
        self._sampled_frames = 0
        self._sampled_seconds = 0.0

    @property
    def observer(self) -> Observer:
        return Observer(self._progress, self._bar.show, self._warn, self._begin_shot)

    def _send(self, **message: Any) -> None:
        PromptServer.instance.send_sync(EVENT, self._address | message, PromptServer.instance.client_id)

    def begin(self, ids: list[str], film: dict[str, Any]) -> None:
        """Tells the page which shots this run will make, and `film`, the facts that its report will also hold."""
        self._shot_count = len(ids)
        self._send(begun={"ids": ids, **film})

    def fail(self, found: dict[str, Any]) -> None:
        self._send(mistake=found)

    def _begin_shot(self, number: int) -> None:
        self._number = number
        self._shot_began = (self._frames_done, monotonic())
        self._last_status_at = 0

    def _since_shot_began(self) -> tuple[int, float]:
        frames, time = self._shot_began
        return self._frames_done - frames, monotonic() - time

    def _progress(self, done: int, total: int) -> None:
        self._bar(done, total)
        self._frames_done = done
        if monotonic() - self._last_status_at < 0.5 or done == total:
            return
        self._last_status_at = monotonic()
        frames, seconds = self._since_shot_began()
        frames += self._sampled_frames
        seconds += self._sampled_seconds
        left = f", up to {duration(seconds / frames * (total - done))} left" if frames else ""
        self._send(status=f"Shot {self._number} of {self._shot_count}{left}")

    def _warn(self, faults: list[Fault]) -> None:
        """Shows what is wrong so far with the shot that is being sampled."""
        self._send(warning=f"Shot {self._number}: {in_words(faults)}" if faults else "")

    def add(self, card: dict[str, Any]) -> dict[str, Any]:
        """Sends the page a finished card, and gives it back."""
        if card.get("chunks_sampled"):
            frames, seconds = self._since_shot_began()
            self._sampled_frames += frames
            self._sampled_seconds += seconds
        self._send(card=card)
        return card
