# SPDX-License-Identifier: MIT
"""What a benchmark returns, and `rtgpu bench --json` prints."""

import math
import platform
import re
from dataclasses import dataclass, field
from pathlib import Path


def processor() -> str:
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return model[1] if model else platform.machine()


@dataclass(frozen=True)
class BenchResult:
    bench: str
    hardware: str
    figures: dict[str, float]
    raw: dict[str, list[float]] = field(default_factory=dict)  # the times behind each ratio
    notes: list[str] = field(default_factory=list)

    @property
    def is_emulated(self) -> bool:
        return "emulated" in self.hardware.lower()

    def for_json(self) -> dict[str, object]:
        """JSON has no NaN or infinity: they become null."""

        def finite(value: float) -> float | None:
            return value if math.isfinite(value) else None

        return {
            "bench": self.bench,
            "hardware": self.hardware,
            "figures": {key: finite(value) for key, value in self.figures.items()},
            "raw": {key: [*map(finite, values)] for key, values in self.raw.items()},
            "notes": self.notes,
        }
