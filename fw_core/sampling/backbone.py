"""What the render step needs from a video model. docs/backbones.md says how to add one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Protocol

from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import Mode, ShotCache
from fw_core.film.guides import SoundGuide
from fw_core.film.prompt import Prompt, checked_prompt
from fw_core.film.shot import Format
from fw_core.sampling.job import ChunkJob
from fw_core.sampling.reference_forms import WholeFrames
from fw_core.sampling.request import Request
from fw_core.store.digest import digest
from fw_core.store.store import Tensors

MAX_SIDE = 4096
OnStep = Callable[[object], None]  # called after each step, with the host's live preview or None


class Feature(Enum):
    """An input that only some backbones take. Its value says what it is, and names those that do."""

    LINES = "spoken lines", "h3, h3_fl2va or ltx"
    VOICES = "a member's voice", "h3"
    END_IMAGE = "an end image", "h3, h3_fl2va, ltx, vace or wan"
    TIMED_PICTURES = "a picture at a set time", "h3, ltx or vace"
    SOUND_GUIDES = "sound to follow", "h3, h3_fl2va or ltx"


def _features_of(request: Request) -> Iterator[Feature]:
    prompt = Prompt.of(request.prompt)
    if prompt.lines:
        yield Feature.LINES
    if prompt.voices:
        yield Feature.VOICES
    for guide in request.guides:
        if isinstance(guide, SoundGuide):
            yield Feature.SOUND_GUIDES
        else:
            yield Feature.END_IMAGE if guide.second is None or guide.is_end else Feature.TIMED_PICTURES


@dataclass(frozen=True)
class Description:
    """What a backbone makes and takes.

    `codec` is a digest of the VAE: backbones that share it can extend each other's shots.
    `trained_frames` are the lengths that its clips may be sized to. With none, every chunk is whole.
    `blurred_tail` is how many frames at the end of a clip are dropped before it is continued.
    `strength` is the noise level from which it refines a draft. With a `draft_size`, it takes drafts of no other size.
    """

    name: str
    format: Format
    size_multiple: int
    max_references: int
    steps: int
    codec: str
    modes: frozenset[Mode] = frozenset(Mode)
    for_other_modes: str = ""  # what to do about a mode that is not in `modes`
    sound: bool = False
    reference_form: WholeFrames = field(default_factory=WholeFrames)
    features: frozenset[Feature] = frozenset()
    trained_frames: range | None = None
    blurred_tail: int = 0
    strength: float = 0.6  # on H3, users found 0.45 soft, and that 0.75 redraws faces
    draft_size: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        for name, size in (("width", self.format.width), ("height", self.format.height)):
            if not self.size_multiple <= size <= MAX_SIDE:
                raise FilmWeaverError(f"The {name} is {size}. Set it between {self.size_multiple} and {MAX_SIDE}.")
            if off := size % self.size_multiple:
                raise FilmWeaverError(
                    f"The {name} is {size}, but {self.name} needs a multiple of {self.size_multiple}. "
                    f"Set it to {size - off} or {size - off + self.size_multiple}."
                )

    def require_mode(self, mode: Mode, reason: str = "") -> None:
        """Refuses a mode that the backbone cannot run. `reason` starts the message."""
        if mode not in self.modes:
            raise FilmWeaverError(f"{reason}{self.name} cannot run {mode.label}. {self.for_other_modes}")


@dataclass(frozen=True)
class Decoded:
    """A chunk's new frames [F, H, W, 3] in 0..1, and their sound as ([channels, samples], samples a second).

    `overlap` is the frames in front of those, which repeat the end of the shot. Drift is measured on them.
    """

    frames: Tensor
    sound: tuple[Tensor, int] | None = None
    overlap: Tensor | None = None


class Backbone(Protocol):
    """A video model, as the render step uses it."""

    @property
    def description(self) -> Description: ...

    @property
    def identity(self) -> str:
        """A digest of everything but the request and the description that decides a chunk."""

    def chunk_frames(self, past_frames: int, references: int) -> range:
        """The numbers of new frames that a chunk can add to a shot of `past_frames`. The last is a whole chunk."""

    def notices(self, prompt: str) -> list[str]:
        """What the user should know about sampling this prompt."""

    def sample(self, job: ChunkJob, on_step: OnStep) -> Tensors:
        """The chunk's latents: `video`, and `sound` if it has any. If the job has a `draft`, they start from that."""

    def decode(self, job: ChunkJob, latents: Tensors) -> Decoded:
        """The chunk's pictures and sound. A job with a `draft` needs no sound, as it keeps the draft's."""


@dataclass(frozen=True)
class Model:
    """A backbone with the settings that apply to any. `correct_drift` removes the error measured at each join."""

    backbone: Backbone
    correct_drift: bool = True
    name: str = ""  # by which a script chooses it

    @property
    def identity(self) -> str:
        """A digest of all in the backbone that decides a chunk's latents."""
        description = self.backbone.description
        return digest(self.backbone.identity, description.codec, str(description.format))

    def fitted(self, request: Request) -> Request:
        """The request as this model will take it: with a clean prompt, and only the references that it has room for."""
        description = self.backbone.description
        for feature in _features_of(request):
            if feature not in description.features:
                what, those_that_do = feature.value
                raise FilmWeaverError(f"{description.name} cannot take {what}. Remove that, or choose {those_that_do}.")
        if request.references and not description.max_references:
            mode = Mode.of(shot=True, temporal=request.temporal_cache is not None)
            description.require_mode(mode)
        given = len(request.shot_cache.manual) if request.shot_cache else 0
        if given > description.max_references:
            raise FilmWeaverError(
                f"The Shot Cache has {given} reference images, but {description.name} takes "
                f"{description.max_references}. Remove {given - description.max_references}."
            )
        checked_prompt(request.text)
        return self.trimmed(request)

    def trimmed(self, request: Request) -> Request:
        """The request as `fitted` gives it, with nothing refused."""
        description = self.backbone.description
        references = description.reference_form.in_order(request.references[: description.max_references])
        return replace(
            request,
            prompt=Prompt.of(request.prompt),
            seconds=float(request.seconds),
            shot_cache=ShotCache(tuple(references)) if references else None,
            model=self.identity,
            correct_drift=self.correct_drift,
        )
