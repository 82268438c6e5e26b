"""Footage is read from the user's own file, from any point in it, and exactly."""

from fractions import Fraction
from itertools import pairwise
from random import Random

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fw_core.errors import FilmWeaverError
from fw_core.export.joining import preview
from fw_core.film.caches import TemporalCache
from fw_core.film.film import Film
from fw_core.media import video, video_file
from fw_core.media.timing import nominal_rate
from fw_core.media.video_file import VideoFile
from fw_core.retrieval.importing import split_footage
from fw_core.retrieval.keyframes import with_keyframes
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.script.production import ids_of
from fw_core.store.footage import as_shot, store_file
from fw_core.store.pruning import usage
from fw_core.store.saved import chosen_manifest, load_film, save_film
from fw_core.store.store import Store
from tests.painter import Painter

X264 = "keyint=12:scenecut=0:bframes=3:b-adapt=0"
OPEN_GOP = {"x264-params": f"{X264}:open-gop=1"}
MPEG = {"g": "12", "bf": "2", "sc_threshold": "1000000000", "qmax": "4"}
KINDS = {
    "closed.mp4": ("libx264", {"x264-params": X264}),
    "open.mp4": ("libx264", OPEN_GOP),
    "open.mkv": ("libx264", OPEN_GOP),
    "open.ts": ("libx264", OPEN_GOP),
    "open.flv": ("libx264", OPEN_GOP),
    "refresh.mp4": ("libx264", {"x264-params": "keyint=12:scenecut=0:intra-refresh=1"}),
    "hevc.mov": ("libx265", {"x265-params": "keyint=12:min-keyint=12:scenecut=0:log-level=none:pools=1"}),
    "vp9.webm": ("libvpx-vp9", {"g": "12", "cpu-used": "8"}),
    "mpeg2.mpg": ("mpeg2video", MPEG),
    "interlaced.ts": ("mpeg2video", MPEG | {"flags": "+ildct+ilme"}),
    "mpeg4.avi": ("mpeg4", MPEG),
    "h264.avi": ("libx264", OPEN_GOP),
    "raw.h264": ("libx264", OPEN_GOP),
}


def numbered(number):
    """A picture that shows its number in binary, over a ground that moves."""
    picture = np.repeat((number >> np.arange(10) & 1) * 160 + 40, 16)[None].repeat(48, 0)
    picture[32:] = (np.arange(160) + 3 * number) % 64 * 4
    return picture[..., None].repeat(3, 2).astype(np.uint8)


def numbers(pictures):
    return [int((picture[16, 8::16, 0] > 120) @ (1 << np.arange(10))) for picture in pictures]


def write(path, stamps, codec="libx264", options=OPEN_GOP, rate=25, first=0):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate, dict(options), width=160, height=48, pix_fmt="yuv420p")
        for number, stamp in enumerate(stamps, first):
            frame = av.VideoFrame.from_ndarray(numbered(number), "rgb24")
            frame.pts = stamp
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("name", KINDS)
def test_a_frame_is_the_same_whether_it_is_sought_or_reached(store, tmp_path, name):
    shot = as_shot(store, store_file(store, write(tmp_path / name, range(64), *KINDS[name])))
    whole = list(store.frames(shot))
    assert numbers(whole) == list(range(64)) and shot.format.fps == 25
    for start in range(64):
        assert np.array_equal(next(store.frames(shot, start)), whole[start]), start
    for few in ([3, 17, 18, 62], [10, 22, 47], [1, 58]):
        sought = store.video_file(shot.chunks[0].file).pictures(few, Fraction(25))
        assert np.array_equal(list(sought), [whole[number] for number in few])


@pytest.mark.parametrize("name", ["uneven.mp4", "uneven.mkv", "uneven.ts"])
def test_any_frames_of_a_file_with_an_uneven_rate_and_a_late_start_are_those_on_screen(tmp_path, name):
    rng = Random(0)
    stamps = 250 + np.cumsum(rng.choices([1, 2, 7], [12, 2, 1], k=150))
    file = VideoFile(write(tmp_path / name, stamps.tolist()))
    assert file.format.fps == 25
    for _ in range(20):
        wanted = sorted(rng.sample(range(stamps[-1] - stamps[0] + 1), 5))
        on_screen = np.searchsorted(stamps - stamps[0], wanted, "right") - 1
        assert numbers(file.pictures(wanted, Fraction(25))) == on_screen.tolist()


def test_parts_joined_byte_by_byte_play_one_after_another(store, tmp_path):
    parts = [
        write(tmp_path / "part.ts", range(start, start + 30), first=30 * n).read_bytes()
        for n, start in enumerate([0, 0, 9000])
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    file = VideoFile(tmp_path / "joined.ts")
    assert file.seconds == pytest.approx(3.6)
    assert numbers(file.pictures(range(90), Fraction(25))) == list(range(90))
    assert numbers(file.pictures([50, 85], Fraction(25))) == [50, 85]


def test_frames_that_an_editor_trimmed_away_are_not_shown(store, tmp_path):
    shot = as_shot(store, store_file(store, write(tmp_path / "trimmed.mp4", range(-5, 35))))
    assert numbers(store.frames(shot)) == list(range(5, 40))


def test_reading_from_the_middle_decodes_only_what_is_near(store, tmp_path, monkeypatch):
    shot = as_shot(store, store_file(store, write(tmp_path / "long.mp4", range(1000)), start=30, seconds=0.4))
    decoded, original = [], video_file._TimedFrame
    monkeypatch.setattr(video_file, "_TimedFrame", lambda frame, time: decoded.append(time) or original(frame, time))
    assert numbers(store.frames(shot)) == list(range(750, 760))
    assert 10 <= len(decoded) <= 10 + 12 + 1


@pytest.mark.parametrize("rate", [30, Fraction(30000, 1001), 25, 7], ids=str)
@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_dropped_frame_is_held_and_the_rate_stays(store, tmp_path, suffix, rate):
    path = write(tmp_path / f"phone{suffix}", [*range(20), *range(21, 40)], rate=rate)
    shot = as_shot(store, store_file(store, path))
    assert shot.format.fps == rate and numbers(store.frames(shot)) == [*range(20), *range(19, 39)]


@given(st.sampled_from([Fraction(24), Fraction(30), Fraction(30000, 1001), Fraction(60)]), st.integers(0, 10**6))
def test_the_nominal_rate_outlasts_jitter_and_dropped_frames(rate, seed):
    rng = np.random.default_rng(seed)
    times = (np.arange(3000) + rng.uniform(-0.05, 0.05, 3000)) / float(rate)
    times = times[rng.random(3000) > 0.01]
    average = Fraction((len(times) - 1) / (times[-1] - times[0])).limit_denominator(1001)
    assert nominal_rate(times, [Fraction(600), average], 1 / 90000) == rate


def test_a_phones_clock_that_runs_a_little_fast_gives_the_standard_rate():
    times = np.rint(np.arange(900) / 30.02 * 600) / 600
    assert nominal_rate(times, [Fraction(30), Fraction(3002, 100)], 1 / 600) == 30


def test_an_unusual_rate_that_is_steady_is_kept():
    assert nominal_rate(np.arange(300) / 29.9, [Fraction(299, 10)], 1 / 29900) == Fraction(299, 10)


@pytest.fixture
def three_shots(store, tmp_path):
    """The file, and its shots of 24 frames each."""
    views = np.random.default_rng(0).integers(50, 230, (3, 6, 8, 3), np.uint8).repeat(8, 1).repeat(8, 2)
    video.write(tmp_path / "three.mp4", views.repeat(24, 0), Fraction(24), video.DELIVERY["mp4"])
    return tmp_path / "three.mp4", split_footage(store, store_file(store, tmp_path / "three.mp4"))


def test_an_import_stores_only_the_file_and_keyframes(store, three_shots):
    path, shots = three_shots
    (copy,) = store.root.glob("clips/*/*")
    assert [keyed.shot.frames for keyed in shots] == [24] * 3 and copy.read_bytes()[:-32] == path.read_bytes()
    assert {folder.name for folder in store.root.iterdir()} == {"store.json", "clips", "images", "tensors"}


def test_shots_of_one_file_and_one_length_share_no_result(store, three_shots):
    _, shots = three_shots

    def continued(shot):
        return render(Model(Painter()), store, Request("red", 0.5, 0, temporal_cache=TemporalCache.of_shot(shot))).shot

    for one, other in pairwise(keyed.shot for keyed in shots):
        assert preview(store, one).read_bytes() != preview(store, other).read_bytes()
        assert with_keyframes(store, one).keyframes != with_keyframes(store, other).keyframes
        assert continued(one).chunks[1].latents != continued(other).chunks[1].latents
    assert len(set(ids_of(Film(tuple(shots))))) == 3
    middle = continued(shots[1].shot)
    assert middle.chunks[0].frames / middle.format.fps == 1


def test_a_saved_film_keeps_its_footage_through_pruning_and_moving(store, tmp_path, three_shots):
    path, shots = three_shots
    expected = list(video.read_clip(path))[24:48]
    path.unlink()
    save_film(store, Film((shots[1],)), tmp_path / "films" / "one")
    usage(store, 0, remove=True)
    elsewhere = Store(tmp_path / "elsewhere")
    loaded = load_film(elsewhere, chosen_manifest(tmp_path / "films" / "one")).shot(1)
    assert loaded == shots[1]
    assert np.array_equal(list(store.frames(loaded.shot)), expected)
    assert np.array_equal(list(elsewhere.frames(loaded.shot)), expected)


def test_a_damaged_copy_is_noticed_and_made_again(store, three_shots):
    path, shots = three_shots
    (copy,) = store.root.glob("clips/*/*")
    copy.write_bytes(bytes(100) + copy.read_bytes()[100:])
    with pytest.raises(FilmWeaverError, match="deleted or damaged"):
        next(store.frames(shots[0].shot))
    assert split_footage(store, store_file(store, path)) == shots
