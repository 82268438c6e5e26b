"""A request's key follows from its fields, so that no input can be left out of it."""

from dataclasses import fields, is_dataclass, make_dataclass, replace

import pytest

from fw_core.film.caches import ShotCache, TemporalCache
from fw_core.film.film import Keyframe
from fw_core.film.footage import Footage
from fw_core.film.keys import key_fields
from fw_core.sampling.request import Request, changed_fields

FULL = Request(
    "a fox",
    1.0,
    shot_cache=ShotCache((Keyframe("a", 1, 2),), (Keyframe("b", 3, 4),)),
    temporal_cache=TemporalCache(Footage("clip", "sound")),
)


def changed(value):
    """Copies of a value that each differ in one field at any depth, with that field's path."""
    if is_dataclass(value):
        for field in fields(value):
            for path, other in changed(getattr(value, field.name)):
                yield (field.name, *path), replace(value, **{field.name: other})
    elif isinstance(value, tuple):
        assert value, "Give FULL something in this field."
        for path, other in changed(value[0]):
            yield path, (other, *value[1:])
    elif isinstance(value, bool):
        yield (), not value
    else:
        yield (), value + ("!" if isinstance(value, str) else 1)


CHANGES = dict(changed(FULL))
PLACES = {"shot", "frame"}


@pytest.mark.parametrize("path", CHANGES, ids=".".join)
def test_each_field_changes_the_key_unless_it_is_a_place(path):
    other = CHANGES[path]
    assert (other.key == FULL.key) == (path[-1] in PLACES)
    assert list(changed_fields([key_fields(FULL)], [key_fields(other)])) == ([] if path[-1] in PLACES else [path[0]])


def test_a_new_field_changes_no_key_until_it_is_set():
    later = make_dataclass("Later", [("strength", float, 1.0)], bases=(Request,), frozen=True)
    assert later("a fox", 1.0).key == Request("a fox", 1.0).key != later("a fox", 1.0, strength=0.5).key
