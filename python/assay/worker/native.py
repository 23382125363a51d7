"""The library of backends/python/native, which does what Python cannot."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable
from ctypes import c_char_p, c_uint64, c_void_p, py_object

from .channel import Message

# The place of PyDataMem_SetHandler in NumPy's table of C functions, since NumPy 1.22.
SET_HANDLER = 304
HANDLER_NAME = b"mem_handler"


class Native:
    def __init__(self, path: str) -> None:
        self.library = ctypes.CDLL(path)
        self.library.start_guarding.argtypes = [c_uint64]
        self.library.stop_guarding.restype = c_char_p
        self.library.restore_float_mode.restype = c_uint64
        self.unguarded: dict[str, Callable[[], object]] = {
            "torch": self.library.guard_torch,
            "numpy": self.guard_numpy,
        }
        # Programs that a kernel starts could not open the library.
        if os.environ.get("LD_PRELOAD", "").startswith(path + ":"):
            os.environ["LD_PRELOAD"] = os.environ["LD_PRELOAD"].removeprefix(path + ":")

    def guard_numpy(self) -> None:
        names = ("numpy._core._multiarray_umath", "numpy.core._multiarray_umath")
        core = next(sys.modules[name] for name in names if name in sys.modules)
        if not hasattr(core, "get_handler_name"):
            return
        unwrap = ctypes.PYFUNCTYPE(ctypes.POINTER(c_void_p), py_object, c_char_p)
        wrap = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)
        functions = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(core._ARRAY_API, None)
        handler = ctypes.addressof(ctypes.c_char.in_dll(self.library, "numpy_handler"))
        capsule = wrap(("PyCapsule_New", ctypes.pythonapi))(handler, HANDLER_NAME, None)
        ctypes.PYFUNCTYPE(py_object, py_object)(functions[SET_HANDLER])(capsule)

    def begin_call(self, poison: int | None = None) -> None:
        """With `poison`, what torch and NumPy allocate is guarded until end_call."""
        self.library.save_float_mode()
        if poison is None:
            return
        for name in self.unguarded.keys() & sys.modules.keys():
            self.unguarded.pop(name)()
        self.library.start_guarding(poison)

    def end_call(self) -> Message:
        """Undoes a change of the floating-point mode, and says what the call did wrong."""
        faults: Message = {}
        if place := self.library.stop_guarding():
            faults["stray_write"] = place.decode()
        if mode := self.library.restore_float_mode():
            faults["float_mode"] = mode
        return faults
