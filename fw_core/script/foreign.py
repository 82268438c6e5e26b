"""Other people's script formats. Their prompts are used as they are, so an @ in them is only text."""

import re
from dataclasses import replace
from itertools import pairwise

from pydantic import BaseModel, Field, NonNegativeInt

from fw_core.errors import FilmWeaverError
from fw_core.render import checked_prompt
from fw_core.script.plan import USUAL_SECONDS, Beat, Defaults, Member, Plan, PlannedShot, plain_shot, with_ids
from fw_core.script.schema import MOST_BEATS, MOST_CAST, MOST_SHOTS, Prompt
from fw_core.yaml_file import Document

_MEMFLOW_SECONDS = 10.0  # its six prompts make a minute
# Word processors turn three hyphens into a dash.
_SEPARATOR = re.compile(r"^[^\S\n]*(?:-{3,}|[\u2013\u2014][-\u2013\u2014]*)[^\S\n]*$", re.M)
_TITLE = re.compile(r"\s*(?:#+[^\S\n]|title[^\S\n]*:)(.*)", re.I)
_SENTENCE_END = re.compile(r"[.!?\u3002\uff01\uff1f]")


class _StoryScene(BaseModel):
    video_prompts: list[Prompt] = Field(max_length=MOST_SHOTS)
    cut: list[bool] | None = None


class _Story(BaseModel):
    story_name: str = ""
    scenes: list[_StoryScene] = Field(max_length=MOST_SHOTS)


class _TestScene(BaseModel):
    captions: list[Prompt] = Field(min_length=1, max_length=MOST_SHOTS)
    character_dictionary: dict[Prompt, list[NonNegativeInt]] = Field(default={}, max_length=MOST_CAST)


class _TestSet(BaseModel):
    scenes: list[_TestScene] = Field(max_length=MOST_SHOTS)


class _Prompts(BaseModel):
    prompts: list[Prompt] = Field(min_length=1, max_length=MOST_BEATS)


def read_storymem(document: Document, defaults: Defaults) -> list[Plan]:
    """Its scenes share one memory, so none starts a new scene here."""
    story = document.validated(_Story)
    shots: list[list[str]] = []
    for index, scene in enumerate(story.scenes):
        cuts = [True] * len(scene.video_prompts) if scene.cut is None else scene.cut
        if len(cuts) != len(scene.video_prompts):
            problem = f"There are {len(cuts)} values for {len(scene.video_prompts)} prompts. Give one for each."
            raise document.error(("scenes", index, "cut"), problem)
        for prompt, cut in zip(scene.video_prompts, cuts, strict=True):
            shots += [[]] if cut or not shots else []
            shots[-1].append(prompt)
    planned = with_ids([plain_shot(prompts, defaults.seconds or USUAL_SECONDS) for prompts in shots])
    return [Plan("StoryMem", planned, story.story_name, defaults.seed)]


def _captioned(caption: str, seconds: float, present: list[str]) -> PlannedShot:
    scenery = re.sub("|".join(map(re.escape, present)), "", caption, flags=re.I)
    return PlannedShot((Beat(caption, caption, seconds, tuple(present), scenery),))


def read_test_set(document: Document, defaults: Defaults) -> list[Plan]:
    """The paper's Figure 11. Each scene is a film, and its characters are the cast."""
    plans = []
    for index, scene in enumerate(document.validated(_TestSet).scenes):
        appearances = {description.rstrip("."): shots for description, shots in scene.character_dictionary.items()}
        if (last := max((n for shots in appearances.values() for n in shots), default=0)) >= len(scene.captions):
            problem = f"There is no shot {last}. Count the {len(scene.captions)} captions from 0."
            raise document.error(("scenes", index, "character_dictionary"), problem)
        shots = [
            _captioned(
                caption, defaults.seconds or USUAL_SECONDS, [who for who in appearances if n in appearances[who]]
            )
            for n, caption in enumerate(scene.captions)
        ]
        cast = tuple(Member(description, description) for description in appearances)
        plans.append(Plan("the paper's test set", with_ids(shots), f"Scene {index + 1}", defaults.seed, cast=cast))
    return plans


def read_memflow(document: Document, defaults: Defaults) -> list[Plan]:
    shot = plain_shot(document.validated(_Prompts).prompts, defaults.seconds or _MEMFLOW_SECONDS)
    return [Plan("MemFlow", with_ids([shot]), seed=defaults.seed)]


def read_plain(name: str, text: str, defaults: Defaults) -> Plan:
    """Prompts with a line of `---` between them, under an optional `# Title`."""
    if len(_SEPARATOR.findall(text)) > MOST_SHOTS + 1:
        raise FilmWeaverError(f"{name} has over {MOST_SHOTS} shots. Split it.")
    heading = _TITLE.match(text)
    borders = [
        heading.end() if heading else 0,
        *(at for line in _SEPARATOR.finditer(text) for at in line.span()),
        len(text),
    ]
    blocks = [(start, text[start:stop]) for start, stop in list(pairwise(borders))[::2] if text[start:stop].strip()]

    def refusal(start: int, block: str, problem: str) -> FilmWeaverError:
        line = text.count("\n", 0, start + len(block) - len(block.lstrip())) + 1
        return FilmWeaverError(f"{name}, line {line}: {problem}")

    if blocks and not heading:
        first, *below = re.split(r"\n\s*\n", blocks[0][1].strip(), maxsplit=1)
        others = [*below, *(block for _, block in blocks[1:])]
        brief = len(first.split()) <= 8 and "\n" not in first and not _SENTENCE_END.search(first)
        if brief and others and all(map(_SENTENCE_END.search, others)):
            raise refusal(*blocks[0], "Is this a title? If so, start it with `# `. If not, end it with a full stop.")
    prompts = []
    for start, block in blocks:
        try:
            prompts.append(checked_prompt(block))
        except FilmWeaverError as error:
            raise refusal(start, block, f"{error} Or part shots with a line of ---.") from error
    plan = Plan("plain text", with_ids([plain_shot([prompt], defaults.seconds or USUAL_SECONDS) for prompt in prompts]))
    return replace(plan, title=heading[1].strip() if heading else "", seed=defaults.seed)
