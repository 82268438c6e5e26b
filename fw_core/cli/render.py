"""`filmweaver render`: renders a script's films, and exports them."""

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
from fw_core.script import running
from fw_core.script.card import Card
from fw_core.script.outline_records import keep_outline
from fw_core.script.production import Production
from fw_core.script.validating import validate
from fw_core.store.saved import Manifest, write_manifest
from fw_core.store.store import Store
from fw_core.vision.faults import Fault, in_words
from fw_core.words import counted

_TOTALS = ("shots", "frames", "chunks_sampled", "chunks_reused")


def _render(production: Production, until: int) -> list[Card]:
    """Renders a film, with a progress bar and warnings on standard error, and gives each shot's card."""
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


def _deliver(
    arguments: Namespace, delivery: Delivery, production: Production, number: int, cards: list[Card]
) -> tuple[dict[str, Any], list[str]]:
    """Saves and exports one film. Gives its result as JSON values and as lines of text."""
    title = production.plan.title or str(arguments.script.stem)
    is_whole = len(cards) == len(production.plan.shots)
    stem = film_stem(arguments.out, title, number, first_shots=0 if is_whole else len(cards))
    film = production.film_of({card.number: card.keyed for card in cards})
    write_manifest(Path(f"{stem}.json"), Manifest(title=stem.name, script_title=title, film=film))

    shots = [card.keyed.shot for card in cards]
    video_format = film_format(shots)
    with bar("exporting", "frame") as progress:
        files = delivery.write(production.store, shots, video_format, stem, progress, track=film.soundtrack)

    frames = cuts(shots, video_format.fps)[-1]
    sampled = sum(card.sampled for card in cards)
    reused = sum(card.reused for card in cards)
    result = {
        **{name: str(path) for name, path in files.items()},
        "shots": len(cards),
        "frames": frames,
        "chunks_sampled": sampled,
        "chunks_reused": reused,
        "storyboard": [
            {"id": card.planned.id, "state": card.state, "why": card.why, "result": card.result} for card in cards
        ],
    }
    lines = []
    if reused:  # on a first render, every shot has the same reason
        lines += [f"Shot {card.number}: {card.state} ({card.why})" for card in cards if card.state != "reused"]
    summary = f"{counted(len(cards), 'shot')}, {frames} frames; {counted(sampled, 'chunk')} sampled, {reused} reused"
    lines.append(f"{files['video']}: {summary}")
    lines += [str(path) for name, path in files.items() if name != "video"]
    return result, lines + delivery.notices(video_format)


def run(arguments: Namespace) -> tuple[dict[str, Any], str]:
    """Checks every film of the script, then renders and exports each. Gives the result as JSON values and as text."""
    plans = scripts.films(arguments)
    delivery = Delivery(arguments.format, arguments.timeline, arguments.contact_sheet)
    model = scripts.load_model(arguments)
    store = Store(arguments.out / "store")
    productions = {}
    for number, plan in plans.items():
        followed = scripts.followed(arguments, store, plan, number)
        productions[number] = scripts.production(arguments, model, store, followed.plan)
        validate(productions[number])
        keep_outline(store, followed.outline, arguments.script.name)
    results = []
    lines = []
    for number, production in productions.items():
        cards = _render(production, arguments.stop_after)
        result, film_lines = _deliver(arguments, delivery, production, number, cards)
        results.append(result)
        lines += film_lines
    totals = {key: sum(result[key] for result in results) for key in _TOTALS}
    return results[0] | totals | {"films": results}, "\n".join(lines)
