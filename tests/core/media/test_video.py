from fractions import Fraction
from itertools import accumulate

import av
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fw_core.errors import FilmWeaverError
from fw_core.export.joining import cuts, export, film_format
from fw_core.film.shot import Format, Shot
from fw_core.media import video
from fw_core.media.pictures import contain, from_floats, open_picture
from fw_core.store.footage import as_shot, store_file, store_frames

COLOURS = np.array(
    [[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0], [200, 150, 120], [128] * 3, [0] * 3, [255] * 3]
)
BARS = np.repeat(np.repeat(COLOURS[None], 32, 0), 32, 1).astype(np.uint8)
RATES = [Fraction(16), Fraction(24), Fraction(25), Fraction(30000, 1001), Fraction(60)]


def counting(store, frames, fps, size=(16, 16), first=0):
    greys = (first + torch.arange(frames)) / 255
    return store_frames(store, greys.view(-1, 1, 1, 1).expand(-1, size[1], size[0], 3), Fraction(fps))


def greys(pictures):
    return [int(picture[len(picture) // 2, picture.shape[1] // 2, 0]) for picture in pictures]


@pytest.mark.parametrize("kind", video.DELIVERY)
def test_delivered_video_is_bt709_and_says_so(tmp_path, kind):
    video.write(tmp_path / "bars", [BARS] * 3, Fraction(24), video.DELIVERY[kind])
    with av.open(tmp_path / "bars") as container:
        frame, context = next(container.decode(video=0)), container.streams.video[0].codec_context
        assert (context.colorspace, context.color_primaries, context.color_trc, context.color_range) == (1, 1, 1, 1)
        assert bytes(frame.reformat(format="yuv420p").planes[0])[0] == pytest.approx(
            63, abs=1
        )  # red's luma; BT.601 gives 81
    assert np.abs(next(video.read_clip(tmp_path / "bars"))[16, 16::32] - COLOURS).max() <= 2


@pytest.mark.parametrize("size", [(1, 1), (33, 17), (64, 48)])
def test_stored_video_is_lossless(tmp_path, size):
    noise = np.random.default_rng(0).integers(256, size=(3, *size, 3), dtype=np.uint8)
    video.write(tmp_path / "noise", noise, Fraction(24), video.LOSSLESS)
    assert np.array_equal(list(video.read_clip(tmp_path / "noise")), noise)


@pytest.mark.parametrize("fps", RATES, ids=str)
def test_footage_keeps_its_duration_at_another_rate_and_every_frame_at_its_own(store, fps):
    footage = counting(store, round(fps * 2), fps)
    assert as_shot(store, footage, Format(16, 16, Fraction(24))).frames == 48
    own = as_shot(store, footage)
    assert (own.format.fps, greys(store.frames(own))) == (fps, list(range(round(fps * 2))))


def test_a_variable_rate_and_a_late_start_are_read_by_time(tmp_path):
    with av.open(tmp_path / "uneven.mkv", "w") as container:
        stream = container.add_stream("ffv1", 10, width=16, height=16, pix_fmt="bgr0")
        for grey, tenth in enumerate([20, 21, 25, 26]):
            frame = av.VideoFrame.from_ndarray(np.full((16, 16, 3), grey, np.uint8), "rgb24")
            frame.pts = tenth
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert greys(video.read_at(tmp_path / "uneven.mkv", Fraction(10))) == [0, 1, 1, 1, 1, 2, 3]


def test_a_trim_is_honoured(store):
    path = store.clip_path(counting(store, 40, 10).clip)
    assert greys(store.frames(as_shot(store, store_file(store, path, 1.0, 0.5)))) == [10, 11, 12, 13, 14]
    with pytest.raises(FilmWeaverError, match="past its end"):
        as_shot(store, store_file(store, path, 9.0))


def test_a_file_that_is_no_video_is_refused(store, tmp_path):
    (tmp_path / "clip.mp4").write_text("not a video")
    with pytest.raises(FilmWeaverError, match="damaged or of an unknown kind"):
        store_file(store, tmp_path / "clip.mp4")


def test_export_keeps_each_shots_length_and_blends_nothing(store, tmp_path):
    dark, bright = counting(store, 24, 24, (33, 17)), counting(store, 15, 30, (16, 48), first=220)
    assert export(store, [as_shot(store, dark), as_shot(store, bright)], tmp_path / "film.mp4") == 36
    assert video.probe(tmp_path / "film.mp4") == (Format(34, 18, Fraction(24)), 1.5)
    seen = greys(video.read_clip(tmp_path / "film.mp4"))
    assert seen[:24] == pytest.approx(range(24), abs=3)
    assert len(seen) == 36 and min(seen[24:]) > 210


@given(st.lists(st.tuples(st.integers(1, 500), st.sampled_from(RATES)), min_size=1, max_size=100))
def test_no_cut_is_more_than_half_a_frame_from_its_true_time(lengths):
    starts = cuts([Shot(Format(16, 16, fps), (), frames) for frames, fps in lengths], Fraction(24))
    true_times = accumulate(frames / float(fps) for frames, fps in lengths)
    assert starts[1:] == pytest.approx([time * 24 for time in true_times], abs=0.5001)


def test_images_are_read_upright_at_any_depth_and_on_white(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (4, 2)).save(tmp_path / "turned.jpg", exif=exif)
    Image.fromarray(np.full((2, 2), 128 * 257, np.uint16)).save(tmp_path / "deep.png")
    Image.new("RGBA", (2, 2), (9, 9, 9, 0)).save(tmp_path / "clear.png")
    assert open_picture(tmp_path / "turned.jpg").shape == (4, 2, 3)
    assert open_picture(tmp_path / "deep.png")[0, 0].tolist() == [128] * 3
    assert open_picture(tmp_path / "clear.png")[0, 0].tolist() == [255] * 3


@given(*[st.integers(1, 300)] * 4)
def test_any_picture_fits_any_size(height, width, to_height, to_width):
    fitted = contain(from_floats(torch.full((height, width, 1), 0.2)), to_width, to_height)
    assert fitted.shape == (to_height, to_width, 3) and np.unique(fitted).tolist() == [51]


def test_an_export_format_keeps_the_shape_and_knows_ntsc():
    shots = [Shot(Format(832, 480, Fraction(16)), (), 1)]
    assert film_format(shots, height=720, fps=29.97) == Format(1248, 720, Fraction(30000, 1001))
    assert film_format(shots, 100, 100, 24) == Format(100, 100, Fraction(24))
