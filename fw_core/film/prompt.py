"""A prompt, which keeps its cast apart from its words until a backbone words it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

from fw_core.errors import FilmWeaverError
from fw_core.film.cast import Subject
from fw_core.strict import nearest

MAX_PROMPT_CHARACTERS = 20_000


def checked_prompt(prompt: str) -> str:
    """The prompt without the invisible differences that pasting brings, which must not change a key."""
    if not prompt.strip():
        raise FilmWeaverError("The prompt is empty. Describe what the shot shows.")
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise FilmWeaverError(f"The prompt has {len(prompt)} characters. Cut it to {MAX_PROMPT_CHARACTERS}.")
    return prompt.strip().replace("\u00a0", " ").replace("\r\n", "\n")


SETTLING_SECONDS = 4  # for this long after a new prompt, any change of light is taken as asked for


@dataclass(frozen=True)
class Line:
    """What a member says. `voice` is the key of a recording of them."""

    speaker: Subject
    words: str
    voice: str | None = None


@dataclass(frozen=True)
class Prompt:
    """What a shot shows and what is said in it.

    `parts` are its words, with a subject in place of each `@name`. `style` is the look of the whole film.

    The `lines` must be over within `speech_seconds`, if that is set: a clip may be longer than what is kept of it.
    """

    parts: tuple[str | Subject, ...]
    style: str = ""
    lines: tuple[Line, ...] = ()
    speech_seconds: float = 0.0

    @classmethod
    def of(cls, prompt: "str | Prompt") -> "Prompt":
        """Plain text as a checked prompt. One that is a prompt already is given back."""
        return prompt if isinstance(prompt, Prompt) else cls((checked_prompt(prompt),))

    @property
    def subjects(self) -> list[Subject]:
        """The subjects that it names or who speak in it, each once."""
        named = [part for part in self.parts if isinstance(part, Subject)]
        return list(dict.fromkeys([*named, *(line.speaker for line in self.lines)]))

    @property
    def voices(self) -> dict[Subject, str]:
        """The recording of each speaker who has one, in the order in which they speak."""
        return {line.speaker: line.voice for line in self.lines if line.voice}

    def worded(self, words_for: Callable[[Subject], str] = lambda subject: subject.description) -> str:
        """Its text without the style. Each subject is worded by `words_for`, in the order of the text."""
        return "".join(part if isinstance(part, str) else words_for(part) for part in self.parts)

    @property
    def text(self) -> str:
        """Its text, without the lines. The style comes first, where a text encoder's limit cannot cut it off."""
        return f"{self.style.rstrip('.')}. {self.worded()}" if self.style else self.worded()

    @property
    def scenery(self) -> str:
        """Its text with the cast left out."""
        return self.worded(lambda subject: "")

    def with_style(self, style: str) -> Self:
        return replace(self, style=style)


class Mentions:
    """Finds the `@name`s of a cast in typed text. `@@` is a plain @, and an e-mail address is left alone."""

    def __init__(self, subjects: Iterable[Subject]) -> None:
        self._subjects = {subject.name.lower(): subject for subject in subjects}
        longest_first = sorted(self._subjects, key=len, reverse=True)
        known = "|".join(map(re.escape, longest_first)) or "(?!)"
        # Only Latin letters count as part of a word, since Chinese has no spaces.
        self._pattern = re.compile(rf"@@|(?<![a-z0-9_])@(?:({known})(?![a-z0-9_])|(\w+))", re.I)

    def are_in(self, text: str) -> bool:
        return any(found[1] for found in self._pattern.finditer(text))

    def _unknown(self, name: str) -> FilmWeaverError:
        like = nearest(name.lower(), self._subjects)
        advice = f"Did you mean @{self._subjects[like].name}?" if like else "Add it, or write @@ for a plain @."
        return FilmWeaverError(f"@{name} is not in the cast. {advice}")

    def line(self, speaker: str, words: str, allow_unknown: bool = False) -> Line:
        """A spoken line. An `@name` in its words is that name, and not the member's description."""
        name = speaker.strip().removeprefix("@")
        if name.lower() not in self._subjects and not allow_unknown:
            raise self._unknown(name)
        spoken = self.prompt(words, allow_unknown).worded(lambda subject: subject.name[0].upper() + subject.name[1:])
        return Line(self._subjects.get(name.lower(), Subject(name, name=name)), " ".join(spoken.split()))

    def prompt(self, text: str, allow_unknown: bool = False) -> Prompt:
        """The text as a prompt. A name that is not in the cast is an error, or with `allow_unknown` stays text."""
        parts: list[str | Subject] = []
        words = ""
        position = 0
        for found in self._pattern.finditer(text):
            words += text[position : found.start()]
            position = found.end()
            if found[1]:
                parts += [words, self._subjects[found[1].lower()]]
                words = ""
            elif found[2] and not allow_unknown:
                raise self._unknown(found[2])
            else:
                words += found[0] if found[2] else "@"
        parts.append(words + text[position:])
        return Prompt(tuple(part for part in parts if part))
