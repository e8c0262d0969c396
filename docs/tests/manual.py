# SPDX-License-Identifier: MIT
"""The manual's pages, and the examples in them, for the tests that run these."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

_HEADING_OR_BLOCK = re.compile(r"^#+ ([^\n]*)|^ *```([^\n]*)\n(.*?)^ *```", re.M | re.S)


@dataclass(frozen=True)
class Example:
    name: str  # PAGE/HEADING.LANGUAGE, with -2, -3 and so on for a heading's later ones
    page: str
    language: str
    text: str


def read_examples(path):
    page, heading, seen = path.stem, "", Counter()
    for title, language, text in _HEADING_OR_BLOCK.findall(path.read_text()):
        if title:
            heading = "-".join(re.findall(r"\w+", title.lower()))
            continue
        language = language.strip() or "text"
        seen[heading, language] += 1
        number = f"-{seen[heading, language]}" if seen[heading, language] > 1 else ""
        yield Example(f"{page}/{heading}{number}.{language}", page, language, text)


EXAMPLES = [example for page in PAGES for example in read_examples(page)]


def examples(*languages, page=None):
    return [e for e in EXAMPLES if e.language in languages and page in (None, e.page)]


def text_of(name):
    return {example.name: example.text for example in EXAMPLES}[name]
