"""FW Render Script."""

from dataclasses import asdict
from math import nan
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker

from fw_core.errors import FilmWeaverError, ShotError
from fw_core.film.film import Film
from fw_core.film.footage import MAX_SECONDS
from fw_core.script.formats.reading import read_script
from fw_core.script.outline_records import keep_outline
from fw_core.script.plan import Defaults
from fw_core.script.rehearsal import rehearse
from fw_core.script.running import run
from fw_core.script.schema import MAX_SHOTS, SOCKET
from fw_core.store.digest import file_digest
from fw_core.words import counted

from . import edges
from .clip_models import clip_input
from .host import CATEGORY, open_store
from .report import report
from .script_images import input_file
from .script_inputs import ScriptInputs
from .storyboard import LiveBoard, full_card, mistake, plain_card, rehearsal_summary, rehearsed_card

_MAX_SOCKETS = 32


def _source(hidden: Any) -> str:
    """Which node of which workflow holds the script. An API prompt does not say."""
    workflow = (hidden.extra_pnginfo or {}).get("workflow")
    return f"{workflow['id']}/{hidden.unique_id}" if isinstance(workflow, dict) and workflow.get("id") else ""


def _summary(film: Film, count: int, sampled: int, reused: int) -> str:
    shots = counted(count, "shot") if len(film.shots) == count else f"{len(film.shots)} of {count} shots"
    length = float(sum(keyed.shot.seconds for keyed in film.shots))
    return f"{shots}, {length:.5g} s; {counted(sampled, 'chunk')} sampled, {reused} reused"


class FWRenderScript(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        image = io.Image.Input("image", tooltip="The script names it by its socket, as in `image: image0`.")
        other_model = edges.Model.Input("model", tooltip="From another FW Load Model.")
        return io.Schema(
            node_id="FWRenderScript",
            display_name="FW Render Script",
            category=CATEGORY,
            description="Renders a whole script, and shows a storyboard on which to retake, lock and pin.",
            inputs=[
                edges.Model.Input("model", tooltip="From FW Load Model."),
                io.String.Input(
                    "script",
                    multiline=True,
                    dynamic_prompts=False,
                    extra_dict={"widgetType": "FW_SCRIPT"},
                    tooltip="YAML or JSON with `shots`, or prompts with a line of --- between them.",
                ),
                edges.Film.Input("film", optional=True, tooltip="Shots that come first, for the script to draw on."),
                io.Autogrow.Input(
                    "images",
                    template=io.Autogrow.TemplatePrefix(image, prefix="image", min=0, max=_MAX_SOCKETS),
                    optional=True,
                    tooltip="Start images and pins. For the cast's pictures, use FW Cast Member.",
                ),
                io.Int.Input(
                    "stop_after",
                    default=0,
                    min=0,
                    max=2 * MAX_SHOTS,
                    optional=True,
                    tooltip="The number of the last shot to render. With 0, all of them.",
                ),
                io.Float.Input(
                    "seconds",
                    default=0,
                    min=0,
                    max=MAX_SECONDS,
                    step=0.5,
                    round=0.001,
                    optional=True,
                    advanced=True,
                    tooltip="The length of shots for which the script gives none. With 0, 5 seconds.",
                ),
                io.Int.Input(
                    "seed",
                    default=0,
                    min=0,
                    max=2**64 - 1,
                    control_after_generate=False,
                    optional=True,
                    advanced=True,
                    tooltip="The film's seed, if the script gives none.",
                ),
                io.Int.Input(
                    "film_number",
                    default=1,
                    min=1,
                    max=10**6,
                    optional=True,
                    advanced=True,
                    tooltip="Which film, of a script that holds several.",
                ),
                clip_input(optional=True),
                io.String.Input(
                    "storyboard",
                    default="{}",
                    optional=True,
                    extra_dict={"widgetType": "FW_STORYBOARD"},
                    tooltip="The choices made on the storyboard, as JSON.",
                ),
                edges.Cast.Input("cast", optional=True, tooltip="From FW Cast Member. It adds to the script's cast."),
                io.Autogrow.Input(
                    "models",
                    template=io.Autogrow.TemplatePrefix(other_model, prefix="model", min=0, max=_MAX_SOCKETS),
                    optional=True,
                    tooltip="More models. A shot chooses one by the name in its FW Load Model.",
                ),
                io.Audio.Input("soundtrack", optional=True, tooltip="The recording that the film is cut to."),
                io.Boolean.Input(
                    "dry_run",
                    default=False,
                    optional=True,
                    tooltip="Samples nothing. The board shows what each shot would get, and how long it would take.",
                ),
            ],
            outputs=[edges.Film.Output("film", tooltip="The wired film's shots, then the script's.")],
            hidden=[io.Hidden.unique_id, io.Hidden.extra_pnginfo],
            is_output_node=True,
        )

    @classmethod
    def fingerprint_inputs(cls, script: str | None = None, **_: Any) -> Any:
        """The host cannot see that a file which the script names has changed. Nor can this, in a wired script."""
        try:
            plans = read_script(script or "", Defaults(cast=None))
            names = {name for plan in plans for name in plan.images if not SOCKET.fullmatch(name)}
            names |= {name for plan in plans for name in (*plan.sounds, *plan.videos)}
            return [open_store().id, *(file_digest(input_file(name)) for name in sorted(names))]
        except FilmWeaverError:
            return nan  # which equals nothing, so the node runs

    @classmethod
    def execute(cls, stop_after: int = 0, dry_run: bool = False, **others: Any) -> io.NodeOutput:
        store = open_store()
        inputs = ScriptInputs(store, _source(cls.hidden), input_file, **others)
        script = inputs.script
        before = inputs.before
        live = LiveBoard(cls.hidden.unique_id)
        try:
            production = inputs.production
            rehearsals = list(rehearse(production)) if dry_run else []
            rendered = () if dry_run else run(production, live.observer, stop_after)
        except ShotError as error:
            line, _ = inputs.written.shots[error.number - len(before.shots) - 1].source_lines()
            live.fail(mistake(error, script, line))
            raise
        except FilmWeaverError as error:
            live.fail(mistake(error, script))
            raise
        followed = inputs.followed
        keep_outline(store, followed.outline, inputs.source)

        facts: dict[str, Any] = {
            "format": production.plan.kind,
            "outline": followed.outline.model_dump(),
            "renamed": followed.renamed,
            "choices": {
                name: choice.model_dump(exclude_defaults=True) for name, choice in inputs.board.choices.items()
            },
            "unused": list(map(asdict, inputs.unused)),
        }
        notices = [choice.notice for choice in inputs.unused]
        if (films := len(inputs.plans)) > 1:
            notices.append(f"This is film {inputs.film_number} of the script's {films}. `film_number` chooses another.")
        live.begin(production.ids[: stop_after or None], facts)
        cards = [
            live.add(plain_card(store, keyed, n, production.ids[n - 1])) for n, keyed in enumerate(before.shots, 1)
        ]
        if dry_run:
            rehearsals = [one for one in rehearsals if not stop_after or one.step.number <= stop_after]
            cards += [rehearsed_card(production, one) for one in rehearsals]
            ui = report([rehearsal_summary(rehearsals)], notices=notices, storyboard=cards, **facts)
            return io.NodeOutput(ExecutionBlocker(None), ui=ui)

        made = []
        for card in rendered:
            made.append(card)
            cards.append(live.add(full_card(store, card, inputs.written.shots[card.number - len(before.shots) - 1])))
        film = production.film_of({card.number: card.keyed for card in made})
        sampled = sum(card.sampled for card in made)
        reused = sum(card.reused for card in made)
        ui = report(
            [_summary(film, len(production.ids), sampled, reused)],
            notices=notices,
            repeated_lines=[_summary(film, len(production.ids), 0, sampled + reused)],
            storyboard=sorted(cards, key=lambda card: card["number"]),
            chunks_sampled=sampled,
            chunks_reused=reused,
            **facts,
        )
        return io.NodeOutput(film, ui=ui)
