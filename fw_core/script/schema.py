"""Our script format, as it is typed. docs/scripts.md describes it."""

import re
from fractions import Fraction
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from fw_core.film.cast import Kind
from fw_core.film.footage import MAX_SECONDS
from fw_core.film.prompt import MAX_PROMPT_CHARACTERS, checked_prompt
from fw_core.script.formats.yaml_file import MAX_ITEMS
from fw_core.store.store import KEY
from fw_core.strict import Strict

MAX_SHOTS = MAX_ITEMS
MAX_BEATS = 1000
MAX_CAST = 200
MAX_SOURCES = 100
MAX_TAKES = 100
_MAX_LINES = 100
_MAX_FILM_SECONDS = 24 * 3600
_FOOTAGE_KEYS = {"video", "video_start", "seconds", "until", "id", "prompt", "new_scene"}
SOCKET = re.compile(r"image\d+")  # how a script names an image that is wired to its node


def _without_unit(seconds: Any) -> Any:
    return re.sub(r"(?i)\s*s(ec(ond)?s?)?\s*$", "", seconds) if isinstance(seconds, str) else seconds


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _checked_id(text: str) -> str:
    if not re.fullmatch(r"[\w-]{1,64}", text) or text.isdecimal() or SOCKET.fullmatch(text):
        raise ValueError("An id is one word, such as `opening`, that is not a number or an image's name.")
    return text


def _checked_lock(text: str) -> str:
    if not re.fullmatch(KEY, text):
        raise ValueError("A lock is the 32 hex digits that a rendered shot gives as its `result`.")
    return text


def _clock_time(value: Any) -> Any:
    """Seconds from a time such as 1:04.8, or 1:02:03."""
    if not isinstance(value, str) or ":" not in value:
        return _without_unit(value)
    if not re.fullmatch(r"\d{1,4}(:[0-5]\d){1,2}(\.\d{1,9})?", value.strip()):
        raise ValueError("Write a time as seconds, or as minutes and seconds, such as 1:04.8.")
    parts = reversed(value.strip().split(":"))
    return float(sum(Fraction(part) * 60**place for place, part in enumerate(parts)))


def _one_speaker(line: Any) -> Any:
    if not isinstance(line, dict) or len(line) != 1 or not all(line.values()):
        raise ValueError('A line is one speaker and their words. Put words with a comma in quotes: mara: "Well, yes."')
    return line


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _as_lines(value: Any) -> Any:
    """Speakers may also be given as the keys of one mapping."""
    return [{speaker: words} for speaker, words in value.items()] if isinstance(value, dict) else _listed(value)


PromptText = Annotated[str, AfterValidator(checked_prompt)]
BestOf = Annotated[int, Field(ge=1, le=MAX_TAKES)]
Seconds = Annotated[float, Field(gt=0, le=MAX_SECONDS), BeforeValidator(_without_unit)]
ClockTime = Annotated[float, Field(ge=0, le=_MAX_FILM_SECONDS), BeforeValidator(_clock_time)]
Lines = Annotated[
    list[Annotated[dict[str, PromptText], BeforeValidator(_one_speaker)]],
    Field(max_length=_MAX_LINES),
    BeforeValidator(_as_lines),
]


class Source(Strict):
    """A picture: an image, or a frame of an earlier shot, which is named by its number or its id."""

    image: str | None = None
    shot: str | None = None
    frame: NonNegativeInt | None = None

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {"image" if "." in str(value) or SOCKET.fullmatch(str(value)) else "shot": value}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.image is None) == (self.shot is None) or (self.image and self.frame is not None):
            raise ValueError("Give an `image`, or a `shot` and perhaps its `frame`.")
        return self


Sources = Annotated[tuple[Source, ...], Field(max_length=MAX_SOURCES), BeforeValidator(_listed)]


class Choice(Strict):
    """What can be set on a shot in the script and on the storyboard alike."""

    take: PositiveInt | None = None
    lock: Annotated[str, AfterValidator(_checked_lock)] | None = None
    pin: Sources = ()
    exclude: Sources = ()

    @model_validator(mode="after")
    def _excludes_shots(self) -> Self:
        if any(source.image for source in self.exclude):
            raise ValueError("`exclude` takes shots and their frames. To do without an image, remove it.")
        return self


class ScriptBeat(Strict):
    """An item of `beats`."""

    prompt: PromptText
    seconds: Seconds | None = None
    lines: Lines = Field(default_factory=list)

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {"prompt": value}


class ScriptShot(Choice):
    """An item of `shots`."""

    id: Annotated[str, AfterValidator(_checked_id)] | None = None
    prompt: PromptText | None = None
    beats: list[ScriptBeat] = Field(default=[], max_length=MAX_BEATS)
    seconds: Seconds | None = None
    seed: NonNegativeInt | None = None
    best_of: BestOf | None = None
    image: Source | None = None
    new_scene: bool = False
    hold_look: bool = False
    lines: Lines = Field(default_factory=list)
    until: ClockTime | None = None
    end_image: Source | None = None
    model: str = ""
    references: bool = True
    video: str | None = None
    video_start: ClockTime = Field(default=0, alias="in")

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {"prompt": value or " "}

    @model_validator(mode="after")
    def _says_something(self) -> "ScriptShot":
        if self.until is not None and self.seconds:
            raise ValueError("Give a shot `seconds` or `until`, and not both.")
        if self.video:
            return self._only_footage()
        if self.video_start:
            raise ValueError("`in` is where a `video` starts. Name the video, or remove it.")
        if self.beats and self.lines:
            raise ValueError("This shot has `beats`, so put each line under the beat in which it is said.")
        if bool(self.prompt) == bool(self.beats):
            raise ValueError("Give a shot either a `prompt` or a list of `beats`.")
        timed = [beat.seconds for beat in self.beats if beat.seconds]
        left = (self.seconds or 0) - sum(timed)
        if self.beats and self.seconds and (abs(left) > 1e-6 if len(timed) == len(self.beats) else left <= 0):
            raise ValueError(f"The shot's `seconds` is {self.seconds:g}, but its beats take {sum(timed):g}. Remove it.")
        return self

    def _only_footage(self) -> Self:
        if others := sorted(self.model_fields_set - _FOOTAGE_KEYS):
            raise ValueError(f"A shot with `video` is not sampled, so it takes no `{others[0]}`. Remove that.")
        return self


class ScriptMember(Strict):
    """A value of `cast`."""

    description: PromptText
    kind: Annotated[Kind, BeforeValidator(_lower_case)] = "character"
    voice: str | None = None
    images: Annotated[tuple[str, ...], Field(max_length=MAX_SOURCES), BeforeValidator(_listed)] = ()

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {"description": value}


class Script(Strict):
    """A whole script."""

    title: str = ""
    soundtrack: str | None = None
    seed: int | None = None
    seconds: Seconds | None = None
    best_of: BestOf = 1
    style: str = Field(default="", max_length=MAX_PROMPT_CHARACTERS)
    cast: dict[str, ScriptMember] = Field(default={}, max_length=MAX_CAST)
    shots: list[ScriptShot] = Field(min_length=1, max_length=MAX_SHOTS)

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {"shots": value} if isinstance(value, list) else value
