"""Dialogue, a soundtrack, the film's clock, footage, several models and the dry run."""

import json
import tracemalloc
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate, groupby

import av
import numpy as np
import opentimelineio as otio
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fw_core.errors import FilmWeaverError
from fw_core.export.delivery import Delivery
from fw_core.export.joining import cuts, film_format
from fw_core.film.caches import TemporalCache
from fw_core.film.prompt import Prompt
from fw_core.film.shot import Format
from fw_core.media import sound, video
from fw_core.sampling.backbone import Feature, Model
from fw_core.sampling.chunking import chunk_lengths
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.sampling.sections import Sections
from fw_core.script.files import with_files
from fw_core.script.plan import plain_shot
from fw_core.script.rehearsal import rehearse
from fw_core.script.running import run
from fw_core.script.timing import Clock
from fw_core.store.pruning import usage
from fw_core.store.saved import chosen_manifest, load_film, save_film
from fw_core.store.store import Store
from tests.painter import Painter, production

CAST = {"r": "a red fox", "tom": "a green frog"}


class Talker(Painter):
    """Takes every input, keeps each job, and hums."""

    def __init__(self, identity="talker", fps=24, **changes):
        super().__init__(identity)
        changes = {"features": frozenset(Feature), "sound": True, "format": Format(16, 16, Fraction(fps))} | changes
        self.description, self.jobs = replace(self.description, **changes), []

    def sample(self, job, on_step):
        self.jobs.append(job)
        return super().sample(job, on_step)

    def decode(self, job, latents):
        hum = torch.full((1, job.frames * 2000), float(latents["video"].mean()))
        return replace(super().decode(job, latents), sound=(hum, 48000))


@pytest.fixture
def made(store, tmp_path):
    def made(*shots, painter=None, images=None, others=(), **keys):
        script = json.dumps({"seconds": 0.5, "cast": CAST, "shots": shots} | keys)
        bare = production(store, script, painter=painter or Talker(), images=images)
        return with_files(replace(bare, other_models=dict(others)), tmp_path.joinpath)

    return made


def write_track(path, seconds, louder=slice(0)):
    """Noise, so that any shift in time shows."""
    samples = np.random.default_rng(0).integers(-4000, 4000, (round(seconds * 48000), 2), dtype=np.int16)
    samples[louder] *= 2
    sound.write(path, [samples])
    return samples


def resampled(cards):
    return [card.number for card in cards if card.sampled]


def test_each_line_is_said_once_and_in_order_and_a_name_in_it_is_a_name(made):
    talker = Talker()
    lines = [{"r": "Is that you, @tom?"}, {"@Tom": "Who else would it be?"}, {"r": "I did not know."}]
    list(run(made({"prompt": "A pond.", "seconds": 3, "lines": lines}, painter=talker)))
    assert talker.sampled == [
        'A pond. A red fox says: "Is that you, Tom?"',
        'A pond. A green frog says: "Who else would it be?"',
        'A pond. A red fox says: "I did not know."',
    ]


def test_h3_gets_speech_in_its_own_form_with_only_the_speakers_voice(made, tmp_path):
    talker = Talker(reference_form=Sections())
    write_track(tmp_path / "voice.wav", 0.1)
    cast = {name: {"description": description, "voice": "voice.wav"} for name, description in CAST.items()}
    list(run(made({"prompt": "@tom waits.", "lines": {"r": "\u4f60\u597d"}}, cast=cast, painter=talker)))
    (job,) = talker.jobs
    assert "A red fox (S1) says, in the voice of <Audio 1>: <d>[Chinese] \u4f60\u597d</d>" in job.prompt
    assert "<Audio 1> is the voice-timbre reference for A red fox (S1)." in job.prompt and "<Audio 2>" not in job.prompt
    assert [voice.shape for voice in job.voices] == [(2, 4800)]


def test_a_members_first_solo_line_becomes_their_voice(made):
    def says(prompt, *speakers):
        return {"prompt": prompt, "lines": [{speaker: "Hello."} for speaker in speakers], "references": False}

    talker = Talker()
    shots = [says("One.", "r", "tom"), says("Two.", "r"), says("Three."), says("Four.", "r"), says("Five.", "tom", "r")]
    cards = list(run(made(*shots, painter=talker)))
    first_solo = cards[1].keyed.shot.chunks[0].sound
    assert [list(Prompt.of(job.request.prompt).voices.values()) for job in talker.jobs] == [
        [],
        [],
        [],
        *[[first_solo]] * 2,
    ]
    shots[3]["lines"] = [{"r": "Goodbye."}]
    again = list(run(made(*shots)))
    assert resampled(again) == [4] and again[3].why == "a line or a voice changed"


@pytest.mark.parametrize(
    ("shot", "message"),
    [
        ({"lines": {"r": "Hello."}}, "the painter cannot take spoken lines.*h3"),
        ({"end_image": 1}, "the painter cannot take an end image.*vace"),
        ({"model": "big"}, "There is no model called big"),
        ({"until": "0:00.2", "seconds": None}, r"`until` is 0\.2 s, but the shot starts at 0\.5 s"),
        ({"references": False, "pin": 1}, "`references` is false"),
    ],
)
def test_what_a_backbone_lacks_is_refused_before_any_sampling(made, shot, message):
    with pytest.raises(FilmWeaverError, match=f"Shot 2: .*{message}"):
        run(made("A hill.", {"prompt": "A pond."} | shot, painter=Painter()))


@pytest.mark.parametrize(
    ("shot", "message"),
    [
        ({"prompt": "a", "lines": [{"rr": "Hello."}]}, "@rr is not in the cast. Did you mean @r"),
        ({"prompt": "a", "lines": [{"r": "Well", "you came back.": ""}]}, "Put words with a comma in quotes"),
        ({"prompt": "a", "until": "1:75"}, "minutes and seconds"),
        ({"prompt": "a", "until": 3, "seconds": 3}, "`seconds` or `until`"),
        ({"prompt": "a", "in": 3}, "Name the video"),
        ({"video": "a.mp4", "model": "big"}, "takes no `model`"),
        ({"video": "a.mp4"}, "no such file"),
    ],
)
def test_a_mistake_in_a_new_key_is_named(made, shot, message):
    with pytest.raises(FilmWeaverError, match=message):
        made(shot)


def test_an_end_image_is_given_to_the_last_chunk_at_the_last_delivered_frame(made, store):
    talker, images = Talker(), {"end.png": store.put_image(np.full((9, 9, 3), 77, np.uint8))}
    shots = "A hill.", {"prompt": "A pond.", "seconds": 1.25, "end_image": "end.png", "new_scene": True}
    list(run(made(*shots, painter=talker, images=images)))
    guides = [{frame: picture.shape for frame, picture in job.picture_guides(overlap=3).items()} for job in talker.jobs]
    assert guides == [{}, {}, {3 + 5: (16, 16, 3)}]
    images["end.png"] = store.put_image(np.full((9, 9, 3), 78, np.uint8))
    assert [card.sampled for card in run(made(*shots, images=images))] == [0, 1]


@given(st.lists(st.tuples(st.integers(100, 9000), st.sampled_from([16, 24])), min_size=1, max_size=80), st.booleans())
def test_no_cut_is_over_half_a_frame_from_its_time_or_a_frame_among_mixed_rates(shots, is_mixed):
    clock, intended = Clock(Fraction()), Fraction()
    for milliseconds, fps in shots:
        timing = clock.place(plain_shot(["a"], milliseconds / 1000), Fraction(fps if is_mixed else 24))
        intended += Fraction(milliseconds, 1000)
        assert abs((timing.start - intended) * timing.fps + timing.frames) <= (1 if is_mixed else 0.5)


def test_a_start_image_adds_no_frame_and_until_ends_a_shot_on_the_clock(made):
    shots = ["A hill.", *[{"prompt": "A pond.", "seconds": 2.4, "image": 1}] * 10, {"prompt": "End.", "until": "0:30"}]
    frames = [timing.frames for timing in made(*shots).timings.values()]
    assert (sum(frames[1:11]), sum(frames)) == (576, 720)


def test_in_three_minutes_of_odd_shots_cuts_and_track_keep_time_and_memory_is_flat(made, store, tmp_path):
    track = write_track(tmp_path / "song.wav", 181)
    lengths = [round(2.4 + 0.7 * np.sin(number * 1.7), 3) for number in range(75)]
    shots = [{"prompt": f"Shot {n}.", "seconds": seconds, "references": False} for n, seconds in enumerate(lengths)]
    whole = made(*shots, soundtrack="song.wav", painter=Painter())
    film = whole.film_of({card.number: card.keyed for card in run(whole)})
    rendered = [keyed.shot for keyed in film.shots]
    assert np.abs(np.array(cuts(rendered, Fraction(24))[1:]) - 24 * np.cumsum(lengths)).max() <= 0.5 + 1e-6
    tracemalloc.start()
    files = Delivery("prores").write(store, rendered, film_format(rendered), tmp_path / "film", track=film.soundtrack)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    heard = np.concatenate(list(sound.from_file(files["video"])))
    assert np.array_equal(heard, track[: len(heard)]) and len(heard) == 2000 * sum(shot.frames for shot in rendered)
    assert peak < track.nbytes / 2


def test_each_chunk_gets_its_own_slice_of_the_track_and_an_edit_samples_only_the_shots_under_it(made, tmp_path):
    track, talker = write_track(tmp_path / "song.wav", 5), Talker()
    shots = [{"prompt": f"Shot {n}.", "seconds": 1.5, "references": False} for n in range(4)]
    list(run(made(*shots, soundtrack="song.wav", painter=talker)))
    ((frame, waveform),) = talker.jobs[3].sound_guides(overlap=4, length=28)  # shot 2's second chunk
    assert frame == 0 and np.array_equal(waveform.T * 2**15, track[(36 + 20) * 2000 : 72 * 2000])
    assert talker.jobs[-1].sound_guides(overlap=4, length=28) == []  # the track has ended
    write_track(tmp_path / "song.wav", 5, louder=slice(80_000, 150_000))
    assert resampled(run(made(*shots, soundtrack="song.wav"))) == [2, 3]


def test_the_timeline_has_the_track_and_handles_and_a_saved_film_keeps_the_track(made, store, tmp_path):
    track = write_track(tmp_path / "song.wav", 2)
    whole = made("A hill.", "A pond.", soundtrack="song.wav")
    save_film(store, whole.film_of({card.number: card.keyed for card in run(whole)}), tmp_path / "elsewhere" / "film")
    usage(store, 0, remove=True)
    other = Store(tmp_path / "other")
    film = load_film(other, chosen_manifest(tmp_path / "elsewhere" / "film"))
    shots = [keyed.shot for keyed in film.shots]
    files = Delivery(timeline=True).write(other, shots, film_format(shots), tmp_path / "film", track=film.soundtrack)
    pictures, own_sound, recording = otio.adapters.read_from_file(str(files["otio"])).tracks
    assert (own_sound.enabled, recording.enabled, recording[0].duration().value) == (False, True, 24)
    assert np.array_equal(np.concatenate(list(sound.read(files["otio"].with_name("soundtrack.wav")))), track[:48000])
    assert (pictures[0].duration().value, pictures[0].available_range().duration.value) == (12, 24)
    with av.open(files["otio"].with_name(pictures[0].name)) as clip:
        assert len(list(clip.decode(video=0))) == 24


def test_footage_in_a_script_is_cut_from_its_in_point_and_later_shots_draw_on_it(made, store, tmp_path):
    pictures = [np.full((16, 32, 3), (200, 10 * number, 0), np.uint8) for number in range(20)]
    video.write(tmp_path / "logo.mkv", pictures, Fraction(10), video.LOSSLESS)
    cut, rest, last = run(
        made({"video": "logo.mkv", "in": 0.5, "seconds": 0.3}, {"video": "logo.mkv", "in": "0:01.8"}, "@r hops.")
    )
    assert [[picture[0, 0, 1] for picture in store.frames(card.keyed.shot)] for card in (cut, rest)] == [
        [50, 60, 70],
        [180, 190],
    ]
    assert (cut.state, cut.sampled, last.slots[0][0].reference.shot) == ("footage", 0, 1)
    with pytest.raises(FilmWeaverError, match=r"logo\.mkv has 0\.5 s from 1\.5 s"):
        run(made({"video": "logo.mkv", "in": 1.5, "seconds": 3}))


def test_models_are_swapped_as_seldom_as_the_shots_allow_and_the_film_is_the_same(made, store, tmp_path_factory):
    def shot(prompt, model="", **keys):
        return {"prompt": prompt, "model": model, "new_scene": True} | keys

    shots = [shot("@r sits."), shot("@tom sits.", "B"), shot("@r hops."), shot("@tom hops.", "b"), shot("@tom naps.")]
    others = {"b": Model(Talker("b", fps=16))}
    cards = list(run(made(*shots, others=others)))
    assert [card.number for card in cards] == [1, 3, 2, 4, 5]
    assert len(list(groupby(card.planned.model.lower() for card in cards))) == 3
    in_order = replace(made(*shots, others=others), store=Store(tmp_path_factory.mktemp("in order")))
    one_by_one = {card.number: card.keyed for last in range(1, 6) for card in run(in_order, until=last)}
    assert one_by_one == {card.number: card.keyed for card in cards}
    shots[2]["model"] = "b"
    assert resampled(run(made(*shots, others=others))) == [3]


def test_a_dry_run_samples_nothing_and_says_what_a_run_then_does(made, store):
    talker, images = Talker(), {"a.png": store.put_image(np.zeros((16, 16, 3), np.uint8))}
    shots = "@r sits.", {"prompt": "@r hops.", "seconds": 1.5, "image": "a.png", "lines": {"r": "Hop."}}
    first, second = rehearse(made(*shots, painter=talker, images=images))
    assert not talker.jobs and (first.chunks, first.seconds, second.awaited) == ([24], None, [1])
    assert second.stills == [images["a.png"]]
    list(run(made(*shots, painter=talker, images=images), until=1))
    first, second = rehearse(made(*shots, painter=talker, images=images))
    assert (first.state, first.chunks, second.awaited) == ("rendered", [], []) and second.seconds > 0
    _, card = run(made(*shots, painter=talker, images=images))
    assert second.sent == card.take.sent and second.chunks == [job.frames for job in talker.jobs[1:]]


def sized(trained=range(8, 25, 4), tail=0):
    return Talker(trained_frames=trained, blurred_tail=tail)


@given(st.integers(1, 300), st.sampled_from([0, 4]))
def test_a_shot_takes_the_fewest_clips_and_the_shortest_that_cover_it_evenly(frames, tail):
    lengths = chunk_lengths(sized(tail=tail), 0, frames, 0)
    *_, reached = accumulate([-tail * (len(lengths) - 1), *lengths])
    assert min(lengths) >= 8 and frames <= reached and (reached - frames < 4 or lengths[-1] == 8)
    assert frames > 24 * (len(lengths) - 1) - tail * max(len(lengths) - 2, 0)
    assert len(lengths) == 1 or (len(set(lengths[:-1])) == 1 and frames > (lengths[0] - 4 - tail) * len(lengths) + tail)


def test_a_blurred_tail_is_dropped_before_a_shot_goes_on_and_kept_at_its_end(store):
    model = Model(sized(tail=4))
    opening = render(model, store, Request("red", 1)).shot
    longer = render(model, store, Request("red", 1.5, temporal_cache=TemporalCache(opening))).shot
    assert [(chunk.frames, chunk.dropped) for chunk in longer.chunks] == [(20, 4), (20, 4), (20, 0)]
    assert [job.past_frames for job in model.backbone.jobs] == [0, 20, 40]
    pictures = list(store.frames(longer))
    assert len(pictures) == 60 and np.array_equal(pictures[:20], list(store.frames(opening))[:20])
