"""What a node shows. `/history` holds it under `filmweaver`, and web/report.js draws its `lines` and `pictures`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import folder_paths

from fw_core.digest import digest
from fw_core.export import preview
from fw_core.film import Keyframe, Shot
from fw_core.store import Store

from .host import ProgressBar


def location(path: Path, folder: str) -> dict[str, str]:
    """A file under the host's `output` or `temp` folder, as its `/view` route names it."""
    subfolder = path.parent.relative_to(folder_paths.get_directory_by_type(folder)).as_posix()
    return {"filename": path.name, "subfolder": "" if subfolder == "." else subfolder, "type": folder}


def picture(store: Store, keyframe: Keyframe, **facts: Any) -> dict[str, Any]:
    origin = "reference" if keyframe.shot is None else f"shot {keyframe.shot}, frame {keyframe.frame}"
    caption = f"{origin}\nscore {facts['score']:.3f}" if "score" in facts else origin
    file = location(store.image_path(keyframe.image), "output")
    return {"shot": keyframe.shot, "frame": keyframe.frame, "caption": caption, "file": file, **facts}


def length(shot: Shot) -> str:
    return f"{float(shot.seconds):.4g} s ({counted(shot.frames, 'frame')})"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def preview_file(store: Store, shot: Shot, start: int = 0) -> Path:
    """A disposable MP4 in the host's temp folder."""
    name = digest([chunk.clip for chunk in shot.chunks], shot.frames, start)
    path = Path(folder_paths.get_temp_directory()) / "filmweaver" / f"{name}.mp4"
    if not path.exists():
        preview(store, shot, path, start, ProgressBar())
    return path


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
