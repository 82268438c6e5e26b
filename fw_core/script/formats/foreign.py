"""Other people's script formats. Their prompts are used as they are, so an @ in them is only text."""

import re
from functools import partial

from pydantic import BaseModel, Field, NonNegativeInt

from fw_core.film.cast import Subject
from fw_core.film.prompt import Prompt
from fw_core.script.formats.yaml_file import Document, Location
from fw_core.script.plan import (
    DEFAULT_SECONDS,
    Beat,
    Defaults,
    Member,
    Plan,
    PlannedShot,
    SourceLines,
    plain_shot,
    with_ids,
)
from fw_core.script.schema import MAX_BEATS, MAX_CAST, MAX_SHOTS, PromptText

_MEMFLOW_SECONDS = 10.0  # its six prompts make a minute


class _StoryScene(BaseModel):
    video_prompts: list[PromptText] = Field(max_length=MAX_SHOTS)
    cut: list[bool] | None = None


class _Story(BaseModel):
    story_name: str = ""
    scenes: list[_StoryScene] = Field(max_length=MAX_SHOTS)


class _TestScene(BaseModel):
    captions: list[PromptText] = Field(min_length=1, max_length=MAX_SHOTS)
    character_dictionary: dict[PromptText, list[NonNegativeInt]] = Field(default={}, max_length=MAX_CAST)


class _TestSet(BaseModel):
    scenes: list[_TestScene] = Field(max_length=MAX_SHOTS)


class _Prompts(BaseModel):
    prompts: list[PromptText] = Field(min_length=1, max_length=MAX_BEATS)


def read_storymem(document: Document, defaults: Defaults) -> list[Plan]:
    """Reads a StoryMem story. Its scenes share one memory, so none starts a new scene here."""
    story = document.validated(_Story)
    shots: list[list[tuple[Location, str]]] = []
    for index, scene in enumerate(story.scenes):
        cuts = [True] * len(scene.video_prompts) if scene.cut is None else scene.cut
        if len(cuts) != len(scene.video_prompts):
            problem = f"There are {len(cuts)} values for {len(scene.video_prompts)} prompts. Give one for each."
            raise document.error(("scenes", index, "cut"), problem)
        for place, (prompt, cut) in enumerate(zip(scene.video_prompts, cuts, strict=True)):
            shots += [[]] if cut or not shots else []
            shots[-1].append((("scenes", index, "video_prompts", place), prompt))
    planned = []
    for beats in shots:
        locations, prompts = zip(*beats, strict=True)
        planned.append(plain_shot(prompts, defaults.seconds or DEFAULT_SECONDS, partial(document.lines, *locations)))
    return [Plan("StoryMem", with_ids(planned), story.story_name, defaults.seed)]


def _captioned(caption: str, seconds: float, present: list[Subject], lines: SourceLines) -> PlannedShot:
    """A shot whose caption spells out the descriptions of those who are in it."""
    by_description = {subject.description.lower(): subject for subject in present}
    pattern = "|".join(map(re.escape, sorted(by_description, key=len, reverse=True))) or "(?!)"
    parts = tuple(
        by_description.get(part.lower(), part) for part in re.split(f"({pattern})", caption, flags=re.I) if part
    )
    names = tuple(subject.name for subject in present)
    return PlannedShot((Beat(caption, Prompt(parts), seconds, names),), source_lines=lines)


def read_test_set(document: Document, defaults: Defaults) -> list[Plan]:
    """Reads a test set in the form of the paper's Figure 11. Each scene is a film, and its characters are the cast."""
    plans = []
    for index, scene in enumerate(document.validated(_TestSet).scenes):
        appearances = {description.rstrip("."): shots for description, shots in scene.character_dictionary.items()}
        if (last := max((n for shots in appearances.values() for n in shots), default=0)) >= len(scene.captions):
            problem = f"There is no shot {last}. Count the {len(scene.captions)} captions from 0."
            raise document.error(("scenes", index, "character_dictionary"), problem)
        shots = [
            _captioned(
                caption,
                defaults.seconds or DEFAULT_SECONDS,
                [Subject(who, name=who) for who in appearances if n in appearances[who]],
                partial(document.lines, ("scenes", index, "captions", n)),
            )
            for n, caption in enumerate(scene.captions)
        ]
        cast = tuple(Member(Subject(description, name=description)) for description in appearances)
        title = f"Scene {index + 1}"
        plans.append(Plan("the paper's test set", with_ids(shots), title, defaults.seed, cast=cast, own_title=False))
    return plans


def read_memflow(document: Document, defaults: Defaults) -> list[Plan]:
    """Reads a line of MemFlow's prompts, as the beats of one shot."""
    shot = plain_shot(
        document.validated(_Prompts).prompts,
        defaults.seconds or _MEMFLOW_SECONDS,
        partial(document.lines, ("prompts",)),
    )
    return [Plan("MemFlow", with_ids([shot]), seed=defaults.seed)]
