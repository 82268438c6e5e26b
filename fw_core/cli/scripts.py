"""What `render` and `plan` make of the arguments that they share."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from fw_core.demo import backbone as demo
from fw_core.demo.headless import headless_demo
from fw_core.errors import FilmWeaverError
from fw_core.media.pictures import open_picture
from fw_core.retrieval.clip import DEFAULT_CLIP, load_clip
from fw_core.sampling.backbone import Backbone, Model
from fw_core.script.files import with_files
from fw_core.script.formats.reading import chosen_film, open_script
from fw_core.script.outline import Followed, follow
from fw_core.script.outline_records import recall_outline
from fw_core.script.plan import Defaults, Plan
from fw_core.script.production import Production
from fw_core.store.store import Store
from fw_core.weave.checkpoint import Checkpoint
from fw_core.weave.hunyuan.defaults import BASE

_ONLY_REMOTE = ("server", "scheduler", "finish")
_ONLY_LOCAL = ("model", "size", "no_drift_correction", "clip")


def is_remote(arguments: Namespace) -> bool:
    """Whether the script runs on ComfyUI. An option that belongs to the other way of running is an error."""
    misplaced = [name for name in (_ONLY_LOCAL if arguments.workflow else _ONLY_REMOTE) if getattr(arguments, name, 0)]
    if arguments.workflow and arguments.base != BASE:
        misplaced.append("base")
    if misplaced:
        advice = "does nothing with --workflow. Set it there" if arguments.workflow else "needs --workflow. Add that"
        raise FilmWeaverError(f"--{misplaced[0].replace('_', '-')} {advice}.")
    return bool(arguments.workflow)


def films(arguments: Namespace) -> dict[int, Plan]:
    """The films to work on, by their numbers in the script, or by 0 if it holds only one."""
    cast = None if arguments.workflow else ()  # a workflow may wire any member
    plans = open_script(arguments.script, Defaults(arguments.seconds, arguments.seed, cast))
    if arguments.film is not None:
        chosen = chosen_film(plans, arguments.film)
        return {arguments.film if len(plans) > 1 else 0: chosen}
    return dict(enumerate(plans, 1)) if len(plans) > 1 else {0: plans[0]}


def _backbone(arguments: Namespace) -> Backbone:
    checkpoint = Checkpoint.load(arguments.model or demo.BUILT_IN)
    if not checkpoint.codec:
        from fw_core.weave.hunyuan.pipeline import pipeline_backbone

        return pipeline_backbone(checkpoint, arguments.base, arguments.size)
    width, height = arguments.size or (demo.SIZE, demo.SIZE)
    if width != height:
        raise FilmWeaverError(f"The demo model draws squares, and not {width}x{height}. Use --size {width} {width}.")
    return headless_demo(checkpoint, width)


def load_model(arguments: Namespace) -> Model:
    """Loads the checkpoint that the arguments name, or the demo."""
    return Model(_backbone(arguments), correct_drift=not arguments.no_drift_correction)


def followed(arguments: Namespace, store: Store, plan: Plan, number: int) -> Followed:
    """The plan as an edit of the film that was last rendered from a script of the same name."""
    return follow(recall_outline(store, plan, arguments.script.name, number=number), plan, number=number)


def file_beside(script: Path, name: str) -> Path:
    """The path of a file that a script names, from its own folder."""
    return script.parent / name.replace("\\", "/")


def production(arguments: Namespace, model: Model, store: Store, plan: Plan) -> Production:
    """The plan with its model and its files, which are found from its own folder."""
    images = {name: store.put_image(open_picture(file_beside(arguments.script, name))) for name in plan.images}
    made = Production(model, store, partial(load_clip, arguments.clip or DEFAULT_CLIP), plan, images)
    return with_files(made, partial(file_beside, arguments.script))
