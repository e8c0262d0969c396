# SPDX-License-Identifier: MIT
"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from rtgpu_analysis.errors import RunError

# Within together(): the draft that is to replace each file, or None if the file is to go.
_pending: ContextVar[dict[Path, Path | None] | None] = ContextVar("pending", default=None)


def _unwritable(path: Path, error: OSError) -> RunError:
    return RunError(
        f"{path}: cannot be written: {error.strerror}; check the folder, the right to write "
        "there and the disk's free space"
    )


def _discard(path: Path | None) -> None:
    if path:
        with suppress(OSError):
            path.unlink()


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _unwritable(path, error) from error


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well, and else leaves no trace."""
    draft = path.parent / f".{os.urandom(8).hex()}.part"
    pending = _pending.get()
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if pending is not None and path.exists():
            _discard(pending.pop(path, None))
            pending[path] = draft
        else:
            draft.replace(path)
    except BaseException as error:
        _discard(draft)
        if isinstance(error, OSError):
            raise _unwritable(path, error) from error
        raise


def write_output(path: Path, content: bytes) -> None:
    """For a name that the user gave, which may be a link, a pipe or a device."""
    if path.exists() and not path.is_file():
        path.write_bytes(content)
        return
    with replacing(path.resolve() if path.is_symlink() else path) as file:
        file.write(content)


def remove(path: Path) -> None:
    """If it is there, and can be removed."""
    if (pending := _pending.get()) is None:
        _discard(path)
    elif path.exists():
        _discard(pending.pop(path, None))
        pending[path] = None


@contextmanager
def together() -> Iterator[None]:
    """No earlier file is replaced or removed until the block has ended well. By then all that
    needs room has been written, so a full disk cannot leave old and new figures side by side."""
    if _pending.get() is not None:
        yield
        return
    pending: dict[Path, Path | None] = {}
    token = _pending.set(pending)
    try:
        yield
        for path, draft in pending.items():
            if draft is None:
                _discard(path)
                continue
            try:
                draft.replace(path)
            except OSError as error:
                raise _unwritable(path, error) from error
    finally:
        _pending.reset(token)
        for draft in pending.values():
            _discard(draft)
