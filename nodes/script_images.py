"""A script's images in the host: files in the input folder, and images wired to the node."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import folder_paths
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.media.pictures import open_picture
from fw_core.script.plan import Member, Plan
from fw_core.script.schema import SOCKET
from fw_core.store.store import Store

from .cast import stored_portraits


def input_file(name: str) -> Path:
    """The path of a file that a script names, which must be in the host's input folder."""
    folder = Path(folder_paths.get_input_directory())
    path = folder / name.replace("\\", "/")
    # The first test comes first, since on Windows merely resolving a network path would connect to it.
    if not (
        path.is_relative_to(folder) and folder_paths.is_within_directory(str(folder), str(path)) and path.is_file()
    ):
        raise FilmWeaverError(f"There is no file {name:.200} in ComfyUI's input folder. Put it there, or wire it.")
    return path


def _cast_by_position(plan: Plan, wired: dict[str, Tensor]) -> list[Member]:
    """The cast, each with the socket of their place if the script names none.

    Unplugging a socket slides the next into it, so that holds only if there is one for every member.
    """
    unnamed = [socket for socket in wired if socket not in plan.images]
    if not unnamed:
        return list(plan.cast)
    if set(unnamed) != {f"image{place}" for place in range(len(plan.cast))}:
        raise FilmWeaverError(
            f"{unnamed[0]} is wired, but the script does not name it. If it shows a member, wire it through "
            f"FW Cast Member. Otherwise name it, as in `image: {unnamed[0]}`, or unwire it."
        )
    return [replace(member, images=(f"image{place}", *member.images)) for place, member in enumerate(plan.cast)]


def with_images(
    store: Store, plan: Plan, wired: dict[str, Tensor], path_of: Callable[[str], Path]
) -> tuple[Plan, dict[str, str]]:
    """The plan with each wired batch in its members' images, and the key of every image that it names."""
    cast = _cast_by_position(plan, wired)
    keys: dict[str, str] = {}
    for socket, batch in wired.items():
        names = (socket, *(f"{socket}[{index}]" for index in range(1, len(batch))))
        keys |= {name: one.image for name, one in zip(names, stored_portraits(store, batch, None), strict=True)}
        cast = [replace(one, images=one.images + names[1:]) if socket in one.images else one for one in cast]
    for name in plan.images:
        if name not in keys:
            if SOCKET.fullmatch(name):
                raise FilmWeaverError(f"The script names {name}, but nothing is wired to it. Wire an image.")
            keys[name] = store.put_image(open_picture(path_of(name)))
    return replace(plan, cast=tuple(cast)), keys
