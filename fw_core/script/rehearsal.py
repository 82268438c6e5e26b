"""A dry run: what each shot would be given and would cost, with nothing sampled."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fw_core.film.footage import Still
from fw_core.film.guides import PictureGuide
from fw_core.film.shot import Chunk, Shot
from fw_core.sampling.chunking import planned_chunks
from fw_core.sampling.render import as_sent
from fw_core.sampling.request import Request
from fw_core.script.production import Production
from fw_core.script.resolving import bare_requests
from fw_core.script.timing import first_sampled_frame
from fw_core.script.waiting import waits_for
from fw_core.script.walk import Step, surveyed
from fw_core.store.paces import expected_seconds
from fw_core.store.takes import Sent


@dataclass(frozen=True)
class Rehearsal:
    """One shot of a dry run. `awaited` are the shots, not yet made, that may give it more references.

    `chunks` are the lengths still to sample. `seconds` is the time for them, or None if its model has not run here.
    """

    step: Step
    state: str
    stills: list[str]
    sent: list[Sent]
    awaited: list[int]
    chunks: list[int]
    seconds: float | None


def _stills(requests: list[Request]) -> list[str]:
    """The keys of the start image and the end image, where they are known."""
    start = requests[0].temporal_cache
    stills = [start.source.image] if start and isinstance(start.source, Still) else []
    return stills + [guide.image for guide in requests[-1].guides if isinstance(guide, PictureGuide) and guide.image]


def _chunks(production: Production, number: int, requests: list[Request]) -> tuple[list[int], list[Sent]]:
    """The frames that one take would sample in each chunk, and what the model would get."""
    shot = production.shots[number]
    backbone = production.model_of(shot).backbone
    ends = production.timings[number].beat_ends
    stored = first_sampled_frame(shot)
    lengths: list[int] = []
    sent: list[Sent] = []
    for index, (request, end) in enumerate(zip(requests, ends, strict=True)):
        beat = replace(request, end_on_chunk_boundary=index + 1 < len(ends))
        chunk_requests = []
        for planned in planned_chunks(backbone, beat, stored, end):
            past = Shot(backbone.description.format, (Chunk("", stored),) if stored else (), stored)
            chunk_requests.append(planned.request.for_chunk(past, planned.frames))
            lengths.append(planned.frames)
            stored += planned.kept
        sent += as_sent(production.store, chunk_requests, backbone.description)
    return lengths, sent


def rehearse(production: Production) -> Iterator[Rehearsal]:
    """Goes through every shot. A member is still looked for in any shot that has been made."""
    unmade: set[int] = set()
    for step, state in surveyed(production):
        shot = step.planned
        awaited = sorted(unmade & waits_for(production, step.number)) if unmade else []
        if state in ("to sample", "may change"):
            unmade.add(step.number)
        if step.take and state != "may change":
            stills = [step.take.start_image] if step.take.start_image else []
            yield Rehearsal(step, state, stills, step.take.sent, [], [], 0)
            continue
        model = production.model_of(shot)
        bare = map(model.fitted, bare_requests(production, step.number))
        requests = list(step.asked[shot.take].beats if step.asked else bare)
        lengths, sent = _chunks(production, step.number, requests)
        chunks = lengths * (shot.best_of if state == "may change" else shot.best_of - len(step.takes))
        seconds = expected_seconds(production.store, model.identity, chunks)
        yield Rehearsal(step, state, _stills(requests), sent, awaited, chunks, seconds)
