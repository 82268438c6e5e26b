"""Peak memory from a script to its MP4 at 832x480, each film in a process of its own. Linux only.

python -m benchmarks.memory
"""

import resource
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import torch.nn.functional as F

from fw_core.demo import backbone as demo
from fw_core.export.joining import export
from fw_core.retrieval.clip import load_clip
from fw_core.sampling.backbone import Decoded, Model
from fw_core.sampling.job import ChunkJob
from fw_core.script.plan import Plan, plain_shot, with_ids
from fw_core.script.production import Production
from fw_core.script.running import run
from fw_core.store.store import Store, Tensors
from fw_core.weave.backbone import WeaveBackbone
from fw_core.weave.checkpoint import Checkpoint
from fw_core.weave.hunyuan.diffusers_sampler import DiffusersSampler

WIDTH = 832
HEIGHT = 480
FILMS = ((4, 2), (40, 2), (1, 10), (1, 600))  # shots, and seconds in each


class Widened(WeaveBackbone):
    """The demo with its squares stretched as they are decoded, so that all that follows is at the full size."""

    def decode(self, job: ChunkJob, latents: Tensors) -> Decoded:
        """Decodes a chunk, and stretches it to `WIDTH` by `HEIGHT`."""
        frames = super().decode(job, latents).frames.permute(0, 3, 1, 2)
        return Decoded(F.interpolate(frames, (HEIGHT, WIDTH), mode="bilinear").permute(0, 2, 3, 1))


def peak_megabytes(shots: int, seconds: int) -> float:
    """Renders and exports a film, and gives this process's peak memory."""
    checkpoint = Checkpoint.load(demo.BUILT_IN)
    small = demo.demo_backbone(checkpoint, DiffusersSampler.of(checkpoint, 4, demo.SHIFT, demo.SAMPLER), 128)
    description = replace(small.description, format=replace(small.description.format, width=WIDTH, height=HEIGHT))
    model = Model(Widened(description, small.recipe, small.codec, small.text_encoder, small.sampler))
    plan = Plan("test", with_ids([plain_shot([f"A ball circles. Shot {n}."], seconds) for n in range(shots)]))
    with TemporaryDirectory() as folder:
        store = Store(Path(folder))
        cards = run(Production(model, store, load_clip, plan))
        export(store, [card.keyed.shot for card in cards], Path(folder) / "film.mp4")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def main() -> None:
    """Prints the peak memory of each of `FILMS`."""
    for shots, seconds in FILMS:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(f"{shots} x {seconds} s: {pool.submit(peak_megabytes, shots, seconds).result():.0f} MB", flush=True)


if __name__ == "__main__":
    main()
