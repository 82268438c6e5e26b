"""How often retrieval by prose alone shows who returns, on generated films with their prompts.

python -m benchmarks.retrieval FOLDER [--clip SOURCE] [--translations FILE] [--store DIR]

The folder has the videos and a `films.json`. For each video's name that gives the frame numbers that are its shots'
`bounds`, their `prompts`, and a `cast`: each subject's description, with the shots (from 1) that show it clearly.
"""

import json
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, permutations
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from fw_core.film.film import Film
from fw_core.film.references import Keyframe
from fw_core.retrieval.clip import DEFAULT_CLIP, load_clip
from fw_core.retrieval.embeddings import Embeddings
from fw_core.retrieval.keyframes import with_keyframes
from fw_core.retrieval.ranking import retrieve
from fw_core.store.footage import excerpt_shot, store_file
from fw_core.store.store import Store

K = 3
# From a prompt, the keyframes so far and their shots' prompts, to the picks.
Method = Callable[[str, Sequence[Keyframe], Mapping[int, str]], Sequence[Keyframe]]


@dataclass(frozen=True)
class LabelledFilm:
    """`prompts` are by shot number, and `cast` has the shots that show each subject."""

    keyframes: list[Keyframe]
    prompts: dict[int, str]
    cast: list[set[int]]


def read_films(folder: Path, store: Store) -> list[LabelledFilm]:
    films = []
    for name, labels in tqdm(json.loads((folder / "films.json").read_bytes()).items(), unit="film", disable=None):
        footage = store_file(store, folder / name)
        form = store.video_file(footage.clip).format
        shots = [excerpt_shot(footage, form, range(*bounds)) for bounds in pairwise(labels["bounds"])]
        film = Film(tuple(with_keyframes(store, shot) for shot in shots))
        cast = [set(shown_in) for shown_in in labels["cast"].values()]
        films.append(LabelledFilm(film.keyframes, dict(enumerate(labels["prompts"], 1)), cast))
    return films


def returns(method: Method, film: LabelledFilm) -> Iterator[tuple[bool, bool]]:
    """For each shot where someone returns: whether all who do are shown, and whether no pick shows only others."""
    for number, prompt in film.prompts.items():
        returning = [shots for shots in film.cast if number in shots and min(shots) < number]
        if not returning:
            continue
        keyframes = [keyframe for keyframe in film.keyframes if (keyframe.shot or 0) < number]
        prompts = {shot: text for shot, text in film.prompts.items() if shot < number}
        picked = {keyframe.shot or 0 for keyframe in method(prompt, keyframes, prompts)}
        only_others = set().union(*film.cast).difference(*returning)
        yield all(picked & shots for shots in returning), picked.isdisjoint(only_others)


def strangers(method: Method, films: Sequence[LabelledFilm], openings: bool) -> Iterator[bool]:
    """Whether each film gives a keyframe to each prompt of each other film, or only to its opening prompt."""
    for film, other in permutations(films, 2):
        for prompt in [other.prompts[1]] if openings else other.prompts.values():
            yield bool(method(prompt, film.keyframes, film.prompts))


def share(results: Sequence[bool]) -> str:
    return f"{sum(results)} of {len(results)} ({sum(results) / max(len(results), 1):.0%})"


def print_table(title: str, methods: Mapping[str, Method], films: Sequence[LabelledFilm], all_prompts: bool) -> None:
    heads = ["Returning characters shown", "No wrong face", "Another film's opening prompt gets a keyframe"]
    if all_prompts:
        heads.append("Any of its prompts does")
    print(f"\n| {title} | {' | '.join(heads)} |\n|{' --- |' * (len(heads) + 1)}")
    for name, method in methods.items():
        results = [result for film in films for result in returns(method, film)]
        columns = [[shown for shown, _ in results], [clean for _, clean in results]]
        columns.append(list(strangers(method, films, openings=True)))
        if all_prompts:
            columns.append(list(strangers(method, films, openings=False)))
        print(f"| {name} | {' | '.join(map(share, columns))} |")


def by_strategy(embeddings: Embeddings, strategy: str, with_prompts: bool = True) -> Method:
    def method(prompt: str, keyframes: Sequence[Keyframe], prompts: Mapping[int, str]) -> Sequence[Keyframe]:
        found = retrieve(embeddings, keyframes, prompt, K, strategy, prompts if with_prompts else {})
        return [pick.keyframe for pick in found.picks]

    return method


def translated(
    method: Method, texts: Mapping[str, str], prompt: str, keyframes: Sequence[Keyframe], _: Mapping[int, str]
) -> Sequence[Keyframe]:
    """Earlier prompts are left out, as retrieval compares only English ones."""
    return method(texts[prompt], keyframes, {})


def main() -> None:
    parser = ArgumentParser(description="Measure retrieval by prose on labelled films.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clip", default=DEFAULT_CLIP)
    parser.add_argument(
        "--translations", type=Path, help="JSON: for each language, the held-out prompts and their translations"
    )
    parser.add_argument("--store", type=Path, help="keeps keyframes and embeddings for the next run")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        store = Store(arguments.store or Path(scratch))
        films = read_films(arguments.folder, store)
        embeddings = Embeddings(store, load_clip(arguments.clip))
        methods: dict[str, Method] = {
            "`coverage`": by_strategy(embeddings, "coverage"),
            "`coverage`, on footage": by_strategy(embeddings, "coverage", with_prompts=False),
            "`top_k`": by_strategy(embeddings, "top_k"),
            "The three latest": lambda prompt, keyframes, prompts: keyframes[-K:],
        }
        held_out = films[1::2]
        print_table("Films 1, 3, 5...", methods, films[::2], all_prompts=True)
        print_table("Films 2, 4, 6...", methods, held_out, all_prompts=True)
        if arguments.translations:
            languages = json.loads(arguments.translations.read_bytes())
            methods = {name: partial(translated, methods["`coverage`"], texts) for name, texts in languages.items()}
            print_table("Films 2, 4, 6..., translated", methods, held_out, all_prompts=False)


if __name__ == "__main__":
    main()
