"""Which recording goes with each spoken line: the Shot Cache, for sound."""

from collections.abc import Iterable
from dataclasses import replace

from fw_core.film.cast import CastMember
from fw_core.film.film import Film
from fw_core.film.prompt import Prompt


def with_own_voices(prompt: Prompt, members: Iterable[CastMember]) -> Prompt:
    """The prompt with each speaker's own recording on their lines."""
    voices = {member.subject: member.voice for member in members}
    return replace(prompt, lines=tuple(replace(line, voice=voices.get(line.speaker)) for line in prompt.lines))


def with_first_voices(prompt: Prompt, film: Film) -> Prompt:
    """The prompt with a voice for each speaker who has none: their first solo line in the film."""
    lines = (replace(line, voice=line.voice or film.voice_of(line.speaker.description)) for line in prompt.lines)
    return replace(prompt, lines=tuple(lines))
