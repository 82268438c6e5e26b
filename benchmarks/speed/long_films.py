"""What grows with a film: exporting it after a retake, retrieving from it, and adding a shot to its end."""

import shutil
from copy import copy
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch
import torch.nn.functional as F

from benchmarks.speed.rows import compare, seconds, state
from fw_core.demo.headless import headless_demo
from fw_core.demo.world import Scenes, Takes, draw_casts
from fw_core.export.joining import export
from fw_core.film.film import Film, KeyedShot
from fw_core.film.shot import Chunk, Format, Shot
from fw_core.media import video
from fw_core.retrieval.clip import load_clip
from fw_core.retrieval.embeddings import Embeddings
from fw_core.retrieval.ranking import retrieve
from fw_core.sampling.backbone import Model
from fw_core.script.formats.reading import read_script
from fw_core.script.production import Production
from fw_core.script.running import run
from fw_core.store.digest import digest
from fw_core.store.store import Store
from tools.demo_films import film
from tools.demo_pictures import filmed

_SIDE = 480


def export_after_a_retake(store: Store) -> None:
    """Prints the time to export 60 shots again when one has changed."""
    rng = torch.Generator().manual_seed(0)
    video_format = Format(_SIDE, _SIDE, Fraction(24))
    pictures = filmed(Scenes.draw(1, rng), Takes.draw(draw_casts(1, rng), rng), 120, _SIDE)
    clip = store.keep("clips", digest(), lambda draft: video.write(draft, pictures, video_format.fps, video.LOSSLESS))
    for number in range(61):
        store.keep("clips", digest(number), lambda draft: shutil.copyfile(clip, draft))
    retaken, *shots = (Shot(video_format, (Chunk(digest(number), 120),), 120) for number in range(61))
    whole = seconds(lambda: export(store, shots, store.root / "first.mp4"))
    again = seconds(lambda: export(store, [*shots[:30], retaken, *shots[31:]], store.root / "second.mp4"))
    compare("Export 5 minutes after one retake, against encoding it whole", again, whole)


def retrieval(store: Store) -> None:
    """Prints the time of one search among 10,000 keyframes."""
    clip_encoder = load_clip()
    prompt = "Wide shot. An old man climbs the stairs. A dog follows him."
    images = [digest("image", number) for number in range(10_000)]
    empty_shot = Shot(Format(1, 1, Fraction(1)), (), 0)
    for image in images:
        store.put(digest("picture", clip_encoder.identity, image), {"value": F.normalize(torch.randn(1, 512))})
    made = Film(tuple(KeyedShot(empty_shot, tuple(enumerate(images[n : n + 4]))) for n in range(0, len(images), 4)))
    retrieve(Embeddings(store, clip_encoder), made.keyframes, prompt)  # as the film's last shot did
    clip_encoder = copy(clip_encoder)  # its weights stay loaded, but no embedding is in memory for it

    def search() -> object:
        return retrieve(Embeddings(store, clip_encoder), made.keyframes, prompt)

    first = seconds(search)
    later = seconds(search, 5)
    state("Retrieval among 10,000 keyframes", f"{1000 * later:.0f} ms; {1000 * first:.0f} ms after a restart")


def late_shots(store: Store) -> None:
    """Prints the time to retake shot 200 beside shot 5, which has the same prompt."""
    setups = film(1, 200)
    lines = [f"- {setup.prompt.replace('A ', '@').replace(' a ', ' @')}" for setup in [*setups[:-1], setups[4]]]
    lines = [f"{line} Shot {number}." for number, line in enumerate(lines)]
    cast = "{ball: a ball, box: a box, cone: a cone}"
    (plan,) = read_script("\n".join([f"seconds: 1\ncast: {cast}\nshots:", *lines]))
    model = Model(headless_demo(size=64))

    def retake(number: int, take: int) -> float:
        shots = (*plan.shots[: number - 1], replace(plan.shots[number - 1], take=take))
        cards = run(Production(model, store, load_clip, replace(plan, shots=shots)))
        list(islice(cards, number - 1))
        return seconds(lambda: next(cards))

    retake(200, 1)
    early, late = zip(*((retake(5, take), retake(200, take)) for take in range(2, 13)), strict=True)
    compare("Shot 200, against shot 5", median(late), median(early))


def main() -> None:
    """Runs each measure on a new store."""
    for measure in (export_after_a_retake, retrieval, late_shots):
        with TemporaryDirectory() as folder:
            measure(Store(Path(folder)))


if __name__ == "__main__":
    main()
