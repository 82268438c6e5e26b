"""What a node shows. `/history` holds it under `filmweaver`, and web/report.js draws its `lines` and `pictures`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import folder_paths

from fw_core.export.joining import preview
from fw_core.film.film import Film
from fw_core.film.references import Keyframe
from fw_core.film.shot import Shot
from fw_core.store.store import Store
from fw_core.store.takes import Sent
from fw_core.words import counted

from .host import check_cancel

_MAX_PICTURES = 60


def location(path: Path) -> dict[str, str]:
    """A file under the host's output folder, as its `/view` route names it."""
    subfolder = path.parent.relative_to(folder_paths.get_output_directory()).as_posix()
    return {"filename": path.name, "subfolder": "" if subfolder == "." else subfolder, "type": "output"}


def download(label: str, path: Path) -> dict[str, Any]:
    """A link for a report's `downloads`. A folder comes as one archive."""
    return {"label": label, "file": location(path), "archive": path.is_dir()}


def picture(store: Store, keyframe: Keyframe, **facts: Any) -> dict[str, Any]:
    """A keyframe as a report's `pictures` hold it."""
    origin = "reference" if keyframe.shot is None else f"shot {keyframe.shot}, frame {keyframe.frame}"
    caption = f"{origin}\nscore {facts['score']:.3f}" if "score" in facts else origin
    file = location(store.image_path(keyframe.image))
    return {"shot": keyframe.shot, "frame": keyframe.frame, "caption": caption, "file": file, **facts}


def as_sent(store: Store, sent: Sent) -> dict[str, Any]:
    """The prompt and the pictures exactly as the model got them."""
    files = [location(store.image_path(image)) for image in sent.images if store.is_intact("images", image)]
    return {"prompt": sent.prompt, "pictures": files}


def length(shot: Shot) -> str:
    """A shot's length in words."""
    return f"{float(shot.seconds):.4g} s ({counted(shot.frames, 'frame')})"


def preview_file(store: Store, shot: Shot, start: int = 0) -> Path:
    """A file of the shot that a browser can play. Making it can be cancelled."""
    return preview(store, shot, start, lambda *_: check_cancel())


def report(
    lines: Iterable[str],
    *,
    notices: Sequence[str] = (),
    pictures: Sequence[dict[str, Any]] = (),
    plays: dict[str, str] | None = None,
    **facts: Any,
) -> dict[str, Any]:
    """A node's `ui`. `plays` is a video's `location`, which the stock player shows."""
    ui: dict[str, Any] = {"filmweaver": [{"lines": list(lines), "notices": notices, "pictures": pictures, **facts}]}
    return ui if plays is None else ui | {"images": [plays], "animated": [True]}


def film_report(store: Store, film: Film, first: int, *lines: str, **facts: Any) -> dict[str, Any]:
    """Shows a picture of each shot from number `first`."""
    shots = film.shots[first - 1 :]
    pictures = [
        picture(store, Keyframe(image, number, frame), caption=f"shot {number}\n{float(keyed.shot.seconds):.4g} s")
        for number, keyed in enumerate(shots[:_MAX_PICTURES], first)
        for frame, image in keyed.keyframes[:1]
    ]
    title = f"{counted(len(shots), 'shot')}, {float(sum(keyed.shot.seconds for keyed in shots)):.5g} s"
    return report([title, *lines], pictures=pictures, shots=len(film.shots), **facts)
