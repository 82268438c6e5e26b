"""Which earlier shots a shot must wait for, as far as the script alone can tell."""

from collections.abc import Iterator

from fw_core.film.prompt import Prompt
from fw_core.sampling.backbone import Feature
from fw_core.script.plan import Beat, PlannedShot
from fw_core.script.production import Production
from fw_core.script.resolving import takes_keyframes


def named_shots(production: Production, shot: PlannedShot) -> set[int]:
    """The numbers of the shots that it pins, starts from or ends on."""
    return {number for source in shot.sources if (number := production.number_of(source))}


def _scene_before(production: Production, number: int) -> list[int]:
    """The numbers of the plan's earlier shots in this shot's scene."""
    scene = []
    while number in production.shots and not production.shots[number].new_scene:
        number -= 1
        scene.append(number)
    return [earlier for earlier in scene if earlier in production.shots]


def _drawn_on_for_scenery(production: Production, shot: PlannedShot, beat: Beat, scene: list[int]) -> list[int]:
    """The shots of its scene that a beat may get scenery from, by the rules of `Casting.fill`.

    Frames that show no other member are preferred. So once one shot is sure to have those, no other kind matters.
    """
    plan = production.plan
    form = production.model_of(shot).backbone.description.reference_form
    members = plan.members(beat)
    if form.is_memory_bank or not members:
        return scene
    if form.finds_members and any(member.subject.kind == "place" for member in members):
        return []
    present = {member.description for member in members}
    excluded = {production.number_of(source) for source in shot.exclude}
    possible = []
    is_any_sure = False
    for number in scene:
        other = production.shots[number]
        fitting = [all(member.description in present for member in plan.members(one)) for one in other.beats]
        # A still may be a member's own picture, which counts as scenery that is held already.
        if any(fitting) or other.video or other.image or other.lock:
            possible.append(number)
        is_any_sure |= all(fitting) and number not in excluded
    return possible if is_any_sure else scene


def _drawn_on_for_pictures(production: Production, number: int) -> set[int]:
    shot = production.shots[number]
    members = (member for beat in shot.beats for member in production.members(beat))
    to_find = {member.subject.description for member in members if not member.portraits}
    scene = _scene_before(production, number)
    found = {earlier for beat in shot.beats for earlier in _drawn_on_for_scenery(production, shot, beat, scene)}
    for earlier in range(len(production.before.shots) + 1, number) if to_find else ():
        other = production.shots[earlier]
        shown = (member.description for beat in other.beats for member in production.plan.members(beat))
        if other.video or not to_find.isdisjoint(shown):
            found.add(earlier)
    return found - {production.number_of(source) for source in shot.exclude if source.frame is None}


def _speakers(shot: PlannedShot) -> set[str]:
    return {line.speaker.description for beat in shot.beats for line in beat.prompt.lines}


def _drawn_on_for_voices(production: Production, number: int) -> set[int]:
    shot = production.shots[number]
    voiced = {one.subject.description for beat in shot.beats for one in production.members(beat) if one.voice}
    to_hear = _speakers(shot) - voiced
    return {earlier for earlier, other in production.shots.items() if earlier < number and to_hear & _speakers(other)}


def may_draw_on(production: Production, number: int) -> set[int]:
    """The numbers of the plan's earlier shots whose pictures or sound could change this shot's request."""
    shot = production.shots[number]
    if shot.video:
        return set()
    backbone = production.model_of(shot).backbone
    awaited = named_shots(production, shot) & production.shots.keys()
    if takes_keyframes(backbone, shot):
        awaited |= _drawn_on_for_pictures(production, number)
    if Feature.VOICES in backbone.description.features and _speakers(shot):
        awaited |= _drawn_on_for_voices(production, number)
    return awaited


def waits_for(production: Production, number: int) -> set[int]:
    """The numbers of the shots that must be made before this one is known. A locked take waits for none."""
    return set() if production.shots[number].lock else may_draw_on(production, number)


def with_all_it_draws_on(production: Production, number: int) -> list[int]:
    """A shot's number, after those of every shot that it may draw on, and that they may."""
    found = {number}
    for later in reversed(production.shots):
        if later in found:
            found |= may_draw_on(production, later)
    return sorted(found)


def direct_waits(production: Production) -> Iterator[tuple[int, list[int]]]:
    """Each shot's number, with the shots to make before it. Those that one of these waits for are left out.

    A shot also waits for an earlier one with its seed and first prompt, since the two may share chunks.
    """
    before: dict[int, int] = {}  # a bit for each shot that comes first, directly or not
    last_with_opening: dict[tuple[int, Prompt], int] = {}
    for number, shot in production.shots.items():
        awaited = may_draw_on(production, number)
        opening = production.plan.seed_of(shot), shot.beats[0].prompt
        if opening in last_with_opening:
            awaited.add(last_with_opening[opening])
        last_with_opening[opening] = number
        direct = []
        before[number] = 0
        for earlier in sorted(awaited, reverse=True):
            if not before[number] >> earlier & 1:
                direct.append(earlier)
                before[number] |= before[earlier] | 1 << earlier
        yield number, direct
