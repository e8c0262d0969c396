# SPDX-License-Identifier: MIT
"""Figures and users' text as a page or a picture shows them."""

import re

from rtgpu_analysis.results.summary import Summary
from rtgpu_analysis.trace.model import NO_GPU
from rtgpu_analysis.units import show_time

ABSENT = "\N{EN DASH}"
NOT_REAL = "not real hardware"
ARBITRATIONS = {"gpusync": "GPUSync", "tokens-only": "tokens only", "driver": "the driver"}

# What XML or UTF-8 cannot hold, and what would reorder the text around it.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def one_line(text: str, longest: int = 200) -> str:
    """Shortened in the middle, since the copies of a task differ at the end."""
    text = " ".join(printable(text).split())
    if len(text) <= longest:
        return text
    tail = longest // 3
    return f"{text[: longest - tail - 1]}\N{HORIZONTAL ELLIPSIS}{text[len(text) - tail :]}"


def time(time_ns: float | None) -> str:
    return ABSENT if time_ns is None else show_time(time_ns) if time_ns else "0"


def setting(time_ns: float) -> str:
    """A time that was chosen, not measured, and so has no use for trailing zeros."""
    return re.sub(r"\.0+ ", " ", show_time(time_ns))


def percent(share: float | None) -> str:
    """Never rounds onto 0% or 100%, which mean none and all."""
    if share is None:
        return ABSENT
    if 0 < share < 0.001:
        return "<0.1%"
    if share != 1 and f"{share:.0%}" == "100%":
        return ">99%" if share < 1 else ">100%"
    return f"{share:,.1%}" if 0 < share < 0.0995 else f"{share:,.0%}"


def times_of(time_ns: int, baseline_ns: int) -> str:
    ratio = max(time_ns, baseline_ns) / min(time_ns, baseline_ns)
    if ratio < 1.05:
        return "about the same"
    return (
        f"{ratio:,.{0 if ratio >= 100 else 1}f}× {'longer' if time_ns > baseline_ns else 'shorter'}"
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def arbitration(summary: Summary) -> str:
    return ARBITRATIONS.get(summary.arbitration, summary.arbitration)


def _origin(summary: Summary) -> str:
    if summary.device == "simulated":
        return f"SIMULATED CPUs and GPUs, {NOT_REAL}"
    if summary.device == "emulated":
        return f"EMULATED GPU, {NOT_REAL} · {summary.backend} backend"
    if summary.device == NO_GPU:
        return f"LITMUS^RT trace · {summary.hardware}"
    return f"{summary.hardware} · {summary.device} device · {summary.backend} backend"


def origin(*summaries: Summary) -> str:
    """What every picture says of where its figures come from."""
    return "  |  ".join(dict.fromkeys(map(_origin, summaries)))
