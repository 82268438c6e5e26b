"""The values that travel on edges. Each is frozen and small: keys into the store, and a few numbers."""

from dataclasses import dataclass, replace
from typing import Self

from fw_core.errors import FilmWeaverError
from fw_core.film.cast import Kind
from fw_core.film.references import Keyframe
from fw_core.film.shot import Shot


@dataclass(frozen=True)
class Role:
    """A cast member, by their description, and the frames of a shot whose prompt names them."""

    description: str
    start: int
    stop: int
    kind: Kind = "character"


@dataclass(frozen=True)
class KeyedShot:
    """A shot with its keyframes, as (frame, image key). Nothing in it depends on its place in a film.

    Only a script knows who is in a shot, so the others have no `roles`.
    """

    shot: Shot
    keyframes: tuple[tuple[int, str], ...]
    roles: tuple[Role, ...] | None = None
    new_scene: bool = False


@dataclass(frozen=True)
class Film:
    """Shots in order. `soundtrack` is the key of a recording that takes the place of their sound."""

    shots: tuple[KeyedShot, ...] = ()
    soundtrack: str | None = None

    def voice_of(self, description: str) -> str | None:
        """The key of the sound of the first chunk in which only this member speaks."""
        chunks = (chunk for keyed in self.shots for chunk in keyed.shot.chunks)
        return next((chunk.sound for chunk in chunks if chunk.speaker == description and chunk.sound), None)

    @property
    def keyframes(self) -> list[Keyframe]:
        """Every shot's keyframes, from the earliest to the latest."""
        return [
            Keyframe(image, number, frame)
            for number, keyed in enumerate(self.shots, 1)
            for frame, image in keyed.keyframes
        ]

    def shot(self, number: int) -> KeyedShot:
        return self.shots[self._index(number)]

    def appended(self, keyed: KeyedShot) -> Self:
        return replace(self, shots=(*self.shots, keyed))

    def replaced(self, number: int, keyed: KeyedShot) -> Self:
        index = self._index(number)
        return replace(self, shots=(*self.shots[:index], keyed, *self.shots[index + 1 :]))

    def _index(self, number: int) -> int:
        if not self.shots:
            raise FilmWeaverError(f"There is no shot {number}, as the film is empty. Wire a film that has that shot.")
        if not 1 <= number <= len(self.shots):
            raise FilmWeaverError(f"The film has no shot {number}. Choose a number from 1 to {len(self.shots)}.")
        return number - 1
