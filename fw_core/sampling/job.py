"""One chunk's request as a backbone reads it. Pictures and latents are loaded when they are asked for."""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property, partial
from math import ceil

from torch import Tensor

from fw_core.film.guides import PictureGuide, SoundGuide
from fw_core.film.prompt import Prompt
from fw_core.film.shot import Shot
from fw_core.media.pictures import Picture, cover, to_floats
from fw_core.media.sound import as_waveform, samples_in
from fw_core.media.video import SAMPLE_RATE
from fw_core.sampling.draft import Draft
from fw_core.sampling.past import Past
from fw_core.sampling.reference_forms import WholeFrames
from fw_core.sampling.request import Request
from fw_core.sampling.sections import MAX_VOICES
from fw_core.store.digest import digest, generator
from fw_core.store.recordings import read_recording
from fw_core.store.store import Store

_MAX_VOICE_SECONDS = 15  # the longest recording that H3 takes


class ChunkJob:
    """The chunk of `frames` new frames that follows all that `shot` has stored. All randomness must come from `rng`.

    `frames` is one of `Backbone.chunk_frames`. The `upcoming` requests' prompts may be encoded early.
    """

    def __init__(
        self,
        store: Store,
        request: Request,
        shot: Shot,
        frames: int,
        form: WholeFrames,
        upcoming: tuple[Request, ...] = (),
    ) -> None:
        self.request = request.for_chunk(shot, frames)
        self.frames = frames
        self.past = Past(store, shot) if shot.chunks else None
        self.past_frames = shot.stored_frames
        self.new_frames = range(self.past_frames, self.past_frames + frames)
        self.draft = Draft(store, self.request.draft) if self.request.draft else None
        # A draft holds a trace of its own noise, which the same noise again would burn in.
        self.rng = generator("refining noise" if self.draft else "noise", request.seed, len(shot.chunks))
        self._store = store
        self._shot = shot
        self._form = form
        self._upcoming = upcoming

    @property
    def reference_count(self) -> int:
        return len(self.request.references)

    @cached_property
    def references(self) -> list[Picture]:
        """The Shot Cache's pictures, in the form that the model was trained on."""
        return self._form.pictures(self._store, self.request.references, self._shot.format)

    @cached_property
    def prompt(self) -> str:
        """The prompt, worded for the model."""
        return self._form.wording(self.request)

    @property
    def upcoming_prompts(self) -> list[str]:
        """Later prompts, unless their wording depends on references that are not yet known."""
        return [request.text for request in self._upcoming] if self.prompt == self.request.text else []

    @property
    def voices(self) -> list[Tensor]:
        """The recordings [2, samples] of those who speak, in the order in which they do."""
        keys = list(Prompt.of(self.request.prompt).voices.values())[:MAX_VOICES]
        return [as_waveform(read_recording(self._store, key, 0, _MAX_VOICE_SECONDS * SAMPLE_RATE)) for key in keys]

    def picture_guides(self, overlap: int) -> dict[int, Picture]:
        """Each guide's picture at the shot's size, by its frame in a clip that repeats `overlap` frames."""
        canvas = self._shot.format
        first = self.past_frames - overlap
        return {
            round((guide.second or 0) * canvas.fps) - first: cover(
                self._store.image(guide.image), canvas.width, canvas.height
            )
            for guide in self.request.guides
            if isinstance(guide, PictureGuide)
        }

    def sound_guides(self, overlap: int, length: int) -> list[tuple[int, Tensor]]:
        """Each guide's sound [2, samples] under a clip of `length` frames, with the clip's frame at which it starts."""
        fps = self._shot.format.fps
        first = self.past_frames - overlap
        found = []
        for guide in self.request.guides:
            if not isinstance(guide, SoundGuide):
                continue
            begins = round(guide.second * SAMPLE_RATE)
            frame = max(ceil(Fraction(begins, SAMPLE_RATE) * fps), first)
            start = samples_in(frame, fps)
            count = samples_in(first + length, fps) - start
            waveform = as_waveform(read_recording(self._store, guide.sound, start - begins, count))
            if waveform.shape[1] >= samples_in(1, fps):
                found.append((frame - first, waveform))
        return found

    def starting_pictures(self, overlap: int, length: int) -> Tensor:
        """The clip [length, H, W, 3] that refining starts from: `overlap` finished frames, and then the draft's."""
        assert self.draft is not None
        new = range(self.past_frames, self.past_frames + length - overlap)
        past = self.past.last_pictures(overlap) if self.past and overlap else []
        return to_floats(past + self.draft.pictures(new, self._shot.format))

    def draft_sound(self, overlap: int, length: int) -> Tensor | None:
        """The draft's sound [2, samples] under a clip of `length` frames, or None if there is none."""
        first = self.past_frames - overlap
        return self.draft.sound(range(first, first + length)) if self.draft else None

    def encoded(self, encode: Callable[[Tensor], Tensor], pixels: Tensor) -> Tensor:
        """Encodes pixels with `encode`, unless the store has them from this codec already."""
        return self._store.tensor_or(digest("encoded", self._shot.codec, pixels), partial(encode, pixels))
