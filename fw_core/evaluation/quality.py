"""The paper's two measures of visual quality, by MovieBench's protocol. Each needs a model of its own."""

import pickletools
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
_HEAD_CLIP = f"{HUB_PREFIX}timm/vit_large_patch14_clip_224.openai"
_HEAD_WIDTH = 768
_INCEPTION_SIDE = 256
_INCEPTION_SEED = 123


def sampled_frames(store: Store, shots: Iterable[Shot]) -> Iterator[Picture]:
    """Yields `FRAMES` evenly spaced frames of each shot, or all that a shorter one has."""
    for shot in shots:
        wanted = set(np.linspace(0, shot.frames - 1, FRAMES).round().tolist())
        yield from (picture for number, picture in enumerate(store.frames(shot)) if number in wanted)


def _read_tensor(archive: ZipFile, name: str) -> Tensor:
    """Reads the fp32 tensor called `name` from a file of `torch.save`, as a flat vector.

    The pickle could hold code, so it is only scanned for its strings. A tensor's name is followed there by the name of
    the archive's member that holds its values.
    """
    root = archive.namelist()[0].partition("/")[0]
    operations = pickletools.genops(archive.read(f"{root}/data.pkl"))
    strings = [argument for _, argument, _ in operations if isinstance(argument, str)]
    for string in strings[strings.index(name) + 1 :]:
        if (member := f"{root}/data/{string}") in archive.namelist():
            return torch.tensor(np.frombuffer(archive.read(member), "<f4"))
    raise KeyError(name)


def load_head(path: Path | None) -> tuple[Tensor, Tensor]:
    """Reads the weight [1, 768] and the bias [1] of LAION's linear aesthetic head."""
    if path is None:
        raise FilmWeaverError(f"It needs {HEAD_FILE}, from LAION's aesthetic-predictor.")
    wrong_file = FilmWeaverError(f"{path.name} is not LAION's linear head for ViT-L/14, {HEAD_FILE}.")
    try:
        with ZipFile(path) as archive:
            weight = _read_tensor(archive, "weight")
            bias = _read_tensor(archive, "bias")
    except (BadZipFile, LookupError, ValueError) as error:
        raise wrong_file from error
    if len(weight) != _HEAD_WIDTH or len(bias) != 1:
        raise wrong_file
    return weight[None], bias


def aesthetic_scores(embeddings: Tensor, head: tuple[Tensor, Tensor]) -> tuple[float, float]:
    """The mean score as MovieBench takes it, on CLIP's raw embeddings, and from 0 to 10, on those of length 1."""
    on_raw = F.linear(embeddings, *head).mean()
    on_normalised = F.linear(F.normalize(embeddings), *head).mean()
    return float(on_raw), float(on_normalised)


def aesthetics(pictures: Iterable[Picture], head_path: Path | None) -> tuple[float, float]:
    """Scores pictures with the head at `head_path`, on both scales of `aesthetic_scores`."""
    head = load_head(head_path)
    clip_encoder = load_clip(_HEAD_CLIP)
    embeddings = torch.cat([clip_encoder.raw_embedding(picture) for picture in pictures])
    return aesthetic_scores(embeddings, head)


def inception_score(pictures: Iterable[Picture], network: Any = "logits_unbiased") -> float:
    """The pictures' Inception Score, by torchmetrics. `network` is a layer's name, or a module to use instead."""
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
