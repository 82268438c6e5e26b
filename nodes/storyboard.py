"""The storyboard's cards, as web/storyboard.js draws them and `/history` holds them."""

import re
from time import monotonic
from typing import Any

from comfy_execution.utils import get_executing_context
from server import PromptServer

from fw_core.errors import FilmWeaverError, LineError
from fw_core.film.caches import Mode
from fw_core.film.film import KeyedShot, Keyframe
from fw_core.script.card import Card
from fw_core.script.formats.reading import SCRIPT_NAME
from fw_core.store.store import Store
from fw_core.vision.faults import Fault, as_json, in_words
from fw_core.words import duration

from .host import ProgressBar
from .report import as_sent, location, picture, preview_file

EVENT = "filmweaver.storyboard"


def plain_card(store: Store, keyed: KeyedShot, number: int, id: str) -> dict[str, Any]:
    """Of a shot that came in on the `film` input, and the part that every card has."""
    return {
        "number": number,
        "id": id,
        "state": "wired",
        "seconds": float(keyed.shot.seconds),
        "clip": location(preview_file(store, keyed.shot)),
        "keyframes": [picture(store, Keyframe(image, number, frame)) for frame, image in keyed.keyframes],
    }


def full_card(store: Store, card: Card) -> dict[str, Any]:
    shot, fps = card.planned, card.keyed.shot.format.fps
    beats = [
        {"prompt": beat.text, "starts_at": float(start / fps), "mode": mode, "mode_name": Mode(mode).label}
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
        "take": shot.take,
        "takes": takes,
        "result": card.result,
        "chunks_sampled": card.sampled,
        "notices": card.notices,
        "verdict": in_words(card.faults),
        **as_json(card.faults),
    }


def mistake(error: FilmWeaverError, script: str, line: int | None = None) -> dict[str, Any]:
    """An error as the board shows it: its message, and the number and text of the script's line if that is known."""
    if isinstance(error, LineError) and error.name == SCRIPT_NAME:
        line = error.line
    rows = re.split(r"\r\n?|\n", script)
    return {"message": str(error), "line": line, "text": rows[min(line, len(rows)) - 1][:300] if line else None}


class LiveBoard:
    """The node's progress bar, which also sends the page each card as it is made, and the time left."""

    def __init__(self, node: str) -> None:
        self.bar, self._last = ProgressBar(), 0
        self._address = {"node": node, "prompt_id": get_executing_context().prompt_id}
        self._number, self._sent = 1, 0.0
        self._frames, self._seconds = 0, 0.0  # of the shots that were sampled
        self._done, self._start = 0, (0, monotonic())

    def _send(self, **message: Any) -> None:
        PromptServer.instance.send_sync(EVENT, self._address | message, PromptServer.instance.client_id)

    def begin(self, ids: list[str], film: dict[str, Any]) -> None:
        """Tells the page which shots this run will make, and `film`, the facts that its report will also hold."""
        self._last = len(ids)
        self._send(begun={"ids": ids, **film})

    def fail(self, found: dict[str, Any]) -> None:
        self._send(mistake=found)

    def __call__(self, done: int, total: int) -> None:
        self.bar(done, total)
        self._done, now = done, monotonic()
        frames, seconds = self._frames + done - self._start[0], self._seconds + now - self._start[1]
        if now - self._sent > 0.5 and done < total:
            self._sent = now
            left = f", up to {duration(seconds / frames * (total - done))} left" if frames else ""
            self._send(status=f"Shot {self._number} of {self._last}{left}")

    def warn(self, faults: list[Fault]) -> None:
        """Shows what is wrong so far with the shot that is being sampled."""
        self._send(warning=f"Shot {self._number}: {in_words(faults)}" if faults else "")

    def add(self, card: dict[str, Any]) -> dict[str, Any]:
        if card.get("chunks_sampled"):
            self._frames += self._done - self._start[0]
            self._seconds += monotonic() - self._start[1]
        self._number, self._start = card["number"] + 1, (self._done, monotonic())
        self._send(card=card)
        self._sent = 0
        return card
