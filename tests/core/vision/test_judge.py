"""The judge of a shot's faults. benchmarks/faults.py measures it on real generated films."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fw_core.evaluation.evaluate import Evaluator
from fw_core.evaluation.finders import LocalFinder
from fw_core.film.film import Film, KeyedShot
from fw_core.film.shot import Format
from fw_core.media import video
from fw_core.media.pictures import from_floats
from fw_core.script.running import Observer, run
from fw_core.vision.faults import Fault, Kind
from fw_core.vision.judge import Judge, judge
from tests.painter import ColourClip, Painter, direct, production
from tools.paths import PACK
from tools.stored_shots import CHUNK, read, stored_shot

FORM = Format(64, 48, Fraction(16))
FRAMES = 3 * CHUNK
TIME = (torch.arange(FRAMES) / 16).view(-1, 1, 1, 1)
AFTER_2_S = (TIME - 2).clamp(0, 0.5) * 2  # from 0 to 1 in the half second after that


def panning(seed=0):
    """Frames [F, H, W, 3] of a textured landscape that passes at a pixel a frame."""
    rng = torch.Generator().manual_seed(seed)
    size = (FORM.height, FORM.width + 2 * FRAMES)
    land = F.interpolate(torch.rand(1, 3, 12, 56, generator=rng), size, mode="bilinear")[0]
    land = 0.2 + 0.5 * land + 0.1 * torch.rand(size, generator=rng)
    return torch.stack([land[:, :, at : at + FORM.width] for at in range(FRAMES)]).permute(0, 2, 3, 1)


def shot_of(store, frames, references=()):
    return stored_shot(store, FORM, [from_floats(frame) for frame in frames], references)


def frozen(frames):
    return frames[torch.arange(FRAMES).clamp(max=32)]


def magenta(frames):
    return frames + AFTER_2_S * torch.tensor([0.1, -0.1, 0.1])


def melted(frames):
    return torch.lerp(frames, F.avg_pool3d(frames, (15, 15, 1), 1, (7, 7, 0), count_include_pad=False), AFTER_2_S)


def textured(frames):
    return frames + AFTER_2_S * 0.5 * (
        torch.rand(*frames.shape[:3], 1, generator=torch.Generator().manual_seed(0)) - 0.5
    )


def flashing(frames):
    frames[CHUNK : CHUNK + 5] += torch.tensor([8, 7, 5, 3, 1]).view(-1, 1, 1, 1) / 255
    return frames


SPOILT = {
    "frozen": (frozen, Kind.FROZEN, 2),
    "magenta": (magenta, Kind.COLOUR_CAST, 2.2),
    "overexposed": (lambda frames: frames * (1 + 0.6 * AFTER_2_S), Kind.BURNT_OUT, 2.4),
    "melted": (melted, Kind.FALLEN_APART, 2.3),
    "textured": (textured, Kind.FALLEN_APART, 2.3),
    "flashing": (flashing, Kind.FLASH, CHUNK / 16),
    "stepping in level": (lambda frames: frames + 0.03 * (TIME >= CHUNK / 16), Kind.JUMP, CHUNK / 16),
    "skipping": (lambda frames: torch.cat([frames[:CHUNK], frames[2 * CHUNK :]]), Kind.JUMP, CHUNK / 16),
}


@pytest.mark.parametrize("how", SPOILT)
def test_a_fault_is_named_with_the_second_at_which_it_was_put_in(store, how):
    spoil, kind, second = SPOILT[how]
    (fault,) = judge(store, shot_of(store, spoil(panning()))).faults
    assert fault.kind is kind and fault.second == pytest.approx(second, abs=0.25)


@pytest.mark.parametrize(
    "light",
    [1, 1 - TIME / 5 * torch.tensor([0.1, 0.35, 0.55]), (1.1 - TIME / 4.6).clamp(0, 1), (TIME / 2).clamp(max=1)],
    ids=["steady", "a sunset", "a fade out", "a fade in"],
)
def test_a_change_of_light_is_no_fault(store, light):
    assert judge(store, shot_of(store, panning() * light)).faults == []


def test_a_new_prompt_may_change_the_colour(store):
    shot = shot_of(store, magenta(panning()))
    chunks = (shot.chunks[0], *(replace(chunk, prompt="A neon sign comes on.") for chunk in shot.chunks[1:]))
    assert judge(store, replace(shot, chunks=chunks)).faults == []


def test_what_is_past_the_out_point_or_in_the_footage_in_front_is_not_judged(store):
    shot = shot_of(store, frozen(panning()))
    assert judge(store, replace(shot, frames=33)).faults == []
    still_at_first = shot_of(store, panning()[(torch.arange(FRAMES) - 2 * CHUNK + 5).clamp(min=0)])
    footage = [replace(chunk, prompt=None) for chunk in still_at_first.chunks[:2]]
    assert judge(store, still_at_first).has(Kind.FROZEN)
    assert judge(store, replace(still_at_first, chunks=(*footage, still_at_first.chunks[2]))).faults == []


def test_a_copy_of_a_reference_is_a_fault_unless_the_shot_goes_on_from_it(store):
    frames = panning()
    shot = shot_of(store, frames, (store.put_image(from_floats(frames[CHUNK])),))
    assert [str(fault) for fault in judge(store, shot).faults] == ["It copies a reference from 1.7 s."]
    assert judge(store, replace(shot, chunks=(replace(shot.chunks[0], prompt=None), *shot.chunks[1:]))).faults == []


def test_the_measures_have_the_values_that_were_put_in(store):
    def greys(levels, references=()):
        pictures = [np.full((8, 8, 3), level, np.uint8) for level in levels]
        return judge(store, stored_shot(store, Format(8, 8, Fraction(24)), pictures, references))

    reference = store.put_image(np.full((5, 9, 3), 109, np.uint8))
    jumping = greys([*range(0, 2 * CHUNK, 2), *range(2 * CHUNK + 8, 108, 2)], (reference,))
    assert (jumping.jump, jumping.movement, jumping.nearest_reference) == pytest.approx((5, 12, 3))
    assert greys([119] * 12 + [255] * 12).drift == pytest.approx(50, abs=0.1)  # L* is 50 at sRGB 119


@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(list(SPOILT)), st.lists(st.integers(1, 2 * CHUNK), max_size=4))
def test_a_shot_that_is_judged_as_it_grows_gets_the_same_verdict(store, how, stops):
    shot, following = shot_of(store, SPOILT[how][0](panning())), Judge(store)
    for stop in sorted(stops):
        following.faults(replace(shot, chunks=shot.chunks[: -(-stop // CHUNK)], frames=stop))
    assert following.verdict(shot) == judge(store, shot)


def test_each_chunk_is_read_once_with_the_end_of_the_one_before(store, monkeypatch):
    shot, reads, read_clip = shot_of(store, panning()), [], video.read_clip
    monkeypatch.setattr(video, "read_clip", lambda *arguments: reads.append(arguments) or read_clip(*arguments))
    for count in (1, 2, 3):
        judge(store, replace(shot, chunks=shot.chunks[:count], frames=count * CHUNK))
    assert len(reads) == 3 + 2


@pytest.mark.parametrize(("spoils", "weakest"), [({}, None), ({3: frozen}, 3), ({3: magenta, 1: flashing}, 3)])
def test_the_shot_with_the_gravest_fault_is_the_weakest_and_a_sound_film_has_none(store, spoils, weakest):
    def keyed(number):
        frames = panning(number) * (0.8 if number == 2 else 1)  # so that a healthy shot is the least like the rest
        return KeyedShot(shot_of(store, spoils.get(number, torch.clone)(frames)), ())

    result = Evaluator(ColourClip(), LocalFinder()).evaluate(store, Film(tuple(map(keyed, (1, 2, 3, 4)))))
    assert (result.weakest and result.weakest.number) == weakest


@pytest.mark.parametrize(("name", "kinds"), [("burns-out", [Kind.BURNT_OUT]), ("healthy-boat", [])])
def test_a_real_long_shot_that_burns_out_is_told_from_one_that_holds(store, name, kinds):
    path = PACK.parent / "shared" / "data" / "long-shots" / f"{name}.mp4"
    if not path.exists():
        pytest.skip("the long shots are not beside the pack")
    form, pictures = read(path)
    shot = stored_shot(store, replace(form, fps=form.fps / 5), [picture[::2, ::2] for picture in pictures[::5]])
    assert [fault.kind for fault in judge(store, shot).faults] == kinds


class Stalling(Painter):
    """Paints the same frame over and over from the second chunk of the first shot that it samples."""

    def sample(self, job, on_step):
        latents = super().sample(job, on_step)["video"]
        still = job.past.pictures(1).permute(0, 3, 1, 2)[..., ::4, ::4] if job.past else None
        return {"video": still.expand_as(latents) if 1 < len(self.sampled) <= 4 else latents}


def test_a_fault_is_told_while_the_shot_is_still_being_sampled_and_stays_on_its_card(store):
    painter, told = Stalling(), []
    script = production(store, "shots: [{prompt: red, seconds: 4}]", painter=painter)
    (card,) = run(
        script, Observer(on_faults=lambda faults: told.append((len(painter.sampled), list(map(str, faults)))))
    )
    assert told == [(0, []), (2, ["It is frozen from 1.0 s."])]
    (reused,) = direct(store, "shots: [{prompt: red, seconds: 4}]")
    assert card.faults == reused.faults == [Fault(Kind.FROZEN, 23 / 24)] and not reused.sampled
