"""Choices and takes stay with their shots while a script is edited."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fw_core.script.formats.reading import read_script
from fw_core.script.outline import follow, new_outline
from tests.painter import direct, planned

LOCK = "0" * 32
FORMATS = {
    "ours": lambda shots: json.dumps({"shots": shots}),
    "plain text": lambda shots: "\n---\n".join(shots) + "\n---",
    "headings": lambda shots: "\n".join(f"Shot {number}: {shot}" for number, shot in enumerate(shots, 1)),
    "StoryMem": lambda shots: json.dumps({"scenes": [{"video_prompts": shots}]}),
    "test set": lambda shots: json.dumps({"scenes": [{"captions": shots}]}),
}
A, B, C = "A red fox sits in the snow.", "Two frogs leap over a green pond.", "Night falls on the blue harbour."
NEW = "Rain hits glass."


def outline_of(script):
    (plan,) = read_script(script)
    return follow(new_outline(plan), plan).outline


def locking(script, place):
    outline = outline_of(script)
    return json.dumps({outline.shots[place].id: {"lock": LOCK}, "$outline": outline.model_dump()})


def locked(plan):
    return [place for place, shot in enumerate(plan.shots) if shot.lock]


@pytest.mark.parametrize("form", FORMATS.values(), ids=FORMATS)
@pytest.mark.parametrize(
    ("edited", "place"),
    [
        ([A, "Two toads leap over a green pond.", C], [1]),
        ([A, NEW, C], [1]),
        (["Two toads leap over a green pond.", C, A], [0]),
        ([NEW, A, "Three frogs sleep by a pond.", "Wind.", C], [2]),
        ([f"Dusk. {shot}" for shot in (C, A, B)], [2]),
        ([A, C], []),
        ([A, C, NEW], []),
        (["Wind.", NEW, "Smoke rises."], []),
    ],
    ids=["reworded", "rewritten", "and moved", "and crowded", "all", "deleted", "and another added", "another film"],
)
def test_a_lock_follows_its_shot_on_a_machine_that_never_saw_the_film(store, form, edited, place):
    plan, unused = planned(store, form(edited), locking(form([A, B, C]), 1))
    assert locked(plan) == place
    assert [B in choice.notice for choice in unused] == [True] * (not place)


def test_without_an_outline_the_store_follows_one_rewording_after_another(store):
    form = FORMATS["plain text"]
    choices = json.dumps({planned(store, form([A, B]))[0].shots[1].id: {"lock": LOCK}})
    for edited in ([A, NEW], ["Snow hits glass.", A], [C, "Snow hits a glass roof.", A]):
        (place,) = locked(planned(store, form(edited), choices)[0])
        assert "glass" in edited[place]


def test_a_shot_that_is_cut_and_pasted_back_later_has_its_lock_again(store):
    form = FORMATS["ours"]
    choices = json.dumps({planned(store, form([A, B, C]))[0].shots[1].id: {"lock": LOCK}})
    assert planned(store, form([A, C]), choices)[1]
    assert locked(planned(store, form([A, C, B]), choices)[0]) == [2]


def test_choices_follow_when_an_id_is_typed_and_when_the_old_text_is_used_again(store):
    form = FORMATS["ours"]
    choices = locking(form([A, B]), 1)
    assert locked(planned(store, form([A, {"prompt": B, "id": "frogs"}]), choices)[0]) == [1]
    reworded = follow(outline_of(form([A, B])), read_script(form([A, NEW]))[0]).outline
    choices = json.dumps(json.loads(choices) | {"$outline": reworded.model_dump()})
    assert locked(planned(store, form([B, A, NEW]), choices)[0]) == [2]


def test_a_pin_follows_the_shot_that_it_is_from(store):
    form, outline = FORMATS["plain text"], outline_of(FORMATS["plain text"]([A, B, C]))
    choices = {outline.shots[2].id: {"pin": [{"shot": outline.shots[0].id}]}, "$outline": outline.model_dump()}
    plan, _ = planned(store, form([B, "A red fox lies in the snow.", C]), json.dumps(choices))
    assert plan.shots[2].pin[0].shot == plan.shots[1].id
    (unused,) = planned(store, form([B, C]), json.dumps(choices))[1]
    assert A in unused.notice and unused.pinned == outline.shots[0].id


def test_retitling_keeps_the_takes(store):
    def script(title):
        return json.dumps({"title": title, "seconds": 0.2, "shots": [A, B]})

    first = direct(store, script("One"))
    direct(store, script("One"), '{"2": {"take": 2}}')
    cards = direct(store, script("Two"), '{"2": {"take": 2}}')
    assert cards[1].why == "nothing changed" and cards[1].takes == {1: first[1].take, 2: cards[1].take}


@pytest.mark.parametrize("sources", [("", ""), ("a.yaml", "b.yaml")])
def test_untitled_scripts_keep_their_own_history(store, sources):
    scripts = [json.dumps({"seconds": 0.2, "shots": [{"id": "one", "prompt": A}, other]}) for other in (B, C)]
    direct(store, scripts[0], '{"one": {"take": 2}}', source=sources[0])
    card = direct(store, scripts[1], source=sources[1])[0]
    assert (card.why, list(card.takes)) == ("new shot", [1])
    assert list(direct(store, scripts[0], '{"one": {"take": 2}}', source=sources[0])[0].takes) == [2]


def test_a_lock_never_passes_to_another_film_of_the_same_file():
    first, second = read_script(json.dumps({"prompts": [A]}) + json.dumps({"prompts": [f"{A} It yawns."]}))
    outline = follow(new_outline(first), first).outline
    assert follow(outline, second, number=2).plan.shots[0].id != outline.shots[0].id


@given(st.permutations(range(8)), st.sets(st.integers(0, 7)), st.sets(st.integers(0, 7), max_size=6), st.booleans())
def test_any_mix_of_moves_rewordings_and_deletions_keeps_each_shots_id(order, reworded, deleted, chinese):
    def text(number, reworded=False):
        words = [chr(0x4E00 + 10 * number + word) if chinese else f"w{number}x{word} " for word in range(5)]
        return "Wide shot. " + "".join(words[: 5 - reworded]) + "slowly" * reworded

    outline = outline_of(json.dumps({"title": "T", "shots": [text(number) for number in range(8)]}))
    kept = [number for number in order if number not in deleted]
    (plan,) = read_script(json.dumps({"title": "T", "shots": [text(number, number in reworded) for number in kept]}))
    assert [shot.id for shot in follow(outline, plan).plan.shots] == [outline.shots[number].id for number in kept]
