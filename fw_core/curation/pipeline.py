"""Taking videos through the stages. One video is one process's work, and what is done is never done again."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from fw_core.curation.cluster import cluster
from fw_core.curation.encode import Encoder
from fw_core.curation.labelling import Labeller, without_short
from fw_core.curation.manifests import Clustered, Scene, Scenes, Split, VideoFolder
from fw_core.curation.split import split
from fw_core.curation.stages import STAGES
from fw_core.errors import FilmWeaverError
from fw_core.media import splitting, video_file
from fw_core.media.video import is_video
from fw_core.progress import Progress
from fw_core.retrieval.clip import Clip
from fw_core.store.dataset import VIDEOS, Encoded
from fw_core.store.digest import file_digest
from fw_core.store.store import Store
from fw_core.vision.captioner import Captioner
from fw_core.weave.hunyuan.pipeline import Base


class Curated(BaseModel):
    """How far one video got. `scenes` are as the last stage that ran left them."""

    path: str
    folder: str | None = None
    error: str | None = None
    split: Split | None = None
    scenes: Scenes | None = None
    examples: int = 0


def find_videos(paths: Iterable[Path]) -> list[Path]:
    """Lists the named files as they are, and the videos anywhere in the named folders."""
    found: list[Path] = []
    for path in paths:
        found += sorted(filter(is_video, path.rglob("*"))) if path.is_dir() else [path]
    if not found:
        raise FilmWeaverError("There is no video there. Name video files, or folders that hold some.")
    return list(dict.fromkeys(found))


def shares(sizes: list[int], count: int) -> list[int]:
    """Shares jobs among `count` processes, and gives each job's process. The largest go first, to the least loaded."""
    loads = [0] * count
    process_of = [0] * len(sizes)
    for job in sorted(range(len(sizes)), key=lambda job: -sizes[job]):
        process_of[job] = loads.index(min(loads))
        loads[process_of[job]] += sizes[job] + 1
    return process_of


@dataclass(frozen=True)
class Curation:
    """The settings and models of a run of curation. `bar` gives a progress bar by its name."""

    out: Path
    until: str
    load_clip_encoder: Callable[[], Clip]
    similarity: float
    captioner: Captioner | None
    requests: int
    base: Base
    size: tuple[int, int]  # the largest bucket
    bar: Callable[[str], AbstractContextManager[Progress]]

    def _reaches(self, stage: str) -> bool:
        return STAGES.index(stage) <= STAGES.index(self.until)

    def _labelled(self, folder: VideoFolder, shots: Split, progress: Progress) -> Scenes:
        """Runs the stages from `cluster` to `validate`, as far as they are asked for."""
        clip_encoder = self.load_clip_encoder()
        captioner = self.captioner
        make_clusters = partial(cluster, shots, folder, clip_encoder, self.similarity, progress)
        settings = [clip_encoder.identity, self.similarity]
        clustered = folder.stage("cluster", Clustered, shots, settings, make_clusters)
        if not self._reaches("filter"):
            return Scenes(scenes=[Scene(parts=parts) for parts in clustered.scenes], dropped=[])
        long_enough = without_short(shots, clustered)
        if captioner is None:
            return folder.stage("filter", Scenes, long_enough, None, lambda: long_enough)
        scenes = long_enough
        labeller = Labeller(captioner, folder, self.requests, progress)
        steps = {"filter": labeller.without_crowds, "caption": labeller.captioned, "validate": labeller.validated}
        unfinished = False
        for stage in filter(self._reaches, steps):
            scenes = folder.stage(stage, Scenes, scenes, captioner.model, partial(steps[stage], scenes))
            unfinished |= scenes.unfinished
        return scenes.model_copy(update={"unfinished": unfinished})

    def curate(self, path: Path) -> Curated:
        """Takes one video through the stages.

        If it cannot be read, that is recorded and the others go on. Any other error would meet them all, and is raised.
        """
        done = Curated(path=str(path))
        with self.bar(path.name) as progress:
            try:
                done.folder = f"{VIDEOS}/{file_digest(path)}"
                folder = VideoFolder(self.out / done.folder)
                make_split = partial(split, path, folder, progress)
                done.split = folder.stage("split", Split, None, splitting.VERSION, make_split)
            except (FilmWeaverError, FileNotFoundError, PermissionError) as error:
                return Curated(path=str(path), error=str(getattr(error, "strerror", None) or error))
            if self._reaches("cluster"):
                done.scenes = self._labelled(folder, done.split, progress)
            if done.scenes and self._reaches("encode"):
                encoder = Encoder(self.base, self.load_clip_encoder(), Store(self.out / "store"), self.size)
                make_examples = partial(encoder.encode, path, folder, done.split, done.scenes, progress)
                # Only this stage follows a change in how video is read. The others hold captions that were paid for.
                settings = [self.base.name, self.size, encoder.clip_encoder.identity, video_file.VERSION]
                done.examples = len(folder.stage("encode", Encoded, done.scenes, settings, make_examples).examples)
        return done
