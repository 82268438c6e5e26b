"""Checks a backbone on real weights: queues its three-shot film on a running ComfyUI and writes a contact sheet.

Run it with ComfyUI's Python: python samples/check_backbone.py vace
"""

import json
import sys
from argparse import ArgumentParser
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import urlopen

import av
from PIL import Image, ImageDraw
from queue_workflow import QueueError, queue, wait

PROMPTS = Path(__file__).resolve().parents[1] / "workflows" / "api"
COLUMNS, CELL_WIDTH, CAPTION = 8, 240, 16


def contact_sheet(film: bytes, report: dict[str, Any]) -> Image.Image:
    """A row for each shot, from its first frame to its last."""
    edges = [0, *report["cuts"], report["frames"]]
    rows = [
        [start + column * (end - 1 - start) // (COLUMNS - 1) for column in range(COLUMNS)]
        for start, end in pairwise(edges)
    ]
    wanted = {number for row in rows for number in row}
    with av.open(BytesIO(film), "r") as container:
        size = CELL_WIDTH, CELL_WIDTH * container.streams.video[0].height // container.streams.video[0].width
        frames = enumerate(container.decode(video=0))
        cells = {number: frame.to_image().resize(size) for number, frame in frames if number in wanted}
    sheet = Image.new("RGB", (COLUMNS * size[0], len(rows) * (size[1] + CAPTION)))
    for shot, row in enumerate(rows):
        for column, number in enumerate(row):
            left, top = column * size[0], shot * (size[1] + CAPTION)
            sheet.paste(cells[number], (left, top + CAPTION))
            ImageDraw.Draw(sheet).text((left + 3, top + 2), f"shot {shot + 1}, frame {number}")
    return sheet


def main() -> None:
    parser = ArgumentParser(description="Render a backbone's three-shot film and write a contact sheet.")
    parser.add_argument("backbone", help="vace, h3, storymem or ltx; or the path of your own API prompt")
    parser.add_argument("--server", default="http://127.0.0.1:8188")
    parser.add_argument("--out", type=Path, help="default: <backbone>.jpg")
    arguments = parser.parse_args()
    server, path = arguments.server.rstrip("/"), Path(arguments.backbone)
    try:
        prompt = json.loads((path if path.suffix else PROMPTS / f"{path}.json").read_bytes())
        for node in prompt.values():
            if node["class_type"] == "FWFinishFilm":
                node["inputs"]["finish"] = True
        print("Sampling. With a real model this takes many minutes.", flush=True)
        report = next(shown for shown in wait(server, queue(server, prompt)).values() if "file" in shown)
        with urlopen(f"{server}/view?{urlencode(report['file'])}") as film:
            sheet = contact_sheet(film.read(), report)
    except (QueueError, OSError) as error:
        sys.exit(f"{arguments.backbone} did not run on {server}: {error}")
    out = arguments.out or Path(f"{path.stem}.jpg")
    sheet.save(out)
    print(f"Wrote {out}. The film is {report['file']['filename']}, in ComfyUI's output folder.")


if __name__ == "__main__":
    main()
