# SPDX-License-Identifier: MIT
"""`rtgpu exec`: the program takes this process's place, and so its signals and exit status."""

import os
import re
import shutil
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from rtgpu_analysis.errors import InputError, RunError

_NAME_BYTES = 127
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|(ba|da|z)?sh")


def locate(name: str) -> str:
    if found := shutil.which(name):
        return found
    if Path(name).is_file():
        cure = "chmod +x it" if "/" in name else f"write ./{name}, or name its interpreter first"
        raise InputError(f"{name} cannot be run as it is; {cure}")
    raise InputError(f"there is no program {name!r}; give it after --, a word for each argument")


def _script(arguments: Sequence[str]) -> str | None:
    """The file or module that an interpreter is given."""
    words = iter(arguments)
    for word in words:
        if word == "-c":
            break
        if word == "-m":
            return next(words, None)
        if word in ("-W", "-X", "-o"):
            next(words, None)
        elif not word.startswith("-"):
            return Path(word).stem
    return None


def task_name(program: Sequence[str], given: str | None) -> str:
    """By default the program's, or that of the script that it interprets."""
    if given is not None:
        if not 0 < len(os.fsencode(given)) <= _NAME_BYTES or not given.isprintable():
            raise InputError(f"--name: give 1 to {_NAME_BYTES} bytes of printable text")
        return given
    name = Path(program[0]).name
    if _INTERPRETER.fullmatch(name):
        name = _script(program[1:]) or name
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[:_NAME_BYTES] or "program"


def check_domain(name: str) -> None:
    if not re.fullmatch(rf"[\w.-]{{1,{_NAME_BYTES}}}", name, re.ASCII):
        raise InputError(
            f"--domain {name}: a domain's name is 1 to {_NAME_BYTES} letters, digits, '.', '_' "
            "and '-'"
        )


def check_appendable(option: str, path: Path) -> Path:
    """Now, and not at the program's exit. The program may change its folder."""
    try:
        path.open("a").close()
    except OSError as error:
        raise InputError(f"{option} {path}: {error.strerror}; give a file to append to") from None
    return path.absolute()


def cannot_start(program: Sequence[str], error: OSError) -> RunError:
    return RunError(f"cannot start {program[0]} ({error.strerror}); check a script's #! line")


def become(program: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    path = locate(program[0])
    sys.stdout.flush()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and that is inherited
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(path, list(program), environment)
    except OSError as error:
        raise cannot_start(program, error) from None
