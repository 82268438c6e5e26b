"""Input past each stated limit, tried with 300 MB of memory to spare. Linux only.

python -m tools.oversized_input
"""

import json
import re
import resource
import struct
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from fw_core.errors import FilmWeaverError
from fw_core.media.pictures import open_picture
from fw_core.script.formats.reading import read_script
from fw_core.store.footage import store_file
from fw_core.store.saved import read_manifest
from fw_core.store.store import Store

_SPARE_BYTES = 300 * 10**6
_WORDS = "An old man climbs the stairs, and a dog follows him. "
# Each with a part of its message.
_SCRIPTS: dict[str, tuple[str, Callable[[], str]]] = {
    "script size": ("over 4 MB", lambda: _WORDS * 10**5),
    "shots": ("over 5000", lambda: "shots:\n" + f"  - prompt: {_WORDS * 10}\n    seconds: 2\n" * 5001),
    "shots on one line": ("over 5000", lambda: f"shots: [{'a, ' * 10**6}]"),
    "shots in JSON": ("at most 5000", lambda: json.dumps({"shots": [_WORDS] * 50_000})),
    "shots in plain text": ("over 5000", lambda: "A.\n---\n" * 500_000),
    "StoryMem's shots": ("at most 5000", lambda: json.dumps({"scenes": [{"video_prompts": ["a"] * 500_000}]})),
    "films": ("over 5000 films", lambda: '{"prompts": ["a"]}\n' * 200_000),
    "beats": ("at most 1000", lambda: f"shots: [{{beats: [{'a, ' * 1001}]}}]"),
    "seconds": ("3600", lambda: "shots: [{prompt: a, seconds: 1e9}]"),
    "references": ("at most 100", lambda: f"shots: [{{prompt: a, pin: [{'a.png, ' * 101}]}}]"),
    "a prompt's length": ("Cut it to 20000", lambda: _WORDS * 70_000),
    "expanded names": ("million", lambda: f"cast: {{a: {'x' * 19_000}}}\nshots:\n" + "- '@a'\n" * 2000),
    "nesting": ("nested", lambda: "shots: " + "[" * 10**6),
    "nesting in JSON": ("nested", lambda: '{"shots": ' + "[" * 10**6),
}


def _png(path: Path, side: int) -> Path:
    """Writes a PNG of only a header, which claims that size."""
    parts = (b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0), b"IDAT")
    chunks = (struct.pack(">I", len(part) - 4) + part + struct.pack(">I", zlib.crc32(part)) for part in parts)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    return path


def _files(folder: Path) -> dict[str, tuple[str, Callable[[], object]]]:
    (folder / "wide.y4m").write_bytes(b"YUV4MPEG2 W9000 H16 F24:1 Cmono\nFRAME\n" + bytes(9000 * 16))
    (folder / "long.y4m").write_bytes(b"YUV4MPEG2 W2 H2 F1:100 Cmono\n" + b"FRAME\n0000" * 40)
    chunk = {"clip": "0" * 32, "frames": 10**12}
    shot = {"format": {"width": 16, "height": 16, "fps": "24"}, "chunks": [chunk], "frames": 10**12}
    (folder / "film.json").write_text(json.dumps({"film": {"shots": [{"shot": shot, "keyframes": [[0, "0" * 32]]}]}}))
    return {
        "pixels": ("megapixels", partial(open_picture, _png(folder / "a.png", 12_000))),
        "far more pixels": ("cannot be read", partial(open_picture, _png(folder / "b.png", 10**5))),
        "a video's side": ("8192", partial(store_file, Store(folder), folder / "wide.y4m")),
        "a video's length": ("3600", partial(store_file, Store(folder), folder / "long.y4m")),
        "a saved film's length": ("damaged", partial(read_manifest, folder / "film.json")),
    }


def _check_refused(name: str, message: str, work: Callable[[], object]) -> None:
    try:
        work()
    except FilmWeaverError as error:
        if message in str(error):
            return
        raise
    raise SystemExit(f"Input past the limit on {name} was taken.")


def refusal_seconds() -> dict[str, float]:
    """How long each input takes to be refused. Any that is taken is an error. The process keeps its memory cap."""
    with TemporaryDirectory() as folder:
        cases = _files(Path(folder))
        cases |= {name: (message, partial(read_script, text())) for name, (message, text) in _SCRIPTS.items()}
        in_use = int(re.findall(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
        resource.setrlimit(resource.RLIMIT_DATA, (in_use + _SPARE_BYTES, in_use + _SPARE_BYTES))
        times = {}
        for name, (message, work) in cases.items():
            start = perf_counter()
            _check_refused(name, message, work)
            times[name] = perf_counter() - start
    return times


if __name__ == "__main__":
    print(f"All {len(refusal_seconds())} inputs were refused.")
