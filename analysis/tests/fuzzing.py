# SPDX-License-Identifier: MIT
"""Seeded damage to sample files. $RTGPU_FUZZ_SEED chooses other damage."""

import os
import re
from random import Random

from rtgpu_analysis.errors import InputError

SEED = int(os.environ.get("RTGPU_FUZZ_SEED", "0"))

_NUMBER = re.compile(rb"[0-9][0-9.]*")
_VALUE = re.compile(rb'"[^"\n]*"|\[[^\[\]\n]*\]|[\w.]+')
_NUMBERS = [
    *b"0 1 2 -1 64 257 1025 0.5 1,5 1,500 1e-9 1e18 1e308 1e999 nan inf".split(),
    *(str(number).encode() for number in (2**31, 2**61, 2**64, 10**400, "²", "\u0663")),
]
_VALUES = [b'""', b"[]", b"[[]]", b"{}", b"[{}]", b"true", b"null", b'"\\u001b"', b'"\\ud800"']
_MARKS = [*(mark.encode() for mark in " \t\r\n\0\x1b#\"',;.=[]{}()<>$&/\\-%µ\ufeff\u2028"), b"\xff"]


def _edit_text(data, other, random):
    at = random.randint(0, len(data))
    kind = random.randrange(10)
    if kind < 5:
        pattern, choices = _VALUE, random.choice([_VALUES, _VALUE.findall(other)])
        if kind < 3:
            pattern, choices = _NUMBER, _NUMBERS
        if match := pattern.search(data, at):
            data[match.start() : match.end()] = random.choice(choices or _VALUES)
    elif kind < 7:
        lines = data.splitlines(keepends=True)
        place = random.randint(0, len(lines))
        lines[place : place + (kind == 5)] = (
            [] if kind == 5 else [random.choice(other.splitlines(keepends=True))]
        )
        data[:] = b"".join(lines)
    elif kind < 9:
        data[at : at + random.randrange(2)] = random.choice(_MARKS)
    else:
        del data[at : at + random.choice([1, 5, len(data)])]


def _edit_records(data, other, random):
    """Mostly without moving the records that follow."""
    at, width = random.randint(0, len(data)), random.choice([1, 1, 2, 4, 8])
    kind = random.randrange(10)
    if kind < 7:
        patch = random.choice([random.randbytes(width), bytes(width), b"\xff" * width, b"\x7f"])
        data[at : at + len(patch)] = patch
    elif kind < 9:
        start = random.randrange(0, len(other), 48)
        data[at // 48 * 48 : at // 48 * 48] = other[start : start + 48]
    else:
        del data[at:]


def fuzz(check, samples, rounds, *, place, binary=False, error_type=InputError):
    """`check` takes bytes, and asserts on what it makes of them. It must accept each sample, and
    may refuse a damaged one only with `error_type`: one harmless line that matches `place`."""
    samples = [sample.encode() if isinstance(sample, str) else sample for sample in samples]
    for sample in samples:
        check(sample)
    random, refusals = Random(SEED), 0
    for _ in range(rounds):
        data = bytearray(random.choice(samples))
        for _ in range(random.choice([1, 1, 2, 4])):
            (_edit_records if binary else _edit_text)(data, random.choice(samples), random)
        try:
            try:
                check(bytes(data))
            except error_type as refusal:
                refusals += 1
                assert re.search(place, str(refusal)) and str(refusal).isprintable()  # noqa: PT017, PT018
        except Exception as error:
            error.add_note(f"seed {SEED}, input {bytes(data)!r}")
            raise
    return refusals
