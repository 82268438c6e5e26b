"""What the command line asks of a ComfyUI, and the answers. nodes/remote.py is the other side."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from fw_core.film.film import Film
from fw_core.script.card import Outcome

SENT_INPUTS = ("film", "width", "height", "fps", "soundtrack")  # FW Export Film's inputs that FW Send Film takes over


class _Message(BaseModel):
    model_config = ConfigDict(defer_build=True)  # or every start of ComfyUI would wait for these


class Task(_Message):
    """One thing to do with a script.

    `plan` samples nothing, `check` prepares for sampling, `shot` makes the shot `number`, and `film` is a whole render.
    `id` is new each time, so that the host does not repeat an earlier answer.
    `source` is the script's name, and `files` has the name in the input folder of each file that was uploaded.
    `sampled` has the chunks that earlier tasks sampled for each shot, which the film's cards count as theirs.
    """

    kind: Literal["plan", "check", "shot", "film"]
    id: str
    source: str = ""
    files: dict[str, str] = {}
    number: int = 0
    sampled: dict[int, int] = {}


class Planned(_Message):
    """The answer to `plan`. `cost` says in words what is left to sample."""

    timetable: dict[str, Any]
    cost: str


class Checked(_Message):
    """The answer to `check`. `identities` has a digest of each kind of thing that two servers must agree on.

    `waits` has the shots to make before each shot, and `frames` each one's length, or 0 if it needs no sampling.
    """

    identities: dict[str, str]
    waits: dict[int, list[int]]
    frames: dict[int, int]


class Sampled(_Message):
    """The answer to `shot`: the chunks that were sampled, by shot."""

    chunks: dict[int, int]


class Rendered(_Message):
    """The answer to `film`."""

    title: str
    outcomes: list[Outcome]
    is_whole: bool


class Sent(_Message):
    """A film, whose files are in the store at `subfolder` of the host's output folder.

    `export` has the `width`, `height` and `fps` that the workflow would export it at.
    """

    film: Film
    subfolder: str
    export: dict[str, int | float]
