"""The storyboard's choices, laid over a plan.

They are one JSON object: a `Choice` for each shot's id or number and, from the page, the film's outline.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from textwrap import shorten

from pydantic import BaseModel, Field, RootModel

from fw_core.errors import FilmWeaverError
from fw_core.script.formats.yaml_file import parse_json
from fw_core.script.outline import Followed, Outline
from fw_core.script.plan import Plan
from fw_core.script.schema import Choice, Source

OUTLINE_KEY = "$outline"  # no id can start with $
_Choices = RootModel[dict[str, Choice]]


class _Outlined(BaseModel):
    outline: Outline | None = Field(default=None, alias="$outline")


@dataclass(frozen=True)
class Storyboard:
    """The artist's choices by shot. `outline` lists the shots as they were when the choices were made."""

    choices: dict[str, Choice] = field(default_factory=dict)
    outline: Outline | None = None

    @property
    def named(self) -> set[str]:
        """Every shot that has a choice, or that a choice draws on."""
        sources = (source for choice in self.choices.values() for source in (*choice.pin, *choice.exclude))
        return {*self.choices, *(source.shot for source in sources if source.shot)}


@dataclass(frozen=True)
class Unused:
    """A choice that no longer fits the script: all that was chosen for `shot`, or only its pins from `pinned`."""

    notice: str
    shot: str
    pinned: str | None = None


def read_storyboard(text: str) -> Storyboard:
    """Parses the storyboard's JSON. Empty text is a storyboard with no choices."""
    documents = parse_json("The storyboard", text)
    if not documents:
        return Storyboard()
    document, *others = documents
    if others or not isinstance(document.data, dict):
        raise FilmWeaverError('The storyboard must be one JSON object, such as {"3": {"take": 2}}.')
    choices = replace(document, data={key: value for key, value in document.data.items() if key != OUTLINE_KEY})
    return Storyboard(choices.validated(_Choices).root, document.validated(_Outlined).outline)


def _renamed(choices: Mapping[str, Choice], names: Mapping[str, str]) -> Iterator[tuple[str, Choice]]:
    """The choices, with each id that is a key of `names` replaced, in their pins and exclusions too."""

    def renamed_sources(sources: tuple[Source, ...]) -> tuple[Source, ...]:
        return tuple(one.model_copy(update={"shot": names.get(one.shot or "", one.shot)}) for one in sources)

    for name, choice in choices.items():
        sources = {"pin": renamed_sources(choice.pin), "exclude": renamed_sources(choice.exclude)}
        yield names.get(name, name), choice.model_copy(update=sources)


def with_choices(followed: Followed, storyboard: Storyboard, earlier_ids: list[str]) -> tuple[Plan, list[Unused]]:
    """The plan with the choices in its shots, and those choices that do not fit it.

    `earlier_ids` are the shots' that come before the plan's. Choices outlive edits to the script, so one that no longer
    fits is passed over, where in a script it is an error.
    """
    known = {name for number, id in enumerate(earlier_ids, 1) for name in (id, str(number))}
    texts = {shot.id: shot.text for shot in followed.outline.shots}
    unplaced = dict(_renamed(storyboard.choices, followed.renamed))
    shots = []
    unused = []

    def still_earlier(sources: tuple[Source, ...]) -> tuple[Source, ...]:
        return tuple(source for source in sources if source.image or source.shot in known)

    def quoted_text(name: str) -> str:
        return f"\u201c{shorten(texts[name], 60, placeholder='...')}\u201d" if name in texts else f"{name:.64}"

    for number, shot in enumerate(followed.plan.shots, len(earlier_ids) + 1):
        for name in (shot.id, str(number)):
            if (choice := unplaced.pop(name, None)) is None:
                continue
            for lost in dict.fromkeys(pin.shot for pin in choice.pin if pin.shot and pin.shot not in known):
                notice = f"Shot {number} has a pin from shot {quoted_text(lost)}, which no longer comes before it."
                unused.append(Unused(f"{notice} It is not used.", name, lost))
            pin = shot.pin + still_earlier(choice.pin)
            exclude = shot.exclude + still_earlier(choice.exclude)
            shot = replace(shot, lock=choice.lock or shot.lock, pin=pin, exclude=exclude)
            if choice.take:
                shot = replace(shot, take=choice.take, best_of=1)
        known |= {shot.id, str(number)}
        shots.append(shot)
    for name, choice in unplaced.items():
        what = "its locked take" if choice.lock else "what was chosen for it"
        unused.append(Unused(f"The script has no shot {quoted_text(name)}, so {what} is not used.", name))
    return replace(followed.plan, shots=tuple(shots)), unused
