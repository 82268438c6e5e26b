"""`filmweaver render`."""

import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fw_core.cli import scripts
from fw_core.cli.bar import bar
from fw_core.delivery import Delivery
from fw_core.errors import FilmWeaverError
from fw_core.export import cuts, film_format
from fw_core.film import Film
from fw_core.saved import Manifest, write_manifest
from fw_core.script.card import Card
from fw_core.script.director import Director
from fw_core.script.plan import Plan
from fw_core.store import Store
from fw_core.words import counted

_TOTALS = ("shots", "frames", "chunks_sampled", "chunks_reused")


def _cards(director: Director, until: int) -> list[Card]:
    cards = []
    with bar("sampling", "frame") as progress:
        for card in director.render(progress, until=until):
            cards.append(card)
            for notice in card.notices:
                tqdm.write(f"Shot {card.number}: {notice}", sys.stderr)
    return cards


def _stem(arguments: Namespace, plan: Plan, number: int) -> Path:
    """The prefix keeps a title such as CON from being a device's name on Windows."""
    words = "-".join(re.findall(r"\w+", (plan.title or arguments.script.stem).lower()))[:55] or "untitled"
    stem: Path = arguments.out / (f"film-{number:02}-{words}" if number else f"film-{words}")
    if (manifest := stem.with_suffix(".json")).exists() and manifest.samefile(arguments.script):
        raise FilmWeaverError(f"The film would be saved over its own script, {manifest}. Choose another --out.")
    return stem


def run(arguments: Namespace) -> tuple[dict[str, Any], str]:
    plans = scripts.films(arguments)
    stems = {number: _stem(arguments, plan, number) for number, plan in plans.items()}
    delivery = Delivery(arguments.format, arguments.timeline, arguments.contact_sheet)
    model, store = scripts.load_model(arguments), Store(arguments.out / "store")
    directors = {number: scripts.director(arguments, model, store, plan) for number, plan in plans.items()}
    results: list[dict[str, Any]] = []
    lines = []
    for number, stem in stems.items():
        cards = _cards(directors[number], arguments.stop_after)
        shots = [card.keyed.shot for card in cards]
        write_manifest(stem.with_suffix(".json"), Manifest(title=stem.name, film=Film(tuple(c.keyed for c in cards))))
        form = film_format(shots)
        with bar("exporting", "frame") as progress:
            files = delivery.write(store, shots, form, stem, progress)
        sampled, reused = sum(card.sampled for card in cards), sum(card.reused for card in cards)
        totals = len(cards), cuts(shots, form.fps)[-1], sampled, reused
        takes = [{"id": c.planned.id, "state": c.state, "why": c.why, "result": c.result} for c in cards]
        results.append({key: str(path) for key, path in files.items()} | dict(zip(_TOTALS, totals, strict=True)))
        results[-1]["storyboard"] = takes
        lines += [
            f"Shot {card.number}: {card.state} ({card.why})" for card in cards if card.state != "reused" and reused
        ]
        made = (
            f"{counted(len(cards), 'shot')}, {totals[1]} frames; {counted(sampled, 'chunk')} sampled, {reused} reused"
        )
        lines += [f"{files['video']}: {made}", *map(str, list(files.values())[1:])]
    totalled = {key: sum(result[key] for result in results) for key in _TOTALS}
    return results[0] | totalled | {"films": results}, "\n".join(lines)
