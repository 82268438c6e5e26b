"""FW Evaluate Film, which scores a film and writes a report."""

import json
import os
from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io

from fw_core.film.film import Film
from fw_core.retrieval.clip import DEFAULT_CLIP

from . import edges
from .backbones.demo import FOLDER
from .clip_models import clip_input, load_chosen
from .eyes import finder_folder
from .host import CATEGORY, ProgressBar, StoreNode, check_cancel, home, open_store
from .report import download, location, preview_file, report

# Never widgets, or a stranger's workflow could send the film, and the key, wherever it liked.
_ENDPOINT_VARIABLE = "FILMWEAVER_ENDPOINT"
_CAPTIONER_VARIABLE = "FILMWEAVER_CAPTIONER"


class FWEvaluateFilm(StoreNode):
    """Scores a film, and flags its weakest shot."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FWEvaluateFilm",
            display_name="FW Evaluate Film",
            category=CATEGORY,
            description="Scores a film as the paper does, writes a report, and flags the weakest shot.",
            inputs=[
                edges.Film.Input("film", tooltip="Characters are scored if its script has a cast."),
                clip_input(optional=True),
            ],
            outputs=[
                io.String.Output("report", tooltip="The HTML report's path in the output folder."),
                io.String.Output("scores", tooltip="The metrics, as JSON."),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, film: Film, clip_model: str = DEFAULT_CLIP) -> io.NodeOutput:
        # Not at the top, since the host would pay for these as it starts.
        from fw_core.evaluation.evaluate import METRICS, Evaluator
        from fw_core.evaluation.finders import EndpointFinder, LocalFinder
        from fw_core.evaluation.quality import HEAD_FILE
        from fw_core.evaluation.report import facts, write_report
        from fw_core.vision.captioner import named_captioner

        film = edges.wired("film", film, Film)
        store = open_store()
        endpoint = os.environ.get(_ENDPOINT_VARIABLE)
        captioner = named_captioner(endpoint, os.environ.get(_CAPTIONER_VARIABLE), home() / "replies", check_cancel)
        finder = EndpointFinder(captioner) if captioner else LocalFinder(finder_folder())
        head = folder_paths.get_full_path(FOLDER, HEAD_FILE)
        evaluator = Evaluator(load_chosen(clip_model), finder, Path(head) if head else None)
        result = evaluator.evaluate(store, film, progress=ProgressBar())
        output = folder_paths.get_output_directory()
        folder, name, counter, _, _ = folder_paths.get_save_image_path("filmweaver/evaluation", output)
        path = Path(folder) / f"{name}_{counter:05}_.html"
        write_report(path, [result])

        weakest = result.weakest
        shown = facts(result)
        lines = [f"The weakest is shot {weakest.number}. {weakest.why_weak}" if weakest else "No shot stands out"]
        lines += [f"{METRICS[name]}: {value:.4g}" for name, value in result.metrics.items() if value is not None]
        if result.not_measured:
            lines.append(f"Not measured: {len(result.not_measured)}, for reasons in the report")
        if weakest:
            shown["flag"] = {
                "clip": location(preview_file(store, film.shot(weakest.number).shot)),
                "why": weakest.why_weak,
            }
        extra: dict[str, Any] = {"page": location(path), "downloads": [download("the report", path)], **shown}
        return io.NodeOutput(path.relative_to(output).as_posix(), json.dumps(result.metrics), ui=report(lines, **extra))
