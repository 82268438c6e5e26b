"""The fields of a value that go into its key."""

from dataclasses import fields, is_dataclass
from fractions import Fraction
from typing import Any

NOT_IN_KEY = {"in_key": False}  # metadata for a field that says where a thing is or what it is called


def key_fields(value: Any) -> Any:
    """A value as plain JSON, without the fields that are `NOT_IN_KEY` or at their defaults.

    A new field with a default therefore leaves every stored key as it was. A value that has an `identity` is that.
    """
    if isinstance(value, tuple):
        return [key_fields(item) for item in value]
    if isinstance(value, Fraction):
        return str(value)
    if not is_dataclass(value):
        return value
    if hasattr(value, "identity"):
        return key_fields(value.identity)
    return {
        field.name: key_fields(getattr(value, field.name))
        for field in fields(value)
        if field.metadata.get("in_key", True) and getattr(value, field.name) != field.default
    }
