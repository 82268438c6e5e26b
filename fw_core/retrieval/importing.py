"""Splitting footage at its cuts into shots, each with its keyframes."""

from collections.abc import Iterator
from dataclasses import astuple
from itertools import islice, pairwise

import torch

from fw_core.film.film import KeyedShot
from fw_core.film.footage import Footage
from fw_core.media import splitting, video_file
from fw_core.media.pictures import Picture, cover
from fw_core.media.video_file import VideoFile
from fw_core.progress import Progress, part_of, reported, silent
from fw_core.retrieval import keyframes
from fw_core.store.digest import digest
from fw_core.store.footage import excerpt_shot
from fw_core.store.store import Store, Tensors


def _survey(file: VideoFile, source: Footage, progress: Progress) -> Tensors:
    """Finds the shots' `bounds`, the frame numbers of all their `keyframes`, and the `counts` of those in each.

    Decoding takes most of the time, so one pass over small frames finds them all.
    """
    fps = file.format.fps
    count = file.count(fps, source.start, source.seconds)
    measures: list[keyframes.Measure] = []

    def measured() -> Iterator[Picture]:
        for picture in reported(file.pictures(range(count), fps, source.start, splitting.SIDE), count, progress):
            measures.append(keyframes.measure(picture))
            yield picture

    bounds = splitting.shot_bounds(measured(), fps)
    chosen = []
    for start, stop in pairwise(bounds):
        in_shot = measures[start : stop : keyframes.STRIDE]
        numbers = keyframes.frame_numbers_from_measures(in_shot, stop - start, fps)
        chosen.append(start + torch.tensor(numbers))
    counts = [len(numbers) for numbers in chosen]
    return {"bounds": torch.tensor(bounds), "keyframes": torch.cat(chosen), "counts": torch.tensor(counts)}


def split_footage(store: Store, source: Footage, progress: Progress = silent) -> list[KeyedShot]:
    """Splits footage into its shots. Each is a range of the stored file, so only their keyframes are written."""
    file = store.video_file(source.clip)
    video_format = file.format
    key = digest("survey", video_file.VERSION, splitting.VERSION, keyframes.VERSION, astuple(source))
    # The survey is about two thirds of the work.
    survey = store.reuse(key) or store.put(key, _survey(file, source, part_of(progress, 0, 200, 300)))
    numbers = survey["keyframes"].tolist()
    pictures = reported(
        file.pictures(numbers, video_format.fps, source.start), len(numbers), part_of(progress, 200, 100, 300)
    )
    images = [store.put_image(cover(picture, video_format.width, video_format.height)) for picture in pictures]
    stored = zip(numbers, images, strict=True)
    shots = []
    for (start, stop), count in zip(pairwise(survey["bounds"].tolist()), survey["counts"].tolist(), strict=True):
        own = tuple((number - start, image) for number, image in islice(stored, count))
        shots.append(KeyedShot(excerpt_shot(source, video_format, range(start, stop)), own))
    return shots
