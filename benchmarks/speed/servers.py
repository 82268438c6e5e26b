"""The twenty-shot script with cast images, from the command line, on one server and on four that share a store.

The model is a stand-in that waits in place of computing. All else is real: ComfyUI, CLIP, the store and the export.
"""

import json
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from PIL import Image

from benchmarks.speed.rows import compare, seconds, state
from tools.comfyui import WAITING_PACK, Server
from tools.graphs import Graph
from tools.paths import NO_COMFYUI, PACK, find_comfyui

_COLOURS = {"pip": "red", "bo": "blue", "kit": "yellow"}
_KILL_AFTER_CHUNKS = 3


def _write_inputs(folder: Path, wait: float) -> None:
    script = yaml.safe_load((PACK / "samples" / "twenty_shots.yaml").read_bytes())
    for name, colour in _COLOURS.items():
        Image.new("RGB", (64, 64), colour).save(folder / f"{name}.png")
        script["cast"][name] = {"description": script["cast"][name], "images": [f"{name}.png"]}
    (folder / "script.yaml").write_text(yaml.dump(script))
    graph = Graph()
    graph.add("FWRenderScript", model=graph.add("WaitingModel", seconds=wait), script="")
    (folder / "workflow.json").write_text(json.dumps(graph))


@contextmanager
def _started(folder: Path, count: int) -> Iterator[list[Server]]:
    """Servers that share a store, each with CLIP loaded by an earlier film."""
    comfyui = find_comfyui() or sys.exit(NO_COMFYUI)
    with ExitStack() as stack:
        servers = [Server(comfyui, folder / str(n), WAITING_PACK, output=folder / "output") for n in range(count)]
        for number, server in enumerate(servers):
            stack.enter_context(server)
            earlier = Graph()
            script = f"seconds: 1\nshots: [A fox {number}., An owl {number}.]"
            earlier.add("FWRenderScript", model=earlier.add("WaitingModel", seconds=0), script=script)
            server.run(earlier)
            (server.base / "chunks.log").unlink()
        yield servers


def _render(folder: Path, name: str, servers: Sequence[Server]) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-m", "fw_core", "render", str(folder / "script.yaml"), "--out", str(folder / name)]
    command += ["--workflow", str(folder / "workflow.json"), *(f"--server={server.url}" for server in servers)]
    return subprocess.Popen(command, cwd=PACK, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def _end(render: "subprocess.Popen[bytes]") -> None:
    _, errors = render.communicate()
    if render.returncode:
        sys.exit(errors.decode())


def _outcome(folder: Path, name: str, servers: Sequence[Server]) -> str:
    """How the film and the work compare with those of one server."""
    started = Counter(key for server in servers for key in server.chunk_log("started"))
    film, alone = ((folder / out / "film-twenty-shots.mp4").read_bytes() for out in (name, "one"))
    return f"{len(started)} chunks, {started.total() - len(started)} begun twice; the same file: {film == alone}"


def main() -> None:
    """Prints the times, and what a killed server costs."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--wait", type=float, default=30, help="the seconds for a chunk; a shot is two (default: 30)")
    wait = parser.parse_args().wait
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        _write_inputs(folder, wait)
        with _started(folder / "servers-one", 1) as servers:
            alone = seconds(lambda: _end(_render(folder, "one", servers)))
        with _started(folder / "servers-four", 4) as servers:
            together = seconds(lambda: _end(_render(folder, "four", servers)))
            compare(f"20 shots that each wait {2 * wait:g} s, on four servers against one", together, alone)
            state("On four servers", _outcome(folder, "four", servers))
        with _started(folder / "servers-killed", 4) as servers:
            render = _render(folder, "killed", servers)
            while len(servers[1].chunk_log("started")) <= _KILL_AFTER_CHUNKS and render.poll() is None:
                time.sleep(wait / 10)
            servers[1].process.kill()
            _end(render)
            state("With one of the four killed in a shot's second chunk", _outcome(folder, "killed", servers))


if __name__ == "__main__":
    main()
