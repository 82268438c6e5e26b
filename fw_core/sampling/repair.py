"""Making a shot's damaged files again from its latents, with no sampling."""

from dataclasses import replace

import torch

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import ShotCache
from fw_core.film.film import KeyedShot
from fw_core.film.footage import Still
from fw_core.film.references import Reference
from fw_core.film.shot import Chunk, Shot
from fw_core.sampling.backbone import Backbone
from fw_core.sampling.chunks import store_decoded
from fw_core.sampling.correction import Correction
from fw_core.sampling.job import ChunkJob
from fw_core.sampling.request import Request
from fw_core.store.footage import as_shot
from fw_core.store.store import Store, media_of
from fw_core.store.takes import Take


def _decode_again(backbone: Backbone, store: Store, take: Take, before: Shot, chunk: Chunk) -> None:
    """Stores the pictures and sound of the chunk that follows `before`."""
    description = backbone.description
    latents = store.find(chunk.latents) if chunk.latents else None
    if latents is None:
        raise FilmWeaverError("its latents are lost too. Bring the store back, or unlock the shot.")
    if (before.codec, before.format) != (description.codec, description.format):
        raise FilmWeaverError(
            f"this model cannot rebuild it. Run once with the model and VAE that made it, at {before.format}."
        )
    prompt = chunk.prompt or ""
    request = Request(prompt, 0, shot_cache=ShotCache(tuple(map(Reference, chunk.references))))
    job = ChunkJob(store, request, before, chunk.frames + chunk.dropped, description.reference_form)
    settings = take.first_request
    correction = Correction(
        store, before, prompt, settings.get("correct_drift", True), settings.get("hold_look", False)
    )
    store_decoded(backbone, store, job, latents, correction, chunk.clip)


@torch.inference_mode()
def repaired(backbone: Backbone, store: Store, take: Take) -> KeyedShot:
    """The take's shot, with every file that it names intact. An error says why that cannot be, as half a sentence.

    A chunk that has lost only its latents is kept, and is continued from its pictures.
    """
    keyed = take.keyed
    start_image = take.start_image
    shot = replace(keyed.shot, chunks=())
    for chunk in keyed.shot.chunks:
        for entry in media_of(chunk):
            store.set_aside_if_damaged(*entry)
        if not store.holds(chunk) and not shot.chunks and start_image and store.is_intact("images", start_image):
            as_shot(store, Still(start_image), shot.format)
        if not store.holds(chunk):
            _decode_again(backbone, store, take, shot, chunk)
        has_latents = chunk.latents and store.is_intact("tensors", chunk.latents)
        shot = replace(shot, chunks=(*shot.chunks, chunk if has_latents else replace(chunk, latents=None)))

    keyframes = []
    for frame, image in keyed.keyframes:
        store.set_aside_if_damaged("images", image)
        keyframes.append((frame, image if store.has("images", image) else store.put_frame(shot, frame)))
    return replace(keyed, shot=shot, keyframes=tuple(keyframes))
