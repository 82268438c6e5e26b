"""The nodes that keep a film as a folder, and bring one back."""

from pathlib import Path
from typing import Any
from unicodedata import normalize

import folder_paths
from comfy_api.latest import io

from fw_core.errors import FilmWeaverError
from fw_core.film.film import Film
from fw_core.store.digest import file_digest
from fw_core.store.files import safe_name
from fw_core.store.pruning import FILMS, usage
from fw_core.store.saved import chosen_manifest, load_film, manifests, save_film, versions
from fw_core.words import counted

from . import edges
from .host import CATEGORY, ProgressBar, home, open_store
from .report import film_report, report
from .written import Written

_written = Written()


def _folder(name: str) -> Path:
    """The folder of the film with this name.

    It is one with exactly that name, as one that was copied in may have, or else the one that saving would make.
    """
    if not name.strip():
        raise FilmWeaverError("The film has no name. Give it one.")
    folders = {folder.name: folder for folder in (home() / FILMS).glob("*")}
    composed = {normalize("NFC", listed): folder for listed, folder in folders.items()}
    return folders.get(name) or composed.get(normalize("NFC", name)) or home() / FILMS / safe_name(name)


def _saved_folder(name: str | None) -> Path:
    """The folder of the film with this name, which must have been saved."""
    if not name or not str(name).strip():
        raise FilmWeaverError("No film is chosen. Save one with FW Save Film, press R, and choose it from the list.")
    if not manifests(folder := _folder(str(name))):
        advice = f"Put its folder in output/filmweaver/{FILMS}, or choose one from the list."
        raise FilmWeaverError(f"No film is saved as {name}. {advice}")
    return folder


def _saved_names() -> list[str]:
    return sorted(folder.name for folder in (home() / FILMS).glob("*") if manifests(folder))


class FWSaveFilm(io.ComfyNode):
    """Saves a film as a new version in its own folder."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FWSaveFilm",
            display_name="FW Save Film",
            category=CATEGORY,
            description="Saves a film as a folder that can be moved to another machine and continued there.",
            inputs=[
                edges.Film.Input("film", tooltip="The film to keep."),
                io.String.Input(
                    "name", default="My film", tooltip="Saving under a name again adds a version, and loses none."
                ),
            ],
            outputs=[edges.Film.Output("film", tooltip="The same film.")],
            is_output_node=True,
        )

    @classmethod
    def validate_inputs(cls, name: str | None = None) -> bool | str:
        """Stops the queue for an empty name. None is a name that is wired in."""
        return edges.checked(lambda: name is None or _folder(str(name)))

    @classmethod
    def fingerprint_inputs(cls, name: str | None = None, **_: Any) -> Any:
        """Changes if the store is replaced or a saved file is deleted, so that the node runs again."""
        return [open_store().id, _written.losses(name)]

    @classmethod
    def execute(cls, film: Film, name: str) -> io.NodeOutput:
        store = open_store()
        folder = _folder(name)
        version = save_film(store, edges.wired("film", film, Film), folder, ProgressBar())
        _written.add(name, (path for path in folder.rglob("*") if path.is_file()))
        place = folder.relative_to(folder_paths.get_output_directory()).as_posix()
        used = usage(store)
        lines = [f"Saved {counted(len(film.shots), 'shot')} as version {version}", f"output/{place}", str(used)]
        return io.NodeOutput(
            film, ui=report(lines, notices=used.notices, name=folder.name, version=version, store_bytes=used.total)
        )


class FWLoadFilm(io.ComfyNode):
    """Loads a version of a saved film into the store."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FWLoadFilm",
            display_name="FW Load Film",
            category=CATEGORY,
            description="Opens a saved film, to add shots to it or extend one.",
            inputs=[
                io.Combo.Input(
                    "name",
                    _saved_names(),
                    optional=True,
                    tooltip=f"A folder in output/filmweaver/{FILMS}. Press R to list new ones.",
                ),
                io.Int.Input(
                    "version",
                    default=0,
                    min=0,
                    max=10**6,
                    optional=True,
                    tooltip="Which save, from 1. 0 is the latest.",
                ),
            ],
            outputs=[edges.Film.Output("film", tooltip="The saved film.")],
            is_output_node=True,
        )

    @classmethod
    def validate_inputs(cls, name: str | None = "") -> bool | str:
        """Stops the queue if no film has that name.

        The name as it was typed to save it will do, as well as its folder's. None may be a name that is wired in.
        """
        return edges.checked(lambda: name is None or _saved_folder(name))

    @classmethod
    def fingerprint_inputs(cls, name: str | None = None, **_: Any) -> Any:
        """Changes with the store and with the film's manifests."""
        if not name:
            return float("nan")  # which equals nothing, so the node always runs
        return [open_store().id, *map(file_digest, manifests(_folder(name)))]

    @classmethod
    def execute(cls, name: str | None = None, version: int = 0) -> io.NodeOutput:
        store = open_store()
        folder = _saved_folder(name)
        film = load_film(store, chosen_manifest(folder, version), ProgressBar())
        latest = max(versions(folder))
        return io.NodeOutput(film, ui=film_report(store, film, 1, f"Version {version or latest} of {latest}"))
