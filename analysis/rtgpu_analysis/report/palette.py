# SPDX-License-Identifier: MIT
"""Colours. The first few series stay apart for colour-blind readers too."""

import colorsys

from matplotlib.colors import to_hex, to_rgb

INK = "#1f2933"
MUTED = "#616e7c"
RULE = "#b8c2cc"
GRID = "#e8ecf0"
BAND = "#f5f7f9"
MISS = "#c81e1e"

_SERIES = (
    "#1f6fb5",
    "#e8850c",
    "#1a9c77",
    "#b5519c",
    "#55b0e0",
    "#8c613c",
    "#6b5bc7",
    "#a3a821",
    "#ee7d8b",
    "#52606d",
)
SERIES_COUNT = len(_SERIES)


def series(index: int) -> str:
    return shade(_SERIES[index % SERIES_COUNT], index // SERIES_COUNT)


def shade(colour: str, index: int) -> str:
    """Relatives of a colour, of which neighbours differ most. Number 0 is the colour itself."""
    if not index:
        return colour
    hue, lightness, saturation = colorsys.rgb_to_hls(*to_rgb(colour))
    lightness = min(max(lightness + (0, 0.2, -0.14, 0.1)[index % 4], 0.22), 0.76)
    hue += (0, -0.03, 0.03)[index % 3]
    saturation *= 0.8
    return to_hex(colorsys.hls_to_rgb(hue % 1, lightness, saturation))


def pale(colour: str, strength: float = 0.3) -> str:
    red, green, blue = (1 - strength * (1 - channel) for channel in to_rgb(colour))
    return to_hex((red, green, blue))


def ink_on(colour: str) -> str:
    red, green, blue = to_rgb(colour)
    return INK if 0.3 * red + 0.59 * green + 0.11 * blue > 0.58 else "#ffffff"
