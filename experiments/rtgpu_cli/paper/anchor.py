# SPDX-License-Identifier: MIT
"""The one free parameter: the load at which the driver's baseline responds as in the paper.

No part of GPUSync runs in that scenario, so every other one is a prediction.
"""

import math
from collections.abc import Callable

from rtgpu_analysis.errors import RunError
from rtgpu_cli.paper.scenarios import PUBLISHED, SCENARIOS

ANCHOR = SCENARIOS["TG,2MB"]
TARGET = PUBLISHED[ANCHOR.name]
LEAST_SCALE, MOST_SCALE = 0.01, 1000.0
_MOST_TRIES = 8
_TOO_FAR = 1.25


def find_scale(mean_at: Callable[[float], float], tolerance: float) -> float:
    """The scale that came closest. `mean_at` grows with the scale, but may be noisy.

    A mean is roughly proportional to the load. Once the target is bracketed, this is false position
    on logarithms.
    """
    errors: dict[float, float] = {}
    below = above = None
    scale = 1.0
    while len(errors) < _MOST_TRIES and scale not in errors:
        error = errors[scale] = math.log(mean_at(scale) / TARGET)
        if abs(error) <= tolerance:
            break
        below, above = (scale, above) if error < 0 else (below, scale)
        if below and above:
            scale = below * (above / below) ** (errors[below] / (errors[below] - errors[above]))
        else:
            scale /= math.exp(error)
        scale = min(max(float(f"{scale:.4g}"), LEAST_SCALE), MOST_SCALE)

    best = min(errors, key=lambda tried: abs(errors[tried]))
    if abs(errors[best]) > math.log(_TOO_FAR):
        raise RunError(
            f"no load gives {ANCHOR.name} the paper's mean response of {TARGET:.0%}; the closest "
            f"is {TARGET * math.exp(errors[best]):.0%} at scale {best:g}; choose one with --scale"
        )
    return best
