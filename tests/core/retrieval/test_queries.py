"""A prompt's language, and its parts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fw_core.retrieval.language import is_english
from fw_core.retrieval.queries import queries


def test_a_prompt_is_parted_by_subject_without_its_camera_directions():
    prompt = "Wide shot, slow pan. A black and white dog barks while the old man sleeps!"
    assert queries(prompt) == ["A black and white dog barks", "the old man sleeps!"]
    assert queries("Close-up.") == ["Close-up."]


@given(st.integers(1, 300))
def test_no_word_of_an_endless_sentence_is_out_of_clips_reach(count):
    words = [f"word{index}" for index in range(count)]
    parts = [query.split() for query in queries(" ".join(words))]
    assert {word for part in parts for word in part} == set(words)
    assert max(map(len, parts)) <= 40


def test_a_long_sentence_without_spaces_is_parted_too():
    sentence = "".join(chr(0x4E00 + index) for index in range(200))
    parts = queries(sentence)
    assert set("".join(parts)) == set(sentence)
    assert max(map(len, parts)) < 64


# Model-made translations of "The old man opens the door".
@pytest.mark.parametrize(
    "prompt",
    [
        "老人打开门。",
        "Close-up. 老人がドアを開ける。",
        "노인이 문을 연다.",
        "Старик открывает дверь.",
        "El anciano abre la puerta.",
        "Le vieil homme ouvre la porte.",
        "Der alte Mann öffnet die Tür.",
    ],
)
def test_other_languages_are_told_from_english(prompt):
    assert not is_english(prompt)


@pytest.mark.parametrize(
    "prompt",
    [
        "red ball, 4k, film grain",
        "René smiles.",
        "A café in Los Angeles.",
        'Mara says "No sé por qué la casa está vacía".',
        "Mara says: <d>[Russian] Старик открывает дверь.</d>",
    ],
)
def test_names_borrowed_words_and_speech_leave_a_prompt_english(prompt):
    assert is_english(prompt)
