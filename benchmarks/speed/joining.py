"""A server's peak memory from clips of 832x480x81 to one file, beside stock Batch Images and Save Video. Linux only."""

import re
from pathlib import Path

from benchmarks.speed.rows import compare, state
from benchmarks.speed.server import fresh_server, run_seconds
from tools.graphs import Graph, Link


def ours(clips: int) -> Graph:
    """A graph that samples so many shots and exports them as a film."""
    graph = Graph()
    model = graph.add("StandInModel")
    film: dict[str, Link] = {}
    for seed in range(clips):
        film = {"film": graph.add("FWAppendShot", shot=graph.sample(model, seconds=81 / 16, seed=seed), **film)}
    graph.add("FWExportFilm", format="mp4", **film)
    return graph


def stock(clips: int) -> Graph:
    """A graph of stock nodes that joins so many clips and saves them."""
    graph = Graph()
    images = {f"images.image{seed}": graph.add("StandInClip", seed=seed) for seed in range(clips)}
    video = graph.add("CreateVideo", images=graph.add("BatchImagesNode", **images), fps=16)
    graph.add("SaveVideo", video=video, filename_prefix="film", format="auto", codec="auto")
    return graph


def _peak_gigabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e9


def peaks(graph: Graph) -> tuple[float, float, float]:
    """Runs a graph on a new server. Gives the GB as it idles and at the peak, and the seconds taken."""
    with fresh_server() as server:
        idle = _peak_gigabytes(server.process.pid)
        taken = run_seconds(server, graph)
        return idle, _peak_gigabytes(server.process.pid), taken


def main() -> None:
    """Prints the memory and time for 8 clips, and the memory for 80."""
    (idle, few, taken) = peaks(ours(8))
    (_, theirs, their_time) = peaks(stock(8))
    compare(f"Peak memory, 8 clips to the file, idling at {idle:.2f} GB", few, theirs, "GB")
    compare("The time for that, in which ours also stores each clip losslessly", taken, their_time)
    state("Peak memory, 80 clips", f"{peaks(ours(80))[1]:.3g} GB")


if __name__ == "__main__":
    main()
