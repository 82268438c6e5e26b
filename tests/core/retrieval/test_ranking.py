"""Retrieval on flat colours, with a CLIP that knows only the names of colours."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fw_core.film.references import Keyframe
from fw_core.retrieval.clip import MULTILINGUAL_CLIP
from fw_core.retrieval.embeddings import Embeddings
from fw_core.retrieval.ranking import STRATEGIES, coverage, retrieve, top_k
from fw_core.store.store import Store
from tests.painter import COLOURS, ColourClip, direct

NEUTRAL = torch.full((6,), 0.21)
# Three copies of one subject, then another subject, then two unrelated frames.
TWO_SUBJECTS = torch.tensor([[0.33, 0.335, 0.332, 0.18, 0.17, 0.18], [0.17, 0.18, 0.17, 0.28, 0.18, 0.17]])
PROMPTS = {1: "A woman in a red coat waits.", 2: "A man with a green hat waves.", 3: "A blue dog barks."}


class ManyLanguages(ColourClip):
    multilingual = True

    def embed_text(self, text):
        return super().embed_text(text.replace("verde", "green"))


def keyframes_of(store, *colours):
    """Three near copies for each shot."""
    return [
        Keyframe(store.put_image(np.full((8, 8, 3), COLOURS[colour], np.uint8) * (250 - frame - 3 * shot)), shot, frame)
        for shot, colour in enumerate(colours, 1)
        for frame in range(3)
    ]


@pytest.fixture
def search(store):
    def search(prompt, prompts=PROMPTS, colours=("red", "green", "blue"), clip=ColourClip, **options):
        keyframes = keyframes_of(store, *colours)
        return retrieve(Embeddings(store, clip()), keyframes, prompt, prompts=prompts, **options)

    return search


def shots(found):
    return [pick.keyframe.shot for pick in found.picks]


def test_top_k_is_the_papers_equation():
    assert top_k(TWO_SUBJECTS[0], 3) == [1, 2, 0]


def test_coverage_takes_the_earliest_of_each_subject_and_leaves_a_slot_empty():
    assert coverage(TWO_SUBJECTS, NEUTRAL, 3) == [(0, 0), (1, 3)]


def test_coverage_finds_a_subject_that_fills_most_of_the_film():
    scores = torch.tensor([[0.3, 0.3, 0.3, 0.3, 0.3, 0.18], [0.18, 0.18, 0.18, 0.18, 0.18, 0.3]])
    assert coverage(scores, NEUTRAL, 3) == [(1, 5), (0, 0)]


def test_coverage_picks_nothing_for_an_unrelated_prompt():
    assert coverage(torch.full((1, 6), 0.13), NEUTRAL, 3) == []


@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(1, 20), st.integers(1, 5))
def test_coverage_never_repeats_a_frame_and_a_larger_k_only_adds(seed, asked, frames, k):
    scores = 0.1 + 0.25 * torch.rand(asked, frames, generator=torch.Generator().manual_seed(seed))
    picks = coverage(scores, torch.full((frames,), 0.21), k)
    assert len({frame for _, frame in picks}) == len(picks) <= k
    assert coverage(scores, torch.full((frames,), 0.21), k + 1)[: len(picks)] == picks


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("The man smiles.", [2]),
        ("The tired woman sits in a bar.", [1]),
        ("The dog runs to the woman.", [3, 1]),
        ("A cat hisses at the dog.", [3]),
        ("A newborn baby cries.", []),
        ("A woman with a parasol strolls.", []),
    ],
)
def test_whoever_returns_gets_one_keyframe_and_someone_new_gets_none(search, prompt, expected):
    assert shots(search(prompt)) == expected


def test_a_pick_says_whom_it_stands_for(search):
    assert [pick.query for pick in search("The woman leaves.").picks] == ["a woman in a red coat"]


def test_a_pronoun_alone_still_draws_on_the_film(search):
    assert search("She smiles.").picks


def test_in_footage_subjects_are_found_by_their_looks_and_near_copies_fill_no_slot(search):
    assert shots(search("A green frog sits.", prompts={})) == [2]
    assert shots(search("The green frog sits.", prompts={})) == [2]
    assert shots(search("A green frog sits.", prompts={}, strategy="top_k")) == [2, 2, 2]
    assert shots(search("A blue jay sings.", prompts={}, colours=("red", "green"))) == []


def test_a_subject_of_footage_is_found_beside_one_that_a_prompt_named(search):
    assert shots(search("The woman meets a blue dog.", prompts={1: PROMPTS[1]})) == [1, 3]


def test_a_subject_named_at_the_end_of_a_long_prompt_is_found(search):
    assert shots(search("The man smiles. " + "It is very calm. " * 40 + "The dog barks.")) == [2, 3]


def test_a_subject_whose_keyframes_are_left_out_gets_no_one_elses(store):
    keyframes = keyframes_of(store, "red", "green", "blue")[3:]
    assert not retrieve(Embeddings(store, ColourClip()), keyframes, "The woman smiles.", prompts=PROMPTS).picks


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_an_english_model_says_that_it_cannot_read_another_language(search, strategy):
    found = search("El hombre del sombrero verde saluda.", strategy=strategy)
    assert MULTILINGUAL_CLIP in found.notice
    assert len(found.picks) == {"coverage": 0, "top_k": 3}[strategy]
    assert search("The man smiles.", strategy=strategy).notice is None


def test_a_multilingual_model_goes_by_the_pictures_and_says_so(search):
    found = search("El hombre del sombrero verde saluda.", clip=ManyLanguages)
    assert shots(found) == [2]
    assert "pictures alone" in found.notice


def test_a_script_follows_its_own_prompts_and_tells_of_a_language_that_it_cannot_read(store):
    script = json.dumps({"seconds": 0.25, "shots": [*PROMPTS.values(), "The man smiles.", "男人微笑。"]})
    cards = direct(store, script)
    assert [len(card.slots[0]) for card in cards] == [0, 0, 0, 1, 0]
    assert ["not in English" in " ".join(card.notices) for card in cards] == [False] * 4 + [True]


@pytest.fixture(scope="module")
def embeddings_and_keyframes(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store"))
    return Embeddings(store, ColourClip()), keyframes_of(store, "red", "green", "blue")


WORDS = "the a and with of in , . 's he Mara man woman dog dogs red green blue first another shot waves smiling 犬 el"
ANY_PROMPT = st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=25).map(" ".join)


@given(ANY_PROMPT, st.dictionaries(st.integers(1, 3), ANY_PROMPT), st.integers(1, 4))
def test_any_prompt_gets_at_most_k_picks_and_no_two_near_copies(embeddings_and_keyframes, prompt, prompts, k):
    picked = shots(retrieve(*embeddings_and_keyframes, prompt, k, prompts=prompts))
    assert len(set(picked)) == len(picked) <= k


def test_nothing_is_embedded_again_after_a_restart(search):
    class Restarted(ColourClip):
        embed_pictures = embed_text = None

    assert search("The man smiles.") == search("The man smiles.", clip=Restarted)
