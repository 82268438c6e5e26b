import shutil

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.retrieval import FORMS, SUBJECTS, real_film, trials
from fw_core.errors import FilmWeaverError
from fw_core.retrieval.clip import CONFIG_FILE, DEFAULT_CLIP, HUB_PREFIX, WEIGHTS_FILE, load_clip
from fw_core.retrieval.queries import queries
from fw_core.retrieval.ranking import Embeddings, coverage, retrieve, top_k
from fw_core.store.store import Store

NEUTRAL = torch.full((6,), 0.21)
# Three copies of one subject, then another subject, then two unrelated frames.
TWO_SUBJECTS = torch.tensor([[0.33, 0.335, 0.332, 0.18, 0.17, 0.18], [0.17, 0.18, 0.17, 0.28, 0.18, 0.17]])


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store"))
    return store, load_clip(), real_film(store)


def test_top_k_is_the_papers_equation():
    assert [frame for _, frame in top_k(TWO_SUBJECTS[:1], 3)] == [1, 2, 0]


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


@pytest.mark.parametrize("form", FORMS)
def test_both_subjects_are_retrieved_from_real_footage(real, form):
    found = [wanted <= set(shots) for wanted, shots in trials(*real, FORMS[form], "coverage")]
    assert np.mean(found) >= 0.9


def test_the_long_form_names_its_second_subject_after_token_77(real):
    clip, form = real[1], FORMS["second after token 77"]
    shortest = min(SUBJECTS.values(), key=len)
    assert clip.embed_text(form.format(shortest, "a dog")).equal(clip.embed_text(form.format(shortest, "a ship")))


def test_what_is_at_a_wide_frames_edge_is_seen(real):
    clip, empty = real[1], np.full((480, 832, 3), 255, np.uint8)
    marked = empty.copy()
    marked[100:380, :170] = (255, 0, 0)  # all outside a centre crop
    red = clip.embed_text("a red rectangle")[0]
    assert red @ clip.embed_pictures(marked)[0] > red @ clip.embed_pictures(empty)[0] + 0.02


def test_nothing_is_embedded_twice(real, monkeypatch):
    store, clip, film = real
    monkeypatch.setattr("fw_core.retrieval.ranking._IN_MEMORY", {})  # which other tests fill, from other stores
    first = retrieve(Embeddings(store, clip), film.keyframes, "A rabbit.")
    monkeypatch.setattr("fw_core.retrieval.ranking._IN_MEMORY", {})  # as after a restart
    for method in ("embed_pictures", "embed_text"):
        monkeypatch.setattr(clip, method, lambda _: pytest.fail("embedded again"))
    assert retrieve(Embeddings(store, clip), film.keyframes, "A rabbit.") == first
    assert {pick.keyframe.shot for pick in first.picks} == {6}


def test_a_folder_gives_the_same_model_as_the_hub(real, tmp_path):
    with pytest.raises(FilmWeaverError, match=CONFIG_FILE):
        load_clip(tmp_path)
    for name in (CONFIG_FILE, WEIGHTS_FILE):
        shutil.copyfile(hf_hub_download(DEFAULT_CLIP.removeprefix(HUB_PREFIX), name), tmp_path / name)
    assert load_clip(tmp_path).embed_text("a rabbit").equal(real[1].embed_text("a rabbit"))
    (tmp_path / WEIGHTS_FILE).unlink()
