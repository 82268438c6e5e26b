"""What each format left on disk, in tests/formats, opens whole. Never make those files again: add a folder."""

import json
import shutil
from fractions import Fraction

import numpy as np
import pytest
import torch

from fw_core.curation.manifests import Clustered, Scenes, Split
from fw_core.demo.backbone import BUILT_IN
from fw_core.film.caches import TemporalCache
from fw_core.film.film import Role
from fw_core.film.shot import Format
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.store.saved import chosen_manifest, load_film
from fw_core.store.store import Store
from fw_core.training.dataset import CuratedFootage
from fw_core.training.examples import Slots
from fw_core.weave.checkpoint import Checkpoint
from fw_core.weave.recipe import Recipe
from tests.painter import Painter, direct
from tools.paths import PACK

SCRIPT = "title: Fox\nseconds: 0.2\ncast: {r: a red fox}\nshots: ['@r sits.', '@r hops.']"


@pytest.fixture
def v1(tmp_path):
    return shutil.copytree(PACK / "tests" / "formats" / "v1", tmp_path / "v1")


def test_a_saved_film_has_its_pictures_sound_and_cast_and_can_be_extended(v1, store):
    first, second, footage = load_film(store, chosen_manifest(v1 / "films" / "Fox")).shots
    assert first.roles == (Role("a red fox", 0, 5),) and second.shot.chunks[0].references == (first.keyframes[0][1],)
    assert footage.shot.format == Format(16, 8, Fraction(30000, 1001))
    assert [picture[0, 0, 0] for picture in store.frames(footage.shot)] == [10, 20, 30]
    assert np.concatenate(list(store.sound(footage.shot)))[[0, 479, 480], 0].tolist() == [8192, 8192, 0]
    longer = render(Model(Painter()), store, Request("red", 1, 0, temporal_cache=TemporalCache(first.shot))).shot
    assert len(list(store.frames(longer))) == 29 and store.tensors(first.shot.chunks[0].latents)


def test_footage_from_format_1_can_be_continued_with_its_sound(v1, store):
    footage = load_film(store, chosen_manifest(v1 / "films" / "Fox")).shot(3).shot
    longer = render(Model(Painter()), store, Request("red", 1, 0, temporal_cache=TemporalCache.of_shot(footage))).shot
    assert next(store.frames(longer))[0, 0, 0] == 10 and next(store.sound(longer))[0, 0] == 8192


def test_a_saved_film_in_format_2_has_its_range_of_a_file_with_the_sound(store):
    shot = load_film(store, chosen_manifest(PACK / "tests" / "formats" / "v2" / "films" / "Count")).shot(1).shot
    assert [picture[0, 0, 0] for picture in store.frames(shot)] == [30, 40, 50]
    assert np.concatenate(list(store.sound(shot)))[::1920, 0].tolist() == [300, 400, 500]


def test_a_film_and_a_lock_in_format_2_have_the_inputs_that_finishing_needs(tmp_path, store):
    v2 = shutil.copytree(PACK / "tests" / "formats" / "v2", tmp_path / "v2")
    shot = load_film(store, chosen_manifest(v2 / "films" / "Fox")).shot(1).shot
    start, drawn = shot.chunks
    (line,), (reference,), (end,) = drawn.inputs.prompt.lines, drawn.inputs.references, drawn.inputs.guides
    assert (line.words, reference.subject.description, end.is_end) == ("Hello.", "a red fox", True)
    assert [store.image(key)[31, 31, 0] for key in (start.still, reference.image, end.image)] == [40, 200, 200]
    (lock,) = (v2 / "store" / "locks").rglob("*.json")
    (card,) = direct(Store(v2 / "store"), f"shots: [{{prompt: blue, lock: '{lock.stem}'}}]")
    assert card.keyed.shot == shot


def test_a_store_keeps_its_id_and_its_takes_play_beside_those_that_are_sampled_anew(v1):
    store, earlier = Store(v1 / "store"), {path.stem for path in (v1 / "store" / "takes").rglob("*.json")}
    cards = direct(store, SCRIPT)
    assert all(card.sampled and card.why == "FilmWeaver was updated" for card in cards)
    offered = [take for card in cards for take in card.takes.values() if take.key in earlier]
    assert [len(list(store.frames(take.keyed.shot))) for take in offered] == [5, 5]
    assert json.loads((v1 / "store" / "store.json").read_text()) == {"version": 2, "id": store.id}


def test_a_lock_holds(v1):
    (lock,) = (v1 / "store" / "locks").rglob("*.json")
    (card,) = direct(Store(v1 / "store"), f"shots: [{{prompt: blue, lock: '{lock.stem}'}}]")
    assert card.state == "stale" and card.keyed.shot.chunks[0].prompt == "a red fox sits."


def test_a_dataset_trains_and_its_stages_are_read(v1):
    examples = CuratedFootage(v1 / "dataset")(Slots(keyframes=3, past=1), 1, torch.Generator())
    assert [part.shape[2] for part in (examples.keyframes, examples.past, examples.chunk)] == [3, 1, 6]
    (folder,) = (v1 / "dataset" / "videos").iterdir()
    for name, kind in {"split": Split, "cluster": Clustered, "caption": Scenes}.items():
        text = (folder / f"{name}.json").read_text()
        assert kind.model_validate_json(text).model_dump_json(indent=1) == text


def test_the_demo_checkpoint_has_its_recipe():
    checkpoint = Checkpoint.load(BUILT_IN)
    assert (checkpoint.header.version, checkpoint.header.trained_steps) == (1, 11_000)
    assert checkpoint.recipe == Recipe(attention="cached", prediction="x0", keyframes_at=-21, shot_noise=100)
