from fractions import Fraction

import numpy as np
import pytest
import torch

from fw_core import extras
from fw_core.errors import FilmWeaverError
from fw_core.media import splitting, video
from fw_core.retrieval.importing import split_footage
from fw_core.store.footage import store_frames
from tools.paths import PACK
from tools.sample_videos import sample_video


def bounds(path):
    fps = video.probe(path)[0].fps
    return splitting.shot_bounds(video.read_at(path, fps, side=splitting.SIDE), fps)


def view(seed, frames):
    blocks = np.random.default_rng(seed).uniform(0.2, 0.9, (6, 8, 3))
    return torch.tensor(blocks.repeat(8, 0).repeat(8, 1)).float().expand(frames, -1, -1, -1)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("bikes", [0, 30, 76, 137, 187, 242, 250]), ("bigbuckbunny", [0, 132]), ("carphone_pristine", [0, 120])],
)
def test_the_known_cuts_are_found_and_no_others(name, expected):
    assert bounds(sample_video(name)) == expected


@pytest.mark.parametrize(
    ("name", "cuts"), [("pyscenedetect/fades", [84, 167]), ("pyscenedetect/counter", []), ("sintel", [51])]
)
def test_the_known_fades_are_found_and_no_others(name, cuts):
    path = PACK.parent / "shared" / "data" / "video" / f"{name}.mp4"
    assert bounds(path if path.exists() else pytest.skip(f"{name} is not beside the pack"))[1:-1] == cuts


def test_footage_is_parted_at_a_cut_and_a_fade_but_not_at_a_light_and_loses_nothing(store):
    ramp = torch.linspace(0, 1, 9).view(-1, 1, 1, 1)
    parts = [view(0, 9) * ramp, view(0, 15), view(1, 12), view(1, 12) * 0.4, view(1, 9) * 0.4 * ramp.flip(0)]
    frames = torch.cat([*parts, view(2, 9) * ramp, view(2, 12)])
    waveform = torch.linspace(-1, 1, len(frames) * 2000)[None]
    footage = store_frames(store, frames, Fraction(24), (waveform, 48000))
    split = split_footage(store, footage)
    shots = [keyed.shot for keyed in split]
    assert [shot.frames for shot in shots] == pytest.approx([24, 33, 21], abs=1) and shots[0].frames == 24
    assert np.array_equal([f for shot in shots for f in store.frames(shot)], (frames * 255).round())
    sound = np.concatenate([block for shot in shots for block in store.sound(shot)])
    assert len(sound) == waveform.numel() and (np.diff(sound[:, 0]) >= 0).all()
    for keyed in split:
        for number, image in keyed.keyframes:
            assert np.array_equal(store.image(image), next(store.frames(keyed.shot, number)))
    store.image_path(split[1].keyframes[0][1]).unlink()
    assert split_footage(store, footage) == split and store.has("images", split[1].keyframes[0][1])


def test_a_missing_splitter_names_the_install_that_leaves_opencv_alone(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(FilmWeaverError, match="pip install --no-deps scenedetect-headless"):
        splitting.require_splitter()
