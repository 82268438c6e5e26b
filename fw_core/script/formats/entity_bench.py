"""EntityBench's scripts, which name their cast in each shot and describe it only once."""

from functools import partial

from pydantic import BaseModel, Field

from fw_core.film.cast import Kind, Subject
from fw_core.film.prompt import Prompt
from fw_core.script.formats.yaml_file import Document, Location
from fw_core.script.plan import DEFAULT_SECONDS, Beat, Defaults, Member, Plan, PlannedShot, full_cast, with_ids
from fw_core.script.schema import MAX_CAST, MAX_SHOTS, PromptText


class _Scene(BaseModel):
    scene_num: int
    action_descriptions: list[PromptText] = Field(max_length=MAX_SHOTS)
    cut: list[bool]


class _Entity(BaseModel):
    name: PromptText
    description: PromptText


class _Present(BaseModel):
    characters: list[PromptText] = Field(default=[], max_length=MAX_CAST)
    objects: list[PromptText] = Field(default=[], max_length=MAX_CAST)
    places: list[PromptText] = Field(default=[], max_length=MAX_CAST)

    @property
    def kinds(self) -> dict[str, Kind]:
        lists: dict[Kind, list[str]] = {"character": self.characters, "prop": self.objects, "place": self.places}
        return {name: kind for kind, names in lists.items() for name in names}


class _Episode(BaseModel):
    story_name: str = ""
    scenes: list[_Scene] = Field(max_length=MAX_SHOTS)
    entity_descriptions: dict[str, _Entity] = Field(max_length=MAX_CAST)
    entity_schedule: dict[str, _Present]  # by "scene:shot", with shots counted from 1


def _cast(document: Document, episode: _Episode, defaults: Defaults) -> dict[str, Member]:
    """The members by their names in lower case."""
    kinds = {name: kind for present in episode.entity_schedule.values() for name, kind in present.kinds.items()}
    descriptions = {entity.name: entity.description.rstrip(".") for entity in episode.entity_descriptions.values()}
    described = {name.lower() for name in descriptions}
    descriptions |= {name: name for name in kinds if name.lower() not in described}  # such as "the plaid vest"
    if len(descriptions) > MAX_CAST:
        raise document.error(("entity_schedule",), f"It has over {MAX_CAST} members. Split the film.")
    written = (Member(Subject(text, kinds.get(name, "character"), name=name)) for name, text in descriptions.items())
    return {member.name.lower(): member for member in full_cast(written, defaults.cast)}


def _beat(action: str, members: list[Member], seconds: float) -> Beat:
    """The action under a line for each member, which is how the file itself introduces them."""
    legend = [
        part
        for member in members
        if member.description != member.name
        for part in (f"{member.name}: ", member.subject, ".\n")
    ]
    prompt = Prompt((*legend, f"\n{action}")) if legend else Prompt.of(action)
    return Beat(action, prompt, seconds, tuple(member.name for member in members))


def read_entity_bench(document: Document, defaults: Defaults) -> list[Plan]:
    """Reads an episode. Each of its scenes is a new scene, since its places are members and come back by name."""
    episode = document.validated(_Episode)
    cast = _cast(document, episode, defaults)
    shots: list[list[tuple[Location, Beat]]] = []
    openings = set()
    for index, scene in enumerate(episode.scenes):
        if len(scene.cut) != len(scene.action_descriptions):
            raise document.error(("scenes", index, "cut"), "Give one value for each of `action_descriptions`.")
        openings.add(len(shots))
        for place, (action, cut) in enumerate(zip(scene.action_descriptions, scene.cut, strict=True)):
            slot = f"{scene.scene_num}:{place + 1}"
            names = episode.entity_schedule.get(slot, _Present()).kinds
            beat = _beat(action, [cast[name.lower()] for name in names], defaults.seconds or DEFAULT_SECONDS)
            if cut or not shots:
                shots.append([])
            shots[-1].append((("scenes", index, "action_descriptions", place), beat))
    planned = []
    for index, located in enumerate(shots):
        locations, beats = zip(*located, strict=True)
        planned.append(
            PlannedShot(beats, new_scene=index in openings, source_lines=partial(document.lines, *locations))
        )
    return [Plan("EntityBench", with_ids(planned), episode.story_name, defaults.seed, cast=tuple(cast.values()))]
