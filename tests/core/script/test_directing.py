"""Scripts rendered on a backbone that takes no time."""

import json
import shutil
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fw_core.errors import FilmWeaverError
from fw_core.film.film import Film, KeyedShot
from fw_core.film.shot import Format
from fw_core.sampling.backbone import Model
from fw_core.script.running import Observer, run
from fw_core.script.waiting import waits_for
from fw_core.script.walk import survey
from fw_core.store.pruning import usage
from fw_core.store.store import Store
from tests.painter import Painter, direct, film_of, production

CAST = {"r": "a red fox", "g": "a green frog", "b": "a blue jay"}


def script(*shots, **more):
    return json.dumps({"seconds": 0.25, "cast": CAST, "shots": shots} | more)


def drawn(card, beat=0):
    return [(slot.purpose, slot.reference.shot) for slot in card.slots[beat]]


def image(store, grey=9):
    return store.put_image(np.full((8, 8, 3), grey, np.uint8))


def test_each_member_gets_their_earliest_good_keyframe_and_no_one_elses(store):
    cards = direct(store, script("@r sits.", "@g sits.", "@r hops.", "@b sits.", "@g meets @r."))
    assert [card.take.modes for card in cards] == [[1], [3], [3], [3], [3]]
    assert drawn(cards[1]) == [("scenery", 1)]
    assert drawn(cards[4]) == [("g", 2), ("r", 1)]


def test_a_two_hander_gives_way_to_a_shot_of_the_member_alone(store):
    assert drawn(direct(store, script("@r meets @g.", "@r sits.", "@r hops."))[2]) == [("r", 2)]


def test_a_reference_image_takes_the_members_slot_and_a_new_scene_leaves_the_scenery(store):
    cast = CAST | {"r": {"description": "a red fox", "images": ["fox.png"]}}
    shots = "@r sits.", "@r hops.", {"prompt": "@r swims.", "new_scene": True}, "@r dives."
    cards = direct(store, script(*shots, cast=cast), images={"fox.png": image(store)})
    fox = ("r", None)
    assert list(map(drawn, cards)) == [[fox], [fox, ("scenery", 1)], [fox], [fox, ("scenery", 3)]]


def test_a_member_is_found_in_a_wired_film_that_no_script_describes(store):
    shots = direct(store, script("A green hill.", "A red fox."))
    before = Film(tuple(KeyedShot(card.keyed.shot, card.keyed.keyframes) for card in shots))
    cards = direct(store, script("@r hops.", "@b sits."), before=before)
    assert (cards[0].number, drawn(cards[0])[0]) == (3, ("r", 2))
    assert "b" not in dict(drawn(cards[1]))


def test_the_style_is_in_the_prompt_but_never_in_a_query(store):
    painter = Painter()
    styled = direct(store, script("A red hill.", "A green hill.", "More green.", style="Grainy"), painter=painter)
    assert painter.sampled[2] == "Grainy. More green." and drawn(styled[2])[0] == ("retrieved", 2)


def test_pins_come_first_and_excluded_keyframes_never(store):
    shots = {"prompt": "@r sits.", "id": "one"}, "@g sits.", "@r hops.", "@r runs."
    choices = {"4": {"pin": [{"shot": 2, "frame": 5}], "exclude": ["one"]}}
    card = direct(store, script(*shots), json.dumps(choices))[3]
    assert drawn(card)[:2] == [("pinned", 2), ("r", 3)] and card.slots[0][0].reference.frame == 5


def test_beats_start_on_the_nearest_chunk_boundary_and_editing_one_keeps_those_before(store):
    def shot(last):
        return {"beats": [{"prompt": "red", "seconds": 1.4}, {"prompt": last, "seconds": 1}]}

    (card,) = direct(store, script(shot("blue")))
    frames = np.array(list(store.frames(card.keyed.shot))).mean((1, 2)).argmax(1)
    assert frames.tolist() == [0] * 32 + [2] * 26 and card.take.modes == [1, 2]
    (again,) = direct(store, script(shot("green")))
    assert (again.reused, again.sampled) == (2, 2)


def test_a_start_image_is_frame_0(store):
    (card,) = direct(store, script({"prompt": "red", "image": "a.png"}), images={"a.png": image(store, 77)})
    assert card.keyed.shot.frames == 6 and (next(store.frames(card.keyed.shot)) == 77).all()


def test_a_shot_can_start_from_anothers_last_frame(store):
    first, second = direct(store, script("red", {"prompt": "blue", "image": {"shot": 1}}))
    assert np.array_equal(next(store.frames(second.keyed.shot)), list(store.frames(first.keyed.shot))[-1])


def test_a_retake_samples_those_that_drew_on_it_and_says_why(store):
    text = script("@r sits.", "@g sits.", "@r hops.", "@g hops.")
    first = direct(store, text)
    cards = direct(store, text, '{"2": {"take": 2}}')
    assert [(card.state, card.why) for card in cards] == [
        ("reused", "nothing changed"),
        ("sampled", "take 2"),
        ("reused", "nothing changed"),
        ("sampled", "keyframe from shot 2 changed"),
    ]
    assert cards[1].takes == {1: first[1].take, 2: cards[1].take}
    assert film_of(back := direct(store, text)) == film_of(first) and not any(card.sampled for card in back)


def test_another_model_samples_every_shot_again_and_says_so(store):
    direct(store, script("red", "green"))
    cards = direct(store, script("red", "green"), painter=Painter("with a LoRA"))
    assert all(card.sampled and "the model or its settings changed" in card.why for card in cards)


def test_a_lock_holds_through_edits_and_pruning_and_is_an_error_when_lost(store):
    def text(prompt):
        return script("@r sits.", {"id": "two", "prompt": prompt})

    locked = direct(store, text("@r hops."))[1]
    choices = {"two": {"lock": locked.result}}
    assert direct(store, text("@r hops."), json.dumps(choices))[1].state == "locked"
    usage(store, 0, remove=True)
    card = direct(store, text("@r runs."), json.dumps(choices | {"1": {"take": 2}}))[1]
    assert (card.state, card.keyed.shot, card.sampled) == ("stale", locked.keyed.shot, 0)
    assert "the prompt changed" in card.why and len(list(store.frames(card.keyed.shot))) == 6
    for kind in ("takes", "locks"):
        shutil.rmtree(store.root / kind)
    with pytest.raises(FilmWeaverError, match="Shot 2: The locked take is not in"):
        direct(store, text("@r runs."), json.dumps(choices))


@pytest.fixture
def locked(store):
    """A shot of a start image and two chunks, its pictures, and a script that is locked to it."""
    shot, images = {"prompt": "red", "seconds": 1.5, "image": "a.png"}, {"a.png": image(store)}
    (card,) = direct(store, script(shot), images=images)
    text = script({"prompt": "blue", "lock": card.result})
    direct(store, text)
    return card.keyed.shot, np.array(list(store.frames(card.keyed.shot))), text


@pytest.mark.parametrize("chunk", [0, 1, 2])
@pytest.mark.parametrize("spoil", [lambda data: data[:-50], lambda data: data[:99] + b"spoilt" + data[105:]])
def test_a_locked_take_with_a_damaged_clip_is_rebuilt_from_its_latents_after_a_prune(store, locked, chunk, spoil):
    shot, pictures, text = locked
    path = store.path("clips", shot.chunks[chunk].clip)
    path.write_bytes(spoil(path.read_bytes()))
    usage(store, 0, remove=True)
    painter = Painter()
    (card,) = direct(store, text, painter=painter)
    assert not painter.sampled and np.array_equal(list(store.frames(card.keyed.shot)), pictures)


def test_a_locked_take_outlasts_its_keyframes_and_latents_and_says_when_it_cannot_be_rebuilt(store, locked):
    shot, pictures, text = locked
    store.path("clips", shot.chunks[2].clip).rename(store.root / "clip")
    with pytest.raises(FilmWeaverError, match=r"Shot 1: The locked take is damaged, and this model .* 16x16"):
        direct(store, text, painter=Painter(size=(32, 32)))
    for kind in ("images", "tensors"):
        shutil.rmtree(store.root / kind)
    with pytest.raises(FilmWeaverError, match="its latents are lost too"):
        direct(store, text)
    (store.root / "clip").rename(store.path("clips", shot.chunks[2].clip))
    (card,) = direct(store, text)
    assert all(np.array_equal(store.image(key), pictures[frame]) for frame, key in card.keyed.keyframes)


def test_a_survey_writes_no_lock_and_loads_no_clip_that_it_does_not_need(store):
    (card,) = direct(store, script("red"))
    made = production(store, script({"prompt": "red", "lock": card.result}, {"prompt": "blue", "new_scene": True}))
    assert list(survey(replace(made, load_clip=None))) == ["locked", "to sample"]
    assert not (store.root / "locks").exists()


def test_a_shot_waits_for_its_scene_its_casts_earlier_shots_and_those_that_it_names(store):
    def opening(prompt, **more):
        return {"prompt": prompt, "new_scene": True, **more}

    shots = "@r sits.", "@g sits.", opening("@b sits."), "@r hops.", opening("A hill.", pin=2), opening("@g hops.")
    made = production(store, script(*shots))
    assert [waits_for(made, number) for number in made.shots] == [set(), {1}, set(), {1, 3}, {2}, {2}]
    direct(store, script(*shots))
    retaken = production(store, script(*shots), '{"3": {"take": 2}}')
    assert [state == "rendered" for state in survey(retaken)] == [True, True, False, False, True, True]


def test_shots_of_one_film_can_have_different_models_and_frame_rates(store):
    slow = Painter("slow")
    slow.description = replace(slow.description, format=Format(32, 16, Fraction(16)))
    made = production(store, script("@r sits.", "@r hops."))
    plan = replace(made.plan, shots=(made.plan.shots[0], replace(made.plan.shots[1], model="slow")))
    first, second = run(replace(made, plan=plan, other_models={"slow": Model(slow)}))
    assert (first.keyed.shot.frames, second.keyed.shot.frames, drawn(second)[0]) == (6, 4, ("r", 1))
    assert slow.sampled == ["a red fox hops."]


def test_it_stops_after_a_shot_and_progress_covers_the_whole_film(store):
    seen, made = [], production(store, script("red", "green", "blue"))
    assert len(list(run(made, Observer(lambda *step: seen.append(step)), until=2))) == 2
    assert seen == sorted(seen) and seen[-1] == (12, 12)
    assert list(survey(made)) == ["rendered", "rendered", "to sample"]


def test_a_shot_that_repeats_another_says_so(store):
    assert "shot 2 again" in direct(store, script("@r sits.", "@r hops.", "@r hops."))[2].notices[0]


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"prompt": "a", "pin": [3]}, "No shot 3 comes before it"),
        ({"prompt": "a", "exclude": ["opning"]}, "Did you mean opening"),
        ({"prompt": "a", "pin": [{"shot": 1, "frame": 6}]}, "whose last is 5"),
        ({"prompt": "a", "pin": [{"shot": 1, "frame": n} for n in range(4)]}, "has 4 pins, but the painter takes 3"),
        ({"prompt": "a", "seconds": 0.001}, "Set it between"),
        ({"beats": [{"prompt": text, "seconds": 0.05} for text in "abc"]}, "never be reached"),
    ],
)
def test_a_fault_in_the_last_shot_is_met_before_the_first_is_sampled(store, last, message):
    with pytest.raises(FilmWeaverError, match=f"Shot 2: .*{message}"):
        run(production(store, script({"prompt": "red", "id": "opening"}, last)))


def test_a_backbone_with_no_shot_cache_says_so_and_refuses_what_it_cannot_do(store):
    assert "draws on no earlier shot" in direct(store, script("a", "b"), painter=Painter(trained=False))[1].notices[0]
    with pytest.raises(FilmWeaverError, match=r"Shot 2: .*cannot run mode 3"):
        run(production(store, script("a", {"prompt": "b", "pin": 1}), painter=Painter(trained=False)))


shot = st.tuples(st.sampled_from(["@r", "@g", "@b", "@r and @g", "A hill"]), st.integers(0, 99), st.booleans())
edit = st.tuples(st.sampled_from(["retake", "insert", "delete", "move"]), st.integers(0, 9), st.integers(0, 9), shot)


@settings(max_examples=15)
@given(st.lists(shot, min_size=3, max_size=5), st.lists(edit, min_size=1, max_size=3))
def test_edits_sample_exactly_the_changed_shots_and_end_as_from_an_empty_store(tmp_path_factory, shots, edits):
    def typed(who, number, new_scene):
        return {"prompt": f"{who} {number}.", "new_scene": new_scene and number < 30, "take": 1}

    store, shots, seen = Store(tmp_path_factory.mktemp("store")), [typed(*shot) for shot in shots], set()
    for kind, at, to, new in [(None, 0, 0, None), *edits]:
        at %= len(shots)
        if kind == "retake":
            shots[at]["take"] += 1
        elif kind == "insert":
            shots.insert(at, typed(*new))
        elif kind == "move":
            shots.insert(to, shots.pop(at))
        elif kind == "delete" and len(shots) > 1:
            del shots[at]
        cards = direct(store, script(*shots))
        for shot, card in zip(shots, cards, strict=True):
            inputs = shot["prompt"], shot["take"], *(slot.reference.image for slot in card.slots[0])
            assert bool(card.sampled) == (inputs not in seen)
            seen.add(inputs)
    assert film_of(cards) == film_of(direct(Store(tmp_path_factory.mktemp("empty")), script(*shots)))
