# SPDX-License-Identifier: MIT
"""The stream of an engine that a task holds, and how other libraries get it."""

import contextlib
import importlib
from contextlib import AbstractContextManager
from typing import Any


class Launch:
    """Where work goes. Its stream may be used only while the engine is held."""

    def __init__(self, gpu: int, card: int | None, sm_count: int, stream: int) -> None:
        self.gpu = gpu  # the domain's number
        self.card = card  # CUDA's device number; None when emulated
        self.sm_count = sm_count
        self._stream = stream
        self._is_lent = False
        self._torch_stream: Any = None
        self._cupy_stream: Any = None

    def _check_lent(self) -> None:
        if not self._is_lent:
            raise ValueError("the task no longer holds the engine that this stream belongs to")

    @property
    def stream(self) -> int:
        """A cudaStream_t, whose context is current; 0 when emulated."""
        self._check_lent()
        return self._stream

    def __cuda_stream__(self) -> tuple[int, int]:
        if self.card is None:
            raise TypeError("the emulated device has no stream")
        return 0, self.stream

    def torch(self) -> AbstractContextManager[Any]:
        """Makes it PyTorch's current stream, in a `with` statement. Emulated, it does nothing."""
        self._check_lent()
        if self.card is None:
            return contextlib.nullcontext()
        cuda = importlib.import_module("torch").cuda
        if self._torch_stream is None:
            # PyTorch has a stream of its own for CUDA's default one, which use_stream() may name.
            self._torch_stream = (
                cuda.ExternalStream(self._stream, device=self.card)
                if self._stream
                else cuda.default_stream(self.card)
            )
        context: AbstractContextManager[Any] = cuda.stream(self._torch_stream)
        return context

    def cupy(self) -> AbstractContextManager[Any]:
        """The same for CuPy."""
        self._check_lent()
        if self.card is None:
            return contextlib.nullcontext()
        if self._cupy_stream is None:
            cuda = importlib.import_module("cupy").cuda
            self._cupy_stream = (
                cuda.Stream.from_external(self)  # since CuPy 14, which deprecates the other
                if hasattr(cuda.Stream, "from_external")
                else cuda.ExternalStream(self._stream, self.card)
            )
        context: AbstractContextManager[Any] = self._cupy_stream
        return context


def handle_of(stream: Any) -> int:
    """Of PyTorch's, CuPy's or any other library's stream."""
    if protocol := getattr(stream, "__cuda_stream__", None):
        return int((protocol() if callable(protocol) else protocol)[1])
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if type(handle) is not int:
        raise TypeError(f"{stream!r} is neither a CUDA stream nor a stream's handle")
    return handle
