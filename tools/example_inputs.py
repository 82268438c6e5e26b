"""Draws and synthesises the files that the templates start from, in workflows/inputs."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from fw_core.media import video

_SIDE = 640
_SONG_RATE = 16_000
_BEAT_SECONDS = 0.4
_TUNE = (0, 3, 7, 10, 12, 10, 7, 3)  # semitones above the root of each bar
_ROOTS = (220.0, 174.6, 261.6, 196.0)


def _bottle(ground: tuple[int, int, int], table: tuple[int, int, int]) -> Image.Image:
    """An amber bottle on a table, at twice the size that it is saved at."""
    image = Image.new("RGB", (2 * _SIDE, 2 * _SIDE), ground)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 880, 1280, 1280), table)
    draw.ellipse((440, 960, 880, 1040), tuple(value * 2 // 3 for value in table))
    image = image.filter(ImageFilter.GaussianBlur(14))
    draw = ImageDraw.Draw(image)
    draw.rectangle((595, 350, 685, 500), (150, 80, 18))
    draw.rounded_rectangle((490, 460, 790, 1010), 80, (176, 98, 22))
    draw.rounded_rectangle((520, 520, 545, 950), 12, (226, 160, 78))
    draw.rounded_rectangle((580, 270, 700, 380), 14, (28, 26, 26))
    draw.rectangle((560, 640, 750, 850), (244, 238, 224))
    draw.text((655, 745), "AMBER", (50, 40, 32), ImageFont.load_default(48), anchor="mm")
    return image


def _logo(frame: int) -> np.ndarray:
    image = Image.new("RGB", (_SIDE, _SIDE), (24, 20, 18))
    draw = ImageDraw.Draw(image)
    draw.text((320, 300), "AMBER", (236, 170, 84), ImageFont.load_default(110), anchor="mm")
    reach = 8 * min(frame, 24)
    draw.line((320 - reach, 385, 320 + reach, 385), (236, 170, 84), 4)
    return np.array(image)


def _song() -> np.ndarray:
    """Eight bars of a plucked tune over a drum, as 16-bit samples."""
    time = np.arange(round(_BEAT_SECONDS * _SONG_RATE / 2)) / _SONG_RATE
    drum = np.sin(2 * np.pi * 55 * np.sqrt(time / 5)) * np.exp(-25 * time)
    notes = [
        np.sin(2 * np.pi * root * 2 ** (step / 12) * time) * np.exp(-18 * time) + (drum if place % 2 == 0 else 0)
        for root in _ROOTS * 2
        for place, step in enumerate(_TUNE)
    ]
    return np.asarray(np.concatenate(notes) * 9000, np.int16)


def write_production_inputs(folder: Path) -> None:
    """Writes the stills, the logo and the song of the product and music templates."""
    pale = _bottle((226, 222, 214), (204, 196, 184))
    stills = {"wide": pale, "close": pale.crop((340, 440, 940, 1040)), "dark": _bottle((30, 32, 40), (52, 46, 44))}
    for name, image in stills.items():
        image.resize((_SIDE, _SIDE), Image.Resampling.LANCZOS).save(folder / f"filmweaver_bottle_{name}.png")
    video.write(folder / "filmweaver_logo.mp4", map(_logo, range(40)), Fraction(16), video.DELIVERY["mp4"])
    with av.open(folder / "filmweaver_song.flac", "w") as container:
        stream = container.add_stream("flac", _SONG_RATE, layout="mono")
        for part in np.split(_song(), 16):
            frame = av.AudioFrame.from_ndarray(part[None], "s16", "mono")
            frame.sample_rate = _SONG_RATE
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
