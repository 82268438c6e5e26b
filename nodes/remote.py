"""The two nodes that the command line puts into a workflow to run a script here. The page's menus hide them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from comfy_api.latest import io
from pydantic import BaseModel, ValidationError

from fw_core.errors import FilmWeaverError
from fw_core.film.film import Film
from fw_core.film.keys import key_fields
from fw_core.remote.tasks import SENT_INPUTS, Checked, Planned, Rendered, Sampled, Sent, Task
from fw_core.script.outline_records import keep_outline
from fw_core.script.production import Production
from fw_core.script.rehearsal import rehearse
from fw_core.script.running import Observer, prepare, run, run_one
from fw_core.script.timetable import timetable
from fw_core.script.waiting import direct_waits
from fw_core.store.digest import digest

from . import edges
from .export import FWExportFilm
from .host import CATEGORY, ProgressBar, StoreNode, open_store
from .report import location, report
from .script import FWRenderScript
from .script_images import input_file
from .script_inputs import ScriptInputs
from .storyboard import rehearsal_summary


def _path_of(uploaded: Mapping[str, str], name: str) -> Path:
    try:
        return input_file(uploaded.get(name, name))
    except FilmWeaverError as error:
        raise FilmWeaverError(
            f"There is no file {name:.200} beside the script, or in ComfyUI's input folder."
        ) from error


def _planned(production: Production) -> Planned:
    rehearsals = list(rehearse(production))
    times = timetable(production, [one.state for one in rehearsals])
    return Planned(timetable=times, cost=rehearsal_summary(rehearsals))


def _checked(production: Production, stop_after: int) -> Checked:
    numbers = prepare(production, stop_after)
    models = production.model, *production.other_models.values()
    files = dict(production.images), dict(production.sounds), key_fields(tuple(production.videos.values()))
    wired = key_fields((production.cast, production.before)), production.soundtrack
    shots = {number: production.shots[number] for number in numbers}
    return Checked(
        identities={"models": digest([model.identity for model in models]), "input files": digest(files, wired)},
        waits={number: awaited for number, awaited in direct_waits(production) if number in numbers},
        frames={n: 0 if shot.lock or shot.video else production.timings[n].frames for n, shot in shots.items()},
    )


def _rendered(inputs: ScriptInputs, task: Task, stop_after: int, observer: Observer) -> tuple[Film, Rendered]:
    production = inputs.production
    cards = run(production, observer, stop_after)
    keep_outline(inputs.store, inputs.followed.outline, inputs.source)
    made = {}
    for card in cards:
        earlier = min(task.sampled.get(card.number, 0), card.reused)
        made[card.number] = replace(card, sampled=card.sampled + earlier, reused=card.reused - earlier)
    outcomes = [made[number].outcome for number in sorted(made)]
    answer = Rendered(title=production.plan.title, outcomes=outcomes, is_whole=len(made) == len(production.shots))
    return production.film_of({number: card.keyed for number, card in made.items()}), answer


def _done(inputs: ScriptInputs, task: Task, stop_after: int) -> tuple[Film, BaseModel]:
    """The shots that a task gives to the nodes after it, and its answer."""
    bar = ProgressBar()
    observer = Observer(bar, bar.show)
    if task.kind == "plan":
        return Film(), _planned(inputs.production)
    if task.kind == "check":
        return Film(), _checked(inputs.production, stop_after)
    if task.kind == "film":
        return _rendered(inputs, task, stop_after, observer)
    if task.number not in inputs.production.shots:
        raise FilmWeaverError(f"The script has no shot {task.number}.")
    keyed, sampled = run_one(inputs.production, task.number, observer)
    return Film((keyed,)), Sampled(chunks=sampled)


class FWScriptTask(io.ComfyNode):
    """FW Render Script, doing a `Task` in place of drawing a storyboard."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        schema = FWRenderScript.define_schema()
        return replace(
            schema,
            node_id="FWScriptTask",
            display_name="FW Script Task",
            description="For the command line, which puts it in the place of FW Render Script.",
            inputs=[*schema.inputs, io.String.Input("task", tooltip="What to do, as JSON.")],
            is_dev_only=True,
        )

    @classmethod
    def execute(cls, task: str, stop_after: int = 0, dry_run: bool = False, **others: Any) -> io.NodeOutput:
        try:
            asked = Task.model_validate_json(task)
        except ValidationError as error:
            raise FilmWeaverError(
                "The task cannot be read. Use the same FilmWeaver here and on the command line."
            ) from error
        inputs = ScriptInputs(open_store(), asked.source, partial(_path_of, asked.files), **others)
        film, answer = _done(inputs, asked, stop_after)
        notices = [choice.notice for choice in inputs.unused]
        return io.NodeOutput(film, ui=report([], notices=notices, answer=answer.model_dump(mode="json")))


class FWSendFilm(StoreNode):
    """Says what a film is made of, so that the command line can fetch it."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FWSendFilm",
            display_name="FW Send Film",
            category=CATEGORY,
            description="For the command line, which puts it in the place of FW Export Film.",
            inputs=[one for one in FWExportFilm.define_schema().inputs if one.id in SENT_INPUTS],
            is_output_node=True,
            is_dev_only=True,
        )

    @classmethod
    def execute(cls, film: Film, soundtrack: dict[str, Any] | None = None, **export: float) -> io.NodeOutput:
        store = open_store()
        film = edges.wired("film", film, Film)
        film = replace(film, soundtrack=edges.stored_audio(store, soundtrack) or film.soundtrack)
        sent = Sent(film=film, subfolder=location(store.root / "store.json")["subfolder"], export=export)
        return io.NodeOutput(ui=report([], answer=sent.model_dump(mode="json")))
