"""Our script format, as it is typed. docs/scripts.md describes it."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from fw_core.film.cast import Kind
from fw_core.film.footage import MAX_SECONDS
from fw_core.film.prompt import MAX_PROMPT_CHARACTERS, checked_prompt
from fw_core.script.formats.yaml_file import MAX_ITEMS
from fw_core.store.store import KEY
from fw_core.strict import Strict

MAX_SHOTS, MAX_BEATS, MAX_CAST, MAX_SOURCES, MAX_TAKES = MAX_ITEMS, 1000, 200, 100, 100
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


PromptText = Annotated[str, AfterValidator(checked_prompt)]
BestOf = Annotated[int, Field(ge=1, le=MAX_TAKES)]
Seconds = Annotated[float, Field(gt=0, le=MAX_SECONDS), BeforeValidator(_without_unit)]


class Source(Strict):
    """A picture: an image, or a frame of an earlier shot, which is named by its number or its id."""

    image: str | None = None
    shot: str | None = None
    frame: NonNegativeInt | None = None

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {"image" if "." in str(value) or SOCKET.fullmatch(str(value)) else "shot": value}

    @model_validator(mode="after")
    def _one_kind(self) -> "Source":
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
    def _excludes_shots(self) -> "Choice":
        if any(source.image for source in self.exclude):
            raise ValueError("`exclude` takes shots and their frames. To do without an image, remove it.")
        return self


class ScriptBeat(Strict):
    prompt: PromptText
    seconds: Seconds | None = None

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {"prompt": value}


class ScriptShot(Choice):
    id: Annotated[str, AfterValidator(_checked_id)] | None = None
    prompt: PromptText | None = None
    beats: list[ScriptBeat] = Field(default=[], max_length=MAX_BEATS)
    seconds: Seconds | None = None
    seed: NonNegativeInt | None = None
    best_of: BestOf | None = None
    image: Source | None = None
    new_scene: bool = False
    hold_look: bool = False

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {"prompt": value or " "}

    @model_validator(mode="after")
    def _says_something(self) -> "ScriptShot":
        if bool(self.prompt) == bool(self.beats):
            raise ValueError("Give a shot either a `prompt` or a list of `beats`.")
        timed = [beat.seconds for beat in self.beats if beat.seconds]
        left = (self.seconds or 0) - sum(timed)
        if self.beats and self.seconds and (abs(left) > 1e-6 if len(timed) == len(self.beats) else left <= 0):
            raise ValueError(f"The shot's `seconds` is {self.seconds:g}, but its beats take {sum(timed):g}. Remove it.")
        return self


class ScriptMember(Strict):
    description: PromptText
    kind: Kind = "character"
    images: Annotated[tuple[str, ...], Field(max_length=MAX_SOURCES), BeforeValidator(_listed)] = ()

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {"description": value}


class Script(Strict):
    title: str = ""
    seed: int | None = None
    seconds: Seconds | None = None
    best_of: BestOf = 1
    style: str = Field(default="", max_length=MAX_PROMPT_CHARACTERS)
    cast: dict[str, ScriptMember] = Field(default={}, max_length=MAX_CAST)
    shots: list[ScriptShot] = Field(min_length=1, max_length=MAX_SHOTS)

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {"shots": value} if isinstance(value, list) else value
