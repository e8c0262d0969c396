# SPDX-License-Identifier: MIT
"""A few of a large file's kernel times, which include any that is zero, negative or too large.

Converting 700,000 times takes a second or more. So a reader first goes through the file with
samples in their place, and refuses it quickly if it can. What that misses, the full reading finds.
"""

import re
from collections.abc import Sequence

from rtgpu_analysis.bulk_times import TO_FORM, TO_ZEROS

_MAY_BE_HUGE = re.compile(rb"(?<![.,01])[01][01_ ]{9}|[01]\.?e\+?0*1|min|h", re.IGNORECASE)
_HAS_EXPONENT = re.compile(rb"0\.?e[-+]?0")
_FROM_EXPONENT = re.compile(r"[^eE\0]*+([^\0]*+)\0")
_FEW = 64

_Shape = bytes | tuple[bytes, str]


def _joined(texts: Sequence[str]) -> bytes:
    # A NUL adds a piece, so a text may be missed; but a sample is always one of `texts`.
    return "\0".join(texts).encode(errors="replace")


def forms_of(texts: Sequence[str]) -> list[bytes]:
    return _joined(texts).translate(TO_FORM).split(b"\0")


def _shapes_of(texts: Sequence[str]) -> Sequence[_Shape]:
    """Texts of one shape differ only in digits before any exponent, so they sort by value."""
    shapes = _joined(texts).lower().translate(TO_ZEROS)
    if b"e" in shapes and _HAS_EXPONENT.search(shapes):
        exponents = _FROM_EXPONENT.findall("\0".join(texts) + "\0")
        return [*zip(shapes.split(b"\0"), exponents, strict=True)]
    return shapes.split(b"\0")


class Sampler:
    def __init__(self) -> None:
        self._modest_forms: set[bytes] = set()  # of those seen, the ones that cannot overflow
        self._least: dict[_Shape, str] = {}
        self._greatest: dict[_Shape, str] = {}

    def samples(self, texts: Sequence[str]) -> list[str]:
        """Those that may be wrong, if no sample of an earlier call is."""
        forms = forms_of(texts)
        if not (unseen := set(forms) - self._modest_forms):
            return []
        if len(unseen) > len(texts) // 2 > _FEW or any(map(_MAY_BE_HUGE.search, unseen)):
            return self._extremes(texts)
        self._modest_forms |= unseen
        examples = dict(zip(forms, texts, strict=False))
        return [text for form, text in examples.items() if form in unseen]

    def _extremes(self, texts: Sequence[str]) -> list[str]:
        """The least and the greatest of each shape, where no earlier call has gone as far."""
        ordered = sorted(texts)
        shapes = _shapes_of(ordered)[: len(ordered)]
        found = {}
        for shape, text in dict(zip(shapes[::-1], ordered[::-1], strict=True)).items():
            if shape not in self._least or text < self._least[shape]:
                self._least[shape] = found[text] = text
        for shape, text in dict(zip(shapes, ordered, strict=True)).items():
            if shape not in self._greatest or text > self._greatest[shape]:
                self._greatest[shape] = found[text] = text
        return [*found]
