"""Queues an API prompt on a running ComfyUI, prints what each node did, and saves the film.

python samples/queue_workflow.py workflows/api/three_shot_film.json --out film.mp4
"""

import json
import shutil
import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode
from urllib.request import Request, urlopen


class QueueError(Exception):
    """ComfyUI refused the prompt, or a node failed."""


def call(server: str, route: str, body: Any = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    with urlopen(Request(server + route, data, {"Content-Type": "application/json"})) as response:
        return json.loads(response.read() or "null")


def queue(server: str, prompt: dict[str, Any]) -> str:
    try:
        reply = call(server, "/prompt", {"prompt": prompt})
    except HTTPError as refusal:
        reply = json.load(refusal)
    # ComfyUI accepts a prompt if any one of its outputs is valid, so the status alone is not enough.
    problems = [
        f"node {node}: {error['message']}: {error['details']}"
        for node, found in reply["node_errors"].items()
        for error in found["errors"]
    ]
    if problems or "error" in reply:
        raise QueueError("; ".join(problems) or reply["error"]["message"])
    return str(reply["prompt_id"])


def wait(server: str, prompt_id: str) -> dict[str, Any]:
    """Each FilmWeaver node's report, by node id."""
    while not (history := call(server, f"/history/{prompt_id}")):
        time.sleep(0.1)
    run = history[prompt_id]
    if run["status"]["status_str"] != "success":
        event, details = run["status"]["messages"][-1]
        raise QueueError(f"node {details['node_id']}: {details.get('exception_message', event).strip()}")
    return {node: shown["filmweaver"][0] for node, shown in run["outputs"].items() if "filmweaver" in shown}


def main() -> None:
    parser = ArgumentParser(description="Queue an API prompt on a running ComfyUI and save the film.")
    parser.add_argument("prompt", type=Path, help="a file from workflows/api")
    parser.add_argument("--server", default="http://127.0.0.1:8188")
    parser.add_argument("--out", type=Path, help="default: the name that ComfyUI gave it, in this folder")
    arguments = parser.parse_args()
    server = arguments.server.rstrip("/")
    try:
        prompt_id = queue(server, json.loads(arguments.prompt.read_bytes()))
        reports = wait(server, prompt_id)
    except URLError as error:
        sys.exit(f"No ComfyUI answers at {server} ({error.reason}). Start it, or give --server.")
    except (QueueError, OSError) as error:
        sys.exit(str(error))
    messages = dict(call(server, f"/history/{prompt_id}")[prompt_id]["status"]["messages"])
    for node, report in reports.items():
        # A node that ComfyUI did not need to run repeats its last report.
        repeated = report.get("repeated_lines") if node in messages["execution_cached"]["nodes"] else None
        print(f"node {node}:", "; ".join((repeated or report["lines"]) + report["notices"]))
        if "file" in report:
            path = arguments.out or Path(Path(report["file"]["filename"]).name)
            with urlopen(f"{server}/view?{urlencode(report['file'])}") as film, path.open("wb") as file:
                shutil.copyfileobj(film, file)
            print("Downloaded", path)


if __name__ == "__main__":
    main()
