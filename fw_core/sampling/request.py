"""The request: everything that decides what is sampled. Every key of a chunk or a take derives from its fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, Self

from pydantic import TypeAdapter

from fw_core.film.caches import ShotCache, TemporalCache
from fw_core.film.guides import Guide, PictureGuide
from fw_core.film.keys import key_fields
from fw_core.film.prompt import Prompt
from fw_core.film.references import Reference
from fw_core.film.shot import Inputs, Shot
from fw_core.store.digest import digest


def _called(words: str) -> dict[str, str]:
    """Metadata that gives a field's name in an artist's words."""
    return {"called": words}


@cache
def _inputs_reader() -> TypeAdapter[Inputs]:
    return TypeAdapter(Inputs)


@dataclass(frozen=True)
class Request:
    """New seconds of a shot. To give shots a new input, add a field with a default.

    With `end_on_chunk_boundary` another prompt follows, so the shot ends with a whole chunk, as near as it can.
    `model` and `correct_drift` are filled in by `Model.fitted`.
    With a `draft`, its frames are refined in place of sampling from noise. `strength` is the noise that they are given.
    """

    prompt: str | Prompt = field(metadata=_called("the prompt"))
    seconds: float = field(metadata=_called("the length"))
    seed: int = field(default=0, metadata=_called("the seed"))
    shot_cache: ShotCache | None = field(default=None, metadata=_called("the Shot Cache"))
    temporal_cache: TemporalCache | None = field(default=None, metadata=_called("the start image"))
    hold_look: bool = False
    guides: tuple[Guide, ...] = field(default=(), metadata=_called("the end image or the soundtrack"))
    end_on_chunk_boundary: bool = field(default=False, metadata=_called("the length"))
    model: str = field(default="", metadata=_called("the model or its settings"))
    correct_drift: bool = field(default=True, metadata=_called("the model or its settings"))
    draft: Shot | None = None
    strength: float = 1.0

    @property
    def key(self) -> str:
        return digest("request", key_fields(self))

    @property
    def text(self) -> str:
        """The prompt in plain words."""
        return Prompt.of(self.prompt).text

    @property
    def references(self) -> tuple[Reference, ...]:
        return self.shot_cache.in_order if self.shot_cache else ()

    def as_inputs(self, model: str) -> Inputs:
        """What a chunk keeps of its request. Like a key, it has no member's name and no place in a film."""
        inputs = Inputs(Prompt.of(self.prompt), self.seed, self.references, self.guides, model)
        return _inputs_reader().validate_python(key_fields(inputs))

    def for_chunk(self, shot: Shot, frames: int) -> Self:
        """The request for one chunk of `frames`, which follows all that `shot` has stored.

        It leaves out what is decided after sampling, so a longer shot or another correction reuses the same latents.
        """
        past = TemporalCache(replace(shot, frames=shot.stored_frames)) if shot.chunks else None
        seconds = float(frames / shot.format.fps)
        new = range(shot.stored_frames, shot.stored_frames + frames)
        guides = tuple(
            guide
            for guide in self.guides
            if not isinstance(guide, PictureGuide) or round((guide.second or 0) * shot.format.fps) in new
        )
        return replace(
            self,
            seconds=seconds,
            guides=guides,
            temporal_cache=past,
            draft=self.draft and self.draft.as_far_as(new.stop),
            end_on_chunk_boundary=False,
            hold_look=False,
            correct_drift=True,
        )


def changed_fields(old: Sequence[Mapping[str, Any]], new: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """The fields in which two takes' requests differ, each with its name in an artist's words.

    Both are lists of `key_fields`, one for each beat. A beat that is added or removed changes the prompt and length.
    """
    always = {"prompt", "seconds"} if len(old) != len(new) else set()
    return {
        one.name: one.metadata.get("called", f"`{one.name}`")
        for one in fields(Request)
        if one.name in always or any(a.get(one.name) != b.get(one.name) for a, b in zip(old, new, strict=False))
    }
