"""A script's images in the host: files in the input folder, and images wired to the node."""

from dataclasses import replace
from pathlib import Path

import folder_paths
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.media.pictures import from_floats, open_picture
from fw_core.script.plan import Plan
from fw_core.script.schema import MAX_SOURCES, SOCKET
from fw_core.store.store import Store


def input_file(name: str) -> Path:
    folder = Path(folder_paths.get_input_directory())
    path = folder / name.replace("\\", "/")
    # The first test comes first, since on Windows merely resolving a network path would connect to it.
    if not (
        path.is_relative_to(folder) and folder_paths.is_within_directory(str(folder), str(path)) and path.is_file()
    ):
        raise FilmWeaverError(f"There is no image {name:.200} in ComfyUI's input folder. Put it there, or wire it.")
    return path


def with_images(store: Store, plan: Plan, wired: dict[str, Tensor]) -> tuple[Plan, dict[str, str]]:
    """Also gives each image's key. A socket that the script does not name goes to the cast member in its place."""
    cast, keys = list(plan.cast), dict[str, str]()
    for socket, batch in wired.items():
        if len(batch) > MAX_SOURCES:
            raise FilmWeaverError(f"{socket} has {len(batch)} images. Wire {MAX_SOURCES} or fewer.")
        names = (socket, *(f"{socket}[{index}]" for index in range(1, len(batch))))
        keys |= {name: store.put_image(from_floats(frame)) for name, frame in zip(names, batch, strict=True)}
        if socket not in plan.images:
            if (place := int(socket.removeprefix("image"))) >= len(cast):
                raise FilmWeaverError(
                    f"{socket} is wired, but the script has {len(cast)} cast members and does not name it. "
                    f"Name it, as in `image: {socket}`, or unwire it."
                )
            cast[place] = replace(cast[place], images=(socket, *cast[place].images))
        cast = [replace(one, images=one.images + names[1:]) if socket in one.images else one for one in cast]
    for name in plan.images:
        if name not in keys:
            if SOCKET.fullmatch(name):
                raise FilmWeaverError(f"The script names {name}, but nothing is wired to it. Wire an image.")
            keys[name] = store.put_image(open_picture(input_file(name)))
    return replace(plan, cast=tuple(cast)), keys
