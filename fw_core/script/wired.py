"""A cast in a hand-wired graph, where it travels on the Shot Cache until the backbone is known."""

from dataclasses import replace

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import Mode, ShotCache
from fw_core.film.cast import Cast, CastMember
from fw_core.film.film import Film
from fw_core.film.prompt import Line, Mentions, Prompt, checked_prompt
from fw_core.sampling.backbone import Description, Feature
from fw_core.sampling.reference_forms import WholeFrames
from fw_core.script.appearances import Eyes
from fw_core.script.casting import Casting, Filled, shot_cache
from fw_core.script.voices import with_first_voices, with_own_voices


def prompt_with_cast(text: str, cast: Cast) -> Prompt:
    """Typed text as a prompt. With no cast, an @ is only text."""
    for subject in cast.subjects:
        if not subject.description:
            raise FilmWeaverError(f"@{subject.name} has no description. Type one in FW Cast Member.")
    return Mentions(cast.subjects).prompt(checked_prompt(text)) if cast.members else Prompt.of(text)


def _lines(text: str, cast: Cast) -> tuple[Line, ...]:
    """Rows such as `mara: You came back.` With no cast, what comes before the colon describes the speaker."""
    mentions = Mentions(cast.subjects)
    lines = []
    for row in filter(str.strip, text.splitlines()):
        speaker, _, words = row.replace("\uff1a", ":", 1).partition(":")
        if not speaker.strip() or not words.strip():
            raise FilmWeaverError(
                f"`lines` has {row.strip():.60} Write each row as a speaker, a colon and their words."
            )
        lines.append(mentions.line(speaker, checked_prompt(words), allow_unknown=not cast.members))
    return tuple(lines)


def wired_prompt(text: str, lines: str, cache: ShotCache | None, description: Description) -> Prompt:
    """FW Sample Chunk's prompt and lines, with the cast of its Shot Cache in them and a voice for each speaker."""
    cast = cache.cast if cache else Cast()
    prompt = with_own_voices(replace(prompt_with_cast(text, cast), lines=_lines(lines, cast)), cast.members)
    if cache and cache.search and Feature.VOICES in description.features:
        return with_first_voices(prompt, cache.search.film)
    return prompt


def present_members(cache: ShotCache, prompt: Prompt) -> list[CastMember]:
    """Those whom the prompt names. If it names none, a manual cache has all of its members in the shot."""
    named = [member for subject in prompt.subjects for member in cache.cast.members if member.subject == subject]
    return named if named or cache.search else list(cache.cast.members)


def cast_slots(eyes: Eyes, cache: ShotCache, prompt: Prompt, form: WholeFrames, limit: int) -> Filled:
    """The slots that a cache's cast and manual references take, as they would in a scripted shot."""
    film = Film()
    if cache.search:
        film = cache.search.film
        prompt = replace(prompt_with_cast(cache.search.prompt, cache.cast), lines=prompt.lines)
    casting = Casting(eyes, film, cache.cast.subjects, form, max(limit, len(cache.manual)))
    return casting.fill(prompt, present_members(cache, prompt), cache.manual)


def with_cast_filled(
    eyes: Eyes, cache: ShotCache, prompt: Prompt, description: Description
) -> tuple[ShotCache, Filled]:
    """The cache with its cast as references in a backbone's form, and the slots that they took.

    On a backbone with no Shot Cache, the cast only gives the prompt its names.
    """
    if description.modes.isdisjoint([Mode.SHOT_ONLY, Mode.FULL]):
        return replace(cache, retrieved=() if cache.search else cache.retrieved), Filled()
    filled = cast_slots(eyes, cache, prompt, description.reference_form, description.max_references)
    cast_cache = shot_cache(filled.slots)
    by_prose = () if cache.search else cache.retrieved
    return replace(cache, manual=cast_cache.manual, retrieved=(*cast_cache.retrieved, *by_prose)), filled
