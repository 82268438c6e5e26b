"""Evaluations as one HTML page, and as plain values."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from fw_core.evaluation.evaluate import METRICS, Evaluation
from fw_core.export.pages import inline, write_page
from fw_core.vision.faults import as_json

# In pixels.
_MAP_SIDE = 720
_MAX_CELL = 44
_MIN_LEGIBLE_CELL = 22
_UNLIKE = (226, 110, 60)
_ALIKE = (240, 244, 248)


def _cell_text(similarities: NDArray[np.float32], row: int, column: int) -> str:
    """A similarity out of 100, or in the first row and the first column a shot's number."""
    if row and column:
        return f"{100 * similarities[row - 1, column - 1]:.0f}"
    return str(row or column or "")


def _similarity_map(result: Evaluation) -> str:
    """Draws the similarity of every pair of shots as a table, and gives it as a data URL.

    It is shaded from the film's least similarity to 100. Numbers are drawn where they fit.
    """
    embeddings = torch.cat([shot.embedding for shot in result.shots])
    similarities = (embeddings @ embeddings.T).numpy()
    count = len(embeddings)
    shade = (similarities - similarities.min()) / max(1 - similarities.min(), 1e-6)
    colours = np.add(_UNLIKE, shade.clip(0, 1)[..., None] * np.subtract(_ALIKE, _UNLIKE)).astype(np.uint8)
    cell = min(max(_MAP_SIDE // (count + 1), 1), _MAX_CELL)
    framed = Image.fromarray(np.pad(colours, ((1, 0), (1, 0), (0, 0)), constant_values=255))
    image = framed.resize((cell * (count + 1),) * 2, Image.Resampling.NEAREST)
    if cell >= _MIN_LEGIBLE_CELL:
        draw = ImageDraw.Draw(image)
        for row, column in np.ndindex(count + 1, count + 1):
            text = _cell_text(similarities, row, column)
            centre = (column + 0.5) * cell, (row + 0.5) * cell
            draw.text(centre, text, "black", anchor="mm", font_size=min(cell // 2, 14))
    return inline(np.array(image), _MAP_SIDE)


def mean_metrics(results: Sequence[Evaluation]) -> dict[str, float | None]:
    """Each metric's mean over the films in which it was measured, or None if there are none."""
    values = {name: [value for one in results if (value := one.metrics[name]) is not None] for name in METRICS}
    return {name: fmean(found) if found else None for name, found in values.items()}


def facts(result: Evaluation) -> dict[str, Any]:
    """An evaluation as plain values, for `--json` and the node's report."""
    shots = [
        {"shortfall": shot.shortfall, "missing": shot.missing, **asdict(shot.verdict), **as_json(shot.verdict.faults)}
        for shot in result.shots
    ]
    weakest = result.weakest and result.weakest.number
    return {"metrics": result.metrics, "not_measured": result.not_measured, "weakest_shot": weakest, "shots": shots}


def write_report(path: Path, results: Sequence[Evaluation]) -> None:
    """Writes the evaluations as one HTML page."""
    means = mean_metrics(results)
    write_page(path, "evaluation.html", results=results, means=means, names=METRICS, similarity_map=_similarity_map)
