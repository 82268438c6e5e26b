"""The render step: new seconds of a shot, chunk by chunk, from a prompt and the two caches.

The nodes and the command line both come through `render`.
"""

from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from pathlib import Path

import torch
from torch import Tensor

from fw_core import video
from fw_core.backbone import Backbone, ChunkRequest, Description
from fw_core.caches import Mode, ShotCache, TemporalCache
from fw_core.digest import digest, generator
from fw_core.errors import FilmWeaverError
from fw_core.film import Chunk, Keyframe, Shot
from fw_core.footage import MOST_SECONDS, as_shot
from fw_core.pictures import contain, from_floats, to_floats
from fw_core.progress import Progress, silent
from fw_core.store import Store

MOST_PROMPT_CHARACTERS = 20_000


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


def checked_prompt(prompt: str) -> str:
    """The prompt without the white space around it, which must not change a key."""
    if not prompt.strip():
        raise FilmWeaverError("The prompt is empty. Describe what the shot shows.")
    if len(prompt) > MOST_PROMPT_CHARACTERS:
        raise FilmWeaverError(f"The prompt has {len(prompt)} characters. Cut it to {MOST_PROMPT_CHARACTERS}.")
    return prompt.strip()


def frames_in(seconds: float, description: Description) -> int:
    fps = description.format.fps
    if not (seconds * fps >= 0.5 and seconds <= MOST_SECONDS):
        raise FilmWeaverError(f"`seconds` is {seconds:g}. Set it between {float(1 / fps):.2g} and {MOST_SECONDS}.")
    return int(seconds * fps + 0.5)


def _references(cache: ShotCache | None, description: Description) -> tuple[tuple[Keyframe, ...], list[str]]:
    if cache is None:
        return (), []
    most, name = description.most_references, description.name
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


def _require(mode: Mode, description: Description, reason: str = "") -> None:
    if mode not in description.modes:
        raise FilmWeaverError(f"{reason}{description.name} cannot run {mode.label}. {description.for_other_modes}")


def _start(backbone: Backbone, store: Store, cache: TemporalCache | None, progress: Progress) -> Shot:
    """The shot to continue, with latents that this backbone can read."""
    description, codec = backbone.description, backbone.codec
    if cache is None:
        return Shot(description.format, (), 0, codec.identity)
    if isinstance(cache.source, Shot):
        way_out = "or wire that shot's VIDEO into FW Temporal Cache in place of the shot."
        if cache.source.format != description.format:
            raise FilmWeaverError(
                f"The Temporal Cache holds a shot of {cache.source.format}, but the model is set to "
                f"{description.format}. Set FW Load Model to the shot's size, {way_out}"
            )
        if cache.source.codec != codec.identity:
            raise FilmWeaverError(
                f"The Temporal Cache holds a shot from another model, whose latents {description.name} cannot read. "
                f"Extend it with the model that made it, {way_out}"
            )
        return cache.source
    shot = as_shot(store, cache.source, description.format, progress)
    latents = min((shot.frames - 1) // description.frames_per_latent, description.past_latents - 1)
    tail = shot.frames - 1 - latents * description.frames_per_latent
    key = digest("tail", codec.identity, shot.chunks[0].clip, tail)
    store.tensor_or(key, lambda: codec.encode(to_floats(list(store.frames(shot, tail)))))
    return replace(shot, chunks=(replace(shot.chunks[0], latents=key),), codec=codec.identity)


def _past(store: Store, shot: Shot, most: int) -> Tensor | None:
    parts: list[Tensor] = []
    for chunk in reversed(shot.chunks):
        if chunk.latents is None or sum(part.shape[2] for part in parts) >= most:
            break
        parts.insert(0, store.tensor(chunk.latents))
    return torch.cat(parts, 2)[:, :, -most:] if parts else None


def _keyframe_latents(backbone: Backbone, store: Store, references: tuple[Keyframe, ...]) -> Tensor | None:
    """Each is encoded alone, as a still, and only once."""
    codec, form = backbone.codec, backbone.description.format

    def encode(image: str) -> Tensor:
        return codec.encode(to_floats([contain(store.image(image), form.width, form.height)]))

    stills = [
        store.tensor_or(digest("still", codec.identity, form.width, form.height, k.image), partial(encode, k.image))[0]
        for k in references
    ]
    return torch.cat(stills, 2) if stills else None


def _decoded(backbone: Backbone, store: Store, past: Tensor | None, latents: Tensor, key: str) -> Chunk:
    """The clip's key is made from the latents themselves, so a clip can never outlive them."""
    description = backbone.description
    frames = description.chunk_frames(opens_shot=past is None)
    window = latents if past is None else torch.cat([past[:, :, -description.decode_latents :], latents], 2)
    clip = digest("clip", backbone.codec.identity, str(description.format), window, frames)

    def write(draft: Path) -> None:
        pictures = backbone.codec.decode(window)[-frames:]
        if not pictures.isfinite().all():
            raise FilmWeaverError("The VAE gave NaN or infinite values. Load it in a higher precision, such as bf16.")
        video.write(draft, map(from_floats, pictures), description.format.fps, video.LOSSLESS)

    store.put_clip(clip, write)
    return Chunk(clip, frames, key)


@torch.inference_mode()
def render(
    backbone: Backbone,
    store: Store,
    prompt: str,
    seconds: float,
    seed: int,
    shot_cache: ShotCache | None = None,
    temporal_cache: TemporalCache | None = None,
    progress: Progress = silent,
) -> Rendered:
    """Adds exactly `seconds` of frames: first any surplus that the shot holds, then new chunks."""
    description = backbone.description
    prompt, new_frames = checked_prompt(prompt), frames_in(seconds, description)
    references, notices = _references(shot_cache, description)
    mode = Mode.of(shot=bool(references), temporal=temporal_cache is not None)
    _require(mode, description)
    if temporal_cache is None and new_frames > description.chunk_frames(opens_shot=True):
        _require(
            Mode.of(shot=bool(references), temporal=True), description, f"{seconds:g} s takes several chunks, but "
        )

    start = _start(backbone, store, temporal_cache, progress)
    end = start.frames + new_frames
    chunks, past = list(start.chunks), _past(store, start, description.past_latents)
    count = max(ceil((end - max(start.held, 1)) / description.chunk_frames(opens_shot=False)), int(past is None))
    keyframes = _keyframe_latents(backbone, store, references)
    done, total, reused = 0, count * description.steps, 0

    def on_step() -> None:
        nonlocal done
        done += 1
        progress(min(done, total), total)

    for made in range(count):
        done = made * description.steps
        progress(done, total)
        key = digest("chunk", backbone.identity, prompt, seed, len(chunks), keyframes, past)
        request = ChunkRequest(prompt, keyframes, past, generator("noise", seed, len(chunks)))
        latents, found = store.tensor_or(key, partial(backbone.sample, request, on_step))
        reused += found
        chunks.append(_decoded(backbone, store, past, latents, key))
        past = (latents if past is None else torch.cat([past, latents], 2))[:, :, -description.past_latents :]
    if count:
        progress(total, total)
    else:
        notices.append("These frames were sampled with the last prompt. Ask for more seconds to see the new one.")
    shot = replace(start, chunks=tuple(chunks), frames=end)
    notices += backbone.notices(prompt)
    return Rendered(shot, mode, start.frames, start.held, references, count - reused, reused, tuple(notices))
