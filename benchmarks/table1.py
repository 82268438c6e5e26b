"""The paper's Table 1 on a test set, beside the two baselines that need no other model, through a running ComfyUI.

python -m benchmarks.table1 vace [--server URL]
"""

import json
import re
import sys
from argparse import ArgumentParser
from pathlib import Path
from statistics import fmean
from typing import Any

from tqdm import tqdm

from benchmarks.scene_rules import broken_rules
from fw_core.errors import FilmWeaverError
from fw_core.script.formats.reading import open_script
from fw_core.script.plan import Defaults, Plan
from samples.queue_workflow import QueueError, queue, wait
from tools.paths import PACK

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
    """In our own format, which can also say the baselines: they exclude every earlier shot from the Shot Cache."""
    names = {member.description.lower(): f"c{n}" for n, member in enumerate(plan.cast)}
    described = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)", re.I)
    shots = []
    for earlier, shot in enumerate(plan.shots):
        prompt = described.sub(lambda found: f"@{names[found[0].lower()]}", shot.beats[0].prompt.replace("@", "@@"))
        keys: dict[str, Any] = {"prompt": prompt, "seconds": shot.seconds}
        if earlier and method != "FilmWeaver":
            keys["exclude"] = list(range(1, earlier + 1))
        if earlier and method == "From the last frame":
            keys["image"] = {"shot": earlier}
        shots.append(keys)
    cast = {names[member.description.lower()]: member.description for member in plan.cast}
    return json.dumps({"title": f"{plan.title}: {method}", "cast": cast, "shots": shots})


def model_nodes(workflow: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The id of an API prompt's FW Load Model, and that node with all that leads into it."""
    loader = next(id for id, node in workflow.items() if node["class_type"] == "FWLoadModel")
    kept, waiting = {}, [loader]
    while waiting:
        node = waiting.pop()
        kept[node] = workflow[node]
        waiting += [value[0] for value in workflow[node]["inputs"].values() if isinstance(value, list)]
    return loader, kept


def table(server: str, workflow: dict[str, Any], plans: list[Plan]) -> str:
    loader, nodes = model_nodes(workflow)
    rows, reasons = [f"| Method | {' | '.join(COLUMNS)} |", f"|{' --- |' * (len(COLUMNS) + 1)}"], dict[str, str]()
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
            cells.append(f"{fmean(values):.2f}" if values else "not measured")
            reasons |= {} if values else {column: reports[0]["not_measured"][metric]}
        rows.append(f"| {method} | {' | '.join(cells)} |")
    return "\n".join([*rows, "", *(f"{column}: {reason}" for column, reason in reasons.items())])


def main() -> None:
    parser = ArgumentParser(description="Render a test set three ways, and print the paper's Table 1.")
    parser.add_argument(
        "workflow", help="vace, h3, storymem, ltx or script_to_film; or the path of your own API prompt"
    )
    parser.add_argument("--server", default="http://127.0.0.1:8188")
    parser.add_argument("--set", type=Path, default=Path(__file__).with_name("test_set.json"))
    parser.add_argument("--scenes", type=int, help="only the first so many")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--check", action="store_true", help="only check the set against the rules of Figure 11")
    arguments = parser.parse_args()
    path = Path(arguments.workflow)
    try:
        plans = open_script(arguments.set, Defaults(arguments.seconds))
        if broken := [f"{plan.title}: {rule}" for plan in plans for rule in broken_rules(plan)]:
            print("\n".join(broken), file=sys.stderr)
        if arguments.check:
            sys.exit(bool(broken))
        workflow = json.loads((path if path.suffix else PACK / "workflows" / "api" / f"{path}.json").read_bytes())
        print(table(arguments.server.rstrip("/"), workflow, plans[: arguments.scenes]))
    except (FilmWeaverError, QueueError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
