"""One chunk's request as a backbone reads it. Pictures and latents are loaded when they are asked for."""

from collections.abc import Callable
from functools import cached_property, partial

from torch import Tensor

from fw_core.film.prompt import Prompt
from fw_core.film.shot import Shot
from fw_core.media.pictures import Picture
from fw_core.sampling.past import Past
from fw_core.sampling.reference_forms import WholeFrames
from fw_core.sampling.request import Request
from fw_core.store.digest import digest, generator
from fw_core.store.store import Store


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
        self.rng = generator("noise", request.seed, len(shot.chunks))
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
        return self._form.wording(Prompt.of(self.request.prompt), self.request.references)

    @property
    def upcoming_prompts(self) -> list[str]:
        """Later prompts, unless their wording depends on references that are not yet known."""
        return [request.text for request in self._upcoming] if self.prompt == self.request.text else []

    def encoded(self, encode: Callable[[Tensor], Tensor], pixels: Tensor) -> Tensor:
        """`encode(pixels)`, which is run only if the store has not seen these pixels with this codec."""
        return self._store.tensor_or(digest("encoded", self._shot.codec, pixels), partial(encode, pixels))
