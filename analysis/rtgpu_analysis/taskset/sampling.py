# SPDX-License-Identifier: MIT
"""A few of a large file's kernel times, which nearly always include any that is wrong.

Converting 700,000 times takes a second or more. So a reader first goes through the file with
samples in their place, and refuses it quickly if it can. What that misses, the full reading finds.
"""

from collections.abc import Sequence

_TO_FORM = bytes.maketrans(b"23456789", b"1" * 8)


def forms_of(texts: Sequence[str]) -> list[bytes]:
    """Equal for texts that differ only in which digit from 1 to 9 they have at each place."""
    return "\0".join(texts).encode(errors="replace").translate(_TO_FORM).split(b"\0")


class Sampler:
    def __init__(self) -> None:
        self._seen: set[bytes] = set()

    def unseen(self, texts: Sequence[str]) -> list[str]:
        """One text of each form that no earlier call has had."""
        forms = forms_of(texts)
        if self._seen.issuperset(forms):
            return []
        # A NUL adds a form, so a text may be missed; but whatever is returned is one of `texts`.
        examples = dict(zip(forms, texts, strict=False))
        found = [text for form, text in examples.items() if form not in self._seen]
        self._seen.update(examples)
        return found
