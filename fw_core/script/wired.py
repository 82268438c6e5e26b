"""A cast in a hand-wired graph, where it travels on the Shot Cache until the backbone is known."""

from dataclasses import replace

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import ShotCache
from fw_core.film.cast import Cast, CastMember
from fw_core.film.film import Film
from fw_core.film.prompt import Mentions, Prompt, checked_prompt
from fw_core.sampling.reference_forms import WholeFrames
from fw_core.script.appearances import Eyes
from fw_core.script.casting import Casting, Filled, shot_cache


def prompt_with_cast(text: str, cast: Cast) -> Prompt:
    """Typed text as a prompt. With no cast, an @ is only text."""
    for subject in cast.subjects:
        if not subject.description:
            raise FilmWeaverError(f"@{subject.name} has no description. Type one in FW Cast Member.")
    return Mentions(cast.subjects).prompt(checked_prompt(text)) if cast.members else Prompt.of(text)


def _present(cache: ShotCache, prompt: Prompt) -> list[CastMember]:
    """Those whom the prompt names. If it names none, a manual cache has all of its members in the shot."""
    named = [member for subject in prompt.subjects for member in cache.cast.members if member.subject == subject]
    return named if named or cache.search else list(cache.cast.members)


def cast_slots(eyes: Eyes, cache: ShotCache, text: str, form: WholeFrames, limit: int) -> Filled:
    """The slots that a cache's cast and manual references take, as they would in a scripted shot."""
    prompt = prompt_with_cast(cache.search.prompt if cache.search else text, cache.cast)
    film = cache.search.film if cache.search else Film()
    casting = Casting(eyes, film, cache.cast.subjects, form, max(limit, len(cache.manual)))
    return casting.fill(prompt, _present(cache, prompt), cache.manual)


def with_cast_filled(
    eyes: Eyes, cache: ShotCache, text: str, form: WholeFrames, limit: int
) -> tuple[ShotCache, Filled]:
    """The cache with its cast as references in a backbone's `form`, and the slots that they took."""
    filled = cast_slots(eyes, cache, text, form, limit)
    cast_cache = shot_cache(filled.slots)
    by_prose = () if cache.search else cache.retrieved
    return replace(cache, manual=cast_cache.manual, retrieved=(*cast_cache.retrieved, *by_prose)), filled
