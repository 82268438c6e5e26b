"""Checking every shot of a production, so that no mistake in the script is met after hours of sampling."""

from collections.abc import Iterator
from contextlib import contextmanager

from fw_core.errors import FilmWeaverError, ShotError
from fw_core.film.caches import Mode
from fw_core.film.prompt import checked_prompt
from fw_core.sampling.backbone import Backbone
from fw_core.sampling.render import require_mode
from fw_core.script.plan import PlannedShot
from fw_core.script.production import Production
from fw_core.script.timing import beat_ends, beat_starts
from fw_core.store.takes import take_to_lock
from fw_core.strict import nearest


@contextmanager
def in_shot(number: int) -> Iterator[None]:
    """Puts the shot's number on any error in the block."""
    try:
        yield
    except FilmWeaverError as error:
        raise ShotError(number, error) from error


def takes_keyframes(backbone: Backbone, shot: PlannedShot) -> bool:
    """Whether the backbone can give this shot a Shot Cache."""
    return Mode.of(shot=True, temporal=bool(shot.image)) in backbone.description.modes


def _check_on_backbone(production: Production, shot: PlannedShot, may_retrieve: bool) -> None:
    """`may_retrieve` says whether any earlier shot could give it a keyframe."""
    backbone = production.model_of(shot).backbone
    description = backbone.description
    for beat in shot.beats:
        checked_prompt(production.plan.prompt_of(beat).text)
    if (pins := len(set(shot.pin))) > description.max_references:
        raise FilmWeaverError(
            f"It has {pins} pins, but {description.name} takes {description.max_references}. Remove some."
        )
    has_portraits = any(member.portraits for beat in shot.beats for member in production.members(beat))
    has_keyframes = bool(pins) or has_portraits or (may_retrieve and takes_keyframes(backbone, shot))
    require_mode(Mode.of(shot=has_keyframes, temporal=bool(shot.image)), description)
    beat_starts(backbone, shot, has_keyframes)
    if len(shot.beats) > 1 or beat_ends(backbone, shot)[0] > backbone.chunk_frames(0, has_keyframes)[-1]:
        require_mode(Mode.of(shot=has_keyframes, temporal=True), description, "It takes several chunks, but ")


def _check_sources(production: Production, number: int, lengths: dict[int, int]) -> None:
    """Each shot and frame that this shot names must come before it."""
    shot = production.shots[number]
    for source in (*shot.sources, *shot.exclude):
        if source.shot and production.numbers.get(source.shot, number) >= number:
            like = nearest(source.shot, production.ids[: number - 1])
            advice = f"Did you mean {like}?" if like else "Name one by its number or its id."
            raise FilmWeaverError(f"No shot {source.shot} comes before it. {advice}")
    for source in shot.sources:
        earlier = production.number_of(source)
        if earlier and (source.frame or 0) >= lengths[earlier]:
            raise FilmWeaverError(
                f"It names frame {source.frame} of shot {earlier}, whose last is {lengths[earlier] - 1}. "
                "Choose another, or make that shot longer."
            )


def validate(production: Production) -> dict[int, int]:
    """Raises the first mistake in any shot, or gives each shot's length in its own frames, by number."""
    lengths = {number: keyed.shot.frames for number, keyed in enumerate(production.before.shots, 1)}
    introduced: set[str] = set()
    for number, shot in production.shots.items():
        names = {name for beat in shot.beats for name in beat.members}
        with in_shot(number):
            _check_sources(production, number, lengths)
            if shot.lock:
                lengths[number] = take_to_lock(production.store, shot.lock).keyed.shot.frames
            else:
                backbone = production.model_of(shot).backbone
                may_retrieve = bool(names & introduced) or (number > 1 and not shot.new_scene)
                _check_on_backbone(production, shot, may_retrieve)
                lengths[number] = beat_ends(backbone, shot)[-1]
        introduced |= names
    return lengths
