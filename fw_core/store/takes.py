"""Takes: finished shots in the store, each under the key of its requests, to be reused whole or locked."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from fw_core.errors import FilmWeaverError
from fw_core.film.film import KeyedShot
from fw_core.store.records import read_record, write_record
from fw_core.store.saved import entries, needed_entries
from fw_core.store.store import Store


@dataclass(frozen=True)
class Sent:
    """What a model was given: the prompt as it was worded, and the keys of the pictures."""

    prompt: str
    images: tuple[str, ...]


class Take(BaseModel):
    """A finished shot. `requests`, `starts` and `modes` are for each beat, and a request is its key fields.

    `sent` has each wording that the model got. A take from format 1 has no `requests` or `sent`.
    """

    key: str = Field(default="", exclude=True)  # the name of its file
    keyed: KeyedShot
    requests: list[dict[str, Any]] = []
    sent: list[Sent] = []
    starts: list[int]
    modes: list[int]
    notices: list[str]

    @property
    def first_request(self) -> dict[str, Any]:
        return self.requests[0] if self.requests else {}

    @property
    def start_image(self) -> str | None:
        image: str | None = self.first_request.get("temporal_cache", {}).get("source", {}).get("image")
        return image

    @property
    def extra_images(self) -> list[str]:
        """The keys of the pictures that it was made from, which a saved film does not need."""
        sent = [image for beat in self.sent for image in beat.images]
        return [*sent, self.start_image] if self.start_image else sent

    @property
    def references(self) -> list[str]:
        """The keys of the images in its Shot Caches."""
        return list(dict.fromkeys(image for chunk in self.keyed.shot.chunks for image in chunk.references))


def read_take(store: Store, key: str) -> Take | None:
    """The record of the take with this key, whether or not its files are still there."""
    take = read_record(store, "locks", key, Take) or read_record(store, "takes", key, Take)
    return take.model_copy(update={"key": key}) if take else None


def find_take(store: Store, key: str) -> Take | None:
    """The stored take with this key, or None if any of its files is missing."""
    take = read_take(store, key)
    return take if take and all(store.has(*entry) for entry in needed_entries(take.keyed)) else None


def put_take(store: Store, take: Take) -> None:
    """Stores the record of a take."""
    write_record(store, "takes", take.key, take)


def mark_take_used(store: Store, take: Take) -> None:
    """Dates a take and all its files, so that pruning counts them as recent."""
    for entry in (("takes", take.key), *entries([take.keyed]), *(("images", image) for image in take.extra_images)):
        store.mark_used(*entry)


def take_to_lock(store: Store, key: str) -> Take:
    """The record of a take that a shot is locked to. It is an error if there is none."""
    take = read_take(store, key)
    if take is None:
        raise FilmWeaverError(f"The locked take is not in {store.root}. Bring that folder back, or unlock the shot.")
    return take


def lock(store: Store, take: Take) -> None:
    """Makes pruning leave the take alone from now on."""
    write_record(store, "locks", take.key, take)
