# SPDX-License-Identifier: MIT
"""Fills in a template. Every value is escaped; only pictures, which matplotlib escapes, are not."""

from base64 import b64encode
from dataclasses import dataclass

import jinja2
from matplotlib.figure import Figure

from rtgpu_analysis.report import text
from rtgpu_analysis.report.canvas import svg_of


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
