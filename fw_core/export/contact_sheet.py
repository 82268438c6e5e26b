"""A film on one picture: each shot's middle frame, with its number, start and length."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate
from math import ceil, sqrt
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from fw_core.film.shot import Shot
from fw_core.media.pictures import contain
from fw_core.progress import Progress, reported, silent
from fw_core.store.files import atomic
from fw_core.store.store import Store

_CELL, _MAX_WIDTH = 320, 8000
_GAP, _LABEL = 8, 22


def write_contact_sheet(store: Store, shots: Sequence[Shot], path: Path, progress: Progress = silent) -> None:
    form, columns = shots[0].format, min(max(ceil(sqrt(len(shots))), 4), len(shots))
    scale = min(_CELL, _MAX_WIDTH // columns) / max(form.width, form.height)
    width, height = max(round(form.width * scale), 1), max(round(form.height * scale), 1)
    across, down = width + _GAP, height + _LABEL + _GAP
    sheet = Image.new("RGB", (columns * across + _GAP, ceil(len(shots) / columns) * down + _GAP), (24, 24, 24))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    starts = accumulate((shot.seconds for shot in shots), initial=Fraction(0))
    for index, (shot, start) in enumerate(zip(reported(shots, len(shots), progress), starts, strict=False)):
        left, top = _GAP + index % columns * across, _GAP + index // columns * down
        picture = contain(next(store.frames(shot, shot.frames // 2)), width, height, (0, 0, 0))
        sheet.paste(Image.fromarray(picture), (left, top))
        label = f"{index + 1}    {start // 60}:{float(start % 60):05.2f}    {float(shot.seconds):.4g} s"
        draw.text((left, top + height + 4), label, (220, 220, 220), font)
    with atomic(path) as draft:
        sheet.save(draft, "PNG")
