"""What a retake costs, to the exported film, on samples/twenty_shots.yaml with the demo model and real retrieval."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks.speed.rows import compare, seconds, state
from fw_core.demo.headless import headless_demo
from fw_core.export.joining import export
from fw_core.film.caches import TemporalCache
from fw_core.film.film import Film
from fw_core.film.footage import Still
from fw_core.film.shot import Shot
from fw_core.retrieval.clip import load_clip
from fw_core.retrieval.embeddings import Embeddings
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.script.card import Card
from fw_core.script.formats.reading import open_script
from fw_core.script.plan import Defaults, Plan, PlannedShot
from fw_core.script.production import Production
from fw_core.script.running import run
from fw_core.store.store import Store
from tools.paths import PACK


def shortfalls(embeddings: Embeddings, plan: Plan, cards: list[Card]) -> list[float]:
    """For each keyframe that stood for a member: its score below the best earlier one of theirs."""
    film = Film(tuple(card.keyed for card in cards))
    found = []
    for card in cards:
        for member in plan.members(card.planned.beats[0]):
            named = {
                other.number for other in cards[: card.number - 1] if member.name in other.planned.beats[0].members
            }
            theirs = [keyframe for keyframe in film.keyframes if keyframe.shot in named]
            for slot in card.slots[0]:
                if slot.purpose == member.name and not slot.given:
                    scores = embeddings.scores([member.description], embeddings.pictures([slot.reference, *theirs]))[0]
                    found.append(float(scores.max() - scores[0, 0]))
    return found


def in_a_chain(model: Model, store: Store, plan: Plan) -> float:
    """The mean seconds of a retake in a stock chain, where each shot starts from the last frame of the one before.

    A retake there samples all the shots that follow, and encodes the film. It keeps no keyframes and runs no CLIP.
    """
    shots: list[Shot] = []

    def add(planned: PlannedShot) -> None:
        start = None
        if shots:
            start = TemporalCache(Still(store.put_frame(shots[-1], shots[-1].frames - 1)))
        request = Request(plan.prompt_of(planned.beats[0]), planned.seconds, temporal_cache=start)
        shots.append(render(model, store, request).shot)

    times = [seconds(partial(add, planned)) for planned in plan.shots]
    encoding = seconds(lambda: export(store, shots, store.root / "chain.mp4"))
    return mean(sum(times[index:]) for index in range(len(times))) + encoding


def measure(name: str, model: Model, store: Store, plan: Plan, images: dict[str, str]) -> None:
    """Retakes each shot in turn, and prints the mean cost beside a stock chain's."""
    costs = []

    def exported(plan: Plan) -> list[Card]:
        cards = list(run(Production(model, store, load_clip, plan, images)))
        export(store, [card.keyed.shot for card in cards], store.root / "film.mp4")
        costs.append(sum(bool(card.sampled) for card in cards))
        return cards

    below = shortfalls(Embeddings(store, load_clip()), plan, exported(plan))
    times = []
    for index, shot in enumerate(plan.shots):
        shots = (*plan.shots[:index], replace(shot, take=2), *plan.shots[index + 1 :])
        times.append(seconds(partial(exported, replace(plan, shots=shots))))
    chain = in_a_chain(model, Store(store.root / name), plan)
    compare(f"Retake one shot of 20 {name}, against a stock chain", mean(times), chain)
    compare(f"Shots sampled for it: {costs[1:]}", mean(costs[1:]), (len(plan.shots) + 1) / 2, "shots")
    if below:
        state("Members' keyframes below their best score", f"{mean(below):.3f}, at worst {max(below):.3f}")


def main() -> None:
    """Measures the film without images of its cast, and with them."""
    (plan,) = open_script(PACK / "samples" / "twenty_shots.yaml", Defaults())
    model = Model(headless_demo(size=128))
    with TemporaryDirectory() as folder:
        store = Store(Path(folder))
        measure("without cast images", model, store, plan, {})
        portraits = {
            one.name: render(model, store, Request(f"Close-up of {one.description}", 0.1, 0)).shot for one in plan.cast
        }
        images = {name: store.put_image(next(store.frames(shot))) for name, shot in portraits.items()}
        cast = tuple(replace(member, images=(member.name,)) for member in plan.cast)
        measure("with cast images", model, store, replace(plan, cast=cast), images)


if __name__ == "__main__":
    main()
