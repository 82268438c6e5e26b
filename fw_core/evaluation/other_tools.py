"""Another tool's folder of shots, made into a film by its script."""

import re
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

from fw_core.errors import FilmWeaverError
from fw_core.film.film import Film, Role
from fw_core.media.video import is_video
from fw_core.progress import Progress, reported
from fw_core.retrieval.keyframes import with_keyframes
from fw_core.script.plan import Plan
from fw_core.store.footage import as_shot, store_file
from fw_core.store.store import Store


def shot_files(folder: Path) -> list[Path]:
    """Lists a folder's videos in the order of their names, with shot_2 before shot_10."""

    def natural(path: Path) -> list[str | int]:
        return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name.lower())]

    return sorted(filter(is_video, folder.iterdir()), key=natural)


def film_of_files(store: Store, folder: Path, plan: Plan, progress: Progress) -> Film:
    """Makes a film of a folder with one video for each of the plan's shots.

    What a shot drew on is not known, so the keyframes of all before it count as its references.
    """
    files = shot_files(folder)
    film = Film()
    if len(files) != len(plan.shots):
        raise FilmWeaverError(f"{folder} has {len(files)} videos for {len(plan.shots)} shots. Keep one for each shot.")
    for path, planned in zip(reported(files, len(files), progress), plan.shots, strict=True):
        try:
            shot = as_shot(store, store_file(store, path))
        except FilmWeaverError as error:
            raise FilmWeaverError(f"{path}: {error}") from error
        times = accumulate((beat.seconds for beat in planned.beats), initial=0.0)
        bounds = [round(time / planned.seconds * shot.frames) for time in times]
        beats = list(zip(planned.beats, pairwise(bounds), strict=True))
        middle = next(beat for beat, (_, stop) in beats if shot.frames // 2 < stop)
        earlier = tuple(keyframe.image for keyframe in film.keyframes)
        chunk = replace(shot.chunks[0], prompt=plan.prompt_of(middle).text, references=earlier)
        roles = tuple(Role(member.description, *span) for beat, span in beats for member in plan.members(beat))
        keyed = with_keyframes(store, replace(shot, chunks=(chunk,)))
        film = film.appended(replace(keyed, roles=roles, new_scene=planned.new_scene))
    return film
