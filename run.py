"""Runs the demo, the tests or the linters in an environment of their own, .venv. It needs only Python.

python run.py demo | test [pytest's arguments] | lint
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

from tools.paths import PACK, find_chromium, find_comfyui

ENVIRONMENT = PACK / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
# From Python 3.14 on, pip compiles OpenTimelineIO. These find the right Python, and skip the slow optimiser.
CMAKE_ARGS = "-DPYBIND11_FINDPYTHON=ON -DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF"


def call(program: str, *arguments: str | Path) -> int:
    return subprocess.call([shutil.which(program, path=PROGRAMS) or PROGRAMS / program, *arguments], cwd=PACK)


def install(extras: str, *requirements: Path) -> None:
    """Does nothing if the same was last installed from the same lists."""
    wanted = "\n".join(path.read_text("utf-8") for path in (PACK / "pyproject.toml", *requirements))
    record = ENVIRONMENT / f"installed-{extras}.txt"
    if record.exists() and record.read_text("utf-8") == wanted:
        return
    print(f"Installing into {ENVIRONMENT}. PyTorch is large, so this takes a few minutes, once.", flush=True)
    if not shutil.which("pip", path=PROGRAMS):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    os.environ.setdefault("CMAKE_ARGS", CMAKE_ARGS)
    lists = [f"--requirement={path}" for path in requirements]
    if call("python", "-m", "pip", "install", "--quiet", "--editable", f".[{extras}]", *lists):
        tested = (PACK / ".python-version").read_text("utf-8").strip()
        sys.exit(
            "The installation failed, for the reason that pip gives above.\n"
            f"If a package has no build for this Python, delete {ENVIRONMENT} and try again with Python {tested}."
        )
    record.write_text(wanted, "utf-8")


def main(task: str = "", *arguments: str) -> int:
    if task == "demo":
        install("cli")
        return call("filmweaver", "render", "samples/demo.yaml", "--out", "out", *arguments)
    if task not in ("test", "lint"):
        sys.exit(__doc__)
    comfyui = find_comfyui()
    install("curate,train,servers,timeline,dev", *([comfyui / "requirements.txt"] if comfyui else []))
    if task == "lint":
        return max(call("ruff", "check"), call("ruff", "format", "--check"), call("mypy"), call("lint-imports"))
    if comfyui and not find_chromium():
        call("playwright", "install", "chromium")
    # The tests run beside a server and a browser, and PyTorch's threads spin when they have to share cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each server that they start would compile ComfyUI anew
    return call("pytest", *(arguments or ("--numprocesses=2", "--dist=loadfile")))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
