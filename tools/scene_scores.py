"""Random scenes for a test video, and a score of the scenes that curation finds in it."""

from collections.abc import Sequence
from itertools import combinations
from random import Random


def random_scenes(count: int, seed: int) -> list[list[int]]:
    """The number of frames in each shot of `count` scenes."""
    rng = Random(seed)
    return [[rng.randint(25, 60) for _ in range(rng.randint(2, 6))] for _ in range(count)]


def _pairs_in_one_scene(scene_of: Sequence[int]) -> set[tuple[int, int]]:
    pairs = combinations(range(len(scene_of)), 2)
    return {(first, second) for first, second in pairs if scene_of[first] == scene_of[second]}


def pairwise_f1(truth: Sequence[Sequence[int]], found: Sequence[Sequence[Sequence[int]]]) -> float:
    """The F1 score of putting two true shots in one scene.

    `truth` has each scene's shot lengths, and `found` each scene's ranges of frames. A shot is in the found scene that
    has its middle.
    """

    def found_scene(frame: int) -> int:
        return next(index for index, ranges in enumerate(found) if any(start <= frame < stop for start, stop in ranges))

    true_scenes = []
    found_scenes = []
    end = 0
    for scene, lengths in enumerate(truth):
        for length in lengths:
            end += length
            true_scenes.append(scene)
            found_scenes.append(found_scene(end - length // 2))
    true_pairs = _pairs_in_one_scene(true_scenes)
    found_pairs = _pairs_in_one_scene(found_scenes)
    return 2 * len(true_pairs & found_pairs) / (len(true_pairs) + len(found_pairs))
