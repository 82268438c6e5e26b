"""A short film from the weights as they are, so that a run can be judged by eye."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fw_core.export.joining import export
from fw_core.retrieval.clip import load_clip
from fw_core.sampling.backbone import Backbone, Model
from fw_core.script.plan import Plan, plain_shot, with_ids
from fw_core.script.production import Production
from fw_core.script.running import run
from fw_core.store.store import Store

_SECONDS = 2  # so that each shot has a join, and all four modes are seen


def write_sample(backbone: Backbone, prompts: Sequence[str], out: Path, step: int) -> None:
    """Renders the prompts to `<out>/samples/step-<step>.mp4`, and logs a strip of its frames to TensorBoard.

    Every sample of a run has the same noise.
    """
    from torch.utils.tensorboard import SummaryWriter

    plan = Plan("sample", with_ids([plain_shot([prompt], _SECONDS) for prompt in prompts]))
    with TemporaryDirectory() as folder, SummaryWriter(out / "logs" / "samples") as writer:
        store = Store(Path(folder))
        cards = run(Production(Model(backbone, correct_drift=False), store, load_clip, plan))
        shots = [card.keyed.shot for card in cards]
        export(store, shots, out / "samples" / f"step-{step:06}.mp4")
        strip = [next(store.frames(shot, frame)) for shot in shots for frame in (0, shot.frames - 1)]
        writer.add_image("sample", np.concatenate(strip, 1), step, dataformats="HWC")
