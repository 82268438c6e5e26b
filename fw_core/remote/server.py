"""A running ComfyUI, through its HTTP API."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import aiohttp
from yarl import URL

from fw_core.errors import FilmWeaverError
from fw_core.progress import Progress, silent

Reports = dict[str, dict[str, Any]]  # each FilmWeaver node's, by its id

_TIMEOUT = aiohttp.ClientTimeout(connect=10, sock_read=120)
_PING_SECONDS = 120  # a machine that loses power closes no connection
UPLOADS = "filmweaver"  # in the host's input folder


class ServerLost(FilmWeaverError):
    """A server does not answer. Another may take over its work."""


def _blocking[**Arguments, Result](
    work: Callable[Arguments, Coroutine[Any, Any, Result]],
) -> Callable[Arguments, Result]:
    @wraps(work)
    def run(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        return asyncio.run(work(*arguments, **named))

    return run


def _problems(reply: Mapping[str, Any]) -> str:
    """Why the host refused a prompt."""
    found = [
        f"node {node} ({errors['class_type']}): {error['message']}: {error['details']:.300}"
        for node, errors in reply.get("node_errors", {}).items()
        for error in errors["errors"]
    ]
    return "; ".join(found) or reply["error"]["message"]


@dataclass(frozen=True)
class Server:
    """A ComfyUI at `url`. As text it has no password."""

    url: URL

    @classmethod
    def at(cls, address: str) -> Self:
        """The server at an address as people type it, with or without http:// and the page's #fragment."""
        typed = address.strip()
        try:
            url = URL(typed if "://" in typed else f"http://{typed}")
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise FilmWeaverError("A --server is not an address. Give one such as http://127.0.0.1:8188.")
        return cls(url.with_path(url.path.rstrip("/")))

    def __str__(self) -> str:
        return str(self.url.with_user(None)).rstrip("/")

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[aiohttp.ClientSession]:
        try:
            async with aiohttp.ClientSession(timeout=_TIMEOUT, raise_for_status=True) as session:
                yield session
        except aiohttp.ContentTypeError as error:
            raise FilmWeaverError(f"{self} does not answer as a ComfyUI does. Check the address.") from error
        except aiohttp.ClientResponseError as error:
            kind = ServerLost if error.status >= 502 else FilmWeaverError  # a proxy answers for a server that is down
            raise kind(f"{self} answered {error.request_info.url.path} with {error.status} {error.message}.") from error
        except (TimeoutError, aiohttp.ClientError) as error:
            raise ServerLost(f"No ComfyUI answers at {self}. Start it, or check the address.") from error

    @_blocking
    async def has_mark(self, mark: str, write: bool = False) -> bool:
        """Whether the server's store holds a mark, which it is first told to `write`."""
        async with self._session() as session:
            body = {"mark": mark, "write": write}
            reply = await session.post(self.url / "filmweaver/mark", json=body, raise_for_status=False)
            if reply.status in (404, 405):
                raise FilmWeaverError(f"{self} has no FilmWeaver, or an older one. Install or update the pack there.")
            reply.raise_for_status()
            return bool((await reply.json())["found"])

    @_blocking
    async def queue_length(self) -> int:
        """How many prompts it is running or has waiting, from anyone."""
        async with self._session() as session:
            reply = await session.get(self.url / "prompt")
            return int((await reply.json())["exec_info"]["queue_remaining"])

    @_blocking
    async def upload(self, path: Path, name: str) -> None:
        """Puts a file in the server's `UPLOADS` as `name`, unless one of that name and size is there."""
        async with self._session() as session:
            query = {"type": "input", "subfolder": UPLOADS, "filename": name}
            there = await session.head(self.url / "view", params=query, raise_for_status=False)
            if there.ok and there.content_length == path.stat().st_size:
                return
            with path.open("rb") as file:
                form = aiohttp.FormData({"subfolder": UPLOADS, "overwrite": "true"})
                form.add_field("image", file, filename=name)
                reply = await session.post(self.url / "upload/image", data=form, raise_for_status=False)
            if reply.status == 413:
                raise FilmWeaverError(f"{path} is more than {self} takes. Start that with a higher --max-upload-size.")
            reply.raise_for_status()

    @_blocking
    async def download(self, source: str, path: Path) -> bool:
        """Copies the file at `source` in the server's output folder to `path`. Gives whether there was one."""
        subfolder, _, name = source.rpartition("/")
        async with self._session() as session:
            query = {"type": "output", "subfolder": subfolder, "filename": name}
            reply = await session.get(self.url / "view", params=query, raise_for_status=False)
            if reply.status == 404:
                return False
            reply.raise_for_status()
            with path.open("wb") as file:
                async for block in reply.content.iter_any():
                    file.write(block)
        return True

    @_blocking
    async def queue(self, prompt: Mapping[str, Any], outputs: Sequence[str], run: str) -> str:
        """Queues the nodes `outputs` of a prompt as part of a `run`, and gives the prompt's id."""
        id = str(uuid4())
        body = {"prompt": prompt, "prompt_id": id, "client_id": id, "partial_execution_targets": outputs}
        async with self._session() as session:
            marked = body | {"extra_data": {"filmweaver_run": run}}
            reply = await session.post(self.url / "prompt", json=marked, raise_for_status=False)
            if reply.status != 400:
                reply.raise_for_status()
            answer = await reply.json()
            if "error" in answer or answer["node_errors"]:  # it runs a prompt if any one output is valid
                await session.post(self.url / f"api/jobs/{id}/cancel")
                raise FilmWeaverError(f"{self} refused the workflow: {_problems(answer)}")
        return id

    async def _history(self, session: aiohttp.ClientSession, id: str) -> Any:
        """A prompt's record once it has ended, or None while it is in the queue."""
        queued = await (await session.get(self.url / "queue")).json()
        if any(item[1] == id for item in (*queued["queue_running"], *queued["queue_pending"])):
            return None
        if record := (await (await session.get(self.url / f"history/{id}")).json()).get(id):
            return record
        raise FilmWeaverError(f"The work was taken off the queue of {self}. Run the same command to carry on.")

    @_blocking
    async def wait(self, id: str, progress: Callable[[str], Progress] = lambda node: silent) -> Reports:
        """Waits for a prompt to end, and gives its reports. `progress` gives the bar of a node, by its id."""
        async with (
            self._session() as session,
            session.ws_connect(self.url / "ws", params={"clientId": id}, heartbeat=_PING_SECONDS, max_msg_size=0) as ws,
        ):
            async for message in ws:  # a `status` comes at once, and again whenever the queue changes
                if message.type is not aiohttp.WSMsgType.TEXT:
                    continue
                event = json.loads(message.data)
                if event["type"] == "progress":
                    progress(event["data"]["node"])(event["data"]["value"], event["data"]["max"])
                elif event["type"] == "status" and (record := await self._history(session, id)):
                    return self._reports(record)
        raise ServerLost(f"{self} stopped answering. Finished chunks are kept, so run the same command to carry on.")

    def _reports(self, record: Mapping[str, Any]) -> Reports:
        event, details = record["status"]["messages"][-1]
        if event == "execution_interrupted":
            raise FilmWeaverError(f"The work was cancelled on {self}. Run the same command to carry on.")
        if record["status"]["status_str"] != "success":
            raise FilmWeaverError(f"On {self}, node {details['node_id']}: {details['exception_message'].strip()}")
        return {node: shown["filmweaver"][0] for node, shown in record["outputs"].items() if "filmweaver" in shown}

    @_blocking
    async def cancel(self, run: str) -> None:
        """Stops the prompts of one run, and no one else's."""
        async with self._session() as session:
            queued = await (await session.get(self.url / "queue")).json()
            for _, id, _, extra, *_ in (*queued["queue_pending"], *queued["queue_running"]):
                if extra.get("filmweaver_run") == run:
                    await session.post(self.url / f"api/jobs/{id}/cancel")
