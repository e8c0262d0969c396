# SPDX-License-Identifier: MIT
"""What the shell offers for values that are not fixed choices. Each imports only what it needs."""

import contextlib


def benches() -> list[str]:
    from rtgpu_cli.benches.registry import BENCHES

    return [*BENCHES]


def domains() -> list[str]:
    """Only those that open: a file's name in /dev/shm is anybody's text, and zsh evaluates it."""
    from rtgpu import LibraryError
    from rtgpu.snapshot import Watch, domain_names

    names = []
    for name in domain_names():
        with contextlib.suppress(LibraryError, OSError, ValueError), Watch(name):
            names.append(name)
    return names
