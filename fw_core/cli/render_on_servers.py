"""`filmweaver render --workflow`: has ComfyUIs make a script's films, and brings those back."""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import cache

from fw_core.cli import servers
from fw_core.cli.bar import bar
from fw_core.cli.delivering import MadeFilm, warn
from fw_core.extras import require
from fw_core.progress import Progress, silent
from fw_core.remote.job import Job, fetch
from fw_core.remote.server import Reports, Server
from fw_core.remote.tasks import Rendered, Sent
from fw_core.remote.workflow import SENDER
from fw_core.store.store import Store
from fw_core.words import counted


def _shared_out(job: Job, scheduler: str | None) -> tuple[Mapping[int, int], int]:
    """Has all the servers fill the store. Gives the chunks that they sampled by shot, and how many they finished."""
    require("Rendering on several servers", distributed="distributed")
    from fw_core.remote.farm import connected, fill_store

    with (
        connected(scheduler, len(job.servers)) as client,
        job.cancelled_on_failure(),  # before the client closes, which waits for its tasks
        bar(f"sampling on {len(job.servers)} servers", "shot") as progress,
    ):
        work = fill_store(client, job, progress)
    return work.sampled, work.finished


def _rendered(job: Job, sampled: Mapping[int, int]) -> tuple[Server, Reports]:
    """Runs the whole workflow on one server, with a bar for the script and for finishing."""
    names = {job.workflow.script_node: "sampling"} | dict.fromkeys(job.workflow.finish_nodes, "finishing")
    with ExitStack() as bars, job.cancelled_on_failure():

        @cache
        def bar_of(node: str) -> Progress:
            return bars.enter_context(bar(names[node], "frame")) if node in names else silent

        return job.rendered(sampled, bar_of)


def _finishing_lines(job: Job, reports: Reports, made_before: int) -> list[str]:
    finishes = [reports[node] for node in job.workflow.finish_nodes]
    done = [report for report in finishes if "chunks_made" in report]
    if not done:
        return ["These are the drafts. When you like them, add --finish."] if finishes else []
    made = made_before + sum(report["chunks_made"] for report in done)
    reused = sum(report["chunks_reused"] for report in done) - made_before
    return [f"Finishing: {counted(made, 'chunk')} made, {reused} reused"]


def made_on_servers(arguments: Namespace) -> Iterator[MadeFilm]:
    """Checks the script and the servers, and then makes each film."""
    jobs = servers.jobs(arguments)
    store = Store(arguments.out / "store")
    for job in list(jobs.values())[1:]:  # a mistake in a later film must not be met after the first is sampled
        job.planned()
    for number, job in jobs.items():
        is_shared = len(job.servers) > 1 or arguments.scheduler
        sampled, finished = _shared_out(job, arguments.scheduler) if is_shared else ({}, 0)
        server, reports = _rendered(job, sampled)
        rendered = Rendered.model_validate(job.answer(reports))
        warn(dict.fromkeys(notice for report in reports.values() for notice in report["notices"]))
        for outcome in rendered.outcomes:
            warn(outcome.notices, outcome.number)
        sent = Sent.model_validate(reports[SENDER]["answer"])
        with bar("fetching", "file") as progress:
            fetch(server, sent, store, progress)
        lines = _finishing_lines(job, reports, finished)
        yield MadeFilm(
            number, rendered.title, store, sent.film, rendered.outcomes, rendered.is_whole, sent.export, lines
        )
