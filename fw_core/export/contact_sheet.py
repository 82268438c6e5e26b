"""A film on one picture: each shot's middle frame, with its number, start and length."""

from collections.abc import Sequence
from fractions import Fraction
from math import ceil, sqrt
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from fw_core.film.shot import Shot
from fw_core.media.pictures import contain
from fw_core.progress import Progress, reported, silent
from fw_core.store.files import atomic
from fw_core.store.store import Store

# In pixels.
_CELL_SIDE = 320
_MAX_WIDTH = 8000
_GAP = 8
_LABEL_HEIGHT = 22
_MIN_COLUMNS = 4


def write_contact_sheet(store: Store, shots: Sequence[Shot], path: Path, progress: Progress = silent) -> None:
    """Writes the sheet as a PNG. Its cells have the first shot's shape."""
    columns = min(max(ceil(sqrt(len(shots))), _MIN_COLUMNS), len(shots))
    rows = ceil(len(shots) / columns)
    first = shots[0].format
    scale = min(_CELL_SIDE, _MAX_WIDTH // columns) / max(first.width, first.height)
    width = max(round(first.width * scale), 1)
    height = max(round(first.height * scale), 1)
    column_width = width + _GAP
    row_height = height + _LABEL_HEIGHT + _GAP
    sheet = Image.new("RGB", (columns * column_width + _GAP, rows * row_height + _GAP), (24, 24, 24))
    draw = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(14)
    start = Fraction(0)
    for index, shot in enumerate(reported(shots, len(shots), progress)):
        row, column = divmod(index, columns)
        left = _GAP + column * column_width
        top = _GAP + row * row_height
        middle = next(store.frames(shot, shot.frames // 2))
        sheet.paste(Image.fromarray(contain(middle, width, height, (0, 0, 0))), (left, top))
        label = f"{index + 1}    {start // 60}:{float(start % 60):05.2f}    {float(shot.seconds):.4g} s"
        draw.text((left, top + height + 4), label, (220, 220, 220), font)
        start += shot.seconds
    with atomic(path) as draft:
        sheet.save(draft, "PNG")
