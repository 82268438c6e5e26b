"""From our format to a plan: lengths filled in, and each `@name` expanded."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial

from fw_core.errors import FilmWeaverError
from fw_core.film.cast import Subject
from fw_core.film.prompt import Mentions, Prompt, checked_prompt
from fw_core.script.formats.yaml_file import Document, Location
from fw_core.script.plan import (
    DEFAULT_SECONDS,
    Beat,
    Defaults,
    Member,
    Plan,
    PlannedShot,
    SourceLines,
    full_cast,
    with_ids,
)
from fw_core.script.schema import Script, ScriptBeat, ScriptShot

_MAX_CHARACTERS = 20 * 10**6
_PLANNED_FIELDS = {field.name for field in fields(PlannedShot)}


class _Cast:
    """The script's members and the wired ones, which turn its texts into beats."""

    def __init__(self, document: Document, script: Script, defaults: Defaults) -> None:
        self._document = document
        self._style_length = len(script.style)
        self._characters_left = _MAX_CHARACTERS
        self._allow_unknown = defaults.cast is None
        written: dict[str, Member] = {}
        for typed, member in script.cast.items():
            name = typed.removeprefix("@").strip()
            if not name or name.lower() in written:
                raise document.error(("cast", typed), "Give each member a name of their own.")
            subject = Subject(member.description.rstrip("."), member.kind, name=name)
            written[name.lower()] = Member(subject, member.images, member.voice)
        self.members = full_cast(written.values(), defaults.cast)
        self._mentions = Mentions(member.subject for member in self.members)
        for typed, member in script.cast.items():
            self.refuse_names(member.description, ("cast", typed))

    def refuse_names(self, text: str, location: Location) -> None:
        if self._mentions.are_in(text):
            raise self._document.error(location, "An @name works only in a shot's prompt. Write this out in words.")

    def _count_characters(self, prompt: Prompt) -> None:
        described = (len(part.description) for part in prompt.parts if isinstance(part, Subject))
        self._characters_left -= self._style_length + sum(described)
        if self._characters_left < 0:
            raise FilmWeaverError(
                f"With the cast and style in them, the prompts pass {_MAX_CHARACTERS // 10**6} million characters. "
                "Split the film."
            )

    def beat(self, given: ScriptBeat, seconds: float, location: Location) -> Beat:
        """Plans one beat. `location` is its own, or that of its shot if the shot has only a prompt."""
        lines = []
        for index, line in enumerate(given.lines):
            ((speaker, words),) = line.items()
            with self._at((*location, "lines", index)):
                lines.append(self._mentions.line(speaker, words, self._allow_unknown))
        with self._at((*location, "prompt")):
            prompt = replace(self._mentions.prompt(given.prompt, self._allow_unknown), lines=tuple(lines))
            self._count_characters(prompt)
            checked_prompt(prompt.worded())
        return Beat(given.prompt, prompt, seconds, tuple(subject.name for subject in prompt.subjects))

    @contextmanager
    def _at(self, location: Location) -> Iterator[None]:
        try:
            yield
        except FilmWeaverError as error:
            raise self._document.error(location, str(error)) from error


def _beats(shot: ScriptShot, cast: _Cast, default_seconds: float, location: Location) -> list[Beat]:
    if shot.video and not shot.prompt:
        return [Beat(shot.video, Prompt.of(shot.video), shot.seconds or 0)]
    if shot.prompt:
        seconds = shot.seconds or (0 if shot.video else default_seconds)
        return [cast.beat(ScriptBeat(prompt=shot.prompt, lines=shot.lines), seconds, location)]
    untimed = sum(beat.seconds is None for beat in shot.beats)
    if shot.seconds and untimed:  # they share what the others leave
        default_seconds = (shot.seconds - sum(beat.seconds or 0 for beat in shot.beats)) / untimed
    beats: list[Beat] = []
    for index, given in enumerate(shot.beats):
        beat = cast.beat(given, given.seconds or default_seconds, (*location, "beats", index))
        # "He lights the lamp" is still about whoever the beat before was.
        if beats and not any(isinstance(part, Subject) for part in beat.prompt.parts):
            beat = replace(beat, members=tuple(dict.fromkeys([*beats[-1].members, *beat.members])))
        beats.append(beat)
    return beats


def _shot(shot: ScriptShot, beats: list[Beat], best_of: int, lines: SourceLines) -> PlannedShot:
    """A key of the script sets the plan's field of the same name."""
    settings = {name: value for name, value in shot if name in _PLANNED_FIELDS and value is not None}
    settings["beats"] = tuple(beats)
    settings["best_of"] = 1 if shot.take else shot.best_of or best_of
    settings["source_lines"] = lines
    return PlannedShot(**settings)


def read_native(document: Document, defaults: Defaults) -> Plan:
    """Reads a script in our own format."""
    script = document.validated(Script)
    cast = _Cast(document, script, defaults)
    default_seconds = script.seconds or defaults.seconds or DEFAULT_SECONDS
    cast.refuse_names(script.style, ("style",))
    seen = set()
    for index, shot in enumerate(script.shots):
        if shot.id and shot.id in seen:
            raise document.error(("shots", index, "id"), "An earlier shot has this id. Remove it from the copy.")
        seen.add(shot.id)
    shots = []
    for index, shot in enumerate(script.shots):
        location = ("shots", index)
        beats = _beats(shot, cast, default_seconds, location)
        shots.append(_shot(shot, beats, script.best_of, partial(document.lines, location)))
    seed = defaults.seed if script.seed is None else script.seed
    return Plan(
        "FilmWeaver",
        with_ids(shots),
        script.title.strip(),
        seed,
        script.style.strip(),
        cast.members,
        soundtrack=script.soundtrack,
    )
