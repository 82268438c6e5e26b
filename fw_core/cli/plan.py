"""`filmweaver plan`."""

from argparse import Namespace
from itertools import accumulate
from typing import Any

from fw_core.cli import scripts
from fw_core.sampling.backbone import Backbone
from fw_core.script.plan import Plan, PlannedShot
from fw_core.script.timing import beat_ends, beat_starts
from fw_core.script.validating import in_shot
from fw_core.script.walk import survey
from fw_core.store.store import Store
from fw_core.words import counted


def _shot(backbone: Backbone, plan: Plan, shot: PlannedShot, number: int, state: str | None) -> dict[str, Any]:
    fps = backbone.description.format.fps
    with in_shot(number):
        starts, frames = [0, *beat_starts(backbone, shot)[1:]], beat_ends(backbone, shot)[-1]
    beats = [
        {
            "prompt": plan.prompt_of(beat).text,
            "seconds": beat.seconds,
            "starts_at": float(start / fps),
            "cast": beat.members,
        }
        for beat, start in zip(shot.beats, starts, strict=True)
    ]
    facts = {"id": shot.id, "seconds": float(frames / fps), "take": shot.take, "new_scene": shot.new_scene}
    return facts | {"state": state, "beats": beats}


def _lines(film: dict[str, Any]) -> list[str]:
    shots = film["shots"]
    lines = [
        f"{film['title'] or 'Untitled'}: {counted(len(shots), 'shot')}, {film['seconds']:.6g} s ({film['format']})"
    ]
    cuts = accumulate((shot["seconds"] for shot in shots), initial=0)
    for number, (shot, cut) in enumerate(zip(shots, cuts, strict=False), 1):
        take = f"take {shot['take']}" * (shot["take"] > 1)
        notes = [f"{shot['seconds']:.6g} s", take, "new scene" * shot["new_scene"], shot["state"]]
        lines.append(f"Shot {number} at {cut:.6g} s: {', '.join(filter(None, notes))}")
        lines += [f"  {beat['starts_at']:6.2f}  {' '.join(beat['prompt'].split())}" for beat in shot["beats"]]
    return lines


def run(arguments: Namespace) -> tuple[dict[str, Any], str]:
    plans, model, films = scripts.films(arguments), scripts.load_model(arguments), []
    for number, plan in plans.items():
        states: list[str | None] = ["to sample" if arguments.out else None] * len(plan.shots)
        if arguments.out and (arguments.out / "store").is_dir():
            store = Store(arguments.out / "store")
            plan = scripts.followed(arguments, store, plan, number).plan
            states = list(survey(scripts.production(arguments, model, store, plan)))
        pairs = enumerate(zip(plan.shots, states, strict=True), 1)
        shots = [_shot(model.backbone, plan, shot, place, state) for place, (shot, state) in pairs]
        seconds = sum(shot["seconds"] for shot in shots)
        films.append({"title": plan.title, "format": plan.kind, "seconds": seconds, "shots": shots})
    return {"films": films}, "\n\n".join("\n".join(_lines(film)) for film in films)
