"""A script rendered shot by shot, each with a Shot Cache retrieved from those before it."""

from collections.abc import Iterator

from fw_core.backbone import Model
from fw_core.clip import Clip
from fw_core.film import Film
from fw_core.keyframes import with_keyframes
from fw_core.progress import Progress, silent
from fw_core.render import Rendered, frames_in, render
from fw_core.retrieval import retrieve
from fw_core.script.schema import Script
from fw_core.store import Store


def render_script(
    model: Model, store: Store, clip: Clip, script: Script, progress: Progress = silent
) -> Iterator[Rendered]:
    """Progress is in frames of the whole film."""
    lengths = [frames_in(shot.seconds, model.backbone.description) for shot in script.shots]
    film, before, total = Film(), 0, sum(lengths)
    for shot, length in zip(script.shots, lengths, strict=True):

        def in_film(done: int, steps: int, before: int = before, length: int = length) -> None:
            progress(before + length * done // steps, total)

        cache = retrieve(store, clip, film.keyframes, shot.prompt).cache if film.shots else None
        rendered = render(model, store, shot.prompt, shot.seconds, script.seed_of(shot), cache, progress=in_film)
        film = film.appended(with_keyframes(store, rendered.shot))
        before += length
        yield rendered
