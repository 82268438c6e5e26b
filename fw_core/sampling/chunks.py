"""One chunk: sampled, decoded, corrected and stored, or found in the store."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.film.film import Keyframe
from fw_core.film.shot import Chunk, Shot
from fw_core.media import sound, video
from fw_core.media.pictures import from_floats
from fw_core.sampling.backbone import ChunkRequest, Model, OnStep
from fw_core.sampling.correction import Correction
from fw_core.sampling.past import Past
from fw_core.store.digest import digest, generator
from fw_core.store.store import Store, look_key


def next_chunk(
    model: Model,
    store: Store,
    shot: Shot,
    prompt: str,
    seed: int,
    references: tuple[Keyframe, ...],
    frames: int,
    on_step: OnStep,
) -> tuple[Chunk, bool]:
    """The chunk that follows all that `shot` holds, and whether its latents were already stored.

    A clip's key is made from its latents and the clip before it, so the last one stands for the whole past.
    """
    backbone, about, index = model.backbone, model.backbone.description, len(shot.chunks)
    images, before = [keyframe.image for keyframe in references], shot.chunks[-1].clip if shot.chunks else None
    made_by = backbone.identity, about.codec, str(about.format)
    key = digest("chunk", made_by, prompt, seed, index, frames, images, before)

    def stored(encode: Callable[[Tensor], Tensor], pixels: Tensor) -> Tensor:
        return store.tensor_or(digest("encoded", about.codec, pixels), partial(encode, pixels))

    def request() -> ChunkRequest:
        past = Past(store, shot) if shot.chunks else None
        rng = generator("noise", seed, index)
        return ChunkRequest(prompt, tuple(map(store.image, images)), past, rng, stored, frames, model.upcoming)

    found = store.find(key)
    latents = found or store.put(key, backbone.sample(request(), on_step))
    correction = Correction(model, store, shot, prompt)
    clip = digest("clip", key, latents, correction.identity)
    chunk = Chunk(clip, frames, clip if about.sound else None, key, prompt, tuple(images))
    look = store.find(look_key(clip))
    if not store.holds(chunk) or (correction.applies and not look):
        decoded = backbone.decode(request(), latents)
        pictures = decoded.frames.float().cpu().clamp_(0, 1)
        if len(pictures) != frames:
            raise FilmWeaverError(f"The VAE gave {len(pictures)} frames for {frames}. Wire the one for {about.name}.")
        if pictures.sum().isnan() or (decoded.sound and not decoded.sound[0].isfinite().all()):
            raise FilmWeaverError("The VAE gave NaN values. Load it in a higher precision, such as bf16.")
        if correction.applies:
            look = store.put(look_key(clip), correction.apply(pictures, decoded.overlap))
        if decoded.sound:
            store.put_sound(clip, sound.from_waveform(*decoded.sound))
        store.keep(
            "clips", clip, lambda draft: video.write(draft, map(from_floats, pictures), shot.format.fps, video.LOSSLESS)
        )
    # Corrected pictures alone would only hide the drift, while the model's own past went on until it fell apart.
    return replace(chunk, strayed=bool(correction.applies and look and look["strayed"])), found is not None
