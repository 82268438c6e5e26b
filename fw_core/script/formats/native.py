"""From our format to a plan: lengths filled in, and each `@name` expanded."""

import re
from dataclasses import fields, replace
from functools import partial

from fw_core.errors import FilmWeaverError
from fw_core.film.prompt import checked_prompt
from fw_core.script.formats.yaml_file import Document, Location
from fw_core.script.plan import DEFAULT_SECONDS, Beat, Defaults, Member, Plan, PlannedShot, with_ids
from fw_core.script.schema import Script, ScriptBeat, ScriptShot
from fw_core.strict import nearest

_MAX_CHARACTERS = 20 * 10**6
_PLANNED_FIELDS = {field.name for field in fields(PlannedShot)}


class _Cast:
    def __init__(self, document: Document, script: Script) -> None:
        self._document, self._style, self._left = document, len(script.style), _MAX_CHARACTERS
        self.members: dict[str, Member] = {}
        for typed, member in script.cast.items():
            name = typed.removeprefix("@").strip()
            if not name or name.lower() in self.members:
                raise document.error(("cast", typed), "Give each member a name of their own.")
            self.members[name.lower()] = Member(name, member.description.rstrip("."), member.images)
        known = "|".join(map(re.escape, sorted(self.members, key=len, reverse=True))) or "(?!)"
        # Not after a letter, as in an e-mail address. Only Latin letters count, since Chinese has no spaces.
        self._mention = re.compile(rf"@@|(?<![a-z0-9_])@(?:({known})(?![a-z0-9_])|(\w+))", re.I)
        for typed, member in script.cast.items():
            self.refuse_names(member.description, ("cast", typed))

    def refuse_names(self, text: str, location: Location) -> None:
        if any(found[1] for found in self._mention.finditer(text)):
            raise self._document.error(location, "An @name works only in a shot's prompt. Write this out in words.")

    def _spend(self, characters: int, location: Location) -> None:
        self._left -= characters
        if self._left < 0:
            problem = (
                f"With the cast and style in them, the prompts pass {_MAX_CHARACTERS // 10**6} million characters."
            )
            raise self._document.error(location, f"{problem} Split the film.")

    def beat(self, text: str, seconds: float, location: Location) -> Beat:
        named: list[str] = []

        def expanded(found: re.Match[str]) -> str:
            if unknown := found[2]:
                like = nearest(unknown.lower(), self.members)
                advice = f"Did you mean @{self.members[like].name}?" if like else "Add it, or write @@ for a plain @."
                raise self._document.error(location, f"@{unknown} is not in the cast. {advice}")
            if not found[1]:
                return "@"
            member = self.members[found[1].lower()]
            named.append(member.name)
            self._spend(len(member.description), location)
            return member.description

        self._spend(self._style, location)
        prompt = self._mention.sub(expanded, text)
        try:
            checked_prompt(prompt)
        except FilmWeaverError as error:
            raise self._document.error(location, str(error)) from error
        return Beat(text, prompt, seconds, tuple(dict.fromkeys(named)), self._mention.sub("", text))


def _shot(shot: ScriptShot, cast: _Cast, usual: float, best_of: int, location: Location) -> PlannedShot:
    typed = shot.beats or [ScriptBeat(prompt=shot.prompt or "")]
    untimed = sum(beat.seconds is None for beat in typed)
    if shot.seconds and untimed:  # they share what the others leave
        usual = (shot.seconds - sum(beat.seconds or 0 for beat in typed)) / untimed
    beats: list[Beat] = []
    for index, given in enumerate(typed):
        place = (*location, "beats", index, "prompt") if shot.beats else (*location, "prompt")
        beat = cast.beat(given.prompt, given.seconds or usual, place)
        # "He lights the lamp" is still about whoever the beat before was.
        beats.append(replace(beat, members=beats[-1].members) if beats and not beat.members else beat)
    # A key of the script sets the plan's field of the same name.
    settings = {name: value for name, value in shot if name in _PLANNED_FIELDS and value is not None}
    settings["beats"] = tuple(beats)
    settings["best_of"] = 1 if shot.take else shot.best_of or best_of
    return PlannedShot(**settings)


def read_native(document: Document, defaults: Defaults) -> Plan:
    script = document.validated(Script)
    cast, usual = _Cast(document, script), script.seconds or defaults.seconds or DEFAULT_SECONDS
    cast.refuse_names(script.style, ("style",))
    seen = set()
    for index, shot in enumerate(script.shots):
        if shot.id and shot.id in seen:
            raise document.error(("shots", index, "id"), "An earlier shot has this id. Remove it from the copy.")
        seen.add(shot.id)
    shots = []
    for index, shot in enumerate(script.shots):
        location = ("shots", index)
        planned = _shot(shot, cast, usual, script.best_of, location)
        shots.append(replace(planned, lines=partial(document.lines, location)))
    seed = defaults.seed if script.seed is None else script.seed
    return Plan(
        "FilmWeaver", with_ids(shots), script.title.strip(), seed, script.style.strip(), tuple(cast.members.values())
    )
