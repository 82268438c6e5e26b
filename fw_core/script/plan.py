"""A film as the renderer takes it, whatever format it was written in."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

from fw_core.errors import FilmWeaverError
from fw_core.film.cast import Subject, told_apart
from fw_core.film.footage import MAX_SECONDS
from fw_core.film.prompt import Prompt
from fw_core.script.schema import MAX_SHOTS, Source
from fw_core.store.digest import digest

DEFAULT_SECONDS = 5.0
SourceLines = Callable[[], tuple[int, int]]  # finds a shot's first and last line in its script, counted from 1


def _first_line() -> tuple[int, int]:
    return 1, 1


@dataclass(frozen=True)
class Member:
    """A cast member as a script has them, with the names of their images and of their voice's file."""

    subject: Subject
    images: tuple[str, ...] = ()
    voice: str | None = None

    @property
    def name(self) -> str:
        return self.subject.name

    @property
    def description(self) -> str:
        return self.subject.description


@dataclass(frozen=True)
class Defaults:
    """The values for what a script leaves out.

    With `seconds` at 0, each format has its own length.

    `cast` has the members who are wired to the script's node. It is None where they are not known, and any name passes.
    """

    seconds: float = 0
    seed: int = 0
    cast: tuple[Subject, ...] | None = ()

    def __post_init__(self) -> None:
        if not 0 <= self.seconds <= MAX_SECONDS:
            raise FilmWeaverError(f"`seconds` is {self.seconds:g}. Set it between 0 and {MAX_SECONDS}.")


@dataclass(frozen=True)
class Beat:
    """One prompt of a shot, and how long it lasts.

    `text` is as it was typed. `members` are the names of those who are in it, whether or not it names them.
    """

    text: str
    prompt: Prompt
    seconds: float
    members: tuple[str, ...] = ()


@dataclass(frozen=True)
class PlannedShot:
    """One shot as it is to be rendered.

    `named` says whether the script gives its id. `history` is the key of its earlier renders, from its outline.

    A shot with a `video` is footage. Its one beat has 0 seconds if it runs to the end of the file.
    """

    beats: tuple[Beat, ...]
    id: str = ""
    seed: int | None = None
    take: int = 1
    lock: str | None = None
    image: Source | None = None
    pin: tuple[Source, ...] = ()
    exclude: tuple[Source, ...] = ()
    new_scene: bool = False
    best_of: int = 1
    hold_look: bool = False
    model: str = ""
    until: float | None = None
    end_image: Source | None = None
    references: bool = True
    video: str | None = None
    video_start: float = 0
    named: bool = False
    history: str = ""
    source_lines: SourceLines = field(default=_first_line, compare=False, repr=False)

    @property
    def seconds(self) -> float:
        return sum(beat.seconds for beat in self.beats)

    @property
    def stills(self) -> tuple[Source, ...]:
        """Its start image and its end image, if it has them."""
        return tuple(source for source in (self.image, self.end_image) if source)

    @property
    def sources(self) -> tuple[Source, ...]:
        """The pictures that it cannot do without."""
        return (*self.pin, *self.stills)


@dataclass(frozen=True)
class Plan:
    """A whole film as it is to be rendered.

    `kind` names the format that it was read in. `own_title` is false where the format makes a title up.
    """

    kind: str
    shots: tuple[PlannedShot, ...]
    title: str = ""
    seed: int = 0
    style: str = ""
    cast: tuple[Member, ...] = ()
    own_title: bool = True
    soundtrack: str | None = None

    def __post_init__(self) -> None:
        if len(self.shots) > MAX_SHOTS:
            raise FilmWeaverError(f"The film has {len(self.shots)} shots. Split it into parts of {MAX_SHOTS} or fewer.")

    def prompt_of(self, beat: Beat) -> Prompt:
        return beat.prompt.with_style(self.style)

    def seed_of(self, shot: PlannedShot) -> int:
        """A take's seed. It comes from the shot's opening text, so that moving a shot changes no other's noise."""
        seed = int(digest(self.seed, shot.beats[0].prompt.worded())[:15], 16) if shot.seed is None else shot.seed
        return seed if shot.take == 1 else int(digest(seed, shot.take)[:15], 16)

    def history_of(self, shot: PlannedShot) -> str:
        """The key of a shot's history. Without an outline, that is shared by all films of one title."""
        return shot.history or history_key(self.title, shot.id)

    def members(self, beat: Beat) -> list[Member]:
        return [self._by_name[name] for name in beat.members]

    @cached_property
    def _by_name(self) -> dict[str, Member]:
        return {member.name: member for member in self.cast}

    @property
    def sounds(self) -> list[str]:
        """Every sound file that it names."""
        return [name for name in dict.fromkeys([self.soundtrack, *(member.voice for member in self.cast)]) if name]

    @property
    def videos(self) -> list[str]:
        """Every video that it names."""
        return list(dict.fromkeys(shot.video for shot in self.shots if shot.video))

    @property
    def images(self) -> list[str]:
        """Every image that it names."""
        sources = [source.image for shot in self.shots for source in shot.sources]
        names = [name for member in self.cast for name in member.images]
        return [name for name in dict.fromkeys([*names, *sources]) if name]


def full_cast(written: Iterable[Member], wired: Iterable[Subject] | None) -> tuple[Member, ...]:
    """A script's cast with the wired members. One with a name of the script's and no description keeps the script's."""
    members = {member.name.lower(): member for member in written}
    for subject in wired or ():
        own = members.get(subject.name.lower())
        if subject.description:
            members[subject.name.lower()] = replace(own, subject=subject) if own else Member(subject)
        elif own is None:
            raise FilmWeaverError(f"@{subject.name} has no description. Type one in FW Cast Member, or in the script.")
    subjects = told_apart(member.subject for member in members.values())
    return tuple(replace(member, subject=subject) for member, subject in zip(members.values(), subjects, strict=True))


def history_key(film: str, id: str) -> str:
    """The key of a shot's history in the store."""
    return digest("board", film, id)


def new_ids(taken: Collection[str]) -> Callable[[PlannedShot], str]:
    """A maker of ids, each from a shot's opening text. It gives none twice, and none of `taken`."""
    repeats: dict[str, Iterator[int]] = defaultdict(count)

    def new_id(shot: PlannedShot) -> str:
        text = shot.beats[0].text
        return next(made for repeat in repeats[text] if (made := f"s{digest(text, repeat)[:7]}") not in taken)

    return new_id


def with_ids(shots: Sequence[PlannedShot]) -> tuple[PlannedShot, ...]:
    """Gives an id to each shot that the script does not name."""
    new_id = new_ids({shot.id for shot in shots})
    return tuple(replace(shot, named=True) if shot.id else replace(shot, id=new_id(shot)) for shot in shots)


def plain_shot(prompts: Iterable[str], seconds: float, lines: SourceLines = _first_line) -> PlannedShot:
    """A shot with a beat for each prompt, for formats with no cast."""
    return PlannedShot(tuple(Beat(prompt, Prompt.of(prompt), seconds) for prompt in prompts), source_lines=lines)
