"""Telling which shot is which after a script is edited, so that choices and takes stay with their shots.

A film's outline lists its shots as they were last rendered, each with its id and its text. Scripts in any format are
matched against it, so nothing needs to be written into them.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import count

from pydantic import BaseModel, Field

from fw_core.script.plan import Plan, PlannedShot, history_key, new_ids
from fw_core.script.schema import MAX_SHOTS

# Shares of words in common, above which two texts are taken for one shot.
_ALIKE_ANYWHERE = 0.5
_ALIKE_IN_PLACE = 0.2
_REACH = 50  # a reworded shot is compared with this many others on each side, so that time grows with the film
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")  # Chinese and Japanese have no spaces


class OutlinedShot(BaseModel):
    """A shot as it was last rendered.

    `history` is the key of the shot's history. A `deleted` one is kept for as long as a choice names it.
    """

    id: str
    text: str
    history: str
    deleted: bool = False


class Outline(BaseModel):
    """A film's shots as they were last rendered.

    `film` is a name that lasts through retitling. `number` is the film's place in a script that holds several.
    """

    film: str
    title: str = ""
    number: int = 1
    shots: list[OutlinedShot] = Field(default=[], max_length=2 * MAX_SHOTS)

    @property
    def standing(self) -> list[OutlinedShot]:
        """The shots that are not deleted."""
        return [shot for shot in self.shots if not shot.deleted]


@dataclass(frozen=True)
class Followed:
    """A plan whose shots have their lasting ids, and its outline. `renamed` leads from other ids to those."""

    plan: Plan
    outline: Outline
    renamed: dict[str, str]


def _text(shot: PlannedShot) -> str:
    return "\n".join(beat.text for beat in shot.beats)


class _Matching:
    """Pairs the indices of a plan's shots (new) with those of an outline's (old). A pair is never undone."""

    def __init__(self, earlier: Sequence[OutlinedShot], shots: Sequence[PlannedShot]) -> None:
        self._earlier = earlier
        self._shots = shots
        self._texts = list(map(_text, shots))
        self.pairs: dict[int, int] = {}
        self._taken: set[int] = set()

    def _pair(self, new: int, old: int) -> None:
        if new not in self.pairs and old not in self._taken:
            self.pairs[new] = old
            self._taken.add(old)

    def _free(self) -> tuple[list[int], list[int]]:
        """The places of the plan's shots, and of the outline's standing ones, that have no pair yet."""
        olds = [old for old, shot in enumerate(self._earlier) if old not in self._taken and not shot.deleted]
        return [new for new in range(len(self._shots)) if new not in self.pairs], olds

    def by_id(self) -> None:
        """Pairs shots whose id is typed in the script."""
        places = {shot.id: old for old, shot in enumerate(self._earlier)}
        for new, shot in enumerate(self._shots):
            if shot.named and shot.id in places:
                self._pair(new, places[shot.id])

    def by_text(self) -> None:
        """Pairs shots whose text is the same.

        Runs of shots in the same order come first, since neighbours tell apart two shots with one text.
        """
        matcher = SequenceMatcher(None, [shot.text for shot in self._earlier], self._texts)
        for old, new, length in matcher.get_matching_blocks():
            for step in range(length):
                self._pair(new + step, old + step)
        unpaired: dict[str, deque[int]] = defaultdict(deque)
        for old, shot in enumerate(self._earlier):
            if old not in self._taken:
                unpaired[shot.text].append(old)
        for new, text in enumerate(self._texts):
            if new not in self.pairs and unpaired[text]:
                self._pair(new, unpaired[text].popleft())

    def _by_words(self, news: Sequence[int], olds: Sequence[int], min_share: float) -> None:
        """Pairs shots that share over `min_share` of their words: the most alike first, then the nearest."""
        theirs = [set(_WORD.findall(self._earlier[old].text.lower())) for old in olds]
        candidates = []
        for rank, new in enumerate(news):
            words = set(_WORD.findall(self._texts[new].lower()))
            for other in range(max(rank - _REACH, 0), min(rank + _REACH + 1, len(olds))):
                share = 2 * len(words & theirs[other]) / max(len(words) + len(theirs[other]), 1)
                if share > min_share:
                    candidates.append((-share, abs(new - olds[other]), new, olds[other]))
        for *_, new, old in sorted(candidates):
            self._pair(new, old)

    def by_likeness(self) -> None:
        """Pairs shots that were reworded, wherever they have moved to."""
        news, olds = self._free()
        self._by_words(news, olds, _ALIKE_ANYWHERE)

    def by_place(self) -> None:
        """Pairs shots that were rewritten outright with those that stood beside the same neighbour."""
        # The film's start and its end count as neighbours too.
        standing = sum(not shot.deleted for shot in self._earlier)
        self._by_neighbour(lambda run: run[0] - 1, edge={-1: -1})
        self._by_neighbour(lambda run: run[-1] + 1, edge={len(self._shots): standing})

    def _by_neighbour(self, neighbour_of: Callable[[list[int]], int], edge: dict[int, int]) -> None:
        """Pairs each run of free shots with the outline's run whose neighbour on that side is the same shot."""
        news, olds = self._free()
        old_index = self.pairs | edge
        old_runs = {neighbour_of(run): run for run in _runs(olds)}
        for run in _runs(news):
            neighbour = old_index.get(neighbour_of(run))
            if neighbour is None or neighbour not in old_runs:
                continue
            old_run = old_runs[neighbour]
            if len(old_run) == len(run):
                for new, old in zip(run, old_run, strict=True):
                    self._pair(new, old)
            else:
                self._by_words(run, old_run, _ALIKE_IN_PLACE)


def _runs(indices: Iterable[int]) -> list[list[int]]:
    """Splits rising numbers into runs of consecutive ones."""
    runs: list[list[int]] = []
    for index in indices:
        if runs and runs[-1][-1] == index - 1:
            runs[-1].append(index)
        else:
            runs.append([index])
    return runs


def same_title(outline: Outline, plan: Plan) -> bool:
    """Whether the script gives a title of its own, and it is the outline's."""
    return plan.own_title and bool(plan.title) and outline.title == plan.title


def shared_share(outline: Outline, plan: Plan, reworded: bool = True) -> float:
    """How much of the shorter of the two is in the other too, word for word or perhaps `reworded`, from 0 to 1."""
    matching = _Matching(outline.standing, plan.shots)
    matching.by_text()
    if reworded and (matching.pairs or outline.title == plan.title):
        matching.by_likeness()
    return len(matching.pairs) / max(min(len(outline.standing), len(plan.shots)), 1)


def _pairs(earlier: Outline, plan: Plan, number: int) -> dict[int, int]:
    """Maps the index of each of the plan's shots that the outline knows to its index there.

    In another film than the outline's, only a shot with the very same id or text is the same shot.
    """
    matching = _Matching(earlier.shots, plan.shots)
    matching.by_id()
    matching.by_text()
    if earlier.number == number and (same_title(earlier, plan) or shared_share(earlier, plan) > 0):
        matching.by_likeness()
        matching.by_place()
    return matching.pairs


def follow(earlier: Outline, plan: Plan, chosen: Collection[str] = (), number: int = 1) -> Followed:
    """Gives each shot of `plan` the id that it had in `earlier`. `chosen` are the ids that choices name."""
    pairs = _pairs(earlier, plan, number)
    typed = {shot.id for shot in plan.shots if shot.named}
    unused_id = new_ids(typed | {shot.id for shot in earlier.shots})
    shots = []
    outlined = []
    renamed = {}
    for place, shot in enumerate(plan.shots):
        before = earlier.shots[pairs[place]] if place in pairs else None
        if shot.named:
            id = shot.id
        elif before:
            id = before.id
        else:
            id = unused_id(shot)
        renamed[shot.id] = id
        history = before.history if before else history_key(earlier.film, id)
        shots.append(replace(shot, id=id, history=history))
        outlined.append(OutlinedShot(id=id, text=_text(shot), history=history))
    # An id that the outline knows means that shot, even if another's text would now give the same id.
    for old in earlier.shots:
        renamed.pop(old.id, None)
    renamed |= {earlier.shots[old].id: shots[new].id for new, old in pairs.items()}
    paired = set(pairs.values())
    gone = [shot for old, shot in enumerate(earlier.shots) if old not in paired and shot.id in chosen]
    outlined += [shot.model_copy(update={"deleted": True}) for shot in gone[:MAX_SHOTS]]
    outline = Outline(film=earlier.film, title=plan.title, number=number, shots=outlined)
    changed = {old: new for old, new in renamed.items() if old != new}
    return Followed(replace(plan, shots=tuple(shots)), outline, changed)


def new_outline(plan: Plan, films: Collection[str] = ()) -> Outline:
    """The empty outline of a film that has not been rendered, named by its title unless one of `films` is."""
    names = (f"{plan.title} {repeat}" if repeat else plan.title for repeat in count())
    return Outline(film=next(name for name in names if name not in films))
