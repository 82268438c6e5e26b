"""Shots that are made apart, in any order that their waits allow, are the shots of one render."""

import json
from dataclasses import replace
from graphlib import TopologicalSorter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from fw_core.sampling.reference_forms import MemoryBank, WholeFrames
from fw_core.script.running import run, run_one
from fw_core.script.waiting import direct_waits
from fw_core.store.store import Store
from tests.painter import COLOURS, Painter, production
from tools.paths import PACK

PROMPTS = st.lists(st.sampled_from(list(COLOURS)), max_size=2, unique=True).map(
    lambda names: " ".join(f"@{name}" for name in names) or "a green hill"
)
SHOTS = st.fixed_dictionaries(
    {"beats": st.lists(st.fixed_dictionaries({"prompt": PROMPTS}), min_size=1, max_size=2)},
    optional={"new_scene": st.just(True), "image": st.just("red.png"), "exclude": st.just([1])},
)


def portraits(store):
    return {f"{name}.png": store.put_image(np.full((16, 16, 3), rgb, np.uint8) * 200) for name, rgb in COLOURS.items()}


@settings(phases=[Phase.generate])  # shrinking would take minutes
@given(st.lists(SHOTS, min_size=2, max_size=7), st.sets(st.sampled_from(list(COLOURS))), st.booleans(), st.randoms())
def test_a_render_finds_every_shot_that_was_made_apart_and_no_chunk_is_made_twice(shots, pictured, bank, random):
    shots[0].pop("exclude", None)
    cast = {name: {"description": f"a {name} fox", "images": [f"{name}.png"] * (name in pictured)} for name in COLOURS}
    painter = Painter()
    painter.description = replace(painter.description, reference_form=MemoryBank() if bank else WholeFrames())
    with TemporaryDirectory() as folder:
        store = Store(Path(folder))
        script = json.dumps({"seconds": 0.25, "cast": cast, "shots": shots})
        made = production(store, script, painter=painter, images=portraits(store))
        order = TopologicalSorter(dict(direct_waits(made)))
        order.prepare()
        ready = []
        while order.is_active():
            ready += order.get_ready()
            number = ready.pop(random.randrange(len(ready)))
            _, sampled = run_one(made, number)
            assert set(sampled) <= {number}
            order.done(number)
        cards = list(run(made))
        assert [card.sampled for card in cards] == [0] * len(shots)
        assert all(card.changes == ["new shot"] for card in cards)  # so no history was written


def test_with_cast_images_the_twenty_shots_take_six_rounds(store):
    script = yaml.safe_load((PACK / "samples" / "twenty_shots.yaml").read_bytes())
    script["cast"] = {name: {"description": text, "images": ["red.png"]} for name, text in script["cast"].items()}
    rounds = {}
    for number, awaited in direct_waits(production(store, yaml.dump(script), images=portraits(store))):
        rounds[number] = 1 + max(map(rounds.get, awaited), default=0)
    assert max(rounds.values()) == 6 and [number for number, round in rounds.items() if round == 1] == [1, 8, 15]


def test_a_shot_waits_for_its_twin_which_has_its_chunks(store):
    script = "shots: [red, {prompt: blue, new_scene: true}, {prompt: red, new_scene: true, seconds: 9}]"
    assert dict(direct_waits(production(store, script))) == {1: [], 2: [], 3: [1]}
