"""A request's key follows from its fields, so that no input can be left out of it."""

from dataclasses import fields, is_dataclass, make_dataclass, replace
from fractions import Fraction

import pytest

from fw_core.film.caches import ShotCache, TemporalCache
from fw_core.film.cast import Subject
from fw_core.film.footage import Footage
from fw_core.film.guides import PictureGuide
from fw_core.film.keys import key_fields
from fw_core.film.prompt import Line, Prompt
from fw_core.film.references import Reference
from fw_core.film.shot import Chunk, Format, Shot
from fw_core.sampling.request import Request, changed_fields

FOX = Subject("a fox", name="fox")
FULL = Request(
    Prompt((FOX, " sits."), lines=(Line(FOX, "Hello.", "voice"),)),
    1.0,
    shot_cache=ShotCache((Reference("a", 1, 2, FOX, "mask"),), (Reference("b", 3, 4, FOX, "mask"),)),
    guides=(PictureGuide("image", 1.0),),
    temporal_cache=TemporalCache(Footage("clip", "sound")),
)


FILLED_IN_EARLIER = {"cast", "search"}  # they have become references before there is a request


def changed(value):
    """Copies of a value that each differ in one field at any depth, with that field's path."""
    if value is None:  # only the draft, whose key is that of its last clip
        yield (), Shot(Format(1, 1, Fraction(1)), (Chunk("clip", 1),), 1)
    elif is_dataclass(value):
        for field in (field for field in fields(value) if field.name not in FILLED_IN_EARLIER):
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
PLACES = {"shot", "frame", "name"}


@pytest.mark.parametrize("path", CHANGES, ids=".".join)
def test_each_field_changes_the_key_unless_it_is_a_place_or_a_name(path):
    other = CHANGES[path]
    assert (other.key == FULL.key) == (path[-1] in PLACES)
    assert list(changed_fields([key_fields(FULL)], [key_fields(other)])) == ([] if path[-1] in PLACES else [path[0]])


def test_a_new_field_changes_no_key_until_it_is_set():
    later = make_dataclass("Later", [("grain", float, 1.0)], bases=(Request,), frozen=True)
    assert later("a fox", 1.0).key == Request("a fox", 1.0).key != later("a fox", 1.0, grain=0.5).key
