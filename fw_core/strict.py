"""Pydantic models for what a person types, and their errors in plain words.

They forgive a key's spelling only where it is plain what was meant.
"""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

_PLAINER_MESSAGES = {
    "missing": "This key is missing. Add it.",
    "model_type": "Write this as `key: value` lines.",
    "list_type": "Write this as a list, with a dash in front of each item.",
    "string_type": "This should be text. Put it in quotes.",
}


def plain_key(key: object) -> str:
    """A key as a field's name: in lower case, with underscores for spaces and hyphens."""
    return re.sub(r"[ -]+", "_", str(key).strip().lower())


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a misspelling of, or None if none is close."""
    matches = get_close_matches(word, list(choices), n=1, cutoff=0.5)
    return matches[0] if matches else None


def first_problem(error: ValidationError) -> tuple[tuple[int | str, ...], str]:
    """The keys and list indices that lead to the first invalid value, and what is wrong with it."""
    first = error.errors()[0]
    location = first["loc"]
    if first["type"] == "key":  # `Strict` refused a key, and pydantic's location is that of its mapping
        location = (*location, first["ctx"]["key"])
    problem = _PLAINER_MESSAGES.get(first["type"]) or first["msg"].removeprefix("Value error, ")
    return location, problem


class Strict(BaseModel):
    """A frozen model that refuses unknown keys. Keys may be in any case, and one with no value counts as absent."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        """Expands a value that is not a mapping into the keys that it stands for. A subclass overrides it."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return cls.from_shorthand(given)
        known = [field.alias or name for name, field in cls.model_fields.items()]
        fields: dict[str, Any] = {}
        for typed, value in given.items():
            if (key := plain_key(typed)) in fields:
                raise PydanticCustomError("key", "This key is given twice. Remove one.", {"key": str(typed)})
            if key not in known:
                advice = f"The keys here are {', '.join(known)}."
                if like := nearest(key, known):
                    advice = f"Did you mean `{like}`?"
                elif value == "" or not str(typed).isidentifier():
                    advice = "If it is part of some text, put all that text in quotes."
                raise PydanticCustomError("key", f"This key is unknown. {advice}", {"key": str(typed)})
            fields[key] = value
        return {key: value for key, value in fields.items() if value is not None and value != ""}


def unfenced(text: str) -> str:
    """Removes the ``` lines around a chat model's reply. They become spaces, so that no position in the text moves."""
    return re.sub(r"\A\s*```\w*|```\s*\Z", lambda fence: re.sub(r"\S", " ", fence[0]), text.removeprefix("\ufeff"))
