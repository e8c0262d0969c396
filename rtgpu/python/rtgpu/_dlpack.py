# SPDX-License-Identifier: MIT
"""DLPack's capsules. Their makers keep them, so no deleter is written or called in Python."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13
LEGACY_STREAM = 1
VERSION = (1, 0)

_READ_ONLY, _IS_COPY = 1, 2
_VERSIONED = b"dltensor_versioned"
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_BOOL = 6

_name_of = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )

    def type_name(self) -> str:
        """As NumPy has it, if it has that type."""
        kind = _KINDS.get(self.code, f"type {self.code} of ")
        name = "bool" if self.code == _BOOL else f"{kind}{self.bits}"
        return name if self.lanes == 1 else f"{name}x{self.lanes}"


class Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager_ctx", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


def look_into(capsule: object) -> tuple[Tensor, bool]:
    """Its tensor, valid as long as the capsule, and whether a write would reach its maker."""
    name = _name_of(capsule)
    if name != _VERSIONED:
        return Tensor.from_address(_pointer_of(capsule, b"dltensor")), True
    managed = Versioned.from_address(_pointer_of(capsule, name))
    if managed.version[0] != VERSION[0]:
        raise BufferError(f"the data has DLPack's version {managed.version[0]}, and rtgpu reads 1")
    return managed.tensor, not managed.flags & (_READ_ONLY | _IS_COPY)
