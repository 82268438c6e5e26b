"""Drift correction, and holding a look. benchmarks/drift.py measures both on more footage."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fw_core.film.caches import TemporalCache
from fw_core.media.pictures import to_floats
from fw_core.sampling.backbone import Decoded, Model
from fw_core.sampling.drift import remove_join_error
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.script.formats.reading import read_script
from fw_core.script.production import Production
from fw_core.script.running import run
from fw_core.store.store import look_key
from fw_core.weave.backbone import describe
from tools.colour_errors import CHUNK, ERRORS, GRAIN, at_joins, clips, flash, no_error, sunset
from tools.replay import Replay, delta_e


@pytest.fixture(scope="module")
def footage():
    wanted = ("carphone", "pan over the landscape")
    return {name: frames[: 6 * CHUNK].clone() for name, frames in clips() if name in wanted}


def scene(seed, frames, speed):
    """A smooth random landscape under a camera that pans `speed` pixels a frame."""
    rng = torch.Generator().manual_seed(seed)
    land = F.interpolate(torch.rand(1, 3, 5, 24, generator=rng), (32, 48 + 2 * frames), mode="bilinear")[0]
    views = [land[:, :, speed * index : speed * index + 48] for index in range(frames)]
    return ((0.15 + 0.6 * torch.stack(views).permute(0, 2, 3, 1)) * 255).round() / 255


def distances(store, replay):
    """From the footage after the first chunk: uncorrected, and by default."""
    return [delta_e(replay.rendered(store, correct)[CHUNK:], replay.footage[CHUNK:]) for correct in (False, True)]


@settings(max_examples=30, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 99),
    speed=st.integers(0, 2),
    light=st.tuples(*[st.floats(0.5, 1.25)] * 3),
    cast=st.tuples(*[st.integers(-4, 4)] * 3),
    creep=st.tuples(*[st.integers(-3, 3)] * 3),
    levels=st.lists(st.integers(0, 15), max_size=5),
    overlap=st.sampled_from([1, 5]),
    from_latents=st.booleans(),
)
def test_the_default_is_never_worse_than_no_correction(
    store, seed, speed, light, cast, creep, levels, overlap, from_latents
):
    meant = scene(seed, 4 * CHUNK, speed)
    meant *= torch.lerp(torch.ones(3), torch.tensor(light), torch.linspace(0, 1, len(meant)).view(-1, 1, 1, 1))
    # A creep against the cast would cancel it by luck, and no corrector could know to leave it.
    cast, creep = torch.tensor(cast) / 255, torch.tensor(creep) / 255
    creep = creep.abs() * cast.sign().where(cast != 0, creep.sign())

    def error(frames, places):
        return flash(levels)(frames + cast + creep * (places + 1).clamp(min=0) / CHUNK, places)

    uncorrected, corrected = distances(store, Replay(meant, error, CHUNK, overlap, from_latents, GRAIN))
    assert corrected <= uncorrected + 0.5


@pytest.mark.parametrize("from_latents", [False, True])
@pytest.mark.parametrize("error", ["cast at joins", "gamma at joins"])
def test_the_error_at_each_join_is_taken_out_of_real_footage(store, footage, error, from_latents):
    for frames in footage.values():
        uncorrected, corrected = distances(store, Replay(frames, ERRORS[error], from_latents=from_latents, grain=GRAIN))
        assert corrected < uncorrected / 3


@pytest.mark.parametrize("hold_look", [False, True])
@pytest.mark.parametrize("error", ["flash of 8", "flash of 15", "flash from the overlap"])
def test_a_flash_at_each_join_does_not_become_darkness(store, footage, error, hold_look):
    frames = footage["carphone"]
    made = Replay(frames, ERRORS[error]).rendered(store, hold_look=hold_look)
    assert abs(made[-1].mean() - frames[-1].mean()) < (3 if hold_look else 0.5) / 255


def test_a_flash_that_begins_in_a_lone_repeated_frame_is_not_taken_for_drift(store):
    frames = scene(0, 4 * CHUNK, 1)
    assert Replay(frames, flash([8, 7, 5, 3, 1], -1), overlap=1).rendered(store)[-1].equal(frames[-1])


def test_a_sunset_is_delivered_while_the_joins_error_is_removed(store, footage):
    lit = sunset(footage["carphone"])
    made = Replay(lit, ERRORS["cast at joins"]).rendered(store)
    assert delta_e(made[-1], lit[-1]) < 0.05 * delta_e(footage["carphone"][-1], lit[-1])


def test_an_overlap_that_shows_something_else_changes_nothing():
    drawn, stored = scene(1, 16, 1), scene(2, 4, 1)
    frames = drawn[4:].clone()
    remove_join_error(frames, drawn[:4], stored)
    assert frames.equal(drawn[4:])


def test_a_lost_clip_is_rebuilt_the_same_from_its_latents(store):
    model = Model(Replay(scene(0, 4 * CHUNK, 1), ERRORS["gradual cast"]))
    held = Request("A shot.", 2, hold_look=True)
    shot = render(model, store, held).shot
    before = to_floats(list(store.frames(shot)))
    store.path("clips", shot.chunks[2].clip).unlink()
    store.path("tensors", look_key(shot.chunks[1].clip)).unlink()
    again = render(model, store, held)
    assert (again.shot, again.sampled) == (shot, 0) and to_floats(list(store.frames(shot))).equal(before)
    loose = render(model, store, Request("A shot.", 2, 0)).shot
    assert loose.chunks[0] == shot.chunks[0] and loose.chunks[1].clip != shot.chunks[1].clip


def test_a_model_that_carries_latents_goes_on_from_its_pictures_once_they_are_far_apart(store):
    replay = Replay(scene(0, 4 * CHUNK, 0), at_joins(lambda frames, _: frames + 2 / 255), from_latents=True)
    shot = render(Model(replay), store, Request("A shot.", 2, 0)).shot
    assert [chunk.strayed for chunk in shot.chunks] == [False, False, True, False]


@pytest.mark.parametrize("error", ["gradual cast", "gradual gamma"])
def test_holding_takes_out_gradual_drift_too(store, footage, error):
    replay = Replay(footage["carphone"], ERRORS[error])
    loose, held = (delta_e(replay.rendered(store, hold_look=hold), replay.footage) for hold in (False, True))
    assert held < loose / 2


class Drifter:
    """Makes one picture, a second at a time, a little redder with each. "dusk" also dims it, and "off" at once."""

    identity, description = "drifter", describe("the drifter", 64, 64, 1, "codec")

    def __init__(self, scene, from_pictures):
        self.scene, self.from_pictures = scene, from_pictures

    def chunk_frames(self, held, references):
        return range(24, 25)

    def notices(self, prompt):
        return []

    def sample(self, job, on_step):
        last = self.scene
        if job.past:
            latents = None if self.from_pictures else next(job.past.latents(), None)
            last = latents["video"][-1] if latents else job.past.pictures(1)[0]
            self.continued = last
        ramp = torch.linspace(0, 1, 24).view(-1, 1, 1, 1)
        light = {"day": 1, "dusk": 1 - 0.04 * ramp, "off": 1 if last.mean() < 0.2 else 0.3}[job.prompt]
        return {"video": last * light + ramp * torch.tensor([0.008, 0, -0.004])}

    def decode(self, job, latents):
        return Decoded(latents["video"].clone())


@pytest.fixture(params=[True, False], ids=["continuing from pictures", "continuing from latents"])
def drifter(request, footage):
    return Drifter(footage["carphone"][0, 4:68, 12:76] * 0.7 + 0.15, request.param)


def seconds(store, model, *beats, hold_look=True):
    """The last frame of each second."""
    cache = None
    for prompt, length in beats:
        cache = TemporalCache(
            render(model, store, Request(prompt, length, 0, temporal_cache=cache, hold_look=hold_look)).shot
        )
    return to_floats(list(store.frames(cache.source))[23::24])


def test_a_long_shot_keeps_its_opening_colours_if_its_look_is_held(store, drifter):
    loose, held = (seconds(store, Model(drifter), ("day", 12), hold_look=hold) for hold in (False, True))
    assert delta_e(held[-1], held[0]) < 2 and delta_e(loose[-1], loose[0]) > 8
    assert delta_e(drifter.continued, held[0]) < 4  # so the model's own past has not run away either


def test_a_change_of_light_that_a_new_prompt_asks_for_is_not_fought(store, drifter):
    dusk = seconds(store, Model(drifter), ("day", 2), ("dusk", 4))
    assert dusk[-1, ..., 1].mean() / dusk[1, ..., 1].mean() == pytest.approx(0.96**4, abs=0.02)
    off = seconds(store, Model(drifter), ("day", 2), ("off", 7))
    assert off[-1, ..., 1].mean() / off[1, ..., 1].mean() == pytest.approx(0.3, abs=0.03)


def test_a_fast_fade_across_a_join_inside_one_prompt_is_not_fought(store, footage):
    frames = footage["carphone"][:48] * torch.cat(
        [torch.ones(18), torch.linspace(1, 0.3, 18), torch.full((12,), 0.3)]
    ).view(-1, 1, 1, 1)
    assert delta_e(Replay(frames, no_error).rendered(store, hold_look=True), frames) < 1


@pytest.mark.parametrize("shape", [(1, 16, 16), (2, 6, 900), (30, 40, 16)])
def test_black_or_odd_frames_come_through_unharmed(store, shape):
    frames = torch.zeros(CHUNK + shape[0], *shape[1:], 3)
    assert Replay(frames, no_error).rendered(store, hold_look=True).max() == 0


def test_a_script_holds_the_look_of_the_shot_that_asks(store):
    def cards(settings):
        plan = read_script(f"seconds: 1.5\nshots: [{{prompt: one, {settings}}}]")[0]
        model = Model(Replay(scene(0, 3 * CHUNK, 0), ERRORS["gradual cast"]))
        return list(run(Production(model, store, None, plan)))

    (loose,), (held,), (again,) = map(cards, ("", "hold_look: true", "hold_look: false"))
    first, last_loose, last_held = (
        to_floats([next(store.frames(card.keyed.shot, at))]) for card, at in ((loose, 0), (loose, 35), (held, 35))
    )
    assert delta_e(last_held, first) < delta_e(last_loose, first) / 2
    assert held.why == "`hold_look` changed" and (again.result, again.sampled) == (loose.result, 0)
