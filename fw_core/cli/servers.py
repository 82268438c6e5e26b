"""What `render` and `plan` make of --workflow and --server."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from fw_core.cli import scripts
from fw_core.errors import FilmWeaverError
from fw_core.media import sound
from fw_core.media.pictures import open_picture
from fw_core.media.video_file import VideoFile
from fw_core.remote.job import Job, require_shared_store
from fw_core.remote.server import UPLOADS, Server
from fw_core.remote.workflow import Workflow
from fw_core.script.formats.yaml_file import read_text
from fw_core.script.plan import Plan
from fw_core.script.schema import SOCKET
from fw_core.store.digest import file_digest

_DEFAULT_SERVER = "http://127.0.0.1:8188"


def _files(script: Path, plans: Iterable[Plan]) -> dict[str, Path]:
    """The files beside a script that it names. Each is first read as what it should be, so nothing else is sent."""
    files = {}
    for plan in plans:
        images = [name for name in plan.images if not SOCKET.fullmatch(name)]
        kinds = (
            (images, open_picture),
            (plan.videos, VideoFile),
            (plan.sounds, lambda path: next(sound.from_file(path), None)),
        )
        for names, read in kinds:
            for name in names:
                if name not in files and (path := scripts.file_beside(script, name)).is_file():
                    read(path)
                    files[name] = path
    return files


def _uploaded(servers: Iterable[Server], path: Path) -> str:
    """Gives every server a file, and gives its name there. That comes from its content, so no other is replaced."""
    suffix = path.suffix if path.suffix[1:].isalnum() and path.suffix.isascii() else ""
    name = file_digest(path) + suffix
    for server in servers:
        server.upload(path, name)
    return f"{UPLOADS}/{name}"


def _with_options(workflow: Workflow, arguments: Namespace) -> Workflow:
    """The workflow with the script and the options in it. Its own `seconds` and `seed` stay unless given."""
    given = {name: getattr(arguments, name) for name in ("seconds", "seed") if getattr(arguments, name)}
    script = {"script": read_text(arguments.script), "stop_after": getattr(arguments, "stop_after", 0), **given}
    changes = {workflow.script_node: script}
    if getattr(arguments, "finish", False):
        if not workflow.finish_nodes:
            raise FilmWeaverError(f"{arguments.workflow} has no FW Finish Film after its script. Add one.")
        changes |= {node: {"finish": True} for node in workflow.finish_nodes}
    return workflow.with_inputs(changes)


def jobs(arguments: Namespace) -> dict[int, Job]:
    """Checks the script, the workflow and the servers, and gives a job for each of `scripts.films`."""
    plans = scripts.films(arguments)
    workflow = _with_options(Workflow.read(arguments.workflow), arguments)
    files = _files(arguments.script, plans.values())
    servers = tuple(dict.fromkeys(map(Server.at, arguments.server or [_DEFAULT_SERVER])))
    require_shared_store(servers)
    names = {name: _uploaded(servers, path) for name, path in files.items()}
    return {
        number: Job(
            servers,
            workflow.with_inputs({workflow.script_node: {"film_number": number or 1}}),
            arguments.script.name,
            names,
        )
        for number in plans
    }
