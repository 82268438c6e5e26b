"""`filmweaver plan`: shows how a script was read, and when each shot and beat starts."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fw_core.cli import scripts
from fw_core.retrieval.clip import load_clip
from fw_core.sampling.backbone import Model
from fw_core.script.files import with_files
from fw_core.script.plan import Plan
from fw_core.script.production import Production
from fw_core.script.timetable import timetable
from fw_core.script.walk import survey
from fw_core.store.store import Store
from fw_core.words import counted


def _unrendered_film(arguments: Namespace, model: Model, plan: Plan) -> dict[str, Any]:
    """With no store, only the times are worked out. They need the script's videos, and none of its other files."""
    shots = tuple(replace(shot, lock=None) for shot in plan.shots)
    cast = tuple(replace(member, voice=None) for member in plan.cast)
    with TemporaryDirectory() as folder:
        bare = Production(model, Store(Path(folder)), load_clip, replace(plan, shots=shots, cast=cast, soundtrack=None))
        production = with_files(bare, partial(scripts.file_beside, arguments.script))
        return timetable(production, ["to sample" if arguments.out else None] * len(shots))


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


def _planned_here(arguments: Namespace) -> Iterator[dict[str, Any]]:
    plans = scripts.films(arguments)
    model = scripts.load_model(arguments)
    for number, plan in plans.items():
        if arguments.out and (arguments.out / "store").is_dir():
            store = Store(arguments.out / "store")
            followed = scripts.followed(arguments, store, plan, number)
            production = scripts.production(arguments, model, store, followed.plan)
            yield timetable(production, survey(production))
        else:
            yield _unrendered_film(arguments, model, plan)


def run(arguments: Namespace) -> tuple[dict[str, Any], str]:
    """Gives the plan of each film as JSON values and as text."""
    if not scripts.is_remote(arguments):
        films = list(_planned_here(arguments))
        return {"films": films}, "\n\n".join("\n".join(_lines(film)) for film in films)
    from fw_core.cli import servers

    plans = [job.planned() for job in servers.jobs(arguments).values()]
    text = "\n\n".join("\n".join([*_lines(plan.timetable), plan.cost]) for plan in plans)
    return {"films": [plan.timetable for plan in plans]}, text
