"""Models of what a person types, which forgive a key's spelling only where it is plain what was meant."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import PydanticCustomError


def plain_key(key: object) -> str:
    return re.sub(r"[ -]+", "_", str(key).strip().lower())


def nearest(word: str, choices: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(word, list(choices), 1, 0.5)), None)


class Strict(BaseModel):
    """Keys may be in any case. One with no value is not given, and an unknown one is refused."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        """The keys that anything but a mapping stands for."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return cls.from_shorthand(given)
        fields: dict[str, Any] = {}
        for typed, value in given.items():
            if (key := plain_key(typed)) in fields:
                raise PydanticCustomError("key", "This key is given twice. Remove one.", {"key": str(typed)})
            if key not in cls.model_fields:
                advice = f"The keys here are {', '.join(cls.model_fields)}."
                if like := nearest(key, cls.model_fields):
                    advice = f"Did you mean `{like}`?"
                elif value == "" or not str(typed).isidentifier():
                    advice = "If it is part of some text, put all that text in quotes."
                raise PydanticCustomError("key", f"This key is unknown. {advice}", {"key": str(typed)})
            fields[key] = value
        return {key: value for key, value in fields.items() if value is not None and value != ""}


def unfenced(text: str) -> str:
    """Without the ``` lines around a chat model's reply. They become spaces, so that nothing moves."""
    return re.sub(r"\A\s*```\w*|```\s*\Z", lambda fence: re.sub(r"\S", " ", fence[0]), text.removeprefix("\ufeff"))
