# SPDX-License-Identifier: MIT
"""Many rectangles as few paths, which is what keeps bar charts and schedules quick and small."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path

# Beyond this many, the boxes become one bitmap; text and axes stay vectors.
_MOST_VECTORS = 3000
_BITMAP_LAYERS = (1.0, 1.9)


@dataclass(frozen=True)
class Paint:
    fill: str
    layer: int = 0  # 0 to 9, upwards
    edge: str = "none"
    hatch: str | None = None
    edge_width: float = 0


class Boxes:
    def __init__(self) -> None:
        self._corners: dict[Paint, list[tuple[float, float, float, float]]] = defaultdict(list)

    def add(self, paint: Paint, left: float, right: float, top: float, height: float) -> None:
        self._corners[paint].append((left, right, top, top + height))

    def draw(self, axes: Axes) -> None:
        as_bitmap = sum(map(len, self._corners.values())) > _MOST_VECTORS
        low, high = _BITMAP_LAYERS
        for paint, corners in self._corners.items():
            outlines = np.array(corners)[:, [0, 2, 1, 2, 1, 3, 0, 3]].reshape(-1, 4, 2)
            patch = PathPatch(
                Path.make_compound_path_from_polys(outlines),
                facecolor=paint.fill,
                edgecolor=paint.edge,
                linewidth=paint.edge_width,
                hatch=paint.hatch,
                zorder=low + (high - low) * paint.layer / 9,
                rasterized=as_bitmap,
                snap=False,
            )
            axes.add_artist(patch)
