# SPDX-License-Identifier: MIT
"""A few of a large file's kernel times, which include any that is zero, negative or too large.

Converting 700,000 times takes a second or more. So a reader first goes through the file with
samples in their place, and refuses it quickly if it can. What that misses, such as a fraction of a
nanosecond, the full reading finds.
"""

import re
from collections.abc import Hashable, Sequence

_FEW = 64
_TO_FORM = bytes.maketrans(b"123456789", b"0" * 9)
_HAS_EXPONENT = re.compile(rb"0\.?e[-+]?0")
_FROM_EXPONENT = re.compile(r"[^eE\0]*+([^\0]*+)\0")


def _forms_of(texts: Sequence[str]) -> Sequence[Hashable]:
    """Texts of one form differ only in digits, so they sort as their numbers do."""
    joined = "\0".join(texts)
    forms = joined.encode(errors="replace").lower().translate(_TO_FORM)
    if b"e" in forms and _HAS_EXPONENT.search(forms):
        exponents = _FROM_EXPONENT.findall(joined + "\0")
        return [*zip(forms.split(b"\0"), exponents, strict=True)]
    return forms.split(b"\0")


class Sampler:
    def __init__(self) -> None:
        self._least: dict[Hashable, str] = {}
        self._greatest: dict[Hashable, str] = {}

    def extremes(self, texts: Sequence[str]) -> list[str]:
        """The least and the greatest text of each form, where no earlier call has gone as far."""
        is_repetitive = len(set(texts[:_FEW])) < _FEW // 2
        ordered = sorted(set(texts) if is_repetitive else texts)
        # A NUL adds a form, so a text may be missed; but whatever is returned is one of `texts`.
        forms = _forms_of(ordered)[: len(ordered)]
        found = {}
        for form, text in dict(zip(forms[::-1], ordered[::-1], strict=True)).items():
            if form not in self._least or text < self._least[form]:
                self._least[form] = found[text] = text
        for form, text in dict(zip(forms, ordered, strict=True)).items():
            if form not in self._greatest or text > self._greatest[form]:
                self._greatest[form] = found[text] = text
        return [*found]
