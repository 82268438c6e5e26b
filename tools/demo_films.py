"""The films that the demo model is tested on. They were fixed before it was trained, and none is used to tune it."""

from dataclasses import dataclass
from random import Random

TEST_SEEDS = range(500_000, 500_100)
SHAPES = ("ball", "box", "cone")
FRAMINGS = ("Wide shot", "Close-up")
MOTIONS = ("circles", "paces", "bobs")


@dataclass(frozen=True)
class Setup:
    """One shot: who is in it, from left to right. No prompt names a colour."""

    cast: tuple[str, ...]
    framing: str
    motion: str

    @property
    def prompt(self) -> str:
        """The shot's prompt: its framing, then its cast and their motion."""
        verb = self.motion if len(self.cast) == 1 else self.motion.removesuffix("s")
        subjects = " and ".join(f"a {shape}" for shape in self.cast)
        return f"{self.framing}. {subjects.capitalize()} {verb}."


def film(seed: int, shots: int = 5) -> list[Setup]:
    """Draws the shots of one test film.

    Two characters are brought in one at a time. Then each run of three shots has each alone, and both.
    """
    rng = Random(seed)
    first, second = rng.sample(SHAPES, 2)
    casts: list[tuple[str, ...]] = [(first,), (second,)]
    while len(casts) < shots:
        casts += rng.sample([(first,), (second,), tuple(rng.sample([first, second], 2))], 3)
    return [Setup(cast, rng.choice(FRAMINGS), rng.choice(MOTIONS)) for cast in casts[:shots]]
