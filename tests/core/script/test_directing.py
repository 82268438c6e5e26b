"""Scripts rendered on a backbone that takes no time."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fw_core.errors import FilmWeaverError
from fw_core.film.film import Film, KeyedShot
from fw_core.store.pruning import usage
from fw_core.store.store import Store
from tests.painter import Painter, direct, director, film_of

CAST = {"r": "a red fox", "g": "a green frog", "b": "a blue jay"}


def script(*shots, **more):
    return json.dumps({"seconds": 0.25, "cast": CAST, "shots": shots} | more)


def drawn(card, beat=0):
    return [(slot.purpose, slot.keyframe.shot) for slot in card.slots[beat]]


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
    assert drawn(card)[:2] == [("pinned", 2), ("r", 3)] and card.slots[0][0].keyframe.frame == 5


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
    assert card.keyed.shot.frames == 7 and (next(store.frames(card.keyed.shot)) == 77).all()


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
    assert cards[1].takes == {1: first[1].result, 2: cards[1].result}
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
    shutil.rmtree(store.root / "clips")
    with pytest.raises(FilmWeaverError, match="Shot 2: The locked take is not in"):
        director(store, text("@r runs."), json.dumps(choices))


def test_it_stops_after_a_shot_and_progress_covers_the_whole_film(store):
    seen, made = [], director(store, script("red", "green", "blue"))
    assert len(list(made.render(lambda *step: seen.append(step), until=2))) == 2
    assert seen == sorted(seen) and seen[-1] == (12, 12)
    assert list(made.survey()) == ["rendered", "rendered", "to sample"]


def test_a_shot_that_repeats_another_says_so(store):
    assert "shot 2 again" in direct(store, script("@r sits.", "@r hops.", "@r hops."))[2].notices[0]


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"prompt": "a", "pin": [3]}, "No shot 3 comes before it"),
        ({"prompt": "a", "exclude": ["opning"]}, "Did you mean opening"),
        ({"prompt": "a", "pin": [{"shot": 1, "frame": 6}]}, "whose last is 5"),
        ({"prompt": "a", "pin": [{"shot": 1, "frame": n} for n in range(4)]}, "come to 4, but the painter takes 3"),
        ({"prompt": "a", "seconds": 0.001}, "Set it between"),
        ({"beats": [{"prompt": text, "seconds": 0.05} for text in "abc"]}, "never be reached"),
    ],
)
def test_a_fault_in_the_last_shot_is_met_before_the_first_is_sampled(store, last, message):
    with pytest.raises(FilmWeaverError, match=f"Shot 2: .*{message}"):
        director(store, script({"prompt": "red", "id": "opening"}, last))


def test_a_backbone_with_no_shot_cache_says_so_and_refuses_what_it_cannot_do(store):
    assert "draws on no earlier shot" in direct(store, script("a", "b"), painter=Painter(trained=False))[1].notices[0]
    with pytest.raises(FilmWeaverError, match=r"Shot 2: .*cannot run mode 3"):
        director(store, script("a", {"prompt": "b", "pin": 1}), painter=Painter(trained=False))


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
            inputs = shot["prompt"], shot["take"], *(slot.keyframe.image for slot in card.slots[0])
            assert bool(card.sampled) == (inputs not in seen)
            seen.add(inputs)
    assert film_of(cards) == film_of(direct(Store(tmp_path_factory.mktemp("empty")), script(*shots)))
