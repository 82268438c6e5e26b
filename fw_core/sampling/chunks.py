"""One chunk: sampled, decoded, corrected and stored, or found in the store."""

from dataclasses import replace
from time import monotonic

from fw_core.errors import FilmWeaverError
from fw_core.film.prompt import Prompt
from fw_core.film.shot import Chunk, Shot
from fw_core.media import sound, video
from fw_core.media.pictures import from_floats
from fw_core.sampling.backbone import Backbone, Model, OnStep
from fw_core.sampling.correction import Correction
from fw_core.sampling.job import ChunkJob
from fw_core.sampling.request import Request
from fw_core.store.digest import digest
from fw_core.store.paces import record_pace
from fw_core.store.recordings import store_sound_of
from fw_core.store.store import Store, Tensors, look_key, media_of


def store_decoded(
    backbone: Backbone, store: Store, job: ChunkJob, latents: Tensors, correction: Correction, clip: str
) -> None:
    """Decodes a chunk's latents, corrects the pictures, and stores them and the sound under the key `clip`."""
    description = backbone.description
    decoded = backbone.decode(job, latents)
    frames = decoded.frames.float().cpu().clamp_(0, 1)
    if len(frames) != job.frames:
        raise FilmWeaverError(
            f"The VAE gave {len(frames)} frames for {job.frames}. Wire the one for {description.name}."
        )
    if frames.sum().isnan() or (decoded.sound and not decoded.sound[0].isfinite().all()):
        raise FilmWeaverError("The VAE gave NaN values. Load it in a higher precision, such as bf16.")
    if correction.applies:
        store.put(look_key(clip), correction.apply(frames, decoded.overlap))
    if decoded.sound:
        store.put_sound(clip, sound.from_waveform(*decoded.sound))
    pictures = map(from_floats, frames)
    store.keep("clips", clip, lambda draft: video.write(draft, pictures, description.format.fps, video.LOSSLESS))


def next_chunk(
    model: Model,
    store: Store,
    request: Request,
    shot: Shot,
    frames: int,
    on_step: OnStep,
    upcoming: tuple[Request, ...],
) -> tuple[Chunk, bool]:
    """The chunk of `frames` that follows all that `shot` has stored, and whether its latents were in the store.

    A refined chunk has its draft's sound.
    """
    backbone = model.backbone
    job = ChunkJob(store, request, shot, frames, backbone.description.reference_form, upcoming)
    key = job.request.key
    found = store.reuse(key)
    began = monotonic()
    latents = found or store.put(key, backbone.sample(job, on_step))

    correction = Correction(store, shot, request.text, request.correct_drift, request.hold_look, job.draft)
    clip = digest("clip", key, latents, correction.identity)
    speakers = {line.speaker for line in Prompt.of(request.prompt).lines}
    sound_key = clip if backbone.description.sound else None
    if request.draft:
        sound_key = store_sound_of(store, request.draft, job.new_frames, shot.format.fps)
    chunk = Chunk(
        clip,
        frames,
        sound=sound_key,
        latents=key,
        prompt=request.text,
        references=tuple(keyframe.image for keyframe in request.references),
        speaker=speakers.pop().description if len(speakers) == 1 else None,
        inputs=job.request.as_inputs(model.name),
    )
    if not store.holds(chunk) or (correction.applies and not store.is_intact("tensors", look_key(clip))):
        store_decoded(backbone, store, job, latents, correction, clip)
    if found is None and not job.draft:
        record_pace(store, request.model, frames, monotonic() - began)
    for entry in media_of(chunk):
        store.mark_used(*entry)
    # Corrected pictures alone would only hide the drift, while the model's own past went on until it fell apart.
    strayed = correction.applies and bool(store.tensors(look_key(clip))["strayed"])
    return replace(chunk, strayed=strayed), found is not None
