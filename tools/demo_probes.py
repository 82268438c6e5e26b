"""Finding the demo world's characters in a picture, and probes of what the demo model does with references."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from fw_core.demo.vocabulary import UNSAID
from fw_core.demo.world import Scenes, Takes
from fw_core.evaluation.finders import Box
from fw_core.film.caches import ShotCache, TemporalCache
from fw_core.media.pictures import Picture
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.store.store import Store
from tools.demo_films import FRAMINGS, MOTIONS, SHAPES, Setup, film
from tools.demo_pictures import filmed

SIZE = 128
BRIGHT = 160  # no sky or hill reaches this in any channel
SAME_COLOUR = 25  # mean RGB error, out of 255. Two random characters are about 85 apart
LOST = 85.0  # so this is the error of one who is missing
_FILLS = {"ball": 0.785, "box": 0.97, "cone": 0.61}  # the share of its bounding box that each covers
_CLOSE = 0.38  # of the picture's width: between the widest lone character in a wide shot and the narrowest close-up


@dataclass(frozen=True)
class Character:
    """A character as it is seen. `centre` (down, across) and `box` are in shares of the picture's side."""

    shape: str
    colour: NDArray[np.float64]
    centre: NDArray[np.float64]
    box: Box

    @property
    def framing(self) -> str:
        """The shot's framing, if the character is alone in it."""
        return "Close-up" if self.box[2] - self.box[0] > _CLOSE else "Wide shot"

    def error(self, other: "Character") -> float:
        """The mean RGB difference between two characters' colours, out of 255."""
        return float(np.abs(self.colour - other.colour).mean())


def characters(picture: Picture) -> list[Character]:
    """Finds a picture's characters, from left to right."""
    labels, _ = ndimage.label(ndimage.binary_fill_holes(picture.max(-1) > BRIGHT))
    found = []
    for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        body = labels == label
        if body.mean() > 0.01:
            shape = min(_FILLS, key=lambda name: abs(_FILLS[name] - body[rows, columns].mean()))
            left, top, right, bottom = np.array([columns.start, rows.start, columns.stop, rows.stop]) / len(picture)
            centre = np.argwhere(body).mean(0) / len(picture)
            found.append(Character(shape, np.median(picture[body], 0), centre, (left, top, right, bottom)))
    return sorted(found, key=lambda character: character.centre[1])


def motion_of(track: Sequence[Character]) -> str:
    """Names the motion of one character that is seen at even times, over half a loop or more."""
    down, across = np.linalg.norm(np.diff([character.centre for character in track], axis=0), axis=0)
    if across > 1.7 * down:
        return "paces"
    if down > 1.7 * across:
        return "bobs"
    return "circles"  # which moves as much down as across


def _still(scene: Scenes, shape: str, rng: torch.Generator) -> Picture:
    return filmed(scene, Takes.draw(torch.tensor([[SHAPES.index(shape), UNSAID]]), rng), 1, SIZE)[0]


def _sampled_characters(
    model: Model, store: Store, setup: Setup, seed: int, references: Sequence[Picture]
) -> list[Character]:
    cache = ShotCache().with_references(list(map(store.put_image, references)))
    shot = render(model, store, Request(setup.prompt, 1, seed, cache)).shot
    return characters(next(store.frames(shot, 12)))


def both_appear(model: Model, store: Store, seed: int) -> bool:
    """Whether two references, each from a scene of its own, both appear with their shapes and their colours."""
    rng = torch.Generator().manual_seed(seed)
    setup = next(setup for setup in film(seed) if len(setup.cast) == 2)
    references = [_still(Scenes.draw(1, rng), shape, rng) for shape in setup.cast]
    found = _sampled_characters(model, store, setup, seed, Random(seed).sample(references, 2))
    given = [characters(picture)[0] for picture in references]
    shapes = tuple(character.shape for character in found)
    return shapes == setup.cast and all(one.error(other) < SAME_COLOUR for one, other in zip(found, given, strict=True))


def errors_with_a_stranger(model: Model, store: Store, seed: int) -> tuple[float, float]:
    """The cast's colour error with three keyframes of them, and with one swapped for another scene's stranger."""
    rng = torch.Generator().manual_seed(seed)
    setup = film(seed)[2]
    scene = Scenes.draw(1, rng)
    own = [_still(scene, shape, rng) for shape in (setup.cast * 3)[:3]]
    stranger = _still(Scenes.draw(1, rng), next(shape for shape in SHAPES if shape not in setup.cast), rng)
    given = [characters(picture)[0] for picture in own[: len(setup.cast)]]

    def error(references: list[Picture]) -> float:
        found = _sampled_characters(model, store, setup, seed, Random(seed).sample(references, 3))
        return float(np.mean(list(map(Character.error, found, given)))) if len(found) == len(given) else LOST

    return error(own), error([*own[:2], stranger])


def obeys_a_change(model: Model, store: Store, seed: int) -> tuple[bool, bool]:
    """Whether the new framing is there after two chunks, and whether the second and third have the new motion."""
    before = film(seed)[0]
    rng = Random(seed)
    framing = next(f for f in FRAMINGS if f != before.framing)
    motion = rng.choice([m for m in MOTIONS if m != before.motion])
    opening = render(model, store, Request(before.prompt, 2, seed)).shot
    after = replace(before, framing=framing, motion=motion).prompt
    shot = render(model, store, Request(after, 3, seed, temporal_cache=TemporalCache(opening))).shot
    seen = [characters(picture) for picture in store.frames(shot, opening.stored_frames + 24)]
    if any(len(found) != 1 for found in seen[::4]) or len(seen[23]) != 1:
        return False, False
    return seen[23][0].framing == framing, motion_of([found[0] for found in seen[::4]]) == motion
