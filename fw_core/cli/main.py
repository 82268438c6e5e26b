"""Arguments, output and exit status. A verb's module is imported only when it runs, so `--help` is instant."""

import json
import os
import re
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path
from typing import NoReturn, cast

from fw_core.curation.stages import SIMILARITY, STAGES
from fw_core.errors import FilmWeaverError
from fw_core.weave.hunyuan.defaults import BASE

_CLI_EXTRA = "accelerate aiohttp av blake3 diffusers einops pydantic pydantic_core scipy transformers yaml".split()
_NO_MEMORY = re.compile("out of memory|can.t allocate memory|not enough memory")  # as torch words it


class _Parser(ArgumentParser):
    """A parser whose errors are one line, with no usage text."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def _parser() -> ArgumentParser:
    parser = _Parser(prog="filmweaver", description="Long, consistent, multi-shot video.")
    verbs = parser.add_subparsers(dest="verb", required=True)

    def verb(name: str, text: str) -> ArgumentParser:
        added = verbs.add_parser(name, help=text, description=text)
        added.add_argument("--json", action="store_true", help="print the result as one JSON object")
        return added

    render = verb("render", "Render a script to a video.")
    plan = verb("plan", "Show how a script is read, and which shots are already rendered.")
    for with_script in (render, plan):
        add = with_script.add_argument
        add("script", type=Path, help="YAML such as samples/demo.yaml, JSON, JSON Lines or plain text")
        add(
            "--out",
            type=Path,
            required=with_script is render,
            metavar="DIR",
            help="the folder of the film and its store",
        )
        add("--film", type=int, metavar="N", help="only this film, of a script that holds several")
        add("--seconds", type=float, default=0, help="the length of shots that give none (default: 5)")
        add("--seed", type=int, default=0, help="the film's seed, if the script gives none")
        add("--model", type=Path, metavar="PATH", help="a FilmWeaver checkpoint or LoRA (default: the demo model)")
        add("--base", default=BASE, help="the diffusers HunyuanVideo repository or folder that a full-size model needs")
        add("--size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"), help="default: the model's")
        add("--no-drift-correction", action="store_true", help="leave colours as the model gave them")
        add("--workflow", type=Path, metavar="API.json", help="run on ComfyUI, with the models of this API workflow")
        add("--server", action="append", metavar="URL", help="a running ComfyUI; repeatable (default: this machine's)")
    render.add_argument(
        "--scheduler", metavar="ADDRESS", help="a running Dask scheduler (default: one in this process)"
    )
    render.add_argument("--finish", action="store_true", help="turn on the workflow's FW Finish Film")
    render.add_argument("--stop-after", type=int, default=0, metavar="N", help="render only as far as this shot")
    render.add_argument("--format", default="mp4", choices=("mp4", "webm", "prores"), help="default: mp4")
    render.add_argument("--timeline", action="store_true", help="also write a clip for each shot, an OTIO and an EDL")
    render.add_argument("--contact-sheet", action="store_true", help="also write a picture of all the shots")

    store = verb("store", "Show how much a store holds, or prune it.")
    store.add_argument("folder", type=Path, help="a --out folder, or ComfyUI's output/filmweaver")
    store.add_argument(
        "--prune", type=float, metavar="DAYS", help="remove what has been unused this long, but no saved film or lock"
    )

    retrieve = verb("retrieve", "Pick the images that a prompt's Shot Cache would hold.")
    retrieve.add_argument("prompt", help="the next shot's prompt")
    retrieve.add_argument("images", type=Path, nargs="+", metavar="image", help="the candidates, earliest first")
    retrieve.add_argument("--strategy", default="coverage", choices=("coverage", "top_k"), help="default: coverage")
    retrieve.add_argument("-k", "--k", type=int, default=3, help="the most to pick (default: 3)")
    add = retrieve.add_argument
    add("--member", action="append", default=[], metavar="DESCRIPTION", help="pick a view of them first; repeatable")
    add("--out", type=Path, metavar="DIR", help="write each member's cut-out here, and keep the work for a rerun")

    curate = verb("curate", "Make a training dataset from video, or carry on one that was stopped.")
    add = curate.add_argument
    add("videos", type=Path, nargs="+", metavar="video", help="video files, or folders of them")
    add("--out", type=Path, required=True, metavar="DIR", help="the dataset's folder")
    add("--until", choices=STAGES, help="the last stage to run (default: encode, or filter if there is no endpoint)")
    add("--requests", type=int, default=4, metavar="N", help="how many each process sends at once (default: 4)")
    add("--similarity", type=float, default=SIMILARITY, help=f"raise it for smaller scenes (default: {SIMILARITY})")
    add("--base", default=BASE, help="the diffusers HunyuanVideo repository or folder whose encoders are used")
    add("--size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"), help="the largest bucket (default: 960 544)")

    evaluate = verb("evaluate", "Score films as the paper does, and write a report.")
    add = evaluate.add_argument
    add("films", type=Path, nargs="+", metavar="film", help="a saved film or --out folder, or a folder of shots")
    add("--script", type=Path, help="the script of folders that hold another tool's shots, a video for each")
    add("--film", type=int, metavar="N", help="which film, of a script that holds several")
    add("--out", type=Path, metavar="FILE", help="the report (default: evaluation.html in the first folder)")
    add("--aesthetic-head", type=Path, metavar="FILE", help="LAION's sa_0_4_vit_l_14_linear.pth, for aesthetics")

    for with_captioner in (curate, evaluate):
        add = with_captioner.add_argument
        add("--endpoint", metavar="URL", help="an OpenAI-compatible API to send frames to, with $FILMWEAVER_API_KEY")
        add("--captioner", metavar="MODEL", help="the name of the vision model there")

    for finding in (retrieve, evaluate):
        finding.add_argument("--finder-models", type=Path, metavar="DIR", help="holds the models that find the cast")

    for with_clip_encoder in (render, plan, retrieve, curate, evaluate):
        with_clip_encoder.add_argument(
            "--clip", help="an open_clip folder, or hf-hub:NAME (default: OpenAI's ViT-B/32)"
        )

    train = verb("train", "Train a model, or carry on a run that was stopped.")
    train.add_argument("config", type=Path, help="a YAML recipe, such as samples/train_demo.yaml")
    return parser


def _refuse(message: object) -> int:
    print("filmweaver:", " ".join(str(message).splitlines()), file=sys.stderr)
    return 2


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a verb and prints its result. The exit status is 0, or 2 for a refusal, or 130 if it was interrupted."""
    arguments = _parser().parse_args(argv)
    os.environ.setdefault("DIFFUSERS_VERBOSITY", "error")
    try:
        with redirect_stdout(sys.stderr):  # whatever libraries print must not spoil the result
            result, text = import_module(f"fw_core.cli.{arguments.verb}").run(arguments)
    except FilmWeaverError as error:
        return _refuse(error)
    except OSError as error:
        return _refuse(f"{error.filename}: {error.strerror}." if error.filename else error)
    except ModuleNotFoundError as error:
        if error.name not in _CLI_EXTRA:
            raise
        return _refuse(f'`{arguments.verb}` needs {error.name}. Install the pack with its extra: pip install ".[cli]"')
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not _NO_MEMORY.search(str(error)):
            raise
        return _refuse("There is not enough memory. Use a smaller size, or free some. Finished work is kept.")
    except KeyboardInterrupt:
        print("filmweaver: stopped. Run the same command to carry on.", file=sys.stderr)
        return 130
    if os.environ.get("RANK", "0") == "0":  # of several processes, only the first prints
        cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")  # a title may be in any script
        print(json.dumps(result) if arguments.json else text)
    return 0
