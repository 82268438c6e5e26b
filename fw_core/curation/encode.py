"""Stage 6: each part's latents, keyframe stills and text embeddings, and the Shot Cache that retrieval gives it."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby, islice
from math import ceil, floor, log, sqrt
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file

from fw_core.curation.manifests import Part, Scenes, Split, VideoFolder
from fw_core.curation.questions import caption_problem, expanded
from fw_core.errors import FilmWeaverError
from fw_core.film.references import Keyframe
from fw_core.media import video, video_file
from fw_core.media.pictures import Picture, cover, to_floats
from fw_core.progress import Progress, reported
from fw_core.retrieval import keyframes
from fw_core.retrieval.clip import Clip
from fw_core.retrieval.embeddings import Embeddings
from fw_core.retrieval.ranking import retrieve
from fw_core.store.dataset import Encoded, Example, example_path
from fw_core.store.digest import digest
from fw_core.store.files import atomic
from fw_core.store.store import Store
from fw_core.weave.backbone import FPS, SIZE_MULTIPLE
from fw_core.weave.hunyuan.pipeline import Base
from fw_core.weave.layout import FRAMES_PER_LATENT, KEYFRAMES

_ASPECTS = (9 / 16, 3 / 4, 1, 4 / 3, 16 / 9, 2.39)
_AREAS = (1, 1 / 2, 1 / 4)  # shares of the largest size's pixels, so that small footage is not blown up into blur
_MARGIN = Fraction(1, 100)  # of a frame. One that falls nearer to a cut than this might show either side


def bucket(width: int, height: int, max_size: tuple[int, int]) -> tuple[int, int]:
    """The width and height to train a video at: the nearest of a few sizes, among which is `max_size` itself."""
    max_width, max_height = max_size
    own_aspect = max_width / max_height
    aspects = [own_aspect, *(aspect for aspect in _ASPECTS if abs(log(aspect / own_aspect)) > 0.05)]
    aspect = min(aspects, key=lambda aspect: abs(log(aspect * height / width)))
    areas = [share * max_width * max_height for share in _AREAS]
    area = next((area for area in areas if area <= 1.2 * width * height), areas[-1])
    exact_height = sqrt(area / aspect)

    def rounded(side: float) -> int:
        return max(round(side / SIZE_MULTIPLE), 1) * SIZE_MULTIPLE

    return rounded(exact_height * aspect), rounded(exact_height)


def _on_grid(frames: int) -> int:
    """Rounds a number of frames down to 1 + 4n, which the VAE takes."""
    return frames - (frames - 1) % FRAMES_PER_LATENT


def ticks(part: Part, fps: Fraction) -> range:
    """The frames at the model's rate that surely show this part."""
    start, stop = (frame * FPS / fps - Fraction(1, 2) for frame in (part.start, part.stop))
    first = floor(start + _MARGIN) + 1
    count = ceil(stop - _MARGIN) - first
    return range(first, first + _on_grid(count))


@dataclass(frozen=True)
class _Job:
    """A part to encode. `ticks` are its frames at the model's rate."""

    key: str
    scene: int
    shot: int
    caption: str
    ticks: range


@dataclass(frozen=True)
class Encoder:
    """Writes a video's training examples. `store` holds keyframes and their CLIP embeddings, for retrieval."""

    base: Base
    clip_encoder: Clip
    store: Store
    max_size: tuple[int, int]

    def _jobs(self, folder: VideoFolder, shots: Split, labelled: Scenes, size: tuple[int, int]) -> Iterator[_Job]:
        for number, scene in enumerate(labelled.scenes):
            for index, tagged in zip(scene.parts, scene.captions, strict=True):
                if problem := caption_problem(tagged, scene.characters):  # the manifest may have been edited
                    raise FilmWeaverError(f"{folder.path / 'validate.json'}, part {index}: {problem}")
                part = shots.parts[index]
                caption = expanded(tagged, scene.characters)
                frames = folder.path.name, video_file.VERSION, part.start, part.stop
                key = digest("example", *frames, caption, size, self.base.name)
                yield _Job(key, number, part.shot, caption, ticks(part, shots.fps))

    def _write(self, path: Path, job: _Job, pictures: list[Picture]) -> None:
        height, width = pictures[0].shape[:2]
        codec = self.base.codec(width, height)
        text = self.base.text(job.caption)
        stills = [pictures[frame] for frame in keyframes.frame_numbers(pictures, len(pictures), FPS)]
        tensors = {
            "latents": codec.encode(to_floats(pictures))[0],
            "keyframes": torch.cat([codec.encode(to_floats([still]))[0] for still in stills], 1),
            "tokens": text.tokens[0],
            "pooled": text.pooled[0],
        }
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise FilmWeaverError(f"{self.base.name} gave NaN or infinite values. Check that its files are whole.")
        images = [self.store.put_image(still) for still in stills]
        with atomic(path) as draft:
            save_file(
                {name: value.to("cpu", torch.bfloat16).contiguous() for name, value in tensors.items()},
                draft,
                {"images": " ".join(images)},
            )

    @torch.inference_mode()
    def encode(self, path: Path, folder: VideoFolder, shots: Split, labelled: Scenes, progress: Progress) -> Encoded:
        """Runs the stage on the video at `path`. An example whose file exists is not encoded again."""
        size = bucket(shots.width, shots.height, self.max_size)
        jobs = sorted(self._jobs(folder, shots, labelled, size), key=lambda job: job.ticks.start)
        missing = [job for job in jobs if not example_path(folder.path, job.key).exists()]
        wanted = {tick for job in missing for tick in job.ticks}
        decoded = video.read_at(path, FPS, wanted=lambda tick: tick in wanted)
        pictures = (cover(picture, *size) for picture in decoded)
        for job in reported(missing, len(missing), progress):
            frames = list(islice(pictures, len(job.ticks)))  # a video of uneven rate may end a frame sooner
            self._write(example_path(folder.path, job.key), job, frames[: _on_grid(len(frames))])
        scenes = [list(scene) for _, scene in groupby(jobs, lambda job: job.scene)]
        examples = [example for scene in scenes for example in self._examples(folder, scene)]
        return Encoded(width=size[0], height=size[1], examples=examples)

    def _examples(self, folder: VideoFolder, scene: list[_Job]) -> Iterator[Example]:
        """The records of a scene's examples, each with the keyframes that retrieval picks from its other shots."""
        sources: dict[Keyframe, tuple[str, int]] = {}
        counts = []
        for job in scene:
            with safe_open(example_path(folder.path, job.key), "pt") as file:
                images = file.metadata()["images"].split()
                counts.append((file.get_slice("latents").get_shape()[1], len(images)))
            sources |= {Keyframe(image, job.shot): (job.key, index) for index, image in enumerate(images)}
        embeddings = Embeddings(self.store, self.clip_encoder)
        by_shot = {shot: " ".join(job.caption for job in jobs) for shot, jobs in groupby(scene, lambda job: job.shot)}
        for job, (latents, stills) in zip(scene, counts, strict=True):
            others = [keyframe for keyframe in sources if keyframe.shot != job.shot]
            captions = {shot: text for shot, text in by_shot.items() if shot != job.shot}
            found = retrieve(embeddings, others, job.caption, KEYFRAMES, prompts=captions)
            picks = [sources[pick.keyframe] for pick in found.picks]
            yield Example(
                key=job.key, scene=job.scene, caption=job.caption, latents=latents, keyframes=stills, shot_cache=picks
            )
