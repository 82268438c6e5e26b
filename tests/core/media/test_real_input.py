"""Pictures and video as cameras, phones and editors save them."""

from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from fw_core.errors import FilmWeaverError
from fw_core.export.joining import export
from fw_core.media import video
from fw_core.media.pictures import open_picture
from fw_core.store.footage import as_shot, store_file
from tools.footage_measures import measures
from tools.paths import PACK

COLOURS = np.array(
    [[191, 0, 0], [0, 191, 0], [0, 0, 191], [191, 191, 0], [200, 150, 120], [128] * 3, [0] * 3, [255] * 3]
)
# Red's and blue's shares of luma, and FFmpeg's number for the matrix.
MATRICES = {
    "BT.601": (0.299, 0.114, 6),
    "BT.709": (0.2126, 0.0722, 1),
    "BT.2020": (0.2627, 0.0593, 9),
    "untagged": (0.299, 0.114, 2),
}


def bars(matrix, full, depth):
    """A 256x32 frame, worked out from the standards' formulas."""
    red, blue, tag = MATRICES[matrix]
    rgb, scale = COLOURS / 255, 2 ** (depth - 8)
    luma = rgb @ [red, 1 - red - blue, blue]
    chroma = [(rgb[:, 2] - luma) / (2 - 2 * blue), (rgb[:, 0] - luma) / (2 - 2 * red)]
    values = [255 * luma if full else 16 + 219 * luma, *(128 + (255 if full else 224) * part for part in chroma)]
    frame = av.VideoFrame(256, 32, "yuv420p" if depth == 8 else "yuv420p10le")
    for plane, row in zip(frame.planes, values, strict=True):
        levels = np.rint(row * scale).astype(np.uint8 if depth == 8 else "<u2").repeat(plane.width // 8)
        plane.update(np.tile(np.resize(levels, plane.line_size // levels.itemsize), plane.height).tobytes())
    frame.colorspace, frame.color_range = tag, 2 if full else 1
    return frame


def write(path, frames=12, rate=24, matrix="BT.709", full=False, depth=8, start=0, turn=0, layout=None):
    first = bars(matrix, full, depth)
    with av.open(path, "w", options={"movflags": "+faststart"} if path.suffix == ".mp4" else {}) as container:
        stream = container.add_stream("libx264", rate, {"qp": "0"}, width=256, height=32, pix_fmt=first.format.name)
        stream.codec_context.colorspace, stream.codec_context.color_range = first.colorspace, first.color_range
        if turn:
            stream.set_display_rotation(turn)
        track = layout and container.add_stream("aac", 48000, layout=layout)
        for index in range(frames):
            frame = bars(matrix, full, depth)
            frame.pts = start + index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if track:  # speech is in the centre channel alone
            planes = np.zeros((6, round(48000 * frames / rate)), np.float32)
            planes[2] = np.sin(np.arange(planes.shape[1]) / 20) / 2
            sound = av.AudioFrame.from_ndarray(planes, "fltp", layout)
            sound.sample_rate, sound.pts = 48000, 0
            container.mux([*track.encode(sound), *track.encode()])
    return path


def through(store, path):
    shot = as_shot(store, store_file(store, path))
    export(store, [shot], path.with_name("out.mp4"))
    return shot, path.with_name("out.mp4")


@pytest.mark.parametrize("depth", [8, 10])
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("matrix", MATRICES)
def test_colour_bars_return_within_2_of_255(store, tmp_path, matrix, full, depth):
    shot, out = through(store, write(tmp_path / "bars.mp4", 2, matrix=matrix, full=full, depth=depth))
    for picture in (next(store.frames(shot)), next(video.read_clip(out))):
        assert np.abs(picture[16, 16::32] - COLOURS).max() <= 2


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".ts"])
@pytest.mark.parametrize(("frames", "rate", "start"), [(1, 24, 0), (60, Fraction(30000, 1001), 0), (25, 25, 250)])
def test_durations_survive(store, tmp_path, suffix, frames, rate, start):
    shot, out = through(store, write(tmp_path / f"clip{suffix}", frames, rate, start=start))
    assert shot.seconds == Fraction(frames) / rate and not shot.has_audio
    if frames > 1:
        assert shot.format.fps == rate and video.probe(out)[1] == pytest.approx(frames / rate, abs=0.002)


@pytest.mark.parametrize(("turn", "red_at"), [(90, (-1, 0)), (-90, (0, 0)), (180, (0, -1))])
def test_a_phone_clip_is_turned_upright(store, tmp_path, turn, red_at):
    picture = next(store.frames(through(store, write(tmp_path / "phone.mp4", 2, turn=turn))[0]))
    assert picture.shape[:2] == ((32, 256) if turn == 180 else (256, 32))
    assert np.abs(picture[red_at] - COLOURS[0]).max() <= 2


def test_the_centre_channel_of_surround_sound_is_heard_on_both_sides(store, tmp_path):
    shot, _ = through(store, write(tmp_path / "surround.mp4", 24, layout="5.1"))
    samples = np.concatenate(list(store.sound(shot))) / 2**15
    assert len(samples) == 48000 and samples.std(0).min() > 0.08


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
def test_a_file_that_was_cut_short_is_refused(store, tmp_path, suffix):
    path = write(tmp_path / f"clip{suffix}", 240)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    with pytest.raises(FilmWeaverError, match=r"cut short|damaged"):
        store_file(store, path)


@pytest.mark.parametrize(
    ("mode", "colour", "name", "size", "seen"),
    [
        ("L", 90, "a.png", (1, 1), [90] * 3),
        ("LA", (0, 51), "a.png", (33, 7), [204] * 3),
        ("RGBA", (255, 0, 0, 51), "a.webp", (3, 301), [255, 204, 204]),
        ("P", (10, 20, 30), "a.gif", (5, 5), [10, 20, 30]),
        ("CMYK", (0, 255, 255, 0), "a.jpg", (16, 16), [255, 0, 0]),
        ("I;16B", 0x8080, "a.tif", (2, 2), [128] * 3),
        ("RGB", (0, 0, 254), "8K.jpg", (7680, 4320), [0, 0, 254]),
    ],
)
def test_an_image_of_any_kind_is_read_as_it_looks(tmp_path, mode, colour, name, size, seen):
    Image.new(mode, size, colour).save(tmp_path / name, lossless=True)
    picture = open_picture(tmp_path / name)
    assert picture.shape == (size[1], size[0], 3) and picture[0, 0].tolist() == pytest.approx(seen, abs=1)


def test_the_awkward_samples_are_read_as_they_should_be(store):
    folder = PACK.parent / "shared" / "data" / "inputs"
    if not folder.exists():
        pytest.skip("the awkward samples are not beside the pack")
    figures = {name: figure for name, _, figure in measures(folder, store)}
    assert figures.pop("phone_vfr.mp4") == 30
    limits = dict.fromkeys(["audio_gap.mp4", "concat30.mp4", "audio_change.ts"], 40)
    limits |= {"tone.mov": 1.5, "hlg.mov": 3, "pq.mp4": 3, "adobe.jpg": 1.1, "prophoto.jpg": 1.5, "cmyk.jpg": 5.1}
    limits |= {"interlaced.mpg": 0.01, "alpha.webm": 1}
    assert [name for name, limit in limits.items() if figures[name] >= limit] == []
