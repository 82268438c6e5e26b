"""Following a demo character through its shots, to measure what each cache does for it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from random import Random
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fw_core.media.pictures import Picture
from fw_core.retrieval.clip import Clip
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.script.casting import shot_cache
from fw_core.script.plan import Plan, plain_shot, with_ids
from fw_core.script.production import Production
from fw_core.script.running import run
from fw_core.store.store import Store
from tools.demo_probes import BRIGHT

SECONDS = 3
LATENT_FRAMES = 4  # frames in a latent
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Track:
    """The character in each frame: its centre [F, 2] in pixels and its colour [F, 3]. NaN where there is none."""

    centres: Floats
    colours: Floats

    @classmethod
    def of(cls, pictures: Iterable[Picture]) -> Self:
        """Finds the one character in each picture, by its brightness."""
        centres = []
        colours = []
        for picture in pictures:
            body = picture.max(-1) > BRIGHT
            if body.any():
                centres.append(np.argwhere(body).mean(0))
                colours.append(np.median(picture[body], 0))
            else:
                centres.append(np.full(2, np.nan))
                colours.append(np.full(3, np.nan))
        return cls(np.array(centres), np.array(colours))

    @property
    def colour(self) -> Floats:
        """Its mean colour."""
        return np.asarray(np.nanmean(self.colours, 0))


@dataclass
class Joins:
    """Motion at the joins and away from them. A join is the first frame of a chunk.

    `at` and `inside` hold distances in pixels, by the number of frames that they were covered in.
    """

    at: dict[int, list[float]] = field(default_factory=lambda: {1: [], LATENT_FRAMES: []})
    inside: dict[int, list[float]] = field(default_factory=lambda: {1: [], LATENT_FRAMES: []})
    direction_kept: list[bool] = field(default_factory=list)

    def add(self, track: Track, joins: list[int]) -> None:
        """Takes in one shot, whose `joins` are frame numbers."""
        centres = track.centres
        for span in self.at:
            for start, moved in enumerate(np.linalg.norm(centres[span:] - centres[:-span], axis=1)):
                if start + 1 in joins:
                    self.at[span].append(moved)
                elif not any(start < join <= start + span for join in joins):
                    self.inside[span].append(moved)
        for join in joins:
            before = centres[join - 1] - centres[join - 1 - LATENT_FRAMES]
            after = centres[join + LATENT_FRAMES] - centres[join]
            self.direction_kept.append(bool(before @ after > 0))

    def jump(self, span: int) -> float:
        """The mean distance covered in `span` frames at a join, over that elsewhere."""
        return float(np.nanmean(self.at[span]) / np.nanmean(self.inside[span]))


@dataclass
class Results:
    """What `measure` finds. Each `_without` is for the same shots without the cache in question."""

    colour_errors: list[float] = field(default_factory=list)
    colour_errors_without: list[float] = field(default_factory=list)
    joins: Joins = field(default_factory=Joins)
    joins_without: Joins = field(default_factory=Joins)
    empty_caches: int = 0
    empty_frames: int = 0


def script_for(seed: int) -> Plan:
    """A film of one character in three different shots. No prompt names a colour."""
    rng = Random(seed)
    shape = rng.choice(["ball", "box", "cone"])
    setups = [(framing, motion) for framing in ("Wide shot", "Close-up") for motion in ("circles", "paces", "bobs")]
    shots = [plain_shot([f"{framing}. The {shape} {motion}."], SECONDS) for framing, motion in rng.sample(setups, 3)]
    return Plan("test", with_ids(shots), seed=seed)


def measure(model: Model, store: Store, clip_encoder: Clip, seeds: Iterable[int]) -> Results:
    """Renders each seed's film with both caches, and its shots again without each."""
    results = Results()
    for script in map(script_for, seeds):
        first = None
        for card in run(Production(model, store, lambda: clip_encoder, script)):
            seed = script.seed_of(card.planned)
            prompt = card.planned.beats[0].prompt
            keyed = card.keyed
            track = Track.of(store.frames(keyed.shot))
            results.empty_frames += int(np.isnan(track.centres[:, 0]).sum())
            results.joins.add(track, list(accumulate(chunk.frames for chunk in keyed.shot.chunks[:-1])))

            # Without the Temporal Cache, each second is sampled as if it opened the shot.
            cache = shot_cache(card.slots[0])
            apart = [render(model, store, Request(prompt, 1, seed + second, cache)).shot for second in range(SECONDS)]
            pictures = (picture for part in apart for picture in store.frames(part))
            results.joins_without.add(Track.of(pictures), list(accumulate(part.frames for part in apart[:-1])))

            if first is None:
                first = track.colour
                continue
            alone = Track.of(store.frames(render(model, store, Request(prompt, SECONDS, seed)).shot))
            results.colour_errors.append(np.abs(track.colour - first).mean())
            results.colour_errors_without.append(np.abs(alone.colour - first).mean())
            results.empty_caches += not card.slots[0]
    return results
