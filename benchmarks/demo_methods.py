"""The ways of making a demo film that the ablations compare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fw_core.film.caches import ShotCache, TemporalCache
from fw_core.film.cast import CastMember, Subject
from fw_core.film.film import Film, Role
from fw_core.film.footage import Still
from fw_core.film.prompt import Prompt
from fw_core.film.shot import Shot
from fw_core.retrieval.keyframes import with_keyframes
from fw_core.retrieval.ranking import retrieve
from fw_core.retrieval.subjects import shot_prompts
from fw_core.sampling.backbone import Model
from fw_core.sampling.reference_forms import WholeFrames
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.script.appearances import Eyes
from fw_core.script.casting import Casting, shot_cache
from fw_core.store.store import Store
from fw_core.weave.layout import KEYFRAMES
from tools.demo_films import Setup

SECONDS = 2


@dataclass(frozen=True)
class Method:
    """One way of making a film. `weights` names the option that gives its model.

    `keyframes` is a retrieval strategy, `cast` for a script's rules, or None. A `chained` shot starts from the last
    frame of the one before.
    """

    weights: str = "model"
    keyframes: str | None = "cast"
    temporal: bool = True
    chained: bool = False
    correct_drift: bool = True


METHODS = {
    "ours": Method(),
    "ours, trained on": Method(weights="same"),
    "no Shot Cache": Method(keyframes=None),  # which is also the baseline of independent shots
    "no Temporal Cache": Method(temporal=False),
    "no noise augmentation": Method(weights="clean"),
    "from the last frame": Method(keyframes=None, chained=True),
    "the paper's": Method("joint", "top_k", correct_drift=False),
    "+ cached attention": Method(keyframes="top_k", correct_drift=False),
    "+ coverage": Method(keyframes="coverage", correct_drift=False),
    "+ cast slots": Method(correct_drift=False),  # and with drift correction, ours
}


@dataclass(frozen=True)
class Studio:
    """Renders demo films by one method."""

    model: Model
    method: Method
    store: Store
    eyes: Eyes

    def _cache(self, made: Film, setup: Setup, cast: list[Subject]) -> ShotCache | None:
        if self.method.keyframes == "cast":
            casting = Casting(self.eyes, made, cast, WholeFrames(), KEYFRAMES)
            scenery = Prompt.of(f"{setup.framing}. {setup.motion}.")
            return shot_cache(casting.fill(scenery, list(map(CastMember, cast))).slots)
        strategy = self.method.keyframes
        if strategy is None:
            return None
        return retrieve(
            self.eyes.embeddings, made.keyframes, setup.prompt, KEYFRAMES, strategy, shot_prompts(made)
        ).cache

    def _shot(self, made: Film, setup: Setup, cache: ShotCache | None, seed: int) -> Shot:
        start = None
        if self.method.chained and made.shots:
            last = made.shots[-1].shot
            start = TemporalCache(Still(self.store.put_image(next(self.store.frames(last, last.frames - 1)))))
        if self.method.temporal:
            return render(self.model, self.store, Request(setup.prompt, SECONDS, seed, cache, start)).shot
        parts = [render(self.model, self.store, Request(setup.prompt, 1, seed + n, cache)).shot for n in range(SECONDS)]
        return replace(parts[0], chunks=tuple(part.chunks[0] for part in parts), frames=SECONDS * parts[0].frames)

    def shoot(self, setups: Sequence[Setup], seed: int) -> Film:
        """Renders a film, shot by shot."""
        made = Film()
        for number, setup in enumerate(setups):
            cast = [Subject(f"a {shape}", name=shape) for shape in setup.cast]
            shot = self._shot(made, setup, self._cache(made, setup, cast), 1000 * seed + 10 * number)
            roles = tuple(Role(member.description, 0, shot.frames) for member in cast)
            made = made.appended(replace(with_keyframes(self.store, shot), roles=roles))
        return made
