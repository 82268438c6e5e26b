"""Rendering and scoring a test set with FilmWeaver and with two of the paper's baselines, on a running ComfyUI."""

import json
import re
from statistics import fmean
from typing import Any

from tqdm import tqdm

from fw_core.script.plan import Plan
from samples.queue_workflow import queue, wait

METHODS = ("Independent shots", "From the last frame", "FilmWeaver")
COLUMNS = {
    "Aes.": "aesthetics",
    "Incep.": "inception_score",
    "Char. cons.": "character_consistency",
    "All cons.": "overall_consistency",
    "Char. align.": "character_alignment",
    "All align.": "overall_alignment",
}


def script_for(plan: Plan, method: str) -> str:
    """Writes a plan as a script for one of `METHODS`. The baselines exclude every earlier shot from the Shot Cache."""
    names = {member.description.lower(): f"c{n}" for n, member in enumerate(plan.cast)}
    described = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)", re.I)
    shots = []
    for earlier, shot in enumerate(plan.shots):
        prompt = described.sub(
            lambda found: f"@{names[found[0].lower()]}", shot.beats[0].prompt.text.replace("@", "@@")
        )
        keys: dict[str, Any] = {"prompt": prompt, "seconds": shot.seconds}
        if earlier and method != "FilmWeaver":
            keys["exclude"] = list(range(1, earlier + 1))
        if earlier and method == "From the last frame":
            keys["image"] = {"shot": earlier}
        shots.append(keys)
    cast = {names[member.description.lower()]: member.description for member in plan.cast}
    return json.dumps({"title": f"{plan.title}: {method}", "cast": cast, "shots": shots})


def model_nodes(workflow: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The id of an API prompt's FW Load Model, the final one if it drafts too, and that node with all behind it."""
    loaders = [node_id for node_id, node in workflow.items() if node["class_type"] == "FWLoadModel"]
    loader = min(loaders, key=lambda node_id: workflow[node_id]["inputs"].get("backbone.recipe") == "draft")
    kept = {}
    waiting = [loader]
    while waiting:
        node = waiting.pop()
        kept[node] = workflow[node]
        waiting += [value[0] for value in workflow[node]["inputs"].values() if isinstance(value, list)]
    return loader, kept


def table(server: str, workflow: dict[str, Any], plans: list[Plan]) -> str:
    """Renders and scores the plans by each method, on the workflow's model, and gives the means as a Markdown table."""
    loader, nodes = model_nodes(workflow)
    rows = [f"| Method | {' | '.join(COLUMNS)} |", f"|{' --- |' * (len(COLUMNS) + 1)}"]
    reasons = {}
    for method in METHODS:
        reports = []
        for plan in tqdm(plans, method, disable=None):
            nodes["script"] = {
                "class_type": "FWRenderScript",
                "inputs": {"model": [loader, 0], "script": script_for(plan, method)},
            }
            nodes["scores"] = {"class_type": "FWEvaluateFilm", "inputs": {"film": ["script", 0]}}
            reports.append(wait(server, queue(server, nodes))["scores"])
        cells = []
        for column, metric in COLUMNS.items():
            values = [value for report in reports if (value := report["metrics"][metric]) is not None]
            if values:
                cells.append(f"{fmean(values):.2f}")
            else:
                cells.append("not measured")
                reasons[column] = reports[0]["not_measured"][metric]
        rows.append(f"| {method} | {' | '.join(cells)} |")
    return "\n".join([*rows, "", *(f"{column}: {reason}" for column, reason in reasons.items())])
