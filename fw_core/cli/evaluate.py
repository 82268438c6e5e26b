"""`filmweaver evaluate`: scores films, and writes a report."""

from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fw_core.cli.bar import bar
from fw_core.errors import FilmWeaverError
from fw_core.evaluation.evaluate import METRICS, Evaluation, Evaluator
from fw_core.evaluation.finders import EndpointFinder, LocalFinder
from fw_core.evaluation.other_tools import film_of_files
from fw_core.evaluation.quality import load_head
from fw_core.evaluation.report import facts, mean_metrics, write_report
from fw_core.retrieval.clip import DEFAULT_CLIP, load_clip
from fw_core.script.formats.reading import chosen_film, open_script
from fw_core.script.plan import Defaults, Plan
from fw_core.store.saved import manifests, read_manifest
from fw_core.store.store import Store
from fw_core.vision.captioner import named_captioner


def _plans(arguments: Namespace) -> list[Plan]:
    """The script's plan for each of the folders."""
    plans = open_script(arguments.script, Defaults())
    count = len(arguments.films)
    if arguments.film or len(plans) == 1:
        return [chosen_film(plans, arguments.film or 1)] * count
    if len(plans) != count:
        raise FilmWeaverError(f"The script has {len(plans)} films. Give a folder for each, or choose one with --film.")
    return plans


def _evaluate_saved(evaluator: Evaluator, folder: Path) -> list[Evaluation]:
    """Evaluates the latest version of each title in a saved film's folder."""
    latest = {manifest.title: manifest.film for manifest in map(read_manifest, manifests(folder))}
    with bar(folder.name, "") as progress:
        return [evaluator.evaluate(Store(folder / "store"), film, title, progress) for title, film in latest.items()]


def _evaluate_files(evaluator: Evaluator, folder: Path, plan: Plan) -> Evaluation:
    """Evaluates a folder of another tool's shots."""
    with TemporaryDirectory() as temporary, bar(folder.name, "") as progress:
        store = Store(Path(temporary))
        return evaluator.evaluate(store, film_of_files(store, folder, plan, progress), str(folder), progress)


def run(arguments: Namespace) -> tuple[dict[str, Any], str]:
    """Evaluates the films and writes the report. Gives the result as JSON values and as text."""
    folders = arguments.films
    report = arguments.out or arguments.films[0] / "evaluation.html"
    for folder in folders:
        if not folder.is_dir() or not (arguments.script or manifests(folder)):
            raise FilmWeaverError(
                f"{folder} is no saved film's folder. For a folder of another tool's shots, add --script."
            )
    if arguments.aesthetic_head:
        load_head(arguments.aesthetic_head)  # so that a wrong file is refused before the slow work
    plans = _plans(arguments) if arguments.script else []
    captioner = named_captioner(arguments.endpoint, arguments.captioner, report.parent / "replies")
    finder = EndpointFinder(captioner) if captioner else LocalFinder(arguments.finder_models)
    evaluator = Evaluator(load_clip(arguments.clip or DEFAULT_CLIP), finder, arguments.aesthetic_head)
    if plans:
        results = [_evaluate_files(evaluator, folder, plan) for folder, plan in zip(folders, plans, strict=True)]
    else:
        results = [result for folder in folders for result in _evaluate_saved(evaluator, folder)]
    write_report(report, results)

    metrics = mean_metrics(results)
    reasons = {name: results[0].not_measured[name] for name, value in metrics.items() if value is None}
    lines = []
    for name, value in metrics.items():
        figure = f"not measured. {reasons[name]}" if value is None else f"{value:.4g}"
        lines.append(f"{METRICS[name]}: {figure}")
    for result in results:
        if weakest := result.weakest:
            lines.append(f"{result.title}: shot {weakest.number} is the weakest. {weakest.why_weak}")
    lines.append(str(report))
    films = [{"title": result.title, **facts(result)} for result in results]
    return {"metrics": metrics, "not_measured": reasons, "report": str(report), "films": films}, "\n".join(lines)
