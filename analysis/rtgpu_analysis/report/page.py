# SPDX-License-Identifier: MIT
"""Fills in a template. Every value is escaped; only pictures, which matplotlib escapes, are not."""

from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from rtgpu_analysis.report import text
from rtgpu_analysis.report.canvas import drawing, svg_of
from rtgpu_analysis.report.plots import Plot, save_plot
from rtgpu_analysis.results.files import remove_plots


@dataclass(frozen=True)
class Picture:
    name: str
    svg: str

    @classmethod
    def of(cls, name: str, figure: Figure) -> "Picture":
        return cls(name, svg_of(figure, name))

    @property
    def url(self) -> str:
        return "data:image/svg+xml;base64," + b64encode(self.svg.encode()).decode()


def publish(
    plots: Iterable[tuple[str, Plot]], folder: Path, possible: Iterable[str]
) -> dict[str, Picture]:
    """Saves the plots in `folder`, and removes those of the `possible` that are left over."""
    with drawing():
        pictures = {name: Picture(name, save_plot(folder / name, plot)) for name, plot in plots}
    remove_plots(folder, (name for name in possible if name not in pictures))
    return pictures


def render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rtgpu_analysis.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        time=text.time,
        setting=text.setting,
        percent=text.percent,
        counted=text.counted,
        times_of=text.times_of,
        number="{:,}".format,
    )
    environment.globals["ABSENT"] = text.ABSENT
    return text.printable(environment.get_template(template).render(values))
