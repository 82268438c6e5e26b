"""What the storyboard and the command line are told about each shot."""

from dataclasses import dataclass, field

from fw_core.film.film import KeyedShot
from fw_core.sampling.request import changed_fields
from fw_core.script.casting import Slot
from fw_core.script.plan import PlannedShot
from fw_core.store.takes import Take
from fw_core.vision.faults import Fault


@dataclass(frozen=True)
class Outcome:
    """The part of a card that the command line shows. Its `notices` include the shot's faults."""

    number: int
    id: str
    state: str
    why: str
    result: str
    sampled: int
    reused: int
    notices: list[str]


@dataclass(frozen=True)
class Card:
    """How a shot came about. `slots` are each beat's, and `takes` has each stored take by its number.

    `changes` are since the shot's last render or, if it is locked, since the take that it is locked to.
    """

    number: int
    planned: PlannedShot
    keyed: KeyedShot
    take: Take
    slots: list[tuple[Slot, ...]] = field(default_factory=list)
    sampled: int = 0
    reused: int = 0
    changes: list[str] = field(default_factory=list)
    takes: dict[int, Take] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)

    @property
    def outcome(self) -> Outcome:
        notices = [*self.notices, *map(str, self.faults)]
        return Outcome(
            self.number, self.planned.id, self.state, self.why, self.result, self.sampled, self.reused, notices
        )

    @property
    def result(self) -> str:
        return self.take.key

    def is_outdated(self, other: Take) -> bool:
        """Whether another take was made from other inputs than the chosen one, besides the seed."""
        return bool(changed_fields(other.requests, self.take.requests).keys() - {"seed"})

    @property
    def why(self) -> str:
        """Why the shot was sampled or reused."""
        if self.planned.video:
            return self.planned.video
        reasons = list(self.changes)
        if self.planned.best_of > 1 and self.sampled:
            reasons.append(f"the best of {self.planned.best_of}")
        changes = "; ".join(reasons)
        if self.planned.lock:
            return f"locked, and since then {changes}" if changes else "nothing changed"
        if self.sampled:
            return changes or "it was not in the store"
        return f"{changes}, which was in the store" if changes else "nothing changed"

    @property
    def state(self) -> str:
        """One of `footage`, `locked`, `stale`, `sampled` and `reused`."""
        if self.planned.video:
            return "footage"
        if self.planned.lock:
            return "stale" if self.changes else "locked"
        return "sampled" if self.sampled else "reused"
