"""One film of a script, to be planned or rendered on servers that share a store."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Any

from fw_core.errors import FilmWeaverError
from fw_core.progress import Progress, reported
from fw_core.remote.server import Reports, Server, ServerLost
from fw_core.remote.tasks import Checked, Planned, Sent, Task
from fw_core.remote.workflow import SENDER, Workflow
from fw_core.store.integrity import is_intact
from fw_core.store.saved import film_entries
from fw_core.store.store import Store, entry_path


def require_shared_store(servers: Sequence[Server]) -> None:
    """Refuses servers that do not answer, or do not see what the first writes. A copy of its store would not."""
    mark = token_hex(16)
    for server in servers:
        if not server.has_mark(mark, write=server is servers[0]):
            raise FilmWeaverError(
                f"{server} does not share a store with {servers[0]}. Start both with one --output-directory."
            )


@dataclass(frozen=True)
class Job:
    """A workflow that has the script in it, and its servers. `source` and `files` are as in a `Task`.

    `run` marks its prompts, so that they can be told from others'.
    """

    servers: tuple[Server, ...]
    workflow: Workflow
    source: str
    files: Mapping[str, str]
    run: str = field(default_factory=lambda: token_hex(8))

    def queue(self, server: Server, outputs: Sequence[str], **task: Any) -> str:
        """Queues a `Task` with these fields, and gives its prompt's id."""
        asked = Task(id=token_hex(8), source=self.source, files=dict(self.files), **task)
        return server.queue(self.workflow.prompt(asked), outputs, self.run)

    def answer(self, reports: Reports) -> Any:
        """What the script's node answered, as JSON values."""
        return reports[self.workflow.script_node]["answer"]

    def idlest_server(self) -> Server:
        """The server with the shortest queue, of those that answer."""
        lengths = {}
        for server in self.servers:
            with suppress(ServerLost):
                lengths[server] = server.queue_length()
            if lengths.get(server) == 0:
                break
        if not lengths:
            raise ServerLost("No server answers any more. Finished chunks are kept, so run the same command again.")
        return min(lengths, key=lengths.__getitem__)

    @contextmanager
    def cancelled_on_failure(self) -> Iterator[None]:
        """Leaves none of the job's prompts running if the block ends early, as on Ctrl+C."""
        try:
            yield
        except (FilmWeaverError, KeyboardInterrupt):
            for server in self.servers:
                with suppress(FilmWeaverError):
                    server.cancel(self.run)
            raise

    def planned(self) -> Planned:
        """The film's times on the workflow's backbones, with nothing sampled."""
        with self.cancelled_on_failure():
            server = self.idlest_server()
            reports = server.wait(self.queue(server, [self.workflow.script_node], kind="plan"))
        return Planned.model_validate(self.answer(reports))

    def checked(self) -> Checked:
        """Has every server prepare for the film, and refuses any that would make another than the first."""
        finishers = self.workflow.shot_finishers
        ids = [self.queue(server, [self.workflow.script_node, *finishers], kind="check") for server in self.servers]
        answers = []
        for server, id in zip(self.servers, ids, strict=True):
            reports = server.wait(id)
            checked = Checked.model_validate(self.answer(reports))
            checked.identities["finishing models"] = str([reports[node].get("identity") for node in finishers])
            answers.append(checked)
            for what, identity in checked.identities.items():
                if identity != answers[0].identities.get(what):
                    raise FilmWeaverError(
                        f"{server} has other {what} than {self.servers[0]}. Give both the same files and FilmWeaver."
                    )
        return answers[0]

    def rendered(self, sampled: Mapping[int, int], progress: Callable[[str], Progress]) -> tuple[Server, Reports]:
        """The ordinary render, on one server, which samples whatever the store lacks."""
        server = self.idlest_server()
        return server, server.wait(self.queue(server, [SENDER], kind="film", sampled=sampled), progress)


def fetch(server: Server, sent: Sent, store: Store, progress: Progress) -> None:
    """Copies into a store whatever it lacks of a film on a server."""
    wanted = film_entries(sent.film)
    for entry, is_needed in reported(wanted.items(), len(wanted), progress):
        if store.has(*entry):
            store.mark_used(*entry)
            continue
        source = entry_path(Path(sent.subfolder), *entry)
        with TemporaryDirectory(dir=store.root) as folder:
            copy = Path(folder) / source.name
            if server.download(source.as_posix(), copy) and is_intact(copy):
                store.copy_in(*entry, copy)
            elif is_needed:
                raise FilmWeaverError(f"{source} on {server} is lost or damaged. Run the same command again.")
