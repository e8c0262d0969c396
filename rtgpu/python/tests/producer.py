# SPDX-License-Identifier: MIT
"""Tensors as another library would offer them: through DLPack alone, on any device."""

import ctypes

import numpy as np

CPU, CUDA, CUDA_HOST, ROCM = 1, 2, 3, 10

get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Tensor:
    """Passes an array's own capsule on."""

    def __init__(self, array, device=CPU, number=0):
        self.array = array
        self.device = (device, number)
        self.streams = []

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None, **options):
        self.streams.append(stream)
        return self.array.__dlpack__(**options)


class OldTensor(Tensor):
    """From before DLPack had versions."""

    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream)


def described(exporter):
    """The address, the device and the shape in its capsule, by the offsets of dlpack.h."""
    capsule = exporter.__dlpack__()
    raw = ctypes.string_at(get_pointer(capsule, b"dltensor"), 32)
    words, halves = np.frombuffer(raw, "u8").tolist(), np.frombuffer(raw, "i4").tolist()
    shape = (ctypes.c_int64 * halves[4]).from_address(words[3])
    return words[0], (halves[2], halves[3]), tuple(shape)
