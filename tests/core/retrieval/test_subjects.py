"""Reading who is in a prompt, and who of them has been seen."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fw_core.retrieval.mentions import mentions
from fw_core.retrieval.subjects import referents

TWO_MEN = ["A man with a red scarf rows.", "Close-up of another man's face.", "A man in armor stands guard."]


def meant(prompt, earlier):
    """For each phrase that refers back, the shots that are about each subject whom it may mean."""
    found = (referents(mention, dict(enumerate(earlier, 1))) for mention in mentions(prompt))
    return [[sorted(subject.best_shots) for subject in subjects] for subjects in found if subjects]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Wide shot. A tall, thin sailor with a grey beard, looking sad.", ["tall, thin sailor with a grey beard"]),
        ("The camera cuts to the face of the baker.", ["baker"]),
        ("The scene ends with the girl's smile.", ["girl"]),
        ("The box and the cone circle.", ["box", "cone"]),
        ("Two brown horses graze.", ["brown horses"]),
        ("Mara hands Tom a key.", ["mara", "tom", "key"]),
        ("Photorealistic. Slow pan.", []),
    ],
)
def test_noun_phrases_are_found_without_their_verbs_or_the_camera(prompt, expected):
    assert [mention.text for mention in mentions(prompt)] == expected


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("The man in armor kneels.", [[[3]]]),
        ("The first man sleeps.", [[[1]]]),
        ("The second man sleeps.", [[[2]]]),
        ("The man sleeps.", [[[3], [2]]]),
        ("A man with a red scarf sleeps.", [[[1]]]),
        ("Another man sleeps.", []),
        ("The woman sleeps.", []),
    ],
)
def test_people_with_one_noun_are_told_apart(prompt, expected):
    assert meant(prompt, TWO_MEN) == expected


def test_a_shot_that_only_names_someone_gives_way_to_those_about_them():
    assert meant("The girl laughs.", ["A boy calls to a girl.", "The girl turns."]) == [[[2]]]
    assert meant("The girl laughs.", ["A boy calls to a girl."]) == [[[1]]]


def test_a_detail_is_followed_only_once_a_sentence_is_about_it():
    assert meant("A cat jumps on the table.", ["A cook wipes a table."]) == []
    assert meant("The table collapses.", ["A cook wipes a table."]) == [[[1]]]


def test_names_and_plurals_are_followed():
    assert meant("Tom waves at Mara.", ["Mara, a cook, stirs a pot.", "Tom enters."]) == [[[2]], [[1]]]
    assert meant("The fox sleeps.", ["Two foxes play."]) == [[[1]]]
    assert meant("The two women hug.", ["A tall woman waits.", "Another woman runs in."]) == [[[2], [1]]]


@given(st.permutations(["sailor", "cat", "robot", "nurse"]), st.integers(0, 3), st.sampled_from(["waves", "is tired"]))
def test_the_with_a_noun_means_the_shot_that_brought_it_in(nouns, index, action):
    earlier = [f"Medium shot of a young {noun} who {action}." for noun in nouns]
    assert meant(f"The {nouns[index]} {action}.", earlier) == [[[index + 1]]]


@given(st.text())
def test_any_text_can_be_read(text):
    assert all(mention.text for mention in mentions(text))
