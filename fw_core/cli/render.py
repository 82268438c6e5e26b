"""`filmweaver render`: renders a script's films, and exports them."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

from fw_core.cli import scripts
from fw_core.cli.bar import bar
from fw_core.cli.delivering import MadeFilm, deliver, warn
from fw_core.export.delivery import Delivery
from fw_core.script import running
from fw_core.script.card import Card
from fw_core.script.outline_records import keep_outline
from fw_core.script.production import Production
from fw_core.script.validating import validate
from fw_core.store.store import Store
from fw_core.vision.faults import Fault, in_words

_TOTALS = ("shots", "frames", "chunks_sampled", "chunks_reused")


def _render(production: Production, until: int) -> list[Card]:
    """Renders a film, with a progress bar and warnings on standard error, and gives each shot's card."""
    cards: list[Card] = []

    def on_faults(faults: list[Fault]) -> None:
        if faults:
            tqdm.write(f"Shot {len(cards) + 1}, so far: {in_words(faults)}", sys.stderr)

    with bar("sampling", "frame") as progress:
        for card in running.run(production, running.Observer(progress, on_faults=on_faults), until):
            cards.append(card)
            warn(card.outcome.notices, card.number)
    return cards


def _made_here(arguments: Namespace) -> Iterator[MadeFilm]:
    """Checks every film of the script, and then renders each in this process."""
    plans = scripts.films(arguments)
    model = scripts.load_model(arguments)
    store = Store(arguments.out / "store")
    productions = {}
    for number, plan in plans.items():
        followed = scripts.followed(arguments, store, plan, number)
        productions[number] = scripts.production(arguments, model, store, followed.plan)
        validate(productions[number])
        keep_outline(store, followed.outline, arguments.script.name)
    for number, production in productions.items():
        cards = _render(production, arguments.stop_after)
        film = production.film_of({card.number: card.keyed for card in cards})
        is_whole = len(cards) == len(production.plan.shots)
        yield MadeFilm(number, production.plan.title, store, film, [card.outcome for card in cards], is_whole)


def run(arguments: Namespace) -> tuple[dict[str, Any], str]:
    """Renders and exports each film of the script. Gives the result as JSON values and as text."""
    delivery = Delivery(arguments.format, arguments.timeline, arguments.contact_sheet)
    if scripts.is_remote(arguments):
        from fw_core.cli.render_on_servers import made_on_servers

        films = made_on_servers(arguments)
    else:
        films = _made_here(arguments)
    results = []
    lines = []
    for made in films:
        result, film_lines = deliver(arguments, delivery, made)
        results.append(result)
        lines += film_lines
    totals = {key: sum(result[key] for result in results) for key in _TOTALS}
    return results[0] | totals | {"films": results}, "\n".join(lines)
