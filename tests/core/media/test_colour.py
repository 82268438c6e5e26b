"""Pictures look as a player or a viewer shows them, whatever their colour space, fields or alpha."""

import gc
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from av.filter import Graph
from PIL import Image, ImageCms

from fw_core.errors import FilmWeaverError
from fw_core.media import video
from fw_core.media.pictures import open_picture
from fw_core.media.video_file import VideoFile
from fw_core.store.footage import as_shot, store_file
from tests.core.media.test_real_input import COLOURS
from tools.footage_measures import combing, delta_e

BT709_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
BT709_TO_P3 = np.array([[0.82246, 0.17754, 0], [0.03319, 0.96681, 0], [0.01708, 0.07240, 0.91052]])


def pq(nits):
    light = (nits / 10000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * light) / (1 + 2392 / 128 * light)) ** (2523 / 32)


def hlg(nits):
    scene = (nits / 1000) ** (1 / 1.2)
    logarithmic = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithmic)


def write_bars(path, signal, size=(256, 32), shares=(0.2627, 0.0593), **tags):
    """Eight bars of R'G'B' in 0..1, as 10-bit YUV worked out from red's and blue's `shares` of luma."""
    red, blue = shares
    luma = signal @ [red, 1 - red - blue, blue]
    chroma = [(signal[:, 2] - luma) / (2 - 2 * blue), (signal[:, 0] - luma) / (2 - 2 * red)]
    frame = av.VideoFrame(*size, "yuv420p10le")
    for plane, row in zip(frame.planes, [64 + 876 * luma, *(512 + 896 * part for part in chroma)], strict=True):
        levels = np.rint(row).astype("<u2").repeat(plane.width // 8)
        plane.update(np.tile(np.resize(levels, plane.line_size // 2), plane.height).tobytes())
    options = {"qp": "0", "x264-params": ":".join(f"{name}={value}" for name, value in tags.items())}
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 24, options, width=size[0], height=size[1], pix_fmt="yuv420p10le")
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


def first_picture(store, path):
    return next(store.frames(as_shot(store, store_file(store, path))))


def bars_of(picture):
    return picture[16, picture.shape[1] // 16 :: picture.shape[1] // 8]


def write_hdr(path, light, transfer):
    signal = {"smpte2084": pq, "arib-std-b67": hlg}[transfer](203 * light @ BT709_TO_BT2020.T)
    return write_bars(path, signal, colorprim="bt2020", colormatrix="bt2020nc", transfer=transfer)


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_with_white_at_203_nits_looks_like_its_sdr_original(store, tmp_path, transfer):
    path = write_hdr(tmp_path / "hdr.mp4", (COLOURS / 255) ** 2.4, transfer)
    for picture in (first_picture(store, path), next(video.read_at(path, Fraction(24), side=192))):
        assert max(map(delta_e, bars_of(picture), COLOURS)) < 3


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_highlights_are_eased_in_and_not_cut_off(store, tmp_path, transfer):
    light = np.array([0.5, 0.8, 1, 1.2, 1.6, 4.9, 4.9, 4.9])[:, None].repeat(3, 1)
    greys = bars_of(first_picture(store, write_hdr(tmp_path / "hdr.mp4", light, transfer)))[:6, 1].astype(int)
    assert (np.diff(greys) > 0).all() and greys[-1] >= 254


def test_filters_do_not_pile_up_as_hdr_is_read_again_and_again(tmp_path):
    file = VideoFile(write_bars(tmp_path / "hdr.mp4", COLOURS / 255, (1920, 1080), transfer="smpte2084"))
    for _ in range(7):
        next(file.pictures([0], Fraction(24)))
    assert sum(type(found) is Graph for found in gc.get_objects()) <= 3


@pytest.mark.parametrize(("primaries", "matrix"), [("bt2020", BT709_TO_BT2020), ("smpte432", BT709_TO_P3)])
def test_wide_gamut_sdr_keeps_its_colours(store, tmp_path, primaries, matrix):
    signal = ((COLOURS / 255) ** 2.4 @ matrix.T) ** (1 / 2.4)
    path = write_bars(tmp_path / "wide.mp4", signal, colorprim=primaries, colormatrix="bt2020nc", transfer="bt709")
    assert delta_e(255 * signal, COLOURS) > 4 and delta_e(bars_of(first_picture(store, path)), COLOURS) < 1


@pytest.mark.parametrize(
    ("size", "shares", "tags"),
    [
        ((1280, 544), (0.2126, 0.0722), {}),
        ((720, 1280), (0.2126, 0.0722), {}),
        ((1024, 576), (0.299, 0.114), {}),
        ((1280, 720), (0.299, 0.114), {"colormatrix": "smpte170m"}),
    ],
)
def test_untagged_video_is_bt709_only_if_it_is_hd(store, tmp_path, size, shares, tags):
    path = write_bars(tmp_path / "bars.mp4", COLOURS / 255, size, shares, **tags)
    for picture in (first_picture(store, path), next(video.read_at(path, Fraction(24), side=256))):
        assert np.abs(bars_of(picture) - COLOURS).max() <= 2


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_interlaced_video_has_no_combing(store, tmp_path, order):
    with av.open(tmp_path / "bar.mp4", "w") as container:
        options = {"crf": "4", "flags": "+ildct+ilme", "x264-params": f"{order}=1"}
        stream = container.add_stream("libx264", 25, options, width=192, height=64, pix_fmt="yuv420p")
        for index in range(8):
            picture = np.zeros((64, 192, 3), np.uint8)
            for field in (0, 1):
                left = 8 * (2 * index + field)
                picture[field ^ (order == "bff") :: 2, left : left + 24] = 255
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    assert combing(picture) > 0.05
    pictures = list(store.frames(as_shot(store, store_file(store, tmp_path / "bar.mp4"))))
    assert len(pictures) == 8 and max(map(combing, pictures)) < 0.001


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("vp9.webm", "libvpx-vp9", "yuva420p"),
        ("4444.mov", "prores_ks", "yuva444p10le"),
        ("animation.mov", "qtrle", "argb"),
        ("a.apng", "apng", "rgba"),
    ],
)
def test_video_with_alpha_is_shown_on_white(store, tmp_path, name, codec, pixels):
    picture = np.array([[255, 0, 0, 255], [0, 255, 0, 0], [0, 0, 0, 128]], np.uint8).repeat(32, 0)[None].repeat(32, 0)
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream(codec, 10, {"g": "4"}, width=96, height=32, pix_fmt=pixels)
        for _ in range(14):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgba")))
        container.mux(stream.encode())
    shot = as_shot(store, store_file(store, tmp_path / name))
    for start in (0, 13):
        seen = next(store.frames(shot, start))[16, 16::32]
        assert np.abs(seen - np.array([[255, 0, 0], [255] * 3, [127] * 3])).max() <= 4


def test_animated_webp_is_read_or_refused_by_name_as_a_video_and_is_its_first_frame_as_an_image(store, tmp_path):
    first, *others = (Image.new("RGB", (32, 32), (grey,) * 3) for grey in (10, 100, 200))
    first.save(tmp_path / "a.webp", save_all=True, append_images=others, lossless=True, duration=100)
    if "webp_anim" in av.codecs_available:
        shot = as_shot(store, store_file(store, tmp_path / "a.webp"))
        assert ([picture[0, 0, 0] for picture in store.frames(shot)], shot.format.fps) == ([10, 100, 200], 10)
    else:
        with pytest.raises(FilmWeaverError, match="Animated WebP"):
            store_file(store, tmp_path / "a.webp")
    assert open_picture(tmp_path / "a.webp")[0, 0].tolist() == [10] * 3


def swapped_profile():
    """sRGB with its red and blue primaries exchanged."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")


def linear_grey_profile():
    header = bytearray(swapped_profile()[:128])
    header[16:20] = b"GRAY"
    body = struct.pack(">I4sII4sII", 1, b"kTRC", 144, 12, b"curv", 0, 0)
    return struct.pack(">I", 128 + len(body)) + bytes(header[4:]) + body


@pytest.mark.parametrize(
    ("mode", "colour", "name", "profile", "seen"),
    [
        ("RGB", (200, 90, 20), "a.jpg", swapped_profile, [20, 90, 200]),
        ("RGB", (200, 90, 20), "a.tif", swapped_profile, [20, 90, 200]),
        ("P", (200, 90, 20), "a.png", swapped_profile, [20, 90, 200]),
        ("RGBA", (255, 0, 0, 51), "a.webp", swapped_profile, [204, 204, 255]),
        ("L", 128, "a.png", linear_grey_profile, [188] * 3),
        ("I;16", 0x8080, "a.png", linear_grey_profile, [188] * 3),
        ("RGB", (200, 90, 20), "a.png", linear_grey_profile, [200, 90, 20]),
    ],
)
def test_an_images_colour_profile_is_applied_if_it_is_for_that_kind_of_image(
    tmp_path, mode, colour, name, profile, seen
):
    Image.new(mode, (16, 16), colour).save(tmp_path / name, icc_profile=profile(), lossless=True)
    assert open_picture(tmp_path / name)[0, 0].tolist() == pytest.approx(seen, abs=2)


def test_a_damaged_colour_profile_is_named(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png", icc_profile=swapped_profile()[:60])
    with pytest.raises(FilmWeaverError, match="damaged colour profile"):
        open_picture(tmp_path / "a.png")
