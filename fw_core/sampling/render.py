"""The render step: new seconds of a shot, chunk by chunk, from a prompt and the two caches.

The nodes and the command line both come through `render`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import Mode, ShotCache, TemporalCache
from fw_core.film.film import Keyframe
from fw_core.film.footage import MAX_SECONDS
from fw_core.film.prompt import checked_prompt
from fw_core.film.shot import Shot
from fw_core.progress import Progress, silent
from fw_core.sampling.backbone import Backbone, Description, Model
from fw_core.sampling.chunks import next_chunk
from fw_core.store.footage import as_shot, from_pictures
from fw_core.store.store import Store


@dataclass(frozen=True)
class Rendered:
    """The shot so far and how it came about. `mode` is the wiring's: a shot's later chunks always have a past."""

    shot: Shot
    mode: Mode
    first_new_frame: int
    prompt_from_frame: int
    references: tuple[Keyframe, ...]
    sampled: int
    reused: int
    notices: tuple[str, ...]


def frames_in(seconds: float, description: Description) -> int:
    fps = description.format.fps
    if not (seconds * fps >= 0.5 and seconds <= MAX_SECONDS):
        raise FilmWeaverError(f"`seconds` is {seconds:g}. Set it between {float(1 / fps):.2g} and {MAX_SECONDS}.")
    return int(seconds * fps + 0.5)


def chunk_lengths(backbone: Backbone, held: int, end: int, references: int, meet: bool = False) -> list[int]:
    """The new frames of each chunk that takes a shot from `held` frames to `end`.

    Chunks are whole, and the last may pass `end`. To `meet` it, they stop as near as the backbone's grid allows.
    """
    lengths: list[int] = []
    while held < end or (meet and not lengths):
        options, left = backbone.chunk_frames(held, references), end - held
        if meet and lengths and 2 * left <= options[0]:
            break
        lengths.append(min(options, key=lambda frames: abs(frames - left)) if meet else options[-1])
        held += lengths[-1]
    return lengths


def _references(cache: ShotCache | None, description: Description) -> tuple[tuple[Keyframe, ...], list[str]]:
    if cache is None:
        return (), []
    most, name = description.max_references, description.name
    if len(cache.manual) > most:
        raise FilmWeaverError(
            f"The Shot Cache has {len(cache.manual)} reference images, but {name} takes {most}. "
            f"Remove {len(cache.manual) - most}."
        )
    every = (*cache.manual, *cache.retrieved)
    if not every:
        return (), ["The Shot Cache is empty, so this runs as if it were not wired."]
    return every[:most], [
        f"Dropped shot {keyframe.shot}, frame {keyframe.frame}: {name} takes {most} keyframes."
        for keyframe in every[most:]
    ]


def require_mode(mode: Mode, description: Description, reason: str = "") -> None:
    if mode not in description.modes:
        raise FilmWeaverError(f"{reason}{description.name} cannot run {mode.label}. {description.for_other_modes}")


def _start(description: Description, store: Store, cache: TemporalCache | None) -> Shot:
    """The shot to continue. Where its latents cannot be carried, it goes on from its pictures."""
    if cache is None:
        return Shot(description.format, (), 0, description.codec)
    if not isinstance(cache.source, Shot):
        return replace(as_shot(store, cache.source, description.format), codec=description.codec)
    if (cache.source.codec, cache.source.format) == (description.codec, description.format):
        return cache.source
    return replace(from_pictures(cache.source, description.format), codec=description.codec)


@torch.inference_mode()
def render(
    model: Model,
    store: Store,
    prompt: str,
    seconds: float,
    seed: int,
    shot_cache: ShotCache | None = None,
    temporal_cache: TemporalCache | None = None,
    progress: Progress = silent,
    on_preview: Callable[[object], None] = lambda preview: None,
    meet: bool = False,
    on_chunk: Callable[[Shot], None] = lambda shot: None,
) -> Rendered:
    """Adds exactly `seconds` of frames: first any surplus that the shot holds, then new chunks.

    With `meet`, another prompt follows. The shot then ends with its last chunk, as near to `seconds` as it can.
    `on_chunk` is given the shot so far, each time that it gains a chunk.
    """
    backbone, description = model.backbone, model.backbone.description
    prompt, new_frames = checked_prompt(prompt), frames_in(seconds, description)
    references, notices = _references(shot_cache, description)
    mode = Mode.of(shot=bool(references), temporal=temporal_cache is not None)
    require_mode(mode, description)
    if temporal_cache is None and new_frames > backbone.chunk_frames(0, len(references))[-1]:
        reason = f"{seconds:g} s takes several chunks, but "
        require_mode(Mode.of(shot=bool(references), temporal=True), description, reason)

    shot = start = _start(description, store, temporal_cache)
    if temporal_cache and isinstance(source := temporal_cache.source, Shot) and source.format != start.format:
        notices.append(f"The shot was {source.format}. It is fitted to the model's {start.format}.")
    lengths = chunk_lengths(backbone, start.held, start.frames + new_frames, len(references), meet)
    count = len(lengths)
    done, total, reused = 0, count * description.steps, 0

    def on_step(preview: object) -> None:
        nonlocal done
        done += 1
        on_preview(preview)
        progress(min(done, total), total)

    for made, frames in enumerate(lengths):
        done = made * description.steps
        progress(done, total)
        chunk, found = next_chunk(model, store, shot, prompt, seed, references, frames, on_step)
        shot, reused = replace(shot, chunks=(*shot.chunks, chunk)), reused + found
        on_chunk(replace(shot, frames=shot.held if meet else min(shot.held, start.frames + new_frames)))
    if count:
        progress(total, total)
    else:
        notices.append("These frames were sampled with the last prompt. Ask for more seconds to see the new one.")
    notices += backbone.notices(prompt)
    shot = replace(shot, frames=shot.held if meet else start.frames + new_frames)
    return Rendered(shot, mode, start.frames, start.held, references, count - reused, reused, tuple(notices))
