"""The render step, on a backbone whose frames say which frame of the shot they are."""

from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import Mode, ShotCache, TemporalCache
from fw_core.film.footage import Still
from fw_core.film.references import Reference
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.store.footage import store_frames
from fw_core.store.store import Store
from fw_core.weave.backbone import WeaveBackbone, describe
from fw_core.weave.recipe import Recipe


class Counter:
    """The codec, text encoder and sampler of a backbone. A latent is its last frame's number and a random value."""

    latent_shape, decode_latents, steps, name = (2, 2, 2), 1, 2, ""

    def __init__(self, size=16, identity="counter", trained=True):
        self.identity, self.requests, self.encoded = identity, [], 0
        self.description = describe("the counter", size, size, self.steps, identity, trained)
        self.backbone = WeaveBackbone(self.description, Recipe(), self, Words(), self)
        self.fitted = Model(self.backbone, correct_drift=False).fitted  # so that it serves as a model too

    def __call__(self, denoiser, start, text, seed, on_step):
        noise = start.noise
        times = denoiser.context.positions[:, 0] if denoiser.context else torch.zeros(0)
        values = denoiser.context.patches[0, 0, :, 0, 0] if denoiser.context else times
        self.requests.append(
            SimpleNamespace(keyframes=values[times < -18].tolist(), past=values[times >= -18].tolist())
        )
        on_step(None)
        on_step(None)
        past = self.requests[-1].past
        noise[0, 0] = (past[-1] + torch.arange(1, 7) * 4 if past else torch.arange(7) * 4).view(-1, 1, 1)
        return noise

    def encode(self, frames):
        assert len(frames) % 4 == 1
        self.encoded += 1
        return (frames[::4, 0, 0, 0] * 255).round().view(1, 1, -1, 1, 1).expand(1, 2, -1, 2, 2)

    def decode(self, latents):
        numbers = torch.arange(latents[0, 0, 0, 0, 0], latents[0, 0, -1, 0, 0] + 1)
        size = self.description.format.width
        return (numbers % 256 / 255).view(-1, 1, 1, 1).repeat(1, size, size, 3)


class Words:
    identity = "words"

    def __call__(self, prompt):
        return None

    def notices(self, prompt):
        return []


def numbers(store, shot):
    return [int(picture[0, 0, 0]) for picture in store.frames(shot)]


def references(store, *greys):
    return [store.put_image(np.full((9, 20, 3), grey, np.uint8)) for grey in greys]


@given(st.lists(st.integers(1, 60), min_size=1, max_size=4))
def test_any_run_of_extensions_has_every_frame_once_and_no_chunk_too_many(tmp_path_factory, lengths):
    store, backbone, cache = Store(tmp_path_factory.mktemp("store")), Counter(), None
    for frames in lengths:
        shot = render(backbone, store, Request("a", frames / 24, 0, temporal_cache=cache)).shot
        cache = TemporalCache.of_shot(shot)
    assert numbers(store, shot) == list(range(sum(lengths)))
    assert 0 <= shot.stored_frames - shot.frames <= 24


@pytest.mark.parametrize("seconds", [1, 2, 5])
def test_n_seconds_are_n_chunks_and_n_times_24_frames(store, seconds):
    done = render(Counter(), store, Request("a", seconds, 0))
    assert (done.shot.frames, done.sampled) == (24 * seconds, seconds)


def test_the_mode_is_the_wiring(store):
    backbone, cache = Counter(), ShotCache().with_references(references(store, 5))
    past = TemporalCache.of_shot(render(backbone, store, Request("a", 1, 0)).shot)
    wirings = [(None, None), (None, past), (cache, None), (cache, past)]
    assert [render(backbone, store, Request("b", 1, 0, *wiring)).mode for wiring in wirings] == [1, 2, 3, 4]
    got = [(bool(request.keyframes), bool(request.past)) for request in backbone.requests[1:]]
    assert got == [(False, False), (False, True), (True, False), (True, True)]


def test_an_extension_does_not_inherit_the_shot_cache(store):
    backbone = Counter()
    shot = render(backbone, store, Request("a", 1, 0, ShotCache().with_references(references(store, 5)))).shot
    render(backbone, store, Request("a", 1, 0, temporal_cache=TemporalCache.of_shot(shot)))
    assert backbone.requests[-1].keyframes == []


def test_an_empty_shot_cache_runs_as_unwired_and_says_so(store):
    unwired, empty = (render(Counter(), store, Request("a", 1, 0, cache)) for cache in (None, ShotCache()))
    assert (empty.mode, empty.shot) == (Mode.NO_CACHE, unwired.shot)
    assert "empty" in empty.notices[0]


def test_the_past_is_the_last_19_latents(store):
    backbone = Counter()
    render(backbone, store, Request("a", 6, 0))
    assert backbone.requests[-1].past == [*range(50, 107, 8), 112, 116, 120]  # the far 16 in pairs


def test_extending_gives_the_same_shot_as_asking_for_it_whole(store):
    half = render(Counter(), store, Request("a", 1.5, 3)).shot
    extended = render(Counter(), store, Request("a", 1.5, 3, temporal_cache=TemporalCache.of_shot(half)))
    whole = render(Counter(), store, Request("a", 3, 3))
    assert (extended.first_new_frame, extended.prompt_from_frame) == (36, 49)
    assert (whole.shot, whole.sampled) == (extended.shot, 0)


def test_frames_that_are_only_revealed_come_with_a_notice(store):
    shot = render(Counter(), store, Request("a", 0.5, 0)).shot
    done = render(Counter(), store, Request("b", 0.25, 0, temporal_cache=TemporalCache.of_shot(shot)))
    assert (done.shot.frames, done.sampled) == (18, 0)
    assert "last prompt" in done.notices[0]


def test_only_a_change_of_content_samples_again(store):
    first, second = references(store, 5, 6)
    usual = {"model": Counter(), "prompt": "a", "seed": 0, "shot_cache": ShotCache((Reference(first, 1, 0),))}

    def sampled(**changes):
        inputs = usual | changes
        return render(inputs.pop("model"), store, Request(seconds=1, **inputs)).sampled

    assert sampled() == 1
    assert sampled(prompt=" a\n", shot_cache=ShotCache((Reference(first, 7, 12),))) == 0
    assert sampled(prompt="b") == sampled(seed=1) == sampled(model=Counter(identity="other")) == 1
    assert sampled(shot_cache=ShotCache((Reference(second, 1, 0),))) == 1


def test_a_keyframe_is_encoded_once(store):
    backbone, cache = Counter(), ShotCache().with_references(references(store, 5, 6))
    for prompt in "ab":
        render(backbone, store, Request(prompt, 2, 0, cache))
    assert backbone.encoded == 2


def test_cancelling_keeps_the_finished_chunks(store):
    def cancel(done, total):
        if done == 5:  # the first step of the third chunk
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        render(Counter(), store, Request("a", 4, 0), progress=cancel)
    again = render(Counter(), store, Request("a", 4, 0))
    assert (again.reused, again.sampled) == (2, 2)
    assert not list(store.root.rglob("*.part"))


def test_a_lost_clip_or_damaged_latents_are_made_again(store):
    shot = render(Counter(), store, Request("a", 2, 0)).shot
    store.clip_path(shot.chunks[0].clip).unlink()
    next(store.root.rglob(f"{shot.chunks[1].latents}*")).write_bytes(b"half a file")
    again = render(Counter(), store, Request("a", 2, 0))
    assert (again.shot, again.sampled, numbers(store, shot)) == (shot, 1, list(range(48)))


def test_nan_is_never_stored(store):
    broken = Counter()
    broken.encode = lambda frames: torch.full((1, 2, 1, 2, 2), torch.nan)
    cache = ShotCache().with_references(references(store, 5))
    with pytest.raises(FilmWeaverError, match="NaN"):
        render(broken, store, Request("a", 1, 0, cache))
    assert render(Counter(), store, Request("a", 1, 0, cache)).sampled == 1


def test_an_image_is_frame_0(store):
    cache = TemporalCache(Still(*references(store, 100)))
    assert numbers(store, render(Counter(), store, Request("a", 1, 0, temporal_cache=cache)).shot) == list(
        range(100, 125)
    )


@pytest.mark.parametrize("length", [1, 3, 5, 30, 100])
def test_footage_stays_and_the_new_frames_follow_its_last(store, length):
    footage = store_frames(store, (torch.arange(length) / 255).view(-1, 1, 1, 1).expand(-1, 21, 33, 3), Fraction(24))
    shot = render(Counter(), store, Request("a", 2, 0, temporal_cache=TemporalCache(footage))).shot
    assert numbers(store, shot) == list(range(length + 48))


def test_retrieved_keyframes_give_way_visibly_to_manual_ones(store):
    images = references(store, 1, 2, 3, 4)
    cache = ShotCache((Reference(images[0], 1, 0), Reference(images[1], 2, 8))).with_references(images[2:])
    done = render(Counter(), store, Request("a", 1, 0, cache))
    assert [keyframe.image for keyframe in done.references] == [images[2], images[3], images[0]]
    assert done.notices == ("Dropped shot 2, frame 8: the counter takes 3 keyframes.",)


def test_bad_input_is_refused_before_any_sampling(store):
    past = TemporalCache.of_shot(render(Counter(), store, Request("a", 1, 0)).shot)
    four = ShotCache().with_references(references(store, 1, 2, 3, 4))
    for backbone, changes, message in [
        (Counter(), {"prompt": " \n"}, "prompt is empty"),
        (Counter(), {"seconds": 0}, "Set it between"),
        (Counter(), {"seconds": float("nan")}, "Set it between"),
        (Counter(), {"seconds": 1e9}, "Set it between"),
        (Counter(), {"shot_cache": four}, "takes 3. Remove 1"),
        (Counter(trained=False), {"temporal_cache": past}, "cannot run mode 2.*filmweaver train"),
        (Counter(trained=False), {"shot_cache": replace(four, manual=four.manual[:1])}, "cannot run mode 3"),
        (Counter(trained=False), {"seconds": 2}, "several chunks"),
    ]:
        with pytest.raises(FilmWeaverError, match=message):
            render(backbone, store, Request(**{"prompt": "b", "seconds": 1} | changes))
        assert not backbone.requests


def test_a_size_off_the_grid_names_the_nearest_two():
    with pytest.raises(FilmWeaverError, match="96 or 112"):
        Counter(size=100)
