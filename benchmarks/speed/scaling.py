"""Every node through the server and every verb on the command line, on a small input and on one ten times its size."""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.speed.rows import seconds, state
from benchmarks.speed.server import fresh_server, run_seconds
from tools.comfyui import Server
from tools.demo_films import film
from tools.graphs import Graph
from tools.paths import PACK
from tools.stand_ins import write_demo_video

SMALL = 3
LARGE = 30
_NOT_OUTPUTS = ("FWShotCacheManual", "FWTemporalCache", "FWCastMember", "FWGuide")


def _script(shots: int, word: str = "Shot") -> str:
    prompts = [f"{setup.prompt} {word} {number}." for number, setup in enumerate(film(shots, shots))]
    return yaml.dump({"seconds": 1, "seed": shots, "shots": prompts})


def nodes(server: Server, size: int) -> dict[str, float]:
    """Times each node. The graph grows by a node at a time, so the host's cache leaves only the new one to run."""
    graph = Graph()
    times: dict[str, float] = {}

    def timed(name: str, /, **inputs: object) -> list[object]:
        link = graph.add(name, **inputs)
        if name in _NOT_OUTPUTS:
            graph.add("PreviewAny", source=link)
        times[name] = run_seconds(server, graph)
        return link

    model = graph.demo(size=128, steps=20, sampler="lcm")
    graph.add("PreviewAny", source=model)
    server.run(graph)
    write_demo_video(server.input / f"{size}.mp4", [[24] * size], size, 256)
    shot = timed("FWSampleChunk", model=model, prompt="A ball circles.", seconds=size, seed=size)
    long_shot = timed("FWAppendShot", shot=shot)
    timed("FWPickShot", film=long_shot, number=1)
    made = timed("FWRenderScript", model=model, script=_script(size))
    rehearsal = Graph()
    same_model = rehearsal.demo(size=128, steps=20, sampler="lcm")
    rehearsal.add("FWRenderScript", model=same_model, script=_script(size, "Dry"), dry_run=True)
    times["FWRenderScript, dry run"] = run_seconds(server, rehearsal)
    server.run(graph)  # in case the host has let go of its results
    inputs = server.call("/object_info/FWRenderScript")["FWRenderScript"]["input"]["optional"]
    clip_model = inputs["clip_model"][1]["options"][0]
    timed("FWShotCacheRetrieve", film=made, prompt=f"{size} boxes.", k=3, strategy="coverage", clip_model=clip_model)
    timed("FWShotCacheManual", **{"images.image0": graph.image(size, 1, 100 * size, 1000)})
    video = graph.add("LoadVideo", file=f"{size}.mp4")
    timed("FWTemporalCache", source=video)
    timed("FWImportFootage", video=video)
    final = graph.demo(size=256, steps=20, sampler="lcm")
    timed("FWFinishFilm", film=made, model=final)
    timed(
        "FWCastMember", name="kit", description="a cone", kind="character", images=graph.image(size, size, 1000, 1000)
    )
    song = graph.add("EmptyAudio", duration=10 * size, sample_rate=44100, channels=2)
    timed("FWGuide", audio=song)
    timed("FWExportFilm", film=made, format="mp4", timeline=True, contact_sheet=True)
    timed("FWSaveFilm", film=made, name=str(size))
    timed("FWLoadFilm", name=str(size))
    timed("FWEvaluateFilm", film=made)
    return times


def verb(*words: object) -> Callable[[], object]:
    """A function that runs a command in a process of its own."""
    command = [sys.executable, "-m", "fw_core", *map(str, words)]
    return lambda: subprocess.run(command, check=True, capture_output=True, cwd=PACK)


def on_server(server: Server, size: int) -> dict[str, float]:
    """Times the verbs that take --workflow."""
    script = server.base / f"{size}.yaml"
    script.write_text(_script(size, "Take"))
    graph = Graph()
    drafts = graph.add("FWRenderScript", model=graph.demo(size=128, steps=20, sampler="lcm"), script="")
    graph.add("FWFinishFilm", film=drafts, model=graph.demo(size=256, steps=20, sampler="lcm"), finish=False)
    workflow = server.base / "workflow.json"
    workflow.write_text(json.dumps(graph))
    given = script, "--out", server.base / f"out-{size}", "--workflow", workflow, "--server", server.url
    commands = {
        "render --workflow": ("render", *given),
        "render --workflow --finish": ("render", *given, "--finish"),
        "render --workflow --finish, unchanged": ("render", *given, "--finish"),
        "plan --workflow": ("plan", *given),
    }
    return {name: seconds(verb(*words)) for name, words in commands.items()}


def verbs(folder: Path, size: int) -> dict[str, float]:
    """Times each verb, in a process of its own."""

    script, out, video, recipe = (folder / f"{size}{end}" for end in (".yaml", "", ".mp4", "-recipe.yaml"))
    script.write_text(_script(size))
    write_demo_video(video, [[48] * 3] * size, size, 256)
    short = {"stills": {}, "stage1_steps": 0, "stage2_steps": size, "codec_steps": size, "sample_every": 0}
    config = yaml.safe_load((PACK / "samples" / "train_demo.yaml").read_bytes()) | short | {"out": f"{out}-run"}
    recipe.write_text(yaml.dump(config))
    rendering = script, "--out", out, "--size", 128, 128
    times = {name: seconds(verb("render", *rendering)) for name in ("render", "render, unchanged")}
    others = {
        "plan": rendering,
        "store": [out],
        "retrieve": ["A box.", *sorted(out.glob("store/images/*/*"))[:size]],
        "evaluate": [out],
        "curate": [video, "--out", f"{out}-set"],
        "train": [recipe],
    }
    return times | {name: seconds(verb(name, *words)) for name, words in others.items()}


def main() -> None:
    """Prints each node's and each verb's time at both sizes."""
    with fresh_server() as server:
        nodes(server, 2)  # loads CLIP and the lazy imports
        times = [nodes(server, size) | on_server(server, size) for size in (SMALL, LARGE)]
    with TemporaryDirectory() as folder:
        for found, size in zip(times, (SMALL, LARGE), strict=True):
            found |= verbs(Path(folder), size)
    for name, small in times[0].items():
        state(f"`{name}`", f"{small:.2f} s, and {times[1][name]:.2f} s for ten times the input")


if __name__ == "__main__":
    main()
