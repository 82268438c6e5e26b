"""Finishing, on a painter whose refinement is its draft with a colour cast, and on enhancers that can be followed."""

from dataclasses import replace
from fractions import Fraction
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import TemporalCache
from fw_core.film.film import Film
from fw_core.film.guides import PictureGuide
from fw_core.film.shot import Format
from fw_core.finishing.finish import Finish, finished
from fw_core.media.pictures import cover
from fw_core.retrieval.keyframes import with_keyframes
from fw_core.sampling.backbone import Feature, Model
from fw_core.sampling.draft import refining_sigmas
from fw_core.sampling.drift import match_tone
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.store.footage import as_shot, store_frames
from fw_core.store.saved import chosen_manifest, load_film, save_film
from fw_core.store.store import Store
from tests.painter import Painter, direct, film_of
from tools.paths import PACK

SCRIPT = """
seconds: 2.5
cast: {r: a red fox, b: a blue owl}
shots: ["@r sits.", {prompt: "@b sits.", new_scene: true}, {prompt: "green", new_scene: true}]
"""


class Watcher(Painter):
    """A painter at twice the size that keeps each job. Its chunks may be shorter than the drafts'."""

    def __init__(self, longest=24, size=(32, 32), **description):
        super().__init__("final", size)
        self.description = replace(self.description, **description)
        self.jobs = []
        self.longest = longest

    def chunk_frames(self, held, references):
        return range(4, self.longest + 1, 4)

    def sample(self, job, on_step):
        self.jobs.append(job)
        return super().sample(job, on_step)


class Doubler:
    """An upscaler that lightens every other window, as a temporal model's windows may differ."""

    identity, window, overlap = "doubler", 10, 3

    def __init__(self, flicker=0):
        self.calls = []
        self.flicker = flicker

    def __call__(self, pictures, width, height):
        self.calls.append(list(pictures))
        yield from (cover(one, width, height) + np.uint8(len(self.calls) % 2 * self.flicker) for one in self.calls[-1])


class Blender:
    identity = "blender"

    def __call__(self, pictures, multiplier):
        times = np.arange((len(pictures) - 1) * multiplier + 1) / multiplier
        return [
            np.full_like(pictures[0], round(np.interp(t, range(len(pictures)), [p[0, 0, 0] for p in pictures])))
            for t in times
        ]


def pixels(store, shot):
    return np.array(list(store.frames(shot))).astype(float)


def sound(store, shot):
    return np.concatenate(list(store.sound(shot)))


def ramp(store, frames, fps=16, start=0, step=6, drawn=True):
    """A shot with sound whose grey rises by `step` a frame. Unless it is `drawn`, it is the user's footage."""
    greys = (start + step * torch.arange(frames)) / 255
    tone = torch.sin(torch.arange(round(frames / fps * 48000)) / 9)[None] / 2
    shot = as_shot(
        store, store_frames(store, greys.view(-1, 1, 1, 1).expand(-1, 16, 16, 3), Fraction(fps), (tone, 48000))
    )
    if drawn:
        inputs = Request("a ramp", 1).as_inputs("")
        shot = replace(shot, chunks=(replace(shot.chunks[0], prompt="a ramp", inputs=inputs),))
    return with_keyframes(store, shot)


def test_each_shot_is_refined_from_its_own_draft_with_its_prompt_and_cast(store):
    draft, final = film_of(direct(store, SCRIPT.replace(", new_scene: true", ""))), Watcher()
    film = finished(store, draft, Finish((Model(final),))).film
    for before, after in zip(draft.shots, film.shots, strict=True):
        assert (after.shot.format, after.shot.frames) == (Format(32, 32, Fraction(24)), 60)
        assert (after.roles, [frame for frame, _ in after.keyframes]) == (
            before.roles,
            [f for f, _ in before.keyframes],
        )
        assert [chunk.inputs for chunk in after.shot.chunks] == [chunk.inputs for chunk in before.shot.chunks]
        assert np.abs(pixels(store, after.shot)[:, ::2, ::2] - pixels(store, before.shot)).mean() < 8
    assert [job.prompt for job in final.jobs[::3]] == ["a red fox sits.", "a blue owl sits.", "green"]
    assert final.jobs[3].references and {job.request.strength for job in final.jobs} == {0.6}
    assert final.jobs[1].past.pictures(1).shape == (1, 32, 32, 3)  # the finished past


def test_a_long_shot_has_no_step_in_tone_although_each_chunk_comes_with_its_own_cast(store):
    draft = film_of(direct(store, "shots: [{prompt: red, seconds: 6}]"))

    def worst_step(correct_drift):
        shot = finished(store, draft, Finish((Model(Watcher(), correct_drift),))).film.shot(1).shot
        error = pixels(store, shot).mean((1, 2)) - pixels(store, draft.shot(1).shot).mean((1, 2))
        return np.abs(np.diff(error, axis=0)).max()

    assert worst_step(True) < 1 < 10 < worst_step(False)


def test_a_small_bright_subject_keeps_its_drafts_colour_when_only_the_dark_ground_has_changed():
    def scene(sky, ground):
        frame = torch.tensor([sky] * 42 + [ground] * 22)[:, None].repeat(1, 64, 1)
        frame[10:22, 40:52] = torch.tensor([0.65, 1.0, 0.0])
        return frame

    draft = scene([0.22, 0.19, 0.36], [0.14, 0.12, 0.17])
    frame = scene([0.2, 0.25, 0.45], [0.17, 0.09, 0.12])
    before = (frame - draft).abs().mean()
    match_tone(frame, draft)
    assert (frame - draft)[16, 46].abs().max() < 0.1 and (frame - draft).abs().mean() < before / 2


def test_after_a_retake_a_move_or_a_restart_only_the_changed_shot_is_finished_again(store):
    finish = Finish((Model(Watcher()),), upscaler=Doubler(), interpolator=Blender())
    first = finished(store, film_of(direct(store, SCRIPT)), finish)
    retaken = film_of(direct(store, SCRIPT, '{"2": {"take": 2}}'))
    again = finished(store, retaken, finish)
    assert all(first.new_chunks.values()) and again.new_chunks == {1: 0, 2: first.new_chunks[2], 3: 0}
    moved = finished(Store(store.root), Film(retaken.shots[::-1]), finish)
    assert not any(moved.new_chunks.values()) and moved.film.shots == again.film.shots[::-1]


def test_a_longer_draft_keeps_the_chunks_that_were_finished(store):
    finish = Finish((Model(Watcher()),))
    finished(store, film_of(direct(store, "shots: [{prompt: red, seconds: 2}]")), finish)
    longer = finished(store, film_of(direct(store, "shots: [{prompt: red, seconds: 3}]")), finish)
    assert (longer.new_chunks, longer.reused_chunks) == ({1: 1}, 2)


@settings(max_examples=15)
@given(st.lists(st.integers(5, 50), min_size=1, max_size=3), st.sampled_from([8, 12, 24]), st.integers(0, 2))
def test_any_beats_on_any_final_chunks_keep_their_length_prompts_and_end_image(beats, longest, tail):
    features = frozenset([Feature.END_IMAGE, Feature.TIMED_PICTURES])
    with TemporaryDirectory() as folder:
        store, painter, past = Store(Path(folder)), Watcher(size=(16, 16), features=features), None
        end = PictureGuide(store.put_image(np.zeros((64, 64, 3), np.uint8)))
        for index, frames in enumerate(beats, 1):
            is_last = index == len(beats)
            request = Request(f"beat {index}", frames / 24, 0, None, past, False, (end,) * is_last, not is_last)
            past = TemporalCache(render(Model(painter), store, request).shot)
        final = Watcher(longest, features=features, blurred_tail=tail)
        shot = (
            finished(store, Film((with_keyframes(store, past.source),)), Finish((Model(final, False),)))
            .film.shot(1)
            .shot
        )
        assert len(list(store.frames(shot))) == past.source.frames
        prompts = [job.prompt for job in final.jobs]
        assert prompts == sorted(prompts) and prompts[0] == "beat 1"
        guided = {job.past_frames + frame for job in final.jobs for frame in job.picture_guides(0)}
        assert guided == {shot.frames - 1}


def test_a_start_image_comes_back_at_its_own_sharpness_even_from_a_saved_film(store, tmp_path):
    still = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    draft = film_of(
        direct(store, "shots: [{prompt: red, image: a.png, seconds: 1}]", images={"a.png": store.put_image(still)})
    )
    save_film(store, draft, tmp_path / "saved")
    elsewhere = Store(tmp_path / "elsewhere")
    loaded = load_film(elsewhere, chosen_manifest(tmp_path / "saved"))
    shot = finished(elsewhere, loaded, Finish((Model(Watcher()),))).film.shot(1).shot
    assert loaded == draft and np.array_equal(next(elsewhere.frames(shot)), still)


def test_footage_is_never_redrawn_and_its_sound_stays_under_an_extension(store):
    footage = ramp(store, 12, 24, drawn=False)
    extended = render(
        Model(Painter()), store, Request("red", 1, temporal_cache=TemporalCache.of_shot(footage.shot))
    ).shot
    final, upscaler = Watcher(), Doubler(flicker=9)
    film = Film((footage, with_keyframes(store, extended)))
    done = finished(store, film, Finish((Model(final),), upscaler=upscaler, interpolator=Blender())).film
    shot = done.shot(2).shot
    assert done.shot(1) == footage and (shot.format, shot.frames) == (Format(64, 64, Fraction(48)), 72)
    assert pixels(store, shot)[:24, 0, 0, 0].tolist() == [6 * (frame // 2) for frame in range(24)]
    assert [job.past_frames for job in final.jobs] == [12] and sum(map(len, upscaler.calls)) < 36
    assert np.array_equal(sound(store, shot), sound(store, extended))


def test_a_film_from_format_1_can_be_finished(store):
    draft = load_film(store, chosen_manifest(PACK / "tests" / "formats" / "v1" / "films" / "Fox"))
    final = Watcher()
    film = finished(store, draft, Finish((Model(final),))).film
    assert [(job.prompt, len(job.references)) for job in final.jobs] == [("a red fox sits.", 0), ("a red fox hops.", 1)]
    assert film.shot(3) == draft.shot(3)


def test_each_shot_is_refined_by_the_model_with_its_drafts_name(store):
    shots = [render(Model(Painter(), name=name), store, Request(name, 1)).shot for name in ("red", "Blue", "green")]
    first, second = Watcher(), Watcher()
    film = Film(tuple(with_keyframes(store, shot) for shot in shots))
    finished(store, film, Finish((Model(first, name="red"), Model(second, name="blue"))))
    assert (first.sampled, second.sampled) == (["red", "green"], ["Blue"])


@pytest.mark.parametrize(
    ("final", "message"),
    [
        (Watcher(size=(64, 32)), "64x32 is another shape"),
        (Watcher(format=Format(32, 32, Fraction(16))), "runs at 16 fps"),
        (Watcher(draft_size=(8, 8)), "latent upscaler does not give 32x32"),
        (Watcher(modes=frozenset([1])), "cannot run mode 2"),
    ],
)
def test_a_model_that_does_not_suit_a_shot_is_refused_before_any_sampling(store, final, message):
    with pytest.raises(FilmWeaverError, match=f"Shot 1: .*{message}"):
        finished(store, film_of(direct(store, SCRIPT)), Finish((Model(final),)))
    assert not final.jobs


def test_an_upscale_past_the_limit_is_refused_before_any_refining(store):
    final = Watcher(size=(2048, 2048))
    with pytest.raises(FilmWeaverError, match="Lower `scale`"):
        finished(store, film_of(direct(store, SCRIPT)), Finish((Model(final),), upscaler=Doubler(), scale=8))
    assert not final.jobs


def test_an_upscalers_windows_are_blended_within_a_shot_and_never_cross_a_cut(store):
    film, upscaler = Film((ramp(store, 30, step=0, start=50), ramp(store, 7, step=0, start=200))), Doubler(flicker=20)
    first, second = (keyed.shot for keyed in finished(store, film, Finish(upscaler=upscaler, scale=1.5)).film.shots)
    assert [{int(one[0, 0, 0]) for one in call} for call in upscaler.calls] == [{50}, {50}, {50}, {200}]
    assert pixels(store, first)[8:15, 0, 0, 0].tolist() == [70, 70, 65, 60, 55, 50, 50]
    assert pixels(store, second).shape == (7, 24, 24, 3)
    assert np.array_equal(sound(store, first), sound(store, film.shot(1).shot))


@settings(max_examples=15)
@given(st.lists(st.integers(1, 35), min_size=1, max_size=6), st.sampled_from([0, 24, 25, 29.97, 60]))
def test_interpolation_keeps_each_frames_time_and_each_cut_and_stays_within_a_shot(lengths, fps):
    with TemporaryDirectory() as folder:
        store = Store(Path(folder))
        film = Film(tuple(ramp(store, frames, start=index) for index, frames in enumerate(lengths)))
        shots = [keyed.shot for keyed in finished(store, film, Finish(interpolator=Blender(), fps=fps)).film.shots]
        rate = {0: 32, 29.97: Fraction(30000, 1001)}.get(fps, fps)
        for cut, frames in zip(accumulate(shot.seconds for shot in shots), accumulate(lengths), strict=True):
            assert abs(cut - Fraction(frames, 16)) * rate <= 0.5
        for index, (shot, frames) in enumerate(zip(shots, lengths, strict=True)):
            wanted = index + 6 * np.minimum(np.arange(shot.frames) * float(16 / rate), frames - 1)
            assert shot.format.fps == rate and np.abs(pixels(store, shot)[:, 0, 0, 0] - wanted).max() < 1
            heard, meant = sound(store, shot), sound(store, film.shots[index].shot)
            assert np.array_equal(heard[: len(meant)], meant[: len(heard)])


def test_a_shot_that_is_fast_enough_is_left_with_a_notice(store):
    film = Film((ramp(store, 5, 30),))
    done = finished(store, film, Finish(interpolator=Blender(), fps=24))
    assert done.film == film and "not interpolated" in done.notices[0]


def test_a_take_that_is_larger_than_the_final_size_is_not_made_smaller(store):
    film = film_of(direct(store, SCRIPT, painter=Painter(size=(64, 64))))
    done = finished(store, film, Finish((Model(Watcher()),)))
    assert done.film == film and "not refined" in done.notices[0]


def test_a_finished_shot_can_be_extended(store):
    shot = finished(store, film_of(direct(store, SCRIPT)), Finish(upscaler=Doubler())).film.shot(1).shot
    longer = render(Model(Watcher()), store, Request("red", 1, temporal_cache=TemporalCache.of_shot(shot))).shot
    assert np.array_equal(pixels(store, longer)[:60], pixels(store, shot)) and longer.frames == 84


@pytest.mark.parametrize(
    ("sigmas", "strength", "wanted"),
    [
        ([1, 0.975, 0.909, 0.725, 0.4219, 0], 0.85, [0.85, 0.725, 0.4219, 0]),  # LTX's second stage
        ([1, 0.973, 0.923, 0.8, 0], 0.6, [0.6, 0]),
        ([1, 0.585, 0.47, 0], 0.6, [0.6, 0.47, 0]),
        ([1, 0.5, 0], 0.01, [0.01, 0]),
        ([1, 0.5, 0], 1, [1, 0.5, 0]),
    ],
)
def test_refining_takes_the_end_of_the_schedule(sigmas, strength, wanted):
    assert refining_sigmas(torch.tensor(sigmas), strength).tolist() == pytest.approx(wanted)
