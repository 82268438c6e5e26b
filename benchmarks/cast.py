"""Whether the reference that is found for a cast member shows that member, in real generated films.

python -m benchmarks.cast FOLDER [--work DIR] [--half first|second]

FOLDER holds videos and a `films.json`. For each video's name, that gives `bounds` (each shot's first frame, and the
end), `prompts`, and `cast`: for each description, the shots, from 1, that show that member clearly. A film is treated
as footage, so nothing says which shot shows whom. The finder's rules were set on the first half: films 1, 3, 5 and so
on. DIR keeps the store between runs, and gets a contact sheet of every cut-out, since only looking can judge those.
"""

import time
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from math import ceil
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from PIL import Image, ImageDraw
from pydantic import BaseModel, TypeAdapter

from fw_core.film.cast import Subject
from fw_core.film.references import Keyframe
from fw_core.media import video
from fw_core.media.masks import cut_out
from fw_core.media.pictures import contain
from fw_core.media.video_file import VideoFile
from fw_core.retrieval.clip import load_clip
from fw_core.retrieval.embeddings import Embeddings
from fw_core.retrieval.keyframes import frame_numbers
from fw_core.retrieval.ranking import retrieve
from fw_core.store.store import Store
from fw_core.vision.subjects import SubjectFinder, View

HALVES = ("first", "second")
_WHOLE_FILM = "in the whole film"
_GROUND = (170, 235, 235)  # a rare colour in films, so that holes and leftovers show
_TILE = 240
_CAPTION = 14
_COLUMNS = 5


class Labels(BaseModel):
    bounds: list[int]
    prompts: list[str]
    cast: dict[str, list[int]]


@dataclass(frozen=True)
class Trial:
    """A member to find among `keyframes`, for a shot with this prompt. `shots` are the right answers."""

    subject: Subject
    cast: list[Subject]
    keyframes: list[Keyframe]
    prompt: str
    shots: list[int]

    def is_shown_by(self, images: Sequence[str]) -> bool:
        return any(keyframe.shot in self.shots for keyframe in self.keyframes if keyframe.image in images)


def keyframes_of(store: Store, path: Path, labels: Labels) -> Iterator[Keyframe]:
    pictures = video.read_clip(path)
    fps = VideoFile(path).format.fps
    for shot, (start, stop) in enumerate(pairwise(labels.bounds), 1):
        frames = list(islice(pictures, stop - start))
        for number in frame_numbers(frames, len(frames), fps):
            yield Keyframe(store.put_image(frames[number]), shot, number)


def trials_of(labels: Labels, keyframes: list[Keyframe]) -> Iterator[tuple[str, Trial]]:
    """Each member is sought in the whole film, and in what came before each shot in which they return."""
    cast = list(map(Subject, labels.cast))
    for subject, shots in zip(cast, labels.cast.values(), strict=True):
        yield _WHOLE_FILM, Trial(subject, cast, keyframes, labels.prompts[shots[-1] - 1], shots)
        for shot in shots[1:]:
            earlier = [keyframe for keyframe in keyframes if (keyframe.shot or 0) < shot]
            yield "before a return", Trial(subject, cast, earlier, labels.prompts[shot - 1], shots)


def peers(embeddings: Embeddings, trial: Trial) -> dict[str, list[str]]:
    """The whole frames that simpler methods would give."""

    def top_k(text: str, k: int) -> list[str]:
        return [pick.keyframe.image for pick in retrieve(embeddings, trial.keyframes, text, k, "top_k").picks]

    return {
        "top_k on the description, 1 frame": top_k(trial.subject.description, 1),
        "top_k on the prompt, any of 3 frames": top_k(trial.prompt, 3),
        "the latest keyframes, any of 3": [keyframe.image for keyframe in trial.keyframes[-3:]],
    }


def write_sheet(store: Store, references: Sequence[tuple[str, View]], path: Path) -> None:
    """One picture of all the cut-outs, each under its number and description."""
    sheet = Image.new("RGB", (_COLUMNS * _TILE, ceil(len(references) / _COLUMNS) * _TILE), "white")
    for index, (description, view) in enumerate(references):
        picture = store.image(view.image)
        if view.mask is not None:
            picture = cut_out(picture, store.image(view.mask), _GROUND)
        left, top = index % _COLUMNS * _TILE, index // _COLUMNS * _TILE
        tile = contain(picture, _TILE - _CAPTION, _TILE - _CAPTION, _GROUND)
        sheet.paste(Image.fromarray(tile), (left, top + _CAPTION))
        ImageDraw.Draw(sheet).text((left, top), f"{index + 1}. {description:.40}", "black")
    sheet.save(path)


class Tally:
    """The results of one half's trials."""

    def __init__(self, store: Store) -> None:
        self.finder = SubjectFinder(store)
        self.embeddings = Embeddings(store, load_clip())
        self.results: dict[str, list[bool]] = defaultdict(list)
        self.references: list[tuple[str, View]] = []
        self.seconds: list[float] = []

    def add(self, name: str, when: str, trial: Trial) -> None:
        """Runs a trial by every method. A miss of the finder's is printed."""
        images = [keyframe.image for keyframe in trial.keyframes]
        started = time.process_time()
        view = self.finder.best_view(trial.subject, trial.cast, images)
        if when == _WHOLE_FILM:
            self.seconds.append(time.process_time() - started)
        alone = self.finder.best_view(trial.subject, [], images)
        picks = {
            "the finder, 1 reference": [view.image] if view else [],
            "the finder, told of nobody else": [alone.image] if alone else [],
            **peers(self.embeddings, trial),
        }
        for method, picked in picks.items():
            self.results[f"Shown, {when}; {method}"].append(trial.is_shown_by(picked))
        if not (view and trial.is_shown_by([view.image])):
            shots = [keyframe.shot for keyframe in trial.keyframes if view and keyframe.image == view.image]
            print(f"  {name}, {trial.subject.description}, {when}: got shots {shots}, labelled {trial.shots}")
        if view and (trial.subject.description, view) not in self.references:
            self.references.append((trial.subject.description, view))

    def add_strangers(self, strangers: Labels, labels: Labels, keyframes: list[Keyframe]) -> None:
        """Looks for another film's members, who should get no reference."""
        images = [keyframe.image for keyframe in keyframes]
        for description in strangers.cast:
            view = self.finder.best_view(Subject(description), list(map(Subject, labels.cast)), images)
            self.results["Another film's member gets no reference from the finder"].append(view is None)


def measure(folder: Path, films: dict[str, Labels], work: Path, half: str) -> None:
    store = Store(work / "store")
    tally = Tally(store)
    everyone = list(films.values())
    for index, (name, labels) in enumerate(films.items()):
        keyframes = list(keyframes_of(store, folder / name, labels))
        for when, trial in trials_of(labels, keyframes):
            tally.add(name, when, trial)
        if len(everyone) > 1:
            tally.add_strangers(everyone[index - 1], labels, keyframes)
    for line, passed in tally.results.items():
        print(f"{line}: {sum(passed)} of {len(passed)}")
    outlined = sum(view.mask is not None and not view.is_crop for _, view in tally.references)
    print(f"Distinct references that are outlined, and not cropped or whole: {outlined} of {len(tally.references)}")
    print(f"CPU seconds for a member in a whole film, beyond what the store held: {fmean(tally.seconds):.1f}")
    if tally.references:
        write_sheet(store, tally.references, work / f"cut-outs-{half}-half.png")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--work", type=Path, metavar="DIR")
    parser.add_argument("--half", choices=HALVES)
    arguments = parser.parse_args()
    films = TypeAdapter(dict[str, Labels]).validate_json((arguments.folder / "films.json").read_bytes())
    with TemporaryDirectory() as temporary:
        for start, half in enumerate(HALVES):
            chosen = dict(list(films.items())[start::2])
            if chosen and arguments.half in (None, half):
                print(f"The {half} half, {len(chosen)} films")
                measure(arguments.folder, chosen, arguments.work or Path(temporary), half)


if __name__ == "__main__":
    main()
