"""Putting a new or longer shot in a film, with what the film knew about the shot that it stands for."""

from dataclasses import replace

from fw_core.film.film import Film, KeyedShot, Role
from fw_core.film.shot import Shot


def _extends(shot: Shot, earlier: Shot) -> bool:
    return [chunk.clip for chunk in shot.chunks[: len(earlier.chunks)]] == [chunk.clip for chunk in earlier.chunks]


def _role_in(shot: Shot, role: Role, earlier: Shot) -> Role:
    """The role at the same times in `shot`. One that lasted to the end still does."""
    start, stop = (round(frame * shot.format.fps / earlier.format.fps) for frame in (role.start, role.stop))
    stop = shot.frames if role.stop >= earlier.frames else min(stop, shot.frames)
    return replace(role, start=start, stop=stop)


def _with_prompts(shot: Shot, earlier: Shot) -> Shot:
    """Footage that stands for a sampled shot, such as its upscaled video, takes that shot's opening prompt."""
    prompt = next((chunk.prompt for chunk in earlier.chunks if chunk.prompt), None)
    chunks = tuple(replace(chunk, prompt=chunk.prompt or prompt) if chunk.excerpt else chunk for chunk in shot.chunks)
    return replace(shot, chunks=chunks)


def in_place_of(keyed: KeyedShot, earlier: KeyedShot) -> KeyedShot:
    """The shot with the cast, scene break and prompt of the one that it stands for."""
    roles = earlier.roles
    if roles:
        moved = (_role_in(keyed.shot, role, earlier.shot) for role in roles)
        roles = tuple(role for role in moved if role.start < role.stop)
    return replace(keyed, shot=_with_prompts(keyed.shot, earlier.shot), roles=roles, new_scene=earlier.new_scene)


def with_shot(film: Film, keyed: KeyedShot, number: int = 0) -> Film:
    """The film with this shot in place of shot `number`, or with 0 at its end.

    It keeps the cast, scene break and prompt of the shot that it replaces, or the cast of one that it extends.
    """
    if number:
        return film.replaced(number, in_place_of(keyed, film.shot(number)))
    extended = next((earlier for earlier in film.shots if _extends(keyed.shot, earlier.shot)), None)
    return film.appended(replace(in_place_of(keyed, extended), new_scene=False) if extended else keyed)
