"""`filmweaver plan`: shows how a script was read, and when each shot and beat starts."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fw_core.cli import scripts
from fw_core.errors import in_shot
from fw_core.retrieval.clip import load_clip
from fw_core.sampling.backbone import Model
from fw_core.script.files import with_files
from fw_core.script.plan import Plan
from fw_core.script.production import Production
from fw_core.script.timing import beat_starts
from fw_core.script.walk import survey
from fw_core.store.store import Store
from fw_core.words import counted


def _shot(production: Production, number: int, state: str | None) -> dict[str, Any]:
    shot = production.shots[number]
    timing = production.timings[number]
    starts = [0] * len(shot.beats)
    if not shot.video and not shot.lock:
        with in_shot(number):
            starts[1:] = beat_starts(production.model_of(shot).backbone, shot, timing.beat_ends)[1:]
    beats = [
        {
            "prompt": production.plan.prompt_of(beat).text,
            "seconds": beat.seconds,
            "starts_at": float(start / timing.fps),
            "cast": beat.members,
        }
        for beat, start in zip(shot.beats, starts, strict=True)
    ]
    return {
        "id": shot.id,
        "seconds": float(timing.frames / timing.fps),
        "take": shot.take,
        "new_scene": shot.new_scene,
        "state": state,
        "beats": beats,
    }


def _film(production: Production, states: list[str] | list[str | None]) -> dict[str, Any]:
    shots = [_shot(production, number, state) for number, state in enumerate(states, 1)]
    seconds = float(sum(timing.frames / timing.fps for timing in production.timings.values()))
    return {"title": production.plan.title, "format": production.plan.kind, "seconds": seconds, "shots": shots}


def _unrendered_film(arguments: Namespace, model: Model, plan: Plan) -> dict[str, Any]:
    """With no store, only the times are worked out. They need the script's videos, and none of its other files."""
    shots = tuple(replace(shot, lock=None) for shot in plan.shots)
    cast = tuple(replace(member, voice=None) for member in plan.cast)
    with TemporaryDirectory() as folder:
        bare = Production(model, Store(Path(folder)), load_clip, replace(plan, shots=shots, cast=cast, soundtrack=None))
        production = with_files(bare, partial(scripts.file_beside, arguments.script))
        return _film(production, ["to sample" if arguments.out else None] * len(shots))


def _lines(film: dict[str, Any]) -> list[str]:
    shots = film["shots"]
    title = film["title"] or "Untitled"
    lines = [f"{title}: {counted(len(shots), 'shot')}, {film['seconds']:.6g} s ({film['format']})"]
    cut = 0.0
    for number, shot in enumerate(shots, 1):
        notes = [f"{shot['seconds']:.6g} s"]
        if shot["take"] > 1:
            notes.append(f"take {shot['take']}")
        if shot["new_scene"]:
            notes.append("new scene")
        if shot["state"]:
            notes.append(shot["state"])
        lines.append(f"Shot {number} at {cut:.6g} s: {', '.join(notes)}")
        lines += [f"  {beat['starts_at']:6.2f}  {' '.join(beat['prompt'].split())}" for beat in shot["beats"]]
        cut += shot["seconds"]
    return lines


def run(arguments: Namespace) -> tuple[dict[str, Any], str]:
    """Gives the plan of each film as JSON values and as text."""
    plans = scripts.films(arguments)
    model = scripts.load_model(arguments)
    films = []
    for number, plan in plans.items():
        if arguments.out and (arguments.out / "store").is_dir():
            store = Store(arguments.out / "store")
            followed = scripts.followed(arguments, store, plan, number)
            production = scripts.production(arguments, model, store, followed.plan)
            films.append(_film(production, survey(production)))
        else:
            films.append(_unrendered_film(arguments, model, plan))
    return {"films": films}, "\n\n".join("\n".join(_lines(film)) for film in films)
