"""How long each model has taken over a chunk on this machine, from which a dry run estimates a film."""

from platform import node

from pydantic import BaseModel

from fw_core.store.digest import digest
from fw_core.store.records import read_record, write_record
from fw_core.store.store import Store


class _Pace(BaseModel):
    """The seconds for each number of new frames. The least is kept, since a first chunk also loads the model."""

    seconds: dict[int, float] = {}


def _key(model: str) -> str:
    return digest("pace", model, node())


def _known(store: Store, model: str) -> dict[int, float]:
    return (read_record(store, "paces", _key(model), _Pace) or _Pace()).seconds


def record_pace(store: Store, model: str, frames: int, seconds: float) -> None:
    """Notes how long a model took over a chunk of so many frames."""
    known = _known(store, model)
    if seconds < known.get(frames, float("inf")):
        write_record(store, "paces", _key(model), _Pace(seconds=known | {frames: seconds}))


def expected_seconds(store: Store, model: str, chunks: list[int]) -> float | None:
    """The time for chunks of these lengths, scaled from the nearest that were timed. None if the model has not run."""
    known = _known(store, model)
    if not known:
        return None
    total = 0.0
    for frames in chunks:
        _, nearest = min((abs(timed - frames), timed) for timed in known)
        total += known[nearest] * frames / nearest
    return total
