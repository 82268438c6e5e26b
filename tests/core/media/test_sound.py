from fractions import Fraction
from random import Random

import av
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fw_core.export.joining import export, film_format
from fw_core.media import sound, video
from fw_core.media.video_file import VideoFile
from fw_core.store.footage import as_shot, store_file, store_frames
from tests.core.media.test_video import RATES


def beep(rate, seconds, at=0.0, channels=2):
    """Silence, with 10 ms of tone from `at`."""
    time = torch.arange(round(rate * seconds)) / rate - at
    return (0.8 * torch.cos(time * 2 * torch.pi * 1000) * ((time >= 0) & (time < 0.01))).expand(channels, -1), rate


def track(path):
    return sound.from_video(VideoFile(path), 0, 10**8)


def onsets(blocks):
    loud = np.flatnonzero(np.abs(np.concatenate(list(blocks))[:, 0]) > 6000)
    return loud[np.diff(loud, prepend=-9999) > 1000] / 48000


@pytest.mark.parametrize("kind", video.DELIVERY)
def test_sound_is_within_a_frame_of_the_picture_at_every_cut_of_100_mixed_shots(store, tmp_path, kind):
    rng, shots = Random(0), []
    for number in range(100):
        frames, fps = rng.randint(7, 19), rng.choice(RATES)
        # Every fifth is silent, and the others' sound is too long or too short, as models give it.
        waveform = beep(rng.choice([16000, 32000, 44100]), float(frames / fps) + rng.uniform(-0.05, 0.05))
        pictures = torch.full((frames, 16, 16, 3), float(number % 2))
        shots.append(as_shot(store, store_frames(store, pictures, fps, waveform if number % 5 else None)))
    export(store, shots, tmp_path / "film", kind, video_format=film_format(shots, fps=24))

    white = np.array([picture[8, 8, 0] > 128 for picture in video.read_clip(tmp_path / "film")])
    cuts = np.flatnonzero(np.diff(white, prepend=True)) / 24
    errors = np.abs(onsets(track(tmp_path / "film")) - [cuts[number] for number in range(100) if number % 5])
    print("worst error in ms", errors.max() * 1000)
    assert len(cuts) == 100 and errors.max() < 1 / 24


def test_a_film_with_no_sound_has_no_sound_track(store, tmp_path):
    export(store, [as_shot(store, store_frames(store, torch.zeros(4, 16, 16, 3), Fraction(24)))], tmp_path / "film")
    with av.open(tmp_path / "film") as container:
        assert not container.streams.audio


@pytest.mark.parametrize("channels", [1, 2, 6])
def test_a_files_sound_stays_in_step_through_a_trim(store, tmp_path, channels):
    pictures = np.zeros((48, 16, 16, 3), np.uint8)
    blocks = sound.from_waveform(*beep(44100, 2, at=1.25, channels=channels))
    video.write(tmp_path / "silent", pictures, Fraction(24), video.DELIVERY["mp4"])
    video.join(tmp_path / "clip.mp4", [tmp_path / "silent"], Fraction(24), video.DELIVERY["mp4"], blocks)
    shot = as_shot(store, store_file(store, tmp_path / "clip.mp4", 0.5, 1.0))
    assert onsets(store.sound(shot)) == pytest.approx([0.75], abs=0.003)
    assert sum(map(len, store.sound(shot))) == 48000


@given(st.lists(st.integers(0, 70000), max_size=4), st.integers(0, 150000))
def test_fitted_sound_is_the_same_sound_at_exactly_the_length(lengths, count):
    blocks = [np.full((length, 2), index + 1, np.int16) for index, length in enumerate(lengths)]
    nothing = np.zeros((count, 2), np.int16)
    assert np.array_equal(
        np.concatenate([nothing[:0], *sound.fitted(blocks, count)]), np.concatenate([*blocks, nothing])[:count]
    )
