"""What is done at once, without a run: locking, pruning, reading a script, marking the store and fetching a folder."""

from asyncio import to_thread
from collections.abc import Callable
from functools import partial
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZipFile

import folder_paths
from aiohttp import web
from pydantic import BaseModel, ValidationError
from server import PromptServer

from fw_core.errors import FilmWeaverError
from fw_core.script.formats.reading import chosen_film, read_script
from fw_core.script.outline import Outline, follow, new_outline
from fw_core.script.plan import Defaults
from fw_core.store.digest import digest
from fw_core.store.pruning import DEFAULT_DAYS, usage
from fw_core.store.takes import lock, take_to_lock
from fw_core.words import size

from .host import open_store
from .storyboard import mistake


class _Lock(BaseModel):
    result: str


class _Prune(BaseModel):
    days: float = DEFAULT_DAYS
    remove: bool = False


class _Mark(BaseModel):
    mark: str
    write: bool = False


class _Script(BaseModel):
    script: str
    film_number: int = 1
    outline: Outline | None = None


def _lock(body: bytes) -> dict[str, Any]:
    store = open_store()
    take = take_to_lock(store, _Lock.model_validate_json(body).result)
    lock(store, take)
    return {"locked": take.key}


def _prune(body: bytes) -> dict[str, Any]:
    asked = _Prune.model_validate_json(body)
    if asked.remove and PromptServer.instance.prompt_queue.get_tasks_remaining():
        raise FilmWeaverError("A workflow is running. Prune when the queue is empty.")
    found = usage(open_store(), asked.days, asked.remove)
    unused = f"{size(found.unused)} that has not been used for {asked.days:g} days"
    text = f"Removed {unused}." if asked.remove else f"{found}. Remove {unused}?"
    return {"total": found.total, "kept": found.kept, "unused": found.unused, "text": " ".join([*found.notices, text])}


def _mark(body: bytes) -> dict[str, Any]:
    """Whether the store holds a mark. If one server writes it and another finds it, they share a store."""
    asked = _Mark.model_validate_json(body)
    store = open_store()
    key = digest("mark", asked.mark)
    if asked.write:
        store.put(key, {})
    return {"found": store.has("tensors", key)}


def _script(body: bytes) -> dict[str, Any]:
    """Each shot's first and last line by its id, or the script's `mistake`."""
    asked = _Script.model_validate_json(body)
    try:
        plan = chosen_film(read_script(asked.script, Defaults(cast=None)), asked.film_number)
    except FilmWeaverError as error:
        return {"mistake": mistake(error, asked.script)}
    shots = follow(asked.outline or new_outline(plan), plan, number=asked.film_number).plan.shots
    return {"lines": {shot.id: shot.source_lines() for shot in shots}}


async def _answer(act: Callable[[bytes], dict[str, Any]], request: web.Request) -> web.Response:
    if request.content_type != "application/json":  # which another site's page cannot send unasked
        return web.json_response({"error": "Send application/json."}, status=415)
    try:
        return web.json_response(await to_thread(act, await request.read()))
    except (FilmWeaverError, ValidationError) as error:
        return web.json_response({"error": str(error)}, status=400)


def _zipped(folder: Path) -> IO[bytes]:
    file = TemporaryFile()  # noqa: SIM115 (the response closes it)
    with ZipFile(file, "w") as archive:
        for path in sorted(folder.iterdir()):
            if path.is_file() and not path.is_symlink():
                archive.write(path, f"{folder.name}/{path.name}")
    file.seek(0)
    return file


async def _archive(request: web.Request) -> web.Response:
    """An edit folder under the host's output folder, as a zip file. Its query is that of the host's `/view`."""
    output = folder_paths.get_output_directory()
    named = Path(request.query.get("subfolder", "")) / request.query.get("filename", "")
    folder = output / named
    # The first test comes first, since on Windows merely resolving a network path would connect to it.
    inside = not PureWindowsPath(named).anchor and folder_paths.is_within_directory(output, str(folder))
    if not (inside and (folder / "film.otio").is_file()):
        return web.json_response({"error": "There is no such edit folder. Run the workflow again."}, status=404)
    file = await to_thread(_zipped, folder)
    return web.Response(body=file, content_type="application/zip", headers={"Content-Disposition": "attachment"})


def add_routes(routes: web.RouteTableDef) -> None:
    """Adds the pack's routes to the host's server."""
    for name, act in {"lock": _lock, "prune": _prune, "script": _script, "mark": _mark}.items():
        routes.post(f"/filmweaver/{name}")(partial(_answer, act))
    routes.get("/filmweaver/archive")(_archive)
