"""Bringing the sounds and videos that a script names into the store."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from fw_core.errors import FilmWeaverError
from fw_core.script.production import Production
from fw_core.store.footage import store_file
from fw_core.store.recordings import store_sound_file


def with_files(production: Production, path_of: Callable[[str], Path]) -> Production:
    """The production with its `sounds` and `videos`. `path_of` finds a file by the name that the script gives it."""
    store = production.store
    plan = production.plan
    paths = {name: path_of(name) for name in (*plan.sounds, *plan.videos)}
    for name, path in paths.items():
        if not path.is_file():
            raise FilmWeaverError(f"The script names {name:.200}, but there is no such file as {path}.")
    sounds = {name: store_sound_file(store, paths[name]) for name in plan.sounds}
    videos = {name: store_file(store, paths[name]) for name in plan.videos}
    return replace(production, sounds=sounds, videos=videos)
