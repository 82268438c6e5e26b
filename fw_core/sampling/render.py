"""The render step: new seconds of a shot, chunk by chunk, from a prompt and the two caches.

The nodes and the command line both come through `render`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import Mode, TemporalCache
from fw_core.film.footage import MAX_SECONDS
from fw_core.film.prompt import Prompt
from fw_core.film.references import Keyframe, Reference
from fw_core.film.shot import Shot
from fw_core.progress import Progress, silent
from fw_core.sampling.backbone import Backbone, Description, Model, OnStep
from fw_core.sampling.chunking import planned_chunks
from fw_core.sampling.chunks import next_chunk
from fw_core.sampling.request import Request
from fw_core.sampling.sections import MAX_VOICES
from fw_core.store.footage import as_shot, from_pictures
from fw_core.store.store import Store
from fw_core.store.takes import Sent


@dataclass(frozen=True)
class Rendered:
    """The shot so far and how it came about. `mode` is the wiring's: a shot's later chunks always have a past."""

    shot: Shot
    mode: Mode
    first_new_frame: int
    prompt_from_frame: int
    references: tuple[Reference, ...]
    sent: tuple[Sent, ...]
    sampled: int
    reused: int
    notices: tuple[str, ...]


def frames_in(seconds: float, description: Description) -> int:
    """The whole number of frames that is nearest to `seconds`, at the backbone's rate."""
    fps = description.format.fps
    if not (seconds * fps >= 0.5 and seconds <= MAX_SECONDS):
        raise FilmWeaverError(f"`seconds` is {seconds:g}. Set it between {float(1 / fps):.2g} and {MAX_SECONDS}.")
    return int(seconds * fps + 0.5)


def _dropped_notices(keyframes: Sequence[Keyframe], description: Description) -> list[str]:
    """A notice for each of these keyframes that the backbone has no room for."""
    limit = description.max_references
    return [
        f"Dropped shot {keyframe.shot}, frame {keyframe.frame}: {description.name} takes {limit} keyframes."
        for keyframe in keyframes[limit:]
    ]


def as_sent(store: Store, requests: Sequence[Request], description: Description) -> tuple[Sent, ...]:
    """What the model gets for the chunks of one request, each wording once. The pictures are put in the store."""
    form = description.reference_form
    wordings = dict.fromkeys(form.wording(request) for request in requests)
    pictures = form.pictures(store, requests[0].references, description.format) if requests else []
    images = tuple(map(store.put_image, pictures))
    return tuple(Sent(wording, images) for wording in wordings)


def _start(description: Description, store: Store, cache: TemporalCache | None) -> Shot:
    """The shot to continue. Where its latents cannot be carried, it goes on from its pictures."""
    if cache is None:
        return Shot(description.format, (), 0, description.codec)
    if not isinstance(cache.source, Shot):
        return replace(as_shot(store, cache.source, description.format), codec=description.codec)
    if (cache.source.codec, cache.source.format) == (description.codec, description.format):
        return cache.source
    return replace(from_pictures(cache.source, description.format), codec=description.codec)


def _without_blurred_tail(shot: Shot, tail: int) -> Shot:
    """A shot that is about to be continued, less the blurred end of its last chunk. Those frames are sampled again."""
    if not (tail and shot.chunks):
        return shot
    *earlier, last = shot.chunks
    if not last.latents or last.dropped or last.frames <= tail:
        return shot
    shot = replace(shot, chunks=(*earlier, replace(last, frames=last.frames - tail, dropped=tail)))
    return replace(shot, frames=min(shot.frames, shot.stored_frames))


def _checked_mode(backbone: Backbone, request: Request, new_frames: int) -> Mode:
    """The request's mode. It is an error if the backbone cannot run it, or that of its later chunks."""
    references = len(request.references)
    mode = Mode.of(shot=bool(references), temporal=request.temporal_cache is not None)
    backbone.description.require_mode(mode)
    if request.temporal_cache is None and new_frames > backbone.chunk_frames(0, references)[-1]:
        reason = f"{request.seconds:g} s takes several chunks, but "
        backbone.description.require_mode(Mode.of(shot=bool(references), temporal=True), reason)
    return mode


@torch.inference_mode()
def render(
    model: Model,
    store: Store,
    request: Request,
    progress: Progress = silent,
    on_preview: OnStep = lambda preview: None,
    on_chunk: Callable[[Shot], None] = lambda shot: None,
    upcoming: tuple[Request, ...] = (),
) -> Rendered:
    """Adds the request's seconds to its shot: first any surplus frames that the shot has stored, then new chunks.

    `on_chunk` is given the shot so far, each time that it gains a chunk. The prompts of the `upcoming` requests may be
    encoded early, which changes no result.
    """
    backbone = model.backbone
    description = backbone.description
    notices = _dropped_notices(request.references, description)
    if request.shot_cache and not request.references and not request.shot_cache.cast.members:
        notices.append("The Shot Cache is empty, so this runs as if it were not wired.")
    request = model.fitted(request)
    new_frames = frames_in(request.seconds, description)
    mode = _checked_mode(backbone, request, new_frames)

    start = _start(description, store, request.temporal_cache)
    source = request.temporal_cache and request.temporal_cache.source
    if isinstance(source, Shot) and source.format != start.format:
        notices.append(f"The shot was {source.format}. It is fitted to the model's {start.format}.")
    if len(Prompt.of(request.prompt).voices) > MAX_VOICES:
        notices.append(f"Only the first {MAX_VOICES} speakers get their voices. Give the others a shot of their own.")
    end = start.frames + new_frames
    if end > start.stored_frames:
        start = _without_blurred_tail(start, description.blurred_tail)
    planned = planned_chunks(backbone, request, start.stored_frames, end)
    if request.end_on_chunk_boundary:
        end = start.stored_frames + sum(one.kept for one in planned)
    shot = start
    chunk_requests = []
    total_steps = len(planned) * description.steps
    steps = 0
    reused = 0

    def on_step(preview: object) -> None:
        nonlocal steps
        steps += 1
        on_preview(preview)
        progress(min(steps, total_steps), total_steps)

    for index, one in enumerate(planned):
        steps = index * description.steps
        progress(steps, total_steps)
        chunk_requests.append(one.request.for_chunk(shot, one.frames))
        chunk, was_stored = next_chunk(model, store, one.request, shot, one.frames, on_step, upcoming)
        chunk = replace(chunk, frames=one.kept, dropped=one.frames - one.kept)
        reused += was_stored
        shot = replace(shot, chunks=(*shot.chunks, chunk))
        on_chunk(replace(shot, frames=min(shot.stored_frames, end)))
    if planned:
        progress(total_steps, total_steps)
    else:
        notices.append("These frames were sampled with the last prompt. Ask for more seconds to see the new one.")
    return Rendered(
        shot=replace(shot, frames=end),
        mode=mode,
        first_new_frame=start.frames,
        prompt_from_frame=start.stored_frames,
        references=request.references,
        sent=as_sent(store, chunk_requests, description),
        sampled=len(planned) - reused,
        reused=reused,
        notices=(*notices, *backbone.notices(request.text)),
    )
