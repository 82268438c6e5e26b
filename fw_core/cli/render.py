"""`filmweaver render`."""

import re
import sys
from argparse import Namespace
from typing import Any

from tqdm import tqdm

from fw_core.backbone import Backbone, Model
from fw_core.cli.bar import bar
from fw_core.clip import DEFAULT_CLIP, load_clip
from fw_core.demo import backbone as demo
from fw_core.errors import FilmWeaverError
from fw_core.export import export
from fw_core.script.render import render_script
from fw_core.script.schema import Script
from fw_core.store import Store
from fw_core.weave.checkpoint import Checkpoint
from fw_core.yaml_file import read_yaml


def _backbone(arguments: Namespace) -> Backbone:
    checkpoint = Checkpoint.load(arguments.model or demo.BUILT_IN)
    if not checkpoint.codec:
        from fw_core.weave.pipeline import pipeline_backbone

        return pipeline_backbone(checkpoint, arguments.base, arguments.size)
    from fw_core.demo.headless import headless_demo

    width, height = arguments.size or (demo.SIZE, demo.SIZE)
    if width != height:
        raise FilmWeaverError(f"The demo model draws squares, and not {width}x{height}. Use --size {width} {width}.")
    return headless_demo(checkpoint, width)


def run(arguments: Namespace) -> tuple[dict[str, Any], str]:
    script = read_yaml(arguments.script, Script)
    model = Model(_backbone(arguments), correct_drift=not arguments.no_drift_correction)
    clip = load_clip(arguments.clip or DEFAULT_CLIP)
    store = Store(arguments.out / "store")
    results = []
    with bar("sampling", "frame") as progress:
        for number, rendered in enumerate(render_script(model, store, clip, script, progress), 1):
            results.append(rendered)
            for notice in rendered.notices:
                tqdm.write(f"Shot {number}: {notice}", sys.stderr)

    # The prefix keeps a title such as CON from being a device's name on Windows.
    name = "-".join(["film", *re.findall(r"\w+", script.title.lower())])[:60]
    path = arguments.out / f"{name}.mp4"
    with bar("exporting", "frame") as progress:
        frames = export(store, [rendered.shot for rendered in results], path, progress=progress)
    sampled, reused = sum(rendered.sampled for rendered in results), sum(rendered.reused for rendered in results)
    result = {"video": str(path), "shots": len(results), "frames": frames}
    text = f"{path}: {len(results)} shots, {frames} frames; {sampled} chunks sampled, {reused} reused"
    return result | {"chunks_sampled": sampled, "chunks_reused": reused}, text
