"""A ComfyUI server for one benchmark."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from samples.queue_workflow import queue, wait
from tools.comfyui import Server
from tools.paths import NO_COMFYUI, find_comfyui


@contextmanager
def fresh_server() -> Iterator[Server]:
    """Starts a server with empty folders and the stand-in pack, and stops it afterwards."""
    if not (comfyui := find_comfyui()):
        raise SystemExit(NO_COMFYUI)
    with TemporaryDirectory() as base, Server(comfyui, Path(base), Path(__file__).with_name("stand_in_pack")) as server:
        yield server


def run_seconds(server: Server, prompt: dict[str, Any]) -> float:
    """Runs a prompt, and gives its time by the server's own clock, which polling does not blur."""
    wait(server.url, prompt_id := queue(server.url, prompt))
    first, *_, last = server.call(f"/history/{prompt_id}")[prompt_id]["status"]["messages"]
    return float(last[1]["timestamp"] - first[1]["timestamp"]) / 1000
