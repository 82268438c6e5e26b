"""What a restart costs: the pack's import, fingerprinting a model, and queueing an unchanged film."""

import asyncio
import os
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.rows import compare, seconds, state
from benchmarks.speed.server import fresh_server, run_seconds
from tools.graphs import Graph
from tools.paths import PACK, find_comfyui


def unchanged_film() -> None:
    """Prints the time to queue a rendered film after a restart, beside its first render."""
    loading = Graph()
    film = Graph()
    loading.add("PreviewAny", source=loading.demo(size=256, steps=20, sampler="lcm"))
    script = (PACK / "samples" / "twenty_shots.yaml").read_text("utf-8")
    rendered = film.add("FWRenderScript", model=film.demo(size=256, steps=20, sampler="lcm"), script=script)
    film.add("FWExportFilm", film=rendered, format="mp4")
    with fresh_server() as server:
        server.run(loading)
        first = run_seconds(server, film)
        server.restart()
        server.run(loading)
        compare("20 unchanged shots after a restart, against their first render", run_seconds(server, film), first)


def main() -> None:
    """Prints each cost."""
    unchanged_film()
    sys.path.insert(0, str(find_comfyui()))
    import_module("comfy.cli_args").args.cpu = True
    host = import_module("nodes")
    import_module("server")
    asyncio.run(host.init_builtin_extra_nodes())
    state(
        "The pack's share of start-up",
        f"{seconds(lambda: asyncio.run(host.load_custom_node(str(PACK)))):.3f} s",
    )

    files = next(module for name, module in sys.modules.items() if name.endswith("backbones.model_files"))
    with TemporaryDirectory() as folder:
        import_module("folder_paths").set_output_directory(folder)
        path = Path(folder) / "model.safetensors"
        with path.open("wb") as file:
            file.writelines(os.urandom(10**7) for _ in range(400))
        first = seconds(lambda: files.content_digest(path))
        again = seconds(lambda: files.content_digest(path))
    state("Identifying a 4 GB model, the first time and afterwards", f"{first:.1f} s, {again * 1000:.1f} ms")


if __name__ == "__main__":
    main()
