# SPDX-License-Identifier: MIT
"""A native program that tells its results as they arise: each line is a word and its value."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from typing import IO

from rtgpu import paths
from rtgpu_analysis.errors import RunError
from rtgpu_cli.installed import describe_exit, require, tied_to_this_process


class Helper:
    def __init__(self, name: str, process: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
        self._name, self._process, self._errors = name, process, errors

    def ask(self) -> None:
        """Asks for a pass. If the program has failed, `lines` says how."""
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(b"\n")

    def lines(self, until: str | None = None) -> Iterator[tuple[str, str]]:
        """Up to the word `until`, or else to the program's end."""
        assert self._process.stdout
        for line in self._process.stdout:
            word, _, value = line.decode(errors="replace").rstrip("\n").partition(" ")
            if word == until:
                return
            yield word, value
        status = self._process.wait()
        if status or until:
            self._errors.seek(0)
            cause = self._errors.read().decode(errors="replace").strip()[-2000:]
            if status == RunError.exit_status and cause:
                raise RunError(cause)
            raise RunError(f"{self._name} {describe_exit(status)}{': ' if cause else ''}{cause}")


@contextlib.contextmanager
def started(name: str, *arguments: object) -> Iterator[Helper]:
    """The program's domains are private, so nothing is left when it is killed."""
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            [require(paths.helper(name)), *map(str, arguments)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            preexec_fn=tied_to_this_process(),
        ) as process,
    ):
        try:
            yield Helper(name, process, errors)
        finally:
            process.kill()
