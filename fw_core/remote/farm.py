"""Filling a shared store from several servers at once. Dask orders the shots, and tries one again if its server dies.

Each task gives one shot to the idlest server that answers, and waits for it.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from logging import CRITICAL
from typing import Any

import dask
from distributed import Client, Event, LocalCluster, Lock, Semaphore, as_completed

from fw_core.errors import FilmWeaverError
from fw_core.progress import Progress
from fw_core.remote.job import Job
from fw_core.remote.server import ServerLost
from fw_core.remote.tasks import Checked, Sampled

_CONNECT_SECONDS = 10
# Dask then keeps ready shots back until a thread is free, so the longest chain of shots is never kept waiting.
_BY_PRIORITY = {
    "distributed.scheduler.worker-saturation": 1.0,
    "distributed.scheduler.rootish-taskgroup": 10**9,
    "distributed.scheduler.rootish-taskgroup-dependencies": 10**9,
}


@dataclass
class Work:
    """What the servers did: the chunks that they `sampled` by shot, and how many they `finished`.

    A `refusal` is a value and not an error, since Dask would try the shot again.
    """

    sampled: Counter[int] = field(default_factory=Counter)
    finished: int = 0
    refusal: str = ""


def _one_shot(job: Job, number: int, finishers: list[str], *awaited: Work) -> Work:
    """Has a server make a shot, and put it through these FW Finish Film nodes."""
    if refused := next((work for work in awaited if work.refusal), None):
        return refused
    try:
        with Semaphore(len(job.servers), f"{job.run}-servers"):
            with Lock(job.run):  # so that two shots do not both see one server as idle
                if Event(job.run).is_set():
                    return Work(refusal="The run was stopped.")
                server = job.idlest_server()
                id = job.queue(server, [job.workflow.script_node, *finishers], kind="shot", number=number)
            reports = server.wait(id)
    except ServerLost:
        raise
    except FilmWeaverError as error:
        return Work(refusal=str(error))
    sampled = Counter(Sampled.model_validate(job.answer(reports)).chunks)
    return Work(sampled, sum(reports[node].get("chunks_made", 0) for node in finishers))


def _chain_frames(checked: Checked) -> dict[int, int]:
    """For each shot, the frames of the longest chain of shots that starts with it."""
    after = dict.fromkeys(checked.waits, 0)
    for number in sorted(checked.waits, reverse=True):
        after[number] += checked.frames[number]
        for earlier in checked.waits[number]:
            after[earlier] = max(after[earlier], after[number])
    return after


def _tasks(job: Job, checked: Checked) -> list[Any]:
    """A delayed task for each shot, and one to finish each. Nothing waits for those, so they come last."""
    shared = dask.delayed(job, name=f"job-{job.run}", traverse=False)
    finishers = job.workflow.shot_finishers
    shots: dict[int, Any] = {}
    finishes = []
    for number, priority in _chain_frames(checked).items():
        awaited = [shots[earlier] for earlier in checked.waits[number]]
        with dask.annotate(priority=priority):
            shots[number] = dask.delayed(_one_shot)(shared, number, [], *awaited, dask_key_name=(job.run, number, 0))
        if finishers:
            key = job.run, number, 1
            finishes.append(dask.delayed(_one_shot)(shared, number, finishers, shots[number], dask_key_name=key))
    return [*shots.values(), *finishes]


@contextmanager
def connected(scheduler: str | None, servers: int) -> Iterator[Client]:
    """A client of the scheduler at this address, or of one in this process, which takes nothing from the network."""
    with ExitStack() as stack:
        if scheduler:
            try:
                client = stack.enter_context(Client(scheduler, timeout=_CONNECT_SECONDS))
            except (OSError, ValueError) as error:
                raise FilmWeaverError(
                    f"No Dask scheduler answers at {scheduler}. Start it, or leave it out."
                ) from error
            if not client.nthreads():
                raise FilmWeaverError(f"The scheduler at {scheduler} has no workers. Start one with `dask worker`.")
        else:
            stack.enter_context(dask.config.set(_BY_PRIORITY))
            cluster = LocalCluster(
                n_workers=1,
                threads_per_worker=servers,
                processes=False,
                memory_limit=0,
                silence_logs=CRITICAL,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                worker_dashboard_address="127.0.0.1:0",
            )
            client = stack.enter_context(Client(stack.enter_context(cluster)))
        yield client


def fill_store(client: Client, job: Job, progress: Progress) -> Work:
    """Checks that the servers agree, and has them make every shot. `progress` is in tasks."""
    tasks = _tasks(job, job.checked())
    futures = client.compute(tasks, retries=len(job.servers), optimize_graph=False)
    total = Work()
    try:
        progress(0, len(tasks))
        for done, future in enumerate(as_completed(futures), 1):
            work = future.result()
            if work.refusal:
                raise FilmWeaverError(work.refusal)
            total.sampled += work.sampled
            total.finished += work.finished
            progress(done, len(tasks))
    except (FilmWeaverError, KeyboardInterrupt):
        with Lock(job.run):  # after this, no task queues anything
            Event(job.run).set()
        client.cancel(futures)
        raise
    return total
