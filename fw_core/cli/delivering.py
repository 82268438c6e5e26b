"""Saving and exporting a film that `render` has made, here or on servers, and saying what came of it."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fw_core.cli.bar import bar
from fw_core.cli.file_names import film_stem
from fw_core.export.delivery import Delivery
from fw_core.export.joining import cuts, film_format
from fw_core.film.film import Film
from fw_core.script.card import Outcome
from fw_core.store.saved import Manifest, write_manifest
from fw_core.store.store import Store
from fw_core.words import counted


@dataclass(frozen=True)
class MadeFilm:
    """A film whose files are in `store`. `number` is its place in a script that holds several, or 0.

    `export` has any `width`, `height` and `fps` to deliver it at, and `lines` are more to say about it.
    """

    number: int
    title: str
    store: Store
    film: Film
    outcomes: list[Outcome]
    is_whole: bool
    export: dict[str, Any] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)


def warn(notices: Iterable[str], shot: int = 0) -> None:
    """Prints notices on standard error, above any progress bar."""
    for notice in notices:
        tqdm.write(f"Shot {shot}: {notice}" if shot else notice, sys.stderr)


def deliver(arguments: Namespace, delivery: Delivery, made: MadeFilm) -> tuple[dict[str, Any], list[str]]:
    """Saves and exports one film. Gives its result as JSON values and as lines of text."""
    title = made.title or str(arguments.script.stem)
    shots = [keyed.shot for keyed in made.film.shots]
    stem = film_stem(arguments.out, title, made.number, first_shots=0 if made.is_whole else len(shots))
    write_manifest(Path(f"{stem}.json"), Manifest(title=stem.name, script_title=title, film=made.film))

    video_format = film_format(shots, **made.export)
    with bar("exporting", "frame") as progress:
        files = delivery.write(made.store, shots, video_format, stem, progress, track=made.film.soundtrack)

    frames = cuts(shots, video_format.fps)[-1]
    sampled = sum(one.sampled for one in made.outcomes)
    reused = sum(one.reused for one in made.outcomes)
    result = {
        **{name: str(path) for name, path in files.items()},
        "shots": len(shots),
        "frames": frames,
        "chunks_sampled": sampled,
        "chunks_reused": reused,
        "storyboard": [
            {"id": one.id, "state": one.state, "why": one.why, "result": one.result} for one in made.outcomes
        ],
    }
    lines = []
    if reused:  # on a first render, every shot has the same reason
        lines += [f"Shot {one.number}: {one.state} ({one.why})" for one in made.outcomes if one.state != "reused"]
    summary = f"{counted(len(shots), 'shot')}, {frames} frames; {counted(sampled, 'chunk')} sampled, {reused} reused"
    lines += [*made.lines, f"{files['video']}: {summary}"]
    lines += [str(path) for name, path in files.items() if name != "video"]
    return result, lines + delivery.notices(video_format)
