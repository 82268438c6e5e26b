"""HTML reports, from the files in `templates`. Every value is escaped, since captions and names are others' text."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from fw_core.media.pictures import Picture
from fw_core.store.files import atomic


def inline(picture: Picture, side: int = 320) -> str:
    """A small copy of a picture as a data URL for an `img`, so that the page is one file."""
    image = Image.fromarray(picture)
    file = BytesIO()
    image.thumbnail((side, side))
    image.save(file, "WEBP", quality=85)
    return f"data:image/webp;base64,{b64encode(file.getvalue()).decode()}"


def write_page(path: Path, template: str, **values: object) -> None:
    """Fills in a template with the values, and writes it to `path`."""
    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    with atomic(path) as draft:
        pages.get_template(template).stream(values).dump(str(draft), "utf-8", "replace")
