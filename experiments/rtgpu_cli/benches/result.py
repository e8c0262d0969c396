# SPDX-License-Identifier: MIT
"""What a benchmark returns, and `rtgpu bench --json` prints."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class BenchResult:
    bench: str
    hardware: str
    figures: dict[str, float]
    raw: dict[str, list[float]] = field(default_factory=dict)  # the times behind each ratio
    notes: list[str] = field(default_factory=list)
