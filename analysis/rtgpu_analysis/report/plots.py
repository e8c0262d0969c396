# SPDX-License-Identifier: MIT
"""A plot as files: PDF and SVG for a paper, and its data as CSV."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patheffects import Normal
from matplotlib.text import Text

from rtgpu_analysis.atomic import make_folder, replacing, together
from rtgpu_analysis.report.canvas import BITMAP_DPI, drawing, svg_of
from rtgpu_analysis.results.files import SVG_PROLOGUE, plot_files
from rtgpu_analysis.results.tables import Cell, write_csv


@dataclass(frozen=True)
class Plot:
    figure: Figure
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]  # what the figure draws
    origin: str = ""  # a last column, so that emulated data never travels without saying so


def _pdf_of(figure: Figure) -> bytes:
    """Text becomes outlines. Publishers refuse matplotlib's Type 3 fonts, and embedding TrueType
    would double the time of a small report."""
    texts = [(text, text.get_path_effects()) for text in figure.findobj(Text)]
    for text, effects in texts:
        text.set_path_effects(effects or [Normal()])
    out = io.BytesIO()
    metadata = {"Creator": "rtgpu", "CreationDate": None}
    figure.savefig(out, format="pdf", dpi=BITMAP_DPI, metadata=metadata)
    for text, effects in texts:
        text.set_path_effects(effects)
    return out.getvalue()


@together()
def save_plot(stem: Path, plot: Plot) -> str:
    """Writes `stem`.svg, .pdf and .csv. Returns the SVG, ready to be put in a page."""
    with drawing():
        svg, pdf = svg_of(plot.figure, stem.name), _pdf_of(plot.figure)
    make_folder(stem.parent)
    svg_path, pdf_path, csv_path = plot_files(stem)
    for path, data in ((svg_path, SVG_PROLOGUE + svg.encode()), (pdf_path, pdf)):
        with replacing(path) as file:
            file.write(data)
    with replacing(csv_path) as file:
        if plot.origin:
            write_csv(file, [*plot.columns, "origin"], ([*row, plot.origin] for row in plot.rows))
        else:
            write_csv(file, plot.columns, plot.rows)
    return svg
