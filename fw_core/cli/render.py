"""`filmweaver render`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fw_core.cli import scripts
from fw_core.cli.bar import bar
from fw_core.cli.file_names import film_stem
from fw_core.export.delivery import Delivery
from fw_core.export.joining import cuts, film_format
from fw_core.film.film import Film
from fw_core.script import running
from fw_core.script.card import Card
from fw_core.script.outline_records import keep_outline
from fw_core.script.plan import Plan
from fw_core.script.production import Production
from fw_core.script.validating import validate
from fw_core.store.saved import Manifest, write_manifest
from fw_core.store.store import Store
from fw_core.vision.faults import Fault, in_words
from fw_core.words import counted

_TOTALS = ("shots", "frames", "chunks_sampled", "chunks_reused")


def _cards(production: Production, until: int) -> list[Card]:
    cards: list[Card] = []

    def warn(faults: list[Fault]) -> None:
        if faults:
            tqdm.write(f"Shot {len(cards) + 1}, so far: {in_words(faults)}", sys.stderr)

    with bar("sampling", "frame") as progress:
        for card in running.run(production, running.Observer(progress, on_faults=warn), until):
            cards.append(card)
            for notice in (*card.notices, *card.faults):
                tqdm.write(f"Shot {card.number}: {notice}", sys.stderr)
    return cards


def _title(arguments: Namespace, plan: Plan) -> str:
    return plan.title or str(arguments.script.stem)


def run(arguments: Namespace) -> tuple[dict[str, Any], str]:
    plans = scripts.films(arguments)
    delivery = Delivery(arguments.format, arguments.timeline, arguments.contact_sheet)
    model, store = scripts.load_model(arguments), Store(arguments.out / "store")
    productions = {}
    for number, plan in plans.items():
        followed = scripts.followed(arguments, store, plan, number)
        productions[number] = scripts.production(arguments, model, store, followed.plan)
        validate(productions[number])
        keep_outline(store, followed.outline, arguments.script.name)
    results: list[dict[str, Any]] = []
    lines = []
    for number, plan in plans.items():
        cards = _cards(productions[number], arguments.stop_after)
        shots = [card.keyed.shot for card in cards]
        title, film = _title(arguments, plan), Film(tuple(card.keyed for card in cards))
        stem = film_stem(arguments.out, title, number, len(cards) if len(cards) < len(plan.shots) else 0)
        write_manifest(Path(f"{stem}.json"), Manifest(title=stem.name, script_title=title, film=film))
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
        lines += [f"{files['video']}: {made}", *map(str, list(files.values())[1:]), *delivery.notices(form)]
    totalled = {key: sum(result[key] for result in results) for key in _TOTALS}
    return results[0] | totalled | {"films": results}, "\n".join(lines)
