"""A file's sound stays with its picture, and a film's sound has no click at a cut."""

from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
import pytest
import torch
from av.stream import Disposition
from hypothesis import given
from hypothesis import strategies as st

from fw_core.export.delivery import Delivery
from fw_core.export.joining import export, film_format
from fw_core.export.soundtrack import without_clicks
from fw_core.media.sound import parted
from fw_core.sampling.past import Past
from fw_core.store.footage import as_shot, excerpt_shot, store_file, store_frames
from tests.core.media.test_sound import onsets, track
from tools.footage_measures import sharpest_bend


def beeps(time):
    """One at the middle of each second."""
    return 0.8 * np.cos(2000 * np.pi * time) * (np.abs(time % 1 - 0.505) <= 0.005)


def tone(time):
    return 0.5 * np.cos(2 * np.pi * 220.3 * time)


def write(path, seconds, waves=(beeps,), codec="aac", rate=48000, layout="stereo", lost=(), default=0, start=0):
    """A black video at 25 fps with a track for each wave. The sound's packets in the range `lost` are left out."""
    with av.open(path, "w") as container:
        picture = container.add_stream("libx264", 25, {"g": "10"}, width=16, height=16, pix_fmt="yuv420p")
        tracks = [container.add_stream(codec, rate, layout=layout) for _ in waves]
        for number, stream in enumerate(tracks):
            stream.disposition = Disposition.default.value * (number == default)
        for index in range(25 * seconds):
            frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), "rgb24")
            frame.pts = 25 * start + index
            container.mux(picture.encode(frame))
        container.mux(picture.encode())
        for stream, wave in zip(tracks, waves, strict=True):
            channels = stream.codec_context.channels
            planes = np.tile(wave(np.arange(rate * seconds) / rate), (channels, 1)).astype(np.float32)
            packets = []
            for first in range(0, rate * seconds, rate):  # an encoder may refuse one long frame
                frame = av.AudioFrame.from_ndarray(planes[:, first : first + rate].copy(), "fltp", layout)
                frame.sample_rate, frame.pts, frame.time_base = rate, rate * start + first, Fraction(1, rate)
                packets += stream.encode(frame)
            packets += stream.encode()
            container.mux([packet for index, packet in enumerate(packets) if index not in lost])
    return path


def samples(path):
    return np.concatenate(list(track(path)))


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [
        ("a.mp4", "aac", 44100),
        ("a.mkv", "aac", 44100),
        ("a.ts", "aac", 48000),
        ("b.mkv", "libopus", 48000),
        ("c.mkv", "libmp3lame", 48000),  # PyAV 19.2 cannot finish writing an MP3 at 44,100 Hz
    ],
)
def test_sound_stays_in_step_after_a_dropout_and_from_any_start(store, tmp_path, name, codec, rate):
    path = write(tmp_path / name, 8, codec=codec, rate=rate, lost=range(30, 50))
    for start in (0, 0.8, 3.2, 6):
        heard = onsets(store.sound(as_shot(store, store_file(store, path, start)))) + start
        # MPEG-TS cannot say that the encoder's first samples are not to be played, but times them early.
        assert heard == pytest.approx([second + 0.5 for second in range(8) if second + 0.5 > start], abs=0.002)


def test_sound_stays_in_step_through_parts_that_each_run_over(store, tmp_path):
    with av.open(write(tmp_path / "part.mp4", 1)) as part, av.open(tmp_path / "joined.mkv", "w") as joined:
        streams = [joined.add_stream_from_template(stream) for stream in part.streams]
        for second in range(20):
            with av.open(tmp_path / "part.mp4") as again:
                for packet in again.demux():
                    if packet.size and (packet.stream.type == "video" or packet.pts >= 0):
                        shift = round((second + 1) / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = streams[packet.stream.index]
                        joined.mux(packet)
    shot = as_shot(store, store_file(store, tmp_path / "joined.mkv"))
    assert onsets(store.sound(shot)) == pytest.approx(np.arange(20) + 0.5, abs=1 / 60)


@pytest.mark.parametrize("starts", [(1, 3, 5), (1, 1, 1)], ids=["one clock", "a clock each"])
def test_sound_that_changes_its_rate_and_channels_is_read(store, tmp_path, starts):
    kinds = [(44100, "stereo"), (48000, "mono"), (32000, "stereo")]
    parts = [
        write(tmp_path / "part.ts", 2, rate=rate, layout=layout, start=start).read_bytes()
        for (rate, layout), start in zip(kinds, starts, strict=True)
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    shot = as_shot(store, store_file(store, tmp_path / "joined.ts"))
    assert onsets(store.sound(shot)) == pytest.approx(np.arange(6) + 0.5, abs=1 / 60)


@pytest.mark.parametrize("name", ["two.mp4", "two.mkv"])
def test_the_default_track_is_the_one_heard(store, tmp_path, name):
    shot = as_shot(store, store_file(store, write(tmp_path / name, 2, (tone, beeps), default=1)))
    assert onsets(store.sound(shot)) == pytest.approx([0.5, 1.5], abs=0.002)


def test_a_backbone_hears_the_end_of_the_footage_that_it_continues(store, tmp_path):
    shot = as_shot(store, store_file(store, write(tmp_path / "a.mp4", 2)))
    heard = Past(store, shot).sound(20).T.numpy() * 2**15
    assert onsets([heard]) == pytest.approx([0.3], abs=0.002)


def delivered(store, shots, stem, fps=0):
    """The sound of the film, and of the editor's clips played in order."""
    files = Delivery("prores", timeline=True).write(store, shots, film_format(shots, fps=fps), stem)
    clips = sorted(files["otio"].parent.glob("shot_*"))
    return samples(files["video"]), np.concatenate([samples(clip) for clip in clips])


def test_a_hard_cut_has_no_click_and_shifts_nothing(store, tmp_path):
    shot = as_shot(store, store_file(store, write(tmp_path / "tone.mov", 1, (tone,), "pcm_s16le")))
    plain = np.concatenate([*store.sound(shot)] * 3)
    assert sharpest_bend(plain) > 100 * sharpest_bend(plain[:48000])
    for heard in delivered(store, [shot] * 3, tmp_path / "film"):
        assert sharpest_bend(heard) < 1.2 * sharpest_bend(plain[:48000])
        changed = np.flatnonzero((heard != plain).any(1))
        assert np.abs(changed[:, None] - [48000, 96000]).min(1).max() <= 240


def test_sound_that_stops_just_short_of_a_cut_or_at_a_silent_shot_has_no_click(store, tmp_path):
    def shot(count):
        waveform = torch.tensor(tone(np.arange(count) / 48000))[None], 48000
        return as_shot(store, store_frames(store, torch.zeros(12, 16, 16, 3), Fraction(24), waveform))

    export(store, [shot(23000), shot(24000), shot(0), shot(24000)], tmp_path / "film.mov", "prores")
    assert sharpest_bend(samples(tmp_path / "film.mov")) < 1.2 * sharpest_bend(next(store.sound(shot(24000))))


@pytest.mark.parametrize("fps", [0, 24])
def test_footage_that_runs_on_across_its_cuts_keeps_every_sample(store, tmp_path, fps):
    def drums(time):  # a hit on each cut
        return tone(time) / 4 + 0.7 * np.exp(-40 * ((time + 1e-9) % 0.68))

    footage = store_file(store, write(tmp_path / "music.mkv", 3, (drums,), "pcm_s16le", 44100))
    whole = as_shot(store, footage)
    shots = [excerpt_shot(footage, whole.format, range(*ends)) for ends in pairwise([0, 17, 34, 75])]
    for heard in delivered(store, shots, tmp_path / "film", fps):
        assert np.array_equal(heard, np.concatenate(list(store.sound(whole))))


def in_blocks(sound, rng):
    return np.split(sound, np.sort(rng.integers(0, len(sound), 9)))


@given(st.integers(0, 10**6))
def test_sound_that_is_continuous_is_never_dented(seed):
    rng = np.random.default_rng(seed)
    waves = np.sin(np.arange(60000)[:, None, None] * rng.uniform(0.005, 0.6, (2, 3)) + rng.uniform(0, 6, (2, 3)))
    sound = (waves.sum(2) * rng.uniform(10, 9000) + rng.normal(0, rng.uniform(0, 300), (60000, 2))).astype(np.int16)
    cuts = rng.integers(1000, 59000, 4).tolist()
    assert np.array_equal(np.concatenate(list(without_clicks(in_blocks(sound, rng), cuts))), sound)


@given(st.integers(0, 10**6))
def test_no_break_in_a_tone_is_left_however_the_sound_comes_in_blocks(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(400, 30000, 5)
    parts = [tone(np.arange(length) / 48000 + rng.random()) * rng.uniform(2000, 60000) for length in lengths]
    sound = np.concatenate(parts)[:, None].repeat(2, 1).astype(np.int16)
    heard = np.concatenate(list(without_clicks(in_blocks(sound, rng), np.cumsum(lengths)[:-1].tolist())))
    assert len(heard) == len(sound) and sharpest_bend(heard) < 60 / 2**15


@given(st.integers(0, 10**6))
def test_parted_sound_is_the_same_sound_even_if_a_part_is_passed_over(seed):
    rng = np.random.default_rng(seed)
    sound = np.arange(200, dtype=np.int16).reshape(-1, 2)
    stops = np.sort(rng.integers(0, 101, 5)).tolist()
    for part, ends in zip(parted(in_blocks(sound, rng), stops), pairwise([0, *stops]), strict=True):
        if rng.random() < 0.7:
            assert np.array_equal(np.concatenate([sound[:0], *part]), sound[slice(*ends)])
