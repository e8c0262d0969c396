# SPDX-License-Identifier: MIT
"""The counts so far, a line for each batch of each case, so that a study can be resumed.

A line names its case by a digest of all that decides the count. A study may therefore gain curves,
points or samples and keep what it has, and an old count is never taken for a changed case.
"""

import hashlib
import re
import zlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from rtgpu_analysis.errors import RunError
from rtgpu_analysis.sweep.batches import code_digest
from rtgpu_analysis.sweep.study import Case, Study

HEADER = b"rtgpu sweep journal 1: case, first sample, samples, schedulable, checksum\n"
_LINE = re.compile(rb"(([0-9a-f]{32}) ([0-9]{1,9}) ([0-9]{1,9}) ([0-9]{1,9})) ([0-9a-f]{8})")


def _line(name: str, samples: range, accepted: int) -> bytes:
    text = f"{name} {samples.start} {len(samples)} {accepted}".encode()
    return b"%s %08x\n" % (text, zlib.crc32(text))


class Journal:
    def __init__(self, path: Path, study: Study) -> None:
        self._path = path
        self._names = {
            case: hashlib.sha256(repr((code_digest(), study.seed, case)).encode()).hexdigest()[:32]
            for case in study.cases
        }
        self._counts: dict[str, dict[range, int]] = defaultdict(dict)
        for line in path.read_bytes().splitlines() if path.exists() else ():
            # A line that a crash tore is passed over, and its work is done again.
            if (match := _LINE.fullmatch(line)) and zlib.crc32(match[1]) == int(match[6], 16):
                first, samples, accepted = map(int, match.group(3, 4, 5))
                self._counts[match[2].decode()][range(first, first + samples)] = accepted

    @property
    def has_other_cases(self) -> bool:
        return not self._counts.keys() <= {*self._names.values()}

    def earlier(self, case: Case) -> Mapping[range, int]:
        return self._counts.get(self._names[case], {})

    def compacted(self, *, with_other_cases: bool) -> bytes:
        """The file's content as it was read, with only its sound lines."""
        own = {*self._names.values()}
        return HEADER + b"".join(
            _line(name, samples, accepted)
            for name, counts in self._counts.items()
            if with_other_cases or name in own
            for samples, accepted in counts.items()
        )

    def add(self, case: Case, samples: range, accepted: int) -> None:
        try:
            with self._path.open("ab") as file:
                file.write(_line(self._names[case], samples, accepted))
        except OSError as error:
            raise RunError(
                f"{self._path}: cannot be written: {error.strerror}; mend that, and the same "
                "command resumes"
            ) from None
