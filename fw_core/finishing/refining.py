"""Refining: a shot is sampled again at the final size from its own draft, chunk by chunk, with the same inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import Mode, ShotCache
from fw_core.film.footage import Still
from fw_core.film.guides import PictureGuide
from fw_core.film.prompt import Prompt
from fw_core.film.references import Reference
from fw_core.film.shot import Chunk, Inputs, Shot
from fw_core.finishing.footage import footage_frames, footage_in
from fw_core.finishing.pieces import Made
from fw_core.media.pictures import cover
from fw_core.progress import Progress
from fw_core.sampling.backbone import Model, OnStep
from fw_core.sampling.chunking import PlannedChunk, planned_chunks
from fw_core.sampling.chunks import next_chunk
from fw_core.sampling.prompt_encoding import AHEAD
from fw_core.sampling.request import Request
from fw_core.store.footage import as_shot
from fw_core.store.store import Store

_MAX_CROP = 0.1  # the share of a draft's width or height that a final size of another shape may cut off


def model_for(draft: Shot, models: Sequence[Model]) -> Model:
    """The model with the name of the one that made the draft, or else the first."""
    inputs = draft.chunks[-1].inputs
    name = inputs.model.lower() if inputs else None
    return next((model for model in models if model.name.lower() == name), models[0])


def _inputs_of(chunk: Chunk) -> Inputs:
    """What a chunk was sampled from. Format 1 kept only its words and its whole keyframes."""
    return chunk.inputs or Inputs(Prompt.of(chunk.prompt or ""), references=tuple(map(Reference, chunk.references)))


@dataclass(frozen=True)
class Refinement:
    """One draft, and the model that refines it. With `strength` at 0, that is the model's own."""

    store: Store
    model: Model
    draft: Shot
    strength: float = 0

    @property
    def is_needless(self) -> bool:
        """Whether the shot is over the model's size, or at that size where a latent upscaler would enlarge it."""
        description = self.model.backbone.description
        spare_width = description.format.width - self.draft.format.width
        return spare_width < 0 or (spare_width == 0 and description.draft_size is not None)

    def check(self) -> None:
        """Refuses a draft that the model cannot refine."""
        description = self.model.backbone.description
        small = self.draft.format
        final = description.format
        if small.fps != final.fps:
            raise FilmWeaverError(
                f"It is {small}, but {description.name} runs at {float(final.fps):g} fps. "
                "Wire the backbone that made it to `model` or `models`, at the final size."
            )
        stretch = small.width * final.height / (small.height * final.width)
        if min(stretch, 1 / stretch) < 1 - _MAX_CROP:
            raise FilmWeaverError(
                f"It is {small.width}x{small.height}, and {final.width}x{final.height} is another shape. "
                "Give the final model the draft's shape."
            )
        if description.draft_size not in (None, (small.width, small.height)):
            raise FilmWeaverError(
                f"It is {small.width}x{small.height}, from which the latent upscaler does not give "
                f"{final.width}x{final.height}. Change the final size, or unwire `latent_upscale_model`."
            )
        for index, one in enumerate(self._planned):
            has_past = bool(index or self._start.chunks)
            description.require_mode(Mode.of(shot=bool(one.request.references), temporal=has_past))

    @property
    def _takes_references(self) -> bool:
        return Mode.FULL in self.model.backbone.description.modes

    @property
    def notices(self) -> list[str]:
        description = self.model.backbone.description
        notices = []
        if not self._takes_references and any(chunk.references for chunk in self.draft.chunks):
            notices.append(f"{description.name} has no Shot Cache here, so only the draft keeps the cast.")
        if description.format == self.draft.format:
            notices.append("A shot is refined at the size that it has. To enlarge it, raise the model's size.")
        return notices

    def _framed(self, image: str) -> str:
        """A still, cropped as the draft shows it, so that it lines up with the frames around it."""
        small = self.draft.format
        final = self.model.backbone.description.format
        if small.width * final.height == small.height * final.width:
            return image
        scale = max(final.width / small.width, final.height / small.height)
        size = round(small.width * scale), round(small.height * scale)
        return self.store.put_image(cover(self.store.image(image), *size))

    @cached_property
    def _start(self) -> Shot:
        """The part of the shot that no model drew, at the final size: its start image or its footage."""
        description = self.model.backbone.description
        still = self.draft.chunks[0].still
        if still and not footage_frames(self.draft):
            start = as_shot(self.store, Still(self._framed(still)), description.format)
        else:
            start = footage_in(self.draft, description.format)
        return replace(start, codec=description.codec)

    def _picture_guides(self) -> tuple[PictureGuide, ...]:
        """The whole shot's, since the final model may divide it into other chunks than the draft's."""
        guides = (guide for chunk in self.draft.chunks if chunk.inputs for guide in chunk.inputs.guides)
        by_time = {guide.second: guide for guide in guides if isinstance(guide, PictureGuide)}
        return tuple(replace(guide, image=self._framed(guide.image)) for guide in by_time.values())

    def _request(self, inputs: Inputs, pictures: tuple[PictureGuide, ...]) -> Request:
        references = inputs.references if self._takes_references else ()
        sounds = tuple(guide for guide in inputs.guides if not isinstance(guide, PictureGuide))
        strength = self.strength or self.model.backbone.description.strength
        request = Request(inputs.prompt, 0, inputs.seed, ShotCache(references), guides=sounds + pictures)
        return self.model.fitted(replace(request, draft=self.draft, strength=strength))

    @cached_property
    def _planned(self) -> list[PlannedChunk]:
        """The chunks to refine. They end where the draft's do, as near as the model's clips allow."""
        pictures = self._picture_guides()
        planned: list[PlannedChunk] = []
        stored = self._start.stored_frames
        for chunk, span in zip(self.draft.chunks, self.draft.spans, strict=True):
            stop = min(span.stop, self.draft.frames)
            if stop <= stored:
                continue
            request = self._request(_inputs_of(chunk), pictures)
            divided = replace(request, guides=(), end_on_chunk_boundary=stop < self.draft.frames)
            parts = planned_chunks(self.model.backbone, divided, stored, stop)
            for part in parts:
                prompt = part.request.prompt if len(parts) > 1 else request.prompt
                planned.append(replace(part, request=replace(request, prompt=prompt)))
                stored += part.kept
        return planned

    def unmade_requests(self) -> Iterator[Request]:
        """Its requests, unless its first chunk is in the store."""
        requests = [one.request for one in self._planned]
        if requests and not self.store.has("tensors", requests[0].for_chunk(self._start, self._planned[0].frames).key):
            yield from requests

    def made(self, progress: Progress, on_preview: OnStep, later: Iterator[Request]) -> Made:
        """The refined shot. The prompts of `later` requests may be encoded on the way."""
        upcoming = tuple(islice(later, AHEAD)) if any(self.unmade_requests()) else ()
        shot = self._start
        reused = 0

        def on_step(preview: object) -> None:
            on_preview(preview)
            progress(min(shot.stored_frames, self.draft.frames), self.draft.frames)

        for one in self._planned:
            on_step(None)
            chunk, was_stored = next_chunk(self.model, self.store, one.request, shot, one.frames, on_step, upcoming)
            chunk = replace(chunk, frames=one.kept, dropped=one.frames - one.kept)
            shot = replace(shot, chunks=(*shot.chunks, chunk))
            reused += was_stored
        return Made(replace(shot, frames=self.draft.frames), len(self._planned) - reused, reused)
