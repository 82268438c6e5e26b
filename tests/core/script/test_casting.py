"""Which reference each member gets, with a finder that knows a member by their colour."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import Search, ShotCache
from fw_core.film.cast import Cast, CastMember, Portrait, Subject
from fw_core.film.film import Film, KeyedShot
from fw_core.film.prompt import Mentions, Prompt
from fw_core.sampling.reference_forms import CutOuts, MemoryBank, WholeFrames
from fw_core.sampling.sections import Sections
from fw_core.script.appearances import Eyes
from fw_core.script.formats.reading import read_script
from fw_core.script.plan import Defaults
from fw_core.script.running import run
from fw_core.script.wired import prompt_with_cast, with_cast_filled
from fw_core.vision.subjects import View
from tests.painter import ColourClip, Painter, colour_of, direct, film_of, production

CAST = {"r": "a red fox", "g": "a green frog", "b": "a blue jay"}


class ColourFinder:
    """A member is wherever their colour is strong, and is seen clearly where it is the only one."""

    def __init__(self, store, *_):
        self.store = store

    def fetch_models(self):
        pass

    def mask_of(self, subject, image):
        mask = np.zeros_like(self.store.image(image))
        mask[2:6, int(colour_of(subject.description).argmax()) + 2] = 255
        return self.store.put_image(mask)

    def best_view(self, subject, others, images):
        strong = {image: self.store.image(image).mean((0, 1)) > 128 for image in images}
        seen = [image for image in images if strong[image] @ colour_of(subject.description).numpy()]
        best = min(seen, key=lambda image: strong[image].sum(), default=None)
        return best and View(best, self.mask_of(subject, best), is_clear=strong[best].sum() == 1)


@pytest.fixture(autouse=True)
def finder(monkeypatch):
    monkeypatch.setattr("fw_core.script.appearances.SubjectFinder", ColourFinder)


def painter(form, limit=4):
    made = Painter()
    made.description = replace(made.description, reference_form=form, max_references=limit)
    return made


def cards(store, form, *shots, cast=CAST, limit=4, **options):
    return direct(
        store, json.dumps({"seconds": 0.25, "cast": cast, "shots": shots}), painter=painter(form, limit), **options
    )


def drawn(card):
    return [(slot.purpose, slot.reference.shot, bool(slot.reference.mask)) for slot in card.slots[0]]


def test_members_are_cut_out_beside_one_picture_of_the_setting(store):
    *_, last = cards(store, CutOuts(), "@r meets @g.", "@g meets @r.")
    assert drawn(last) == [("g", 1, True), ("r", 1, True), ("scenery", 1, False)]
    setting, *cut_outs = map(store.image, last.take.sent[0].images)
    assert setting.min() < 255 and all((picture[:, 0] == 255).all() for picture in cut_outs)


def test_the_first_clear_view_is_kept_whatever_comes_later(store):
    made = cards(store, CutOuts(), "@r meets @g.", "@r sits.", "@r hops.", "@r runs.", "@r naps.")
    assert [drawn(card)[0] for card in made[1:]] == [("r", 1, True), *[("r", 2, True)] * 3]


def test_a_member_does_not_bring_their_old_location_into_a_new_scene(store):
    *_, last = cards(store, Sections(), "@r sits.", {"prompt": "@r swims.", "new_scene": True})
    assert drawn(last) == [("r", 1, True)] and "setting" not in last.take.sent[0].prompt


def test_a_member_who_cannot_be_made_out_gets_a_whole_frame_and_a_notice(store):
    *_, last = cards(store, CutOuts(), "@x sits.", "@x hops.", cast={"x": "a ghost"})
    assert drawn(last)[0] == ("x", 1, False) and "x could not be made out in shot 1" in last.notices[0]


def test_a_member_is_found_in_footage_and_one_who_is_not_there_gets_nothing(store):
    shots = direct(store, "seconds: 0.25\nshots: [A green hill., Something red.]")
    before = Film(tuple(KeyedShot(card.keyed.shot, card.keyed.keyframes) for card in shots))
    (card,) = cards(store, CutOuts(), {"prompt": "@b chases @r.", "new_scene": True}, before=before)
    assert drawn(card) == [("r", 2, True)]


def test_the_papers_model_never_loads_the_finder(store, monkeypatch):
    monkeypatch.setattr("fw_core.script.appearances.SubjectFinder", None)
    assert drawn(cards(store, WholeFrames(), "@r sits.", "@r hops.")[1])[0] == ("r", 1, False)


def test_characters_come_first_when_there_are_more_members_than_slots(store):
    kinds = {"r": "place", "g": "prop", "b": "character"}
    cast = {name: {"description": CAST[name], "kind": kind, "images": f"{name}.png"} for name, kind in kinds.items()}
    images = {f"{name}.png": store.put_image(np.full((8, 8, 3), grey, np.uint8)) for grey, name in enumerate(kinds)}
    (card,) = cards(store, CutOuts(), "In @r, @g and @b.", cast=cast, limit=2, images=images)
    assert [purpose for purpose, *_ in drawn(card)] == ["b", "g"] and "there is none for r" in card.notices[0]


def test_a_memory_bank_has_no_near_copies(store, monkeypatch):
    monkeypatch.setattr("fw_core.script.casting.NEAR_COPY", 0.99)  # the colour CLIP finds all pictures much alike
    *_, last = cards(store, MemoryBank(), "@r sits.", "@r hops.", "@g sits.", "@b sits.", "@b hops.", limit=10)
    colours = [store.image(image).mean((0, 1)).argmax() for image in last.take.sent[0].images]
    assert colours == [0, 1, 2]


def test_renaming_a_member_samples_nothing(store):
    cards(store, Sections(), "@r sits.", "@r hops.")
    assert not any(
        card.sampled for card in cards(store, Sections(), "@fox sits.", "@fox hops.", cast={"fox": CAST["r"]})
    )


def wired(*members):
    cast = Cast()
    for name, description, *images in members:
        cast = cast.with_member(CastMember(Subject(description, name=name), tuple(map(Portrait, images))))
    return cast


def test_a_wired_graph_gets_the_references_that_a_script_would(store):
    *earlier, last = cards(store, CutOuts(), "@r meets @g.", "@r sits.", "@g meets @r.")
    film = Film(tuple(KeyedShot(keyed.shot, keyed.keyframes) for keyed in film_of(earlier).shots))
    cache = ShotCache(cast=wired(*CAST.items()), search=Search(film, "@g meets @r.", ""))
    cache, _ = with_cast_filled(Eyes(store, ColourClip), cache, Prompt.of("They meet."), painter(CutOuts()).description)
    assert cache.in_order == tuple(slot.reference for slot in last.slots[0])


def test_a_manual_cache_sends_the_pictures_of_those_whom_the_prompt_names_or_else_of_all(store):
    cache = ShotCache(cast=wired(("r", "a fox", "one"), ("g", "a frog", "two")))
    sent = [
        with_cast_filled(Eyes(store, None), cache, prompt_with_cast(text, cache.cast), Painter().description)[0]
        for text in ("@g hops.", "They hop.")
    ]
    assert [[reference.image for reference in one.in_order] for one in sent] == [["two"], ["one", "two"]]


def test_a_wired_member_gives_their_pictures_to_the_scripts_member_of_that_name(store):
    image = store.put_image(np.zeros((8, 8, 3), np.uint8))
    cast = wired(("G", "", image), ("b", "a blue jay"))
    script = "seconds: 0.25\ncast: {r: a red fox, g: a green frog}\nshots: ['@r, @g and @b.']"
    (plan,) = read_script(script, Defaults(cast=tuple(cast.subjects)))
    (card,) = run(replace(production(store, "a"), plan=plan, cast=cast))
    assert drawn(card) == [("g", None, False)] and card.take.sent[0].prompt == "a red fox, a green frog and a blue jay."


def test_plain_text_can_name_a_wired_member():
    defaults = Defaults(cast=(Subject("a red fox", name="r"),))
    assert read_script("@r sits.", defaults)[0].shots[0].beats[0].prompt.text == "a red fox sits."
    with pytest.raises(FilmWeaverError, match=r"line 3.*@q is not in the cast"):
        read_script("@r sits.\n---\n@q sits.", defaults)


@settings(max_examples=200)
@given(st.lists(st.sampled_from(["@al", "@Al Bo", "@@", "me@al.org", "\u732b", "."]), min_size=1))
def test_any_text_keeps_all_but_its_names(words):
    mentions = Mentions([Subject("A", name="al"), Subject("B", name="al bo")])
    expected = [{"@al": "A", "@Al Bo": "B", "@@": "@"}.get(word, word) for word in words]
    assert mentions.prompt(" ".join(words)).text == " ".join(expected)


EPISODE = {
    "story_name": "Tea",
    "scenes": [
        {"scene_num": 1, "action_descriptions": ["Ann pours.", "She sits."], "cut": [True, False]},
        {"scene_num": 2, "action_descriptions": ["In The Yard, Ann drops the pot."], "cut": [True]},
    ],
    "entity_descriptions": {
        "Character 1": {"name": "Ann", "description": "Woman in red."},
        "Object 1": {"name": "the pot", "description": "Blue teapot."},
        "Place 1": {"name": "The Yard", "description": "Paved yard."},
    },
    "entity_schedule": {
        "1:1": {"characters": ["Ann"]},
        "1:2": {"characters": ["Ann"]},
        "2:1": {"places": ["The Yard"], "objects": ["the pot", "a spoon"], "characters": ["Ann"]},
    },
}


def test_an_entity_bench_script_keeps_its_cast_in_every_shot():
    (plan,) = read_script(json.dumps(EPISODE))
    assert [(member.name, member.subject.kind) for member in plan.cast] == [
        ("Ann", "character"),
        ("the pot", "prop"),
        ("The Yard", "place"),
        ("a spoon", "prop"),
    ]
    first, second = plan.shots
    assert [beat.prompt.text for beat in first.beats] == [
        f"Ann: Woman in red.\n\n{text}" for text in ("Ann pours.", "She sits.")
    ]
    assert second.new_scene and second.beats[0].members == ("Ann", "the pot", "a spoon", "The Yard")
