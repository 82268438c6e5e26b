"""A server's peak memory from clips of 832x480x81 to one file, beside stock Batch Images and Save Video. Linux only."""

import re
from pathlib import Path

from benchmarks.speed.rows import compare, state
from benchmarks.speed.server import fresh_server, run_seconds
from tools.graphs import Graph, Link


def ours(clips: int) -> Graph:
    graph = Graph()
    model, film = graph.add("StandInModel"), dict[str, Link]()
    for seed in range(clips):
        film = {"film": graph.add("FWAppendShot", shot=graph.sample(model, seconds=81 / 16, seed=seed), **film)}
    graph.add("FWExportFilm", format="mp4", **film)
    return graph


def stock(clips: int) -> Graph:
    graph = Graph()
    images = {f"images.image{seed}": graph.add("StandInClip", seed=seed) for seed in range(clips)}
    video = graph.add("CreateVideo", images=graph.add("BatchImagesNode", **images), fps=16)
    graph.add("SaveVideo", video=video, filename_prefix="film", format="auto", codec="auto")
    return graph


def peaks(graph: Graph) -> tuple[float, float, float]:
    """GB as the server idles and at the peak, and the seconds taken."""
    with fresh_server() as server:

        def peak() -> float:
            return (
                int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[0]) / 976562
            )

        idle, taken = peak(), run_seconds(server, graph)
        return idle, peak(), taken


def main() -> None:
    (idle, few, taken), (_, theirs, their_time) = peaks(ours(8)), peaks(stock(8))
    compare(f"Peak memory, 8 clips to the file, idling at {idle:.2f} GB", few, theirs, "1.6 GB", "GB")
    compare("The time for that, in which ours also stores each clip losslessly", taken, their_time, "")
    state("Peak memory, 80 clips", f"{peaks(ours(80))[1]:.3g} GB", "1.6 GB")


if __name__ == "__main__":
    main()
