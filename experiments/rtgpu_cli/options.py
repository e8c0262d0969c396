# SPDX-License-Identifier: MIT
"""The values of command-line options."""

from enum import StrEnum

from rtgpu_analysis.errors import InputError


class BackendName(StrEnum):
    AUTO = "auto"
    LITMUS = "litmus"
    POSIX = "posix"


class DeviceName(StrEnum):
    AUTO = "auto"
    CUDA = "cuda"
    EMULATED = "emulated"


class Statistic(StrEnum):
    P50 = "p50"
    P99 = "p99"
    MAX = "max"


class CostStatistic(StrEnum):
    MEAN = "mean"
    P50 = "p50"
    P99 = "p99"
    MAX = "max"


class ExperimentName(StrEnum):
    METHODS = "methods"
    LOAD = "load"
    STREAMS = "streams"
    MATRIX = "matrix"
    THROUGHPUT = "throughput"


class Load(StrEnum):
    NONE = "none"
    CPU = "cpu"
    MEMORY = "memory"
    HACKBENCH = "hackbench"


def time_ns(option: str, text: str, *, may_be_zero: bool = False) -> int:
    from rtgpu_analysis.units import parse_time

    if text.strip().replace(".", "", 1).isdecimal() and float(text):
        bare = text.strip()
        raise InputError(f"{option} {text}: the time has no unit; write {bare}s or {bare}ms, say")
    try:
        value = parse_time(text)
    except InputError as error:
        raise InputError(f"{option}: {error}") from None
    if not value and not may_be_zero:
        raise InputError(f"{option} {text}: the time must be more than zero; write 10s, say")
    return value
