"""FW Render Script."""

from dataclasses import asdict
from functools import partial
from math import nan
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from fw_core.errors import FilmWeaverError, ShotError
from fw_core.film.cast import Cast
from fw_core.film.film import Film
from fw_core.film.footage import MAX_SECONDS
from fw_core.retrieval.clip import DEFAULT_CLIP
from fw_core.sampling.backbone import Model
from fw_core.script.choices import read_storyboard, with_choices
from fw_core.script.formats.reading import chosen_film, read_script
from fw_core.script.outline import follow
from fw_core.script.outline_records import keep_outline, recall_outline
from fw_core.script.plan import Defaults
from fw_core.script.production import Production, ids_of
from fw_core.script.running import Observer, run
from fw_core.script.schema import MAX_SHOTS, SOCKET
from fw_core.store.digest import file_digest
from fw_core.words import counted

from . import edges
from .clip_models import clip_input, load_chosen
from .eyes import finder_folder
from .host import CATEGORY, check_cancel, open_store
from .report import report
from .script_images import input_file, with_images
from .storyboard import LiveBoard, full_card, mistake, plain_card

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
            return [open_store().id, *(file_digest(input_file(name)) for name in sorted(names))]
        except FilmWeaverError:
            return nan  # which equals nothing, so the node runs

    @classmethod
    def execute(
        cls,
        model: Model,
        script: str,
        film: Film | None = None,
        images: dict[str, Tensor] | None = None,
        stop_after: int = 0,
        seconds: float = 0,
        seed: int = 0,
        film_number: int = 1,
        clip_model: str = DEFAULT_CLIP,
        storyboard: str = "{}",
        cast: Cast | None = None,
    ) -> io.NodeOutput:
        store, model = open_store(), edges.wired("model", model, Model)
        film = edges.if_wired("film", film, Film) or Film()
        cast = edges.if_wired("cast", cast, Cast) or Cast()
        defaults = Defaults(seconds, seed, tuple(cast.subjects))
        live, ids = LiveBoard(cls.hidden.unique_id), ids_of(film)
        try:
            plans, board = read_script(script, defaults), read_storyboard(storyboard)
            written, source = chosen_film(plans, film_number), _source(cls.hidden)
            earlier = board.outline or recall_outline(store, written, source, board.named, film_number)
            followed = follow(earlier, written, board.named, film_number)
            plan, unused = with_choices(followed, board, ids)
            plan, keys = with_images(store, plan, images or {})
            production = Production(
                model, store, partial(load_chosen, clip_model), plan, keys, film, cast, finder_folder(), check_cancel
            )
            rendered = run(production, Observer(live, live.bar.show, live.warn), stop_after)
        except ShotError as error:
            live.fail(mistake(error, script, written.shots[error.number - len(ids) - 1].lines()[0]))
            raise
        except FilmWeaverError as error:
            live.fail(mistake(error, script))
            raise
        keep_outline(store, followed.outline, source)

        every = [*ids, *(shot.id for shot in plan.shots)]
        facts: dict[str, Any] = {
            "format": plan.kind,
            "outline": followed.outline.model_dump(),
            "renamed": followed.renamed,
            "choices": {name: choice.model_dump(exclude_defaults=True) for name, choice in board.choices.items()},
            "unused": list(map(asdict, unused)),
        }
        live.begin(every[: stop_after or None], facts)
        cards = [live.add(plain_card(store, film.shot(n), n, id)) for n, id in enumerate(ids, 1)]
        sampled = reused = 0
        for card in rendered:
            film, sampled, reused = film.appended(card.keyed), sampled + card.sampled, reused + card.reused
            own = written.shots[card.number - len(ids) - 1]
            from_script = {"script": {"take": own.take if own.best_of == 1 else None, "lock": own.lock}}
            cards.append(live.add(full_card(store, card) | from_script))

        notices = [choice.notice for choice in unused]
        if len(plans) > 1:
            notices.append(f"This is film {film_number} of the script's {len(plans)}. `film_number` chooses another.")
        ui = report(
            [_summary(film, len(every), sampled, reused)],
            notices=notices,
            repeated_lines=[_summary(film, len(every), 0, sampled + reused)],
            storyboard=cards,
            chunks_sampled=sampled,
            chunks_reused=reused,
            **facts,
        )
        return io.NodeOutput(film, ui=ui)
