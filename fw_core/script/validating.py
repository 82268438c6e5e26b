"""Checking every shot of a production, so that no mistake in the script is met after hours of sampling."""

from fw_core.errors import FilmWeaverError, in_shot
from fw_core.film.caches import Mode
from fw_core.script.production import Production
from fw_core.script.resolving import bare_requests, takes_keyframes
from fw_core.script.timing import beat_chunks
from fw_core.strict import nearest


def _check_on_backbone(production: Production, number: int, may_retrieve: bool) -> None:
    """Refuses a shot that its model cannot render. With `may_retrieve`, an earlier shot could give it a keyframe."""
    shot = production.shots[number]
    model = production.model_of(shot)
    description = model.backbone.description
    for request in bare_requests(production, number):
        description.reference_form.wording(model.fitted(request))
    pins = len(set(shot.pin))
    if pins and not shot.references:
        raise FilmWeaverError("It has pins, but `references` is false. Remove one or the other.")
    has_portraits = any(member.portraits for beat in shot.beats for member in production.members(beat))
    has_keyframes = bool(pins) or ((has_portraits or may_retrieve) and takes_keyframes(model.backbone, shot))
    description.require_mode(Mode.of(shot=has_keyframes, temporal=bool(shot.image)))
    if pins > description.max_references:
        raise FilmWeaverError(
            f"It has {pins} pins, but {description.name} takes {description.max_references}. Remove some."
        )
    chunks = beat_chunks(model.backbone, shot, production.timings[number].beat_ends, has_keyframes)
    if sum(map(len, chunks)) > 1:
        description.require_mode(Mode.of(shot=has_keyframes, temporal=True), "It takes several chunks, but ")


def _check_sources(production: Production, number: int) -> None:
    """Refuses a shot that names a shot or a frame that does not come before it."""
    shot = production.shots[number]
    for source in (*shot.sources, *shot.exclude):
        if source.shot and production.numbers.get(source.shot, number) >= number:
            like = nearest(source.shot, production.ids[: number - 1])
            advice = f"Did you mean {like}?" if like else "Name one by its number or its id."
            raise FilmWeaverError(f"No shot {source.shot} comes before it. {advice}")
    for source in shot.sources:
        if (earlier := production.number_of(source)) is None:
            continue
        timing = production.timings.get(earlier)
        frames = timing.frames if timing else production.before.shot(earlier).shot.frames
        if (source.frame or 0) >= frames:
            raise FilmWeaverError(
                f"It names frame {source.frame} of shot {earlier}, whose last is {frames - 1}. "
                "Choose another, or make that shot longer."
            )


def validate(production: Production) -> None:
    """Raises the first mistake in any shot."""
    introduced: set[str] = set()
    for number in production.timings:
        shot = production.shots[number]
        names = {name for beat in shot.beats for name in beat.members}
        with in_shot(number):
            _check_sources(production, number)
            if not shot.lock and not shot.video:
                _check_on_backbone(production, number, bool(names & introduced) or (number > 1 and not shot.new_scene))
        introduced |= names
