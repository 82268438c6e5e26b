"""Decoded video frames as pictures: upright, on white, and in the colours of an ordinary screen."""

from fractions import Fraction
from math import inf
from typing import Any

import av
import numpy as np
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter
from PIL import Image

from fw_core.media.filters import Filter, FilterChain
from fw_core.media.pictures import Picture, on_white

# libswscale's ACCURATE_RND, FULL_CHR_H_INT and FULL_CHR_H_INP. Without them a round trip darkens by 2 of 255.
_ACCURATE = 0x40000 | 0x2000 | 0x4000
EXACT = Interpolation.BICUBIC | _ACCURATE
_SHRINK_FILTER = Interpolation.AREA | _ACCURATE

# FFmpeg's numbers for colour tags, which are those of ITU-T H.273.
_UNTAGGED = 2
_PQ = 16
_HLG = 18
_BT2020 = 9
_DISPLAY_P3 = 12
_MIN_HD_WIDTH = 1280
_MAX_SD_HEIGHT = 576

# The light that a signal X in 0..1 stands for, where 1 is the white of paper: 203 nits in HDR (ITU-R BT.2408).
# The curves are those of BT.1886 and BT.2100. HLG is shown at 1000 nits, with its gamma of 1.2 on each channel.
_GAMMA = 2.4
_SDR_LIGHT = f"pow(X,{_GAMMA})"
_HDR_LIGHT = {
    _PQ: "10000/203*pow(max(pow(X,1/78.84375)-0.8359375,0)/(18.8515625-18.6875*pow(X,1/78.84375)),1/0.1593017578125)",
    _HLG: "1000/203*pow(if(lte(X,0.5),X*X/3,(exp((X-0.55991073)/0.17883277)+0.28466892)/12),1.2)",
}
_HDR_PEAK = 1000 / 203
_KNEE = 0.85  # light below this is kept as it is, and the rest up to the peak is eased into what is left
# Linear RGB in BT.709's primaries, from RGB in wider ones.
_TO_BT709 = {
    _BT2020: "rr=1.6605:rg=-0.5876:rb=-0.0728:gr=-0.1246:gg=1.1329:gb=-0.0083:br=-0.0182:bg=-0.1006:bb=1.1187",
    _DISPLAY_P3: "rr=1.22494:rg=-0.22494:gr=-0.04206:gg=1.04206:br=-0.01964:bg=-0.07864:bb=1.09828",
}


def _curve(formula: str) -> Filter:
    """Applies a formula of X in 0..1 to each channel of 16-bit RGB."""
    level = f"65535*clip({formula.replace('X', '(val/65535)')},0,1)+0.5"
    return "lutrgb", f"r={level}:g={level}:b={level}"


def _to_sdr(transfer: int, primaries: int) -> list[Filter]:
    """Filters from 16-bit RGB to 8-bit BT.709, or none for video that is that already.

    PyAV's wheels have no zscale, and libswscale's own tone mapping shows white as grey.
    """
    gamut = [("colorchannelmixer", _TO_BT709[primaries])] if primaries in _TO_BT709 else []
    encode = [_curve(f"pow(X,1/{_GAMMA})"), ("format", "rgb24")]
    if transfer not in _HDR_LIGHT:
        return [_curve(_SDR_LIGHT), *gamut, *encode] if gamut else []
    return [
        _curve(f"{_HDR_LIGHT[transfer]}/{_HDR_PEAK}"),
        *gamut,
        ("format", "gbrpf32le"),
        ("exposure", f"exposure={np.log2(_HDR_PEAK)}"),
        ("tonemap", f"mobius:param={_KNEE}:peak={_HDR_PEAK}:desat=0"),
        ("format", "gbrp16le"),
        *encode,
    ]


def _source_colour(frame: av.VideoFrame) -> dict[str, Any]:
    """The reformatter's arguments for a frame. Untagged, HD is BT.709 and anything smaller BT.601, as in players."""
    # PyAV 16 heeds a frame's matrix and range only when it is told of a change. RGB itself has no matrix.
    colour: dict[str, Any] = {"src_color_range": frame.color_range, "dst_colorspace": Colorspace.ITU601}
    if frame.colorspace == _UNTAGGED and (frame.width >= _MIN_HD_WIDTH or frame.height > _MAX_SD_HEIGHT):
        colour["src_colorspace"] = Colorspace.ITU709
    return colour


class PictureConverter:
    """Converts one stream's frames to pictures with square pixels, shrunk so that no side is over `side`."""

    def __init__(self, stream: av.VideoStream, side: float = inf) -> None:
        self._aspect = stream.sample_aspect_ratio or Fraction(1)
        self._side = side
        self._filters = _to_sdr(stream.codec_context.color_trc, stream.codec_context.color_primaries)
        self._chains: dict[tuple[int, int], FilterChain[av.VideoFrame]] = {}
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Picture:
        full_width = float(frame.width * self._aspect)
        scale = min(self._side / max(full_width, frame.height), 1)
        size = max(round(full_width * scale), 1), max(round(frame.height * scale), 1)
        interpolation = _SHRINK_FILTER if scale < 1 else EXACT
        if frame.format.has_palette or any(component.is_alpha for component in frame.format.components):
            picture = self._on_white(frame, size)
        else:
            picture = self._opaque(frame, size, interpolation)
        return np.ascontiguousarray(np.rot90(picture, round(frame.rotation / 90)), np.uint8)

    def _opaque(self, frame: av.VideoFrame, size: tuple[int, int], interpolation: int) -> Picture:
        pixel_format = "gbrp16le" if self._filters else "rgb24"
        rgb = self._reformatter.reformat(
            frame, *size, pixel_format, interpolation=interpolation, **_source_colour(frame)
        )
        if self._filters:
            if size not in self._chains:
                self._chains[size] = FilterChain(rgb, self._filters)
            (rgb,) = self._chains[size].push(rgb)
        return np.asarray(rgb.to_ndarray(), np.uint8)

    def _on_white(self, frame: av.VideoFrame, size: tuple[int, int]) -> Picture:
        """Converts a frame with alpha. It is scaled last, so that a hidden colour cannot bleed into what is seen."""
        rgba = self._reformatter.reformat(frame, format="rgba", interpolation=EXACT, **_source_colour(frame))
        image = Image.fromarray(rgba.to_ndarray())
        alpha = image.getchannel("A")
        if self._filters:
            image = Image.fromarray(self._opaque(frame, image.size, EXACT))
        return np.array(on_white(image, alpha).resize(size, Image.Resampling.BICUBIC))
