"""Evaluations as one HTML page, and as plain values."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw

from fw_core.evaluation.evaluate import METRICS, Evaluation
from fw_core.export.pages import inline, write_page
from fw_core.vision.faults import as_json

_MAP_SIDE, _MAX_CELL, _LEGIBLE = 720, 44, 22
_UNLIKE, _ALIKE = (226, 110, 60), (240, 244, 248)


def _similarity_map(result: Evaluation) -> str:
    """Shaded from the film's least similarity to 100. Numbers are drawn where they fit."""
    embeddings = torch.cat([shot.embedding for shot in result.shots])
    similarities, count = (embeddings @ embeddings.T).numpy(), len(embeddings)
    shade = (similarities - similarities.min()) / max(1 - similarities.min(), 1e-6)
    colours = np.add(_UNLIKE, shade.clip(0, 1)[..., None] * np.subtract(_ALIKE, _UNLIKE)).astype(np.uint8)
    cell = min(max(_MAP_SIDE // (count + 1), 1), _MAX_CELL)
    framed = Image.fromarray(np.pad(colours, ((1, 0), (1, 0), (0, 0)), constant_values=255))
    image = framed.resize((cell * (count + 1),) * 2, Image.Resampling.NEAREST)
    draw = ImageDraw.Draw(image)
    for row, column in np.ndindex(count + 1, count + 1) if cell >= _LEGIBLE else ():
        text = f"{100 * similarities[row - 1, column - 1]:.0f}" if row and column else str(row or column or "")
        draw.text(((column + 0.5) * cell, (row + 0.5) * cell), text, "black", anchor="mm", font_size=min(cell // 2, 14))
    return inline(np.array(image), _MAP_SIDE)


def mean_metrics(results: Sequence[Evaluation]) -> dict[str, float | None]:
    """Over the films in which each was measured."""
    values = {name: [value for one in results if (value := one.metrics[name]) is not None] for name in METRICS}
    return {name: fmean(found) if found else None for name, found in values.items()}


def facts(result: Evaluation) -> dict[str, Any]:
    shots = [
        {"shortfall": shot.shortfall, "missing": shot.missing, **asdict(shot.verdict), **as_json(shot.verdict.faults)}
        for shot in result.shots
    ]
    weakest = result.weakest and result.weakest.number
    return {"metrics": result.metrics, "not_measured": result.not_measured, "weakest_shot": weakest, "shots": shots}


def write_report(path: Path, results: Sequence[Evaluation]) -> None:
    means = mean_metrics(results)
    write_page(path, "evaluation.html", results=results, means=means, names=METRICS, similarity_map=_similarity_map)
