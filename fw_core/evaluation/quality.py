"""The paper's two measures of visual quality, by MovieBench's protocol. Each needs a model of its own."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.extras import require
from fw_core.film.shot import Shot
from fw_core.media.pictures import Picture
from fw_core.retrieval.clip import HUB_PREFIX, load_clip
from fw_core.store.store import Store

FRAMES = 25  # of each shot
HEAD_FILE = "sa_0_4_vit_l_14_linear.pth"
_HEAD_CLIP, _HEAD_WIDTH = f"{HUB_PREFIX}timm/vit_large_patch14_clip_224.openai", 768
_INCEPTION_SIDE, _INCEPTION_SEED = 256, 123


def sampled_frames(store: Store, shots: Iterable[Shot]) -> Iterator[Picture]:
    for shot in shots:
        wanted = set(np.linspace(0, shot.frames - 1, FRAMES).round().tolist())
        yield from (picture for number, picture in enumerate(store.frames(shot)) if number in wanted)


def load_head(path: Path | None) -> tuple[Tensor, Tensor]:
    if path is None:
        raise FilmWeaverError(f"It needs {HEAD_FILE}, from LAION's aesthetic-predictor.")
    try:
        with ZipFile(path) as archive:  # its two tensors lie raw beside the pickle, which is never read
            raw = {entry.file_size: entry for entry in archive.infolist() if "/data/" in entry.filename}
            weight, bias = (np.frombuffer(archive.read(raw[4 * count]), "<f4") for count in (_HEAD_WIDTH, 1))
    except (BadZipFile, KeyError) as error:
        raise FilmWeaverError(f"{path.name} is not LAION's linear head for ViT-L/14, {HEAD_FILE}.") from error
    return torch.tensor(weight)[None], torch.tensor(bias)


def aesthetic_scores(embeddings: Tensor, head: tuple[Tensor, Tensor]) -> tuple[float, float]:
    """MovieBench's, which feeds the head CLIP's raw embeddings, and the usual one from 0 to 10, at length 1."""
    return float(F.linear(embeddings, *head).mean()), float(F.linear(F.normalize(embeddings), *head).mean())


def aesthetics(pictures: Iterable[Picture], head_path: Path | None) -> tuple[float, float]:
    head = load_head(head_path)
    clip = load_clip(_HEAD_CLIP)
    return aesthetic_scores(torch.cat([clip.raw_embedding(picture) for picture in pictures]), head)


def inception_score(pictures: Iterable[Picture], network: Any = "logits_unbiased") -> float:
    require("The Inception Score", torchmetrics="torchmetrics")
    if isinstance(network, str):
        require("The Inception Score", torch_fidelity="torch-fidelity")
    from torchmetrics.image.inception import InceptionScore

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Metric `InceptionScore` will save")
            metric = InceptionScore(network)
    except OSError as error:
        raise FilmWeaverError("Inception's weights could not be downloaded from GitHub.") from error
    for picture in pictures:
        small = np.array(Image.fromarray(picture).resize((_INCEPTION_SIDE,) * 2, Image.Resampling.BILINEAR))
        metric.update(torch.from_numpy(small).permute(2, 0, 1)[None])
    with torch.random.fork_rng([]):  # it shuffles with the global generator
        torch.default_generator.manual_seed(_INCEPTION_SEED)
        return float(metric.compute()[0])
