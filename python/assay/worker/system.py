"""Calls into Linux and the C library."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import mmap
import os
import signal
import weakref
from ctypes import c_int, c_long, c_size_t, c_ulong, c_void_p
from typing import Any

PR_SET_PDEATHSIG = 1
MAP_FIXED = 0x10
MFD_CLOEXEC = 1
M_TRIM_THRESHOLD, M_MMAP_MAX, M_PERTURB = -1, -4, -6

libc = ctypes.CDLL(None, use_errno=True)
libc.mmap.restype = c_void_p
libc.mmap.argtypes = [c_void_p, c_size_t, c_int, c_int, c_int, c_long]
libc.munmap.argtypes = [c_void_p, c_size_t]
libc.mprotect.argtypes = [c_void_p, c_size_t, c_int]


def fork_bound_child() -> int:
    """As os.fork, but the child dies with this process."""
    parent = os.getpid()
    child = os.fork()
    if child == 0:
        libc.prctl(PR_SET_PDEATHSIG, c_ulong(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)
    return child


def thread_ids() -> list[int]:
    return [int(name) for name in os.listdir("/proc/self/task")]


def confine_threads(cpus: set[int]) -> None:
    for thread in thread_ids():
        with contextlib.suppress(OSError):
            os.sched_setaffinity(thread, cpus)


def tune_allocator(timed: bool) -> None:
    if not hasattr(libc, "mallopt"):
        return
    if timed:
        # Keep freed memory, or a kernel that allocates its results would be timed on page faults.
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, -1)
    else:
        # New blocks get the complement of the low byte: NaN, and never an earlier call's result.
        libc.mallopt(M_PERTURB, 0x100)


def memory_file() -> int:
    """Some builds of Python lack os.memfd_create."""
    descriptor: int = libc.memfd_create(b"assay", MFD_CLOEXEC)
    return descriptor


def users_frames(stack_file: int) -> str:
    """The lines of faulthandler's report that are about the kernel."""
    lines = os.pread(stack_file, 1 << 16, 0).decode(errors="replace").splitlines(keepends=True)
    frames = (line for line in lines if line.startswith("  File "))
    return "".join(itertools.takewhile(lambda line: "/assay/worker/" not in line, frames))


def checked_mmap(*arguments: int | None) -> int:
    address: int = libc.mmap(*arguments)
    if address == c_void_p(-1).value:
        raise OSError(ctypes.get_errno(), "cannot map an operand")
    return address


def map_region(path: str, offset: int, size: int, guard: int, read_only: int) -> Any:
    """A buffer over part of a file, between guards. It is unmapped when no array uses it."""
    whole = size + 2 * guard
    start = checked_mmap(None, whole, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
    with open(path, "r+b", buffering=0) as file:
        access = mmap.PROT_READ | mmap.PROT_WRITE
        flags = mmap.MAP_SHARED | MAP_FIXED
        checked_mmap(start + guard, size, access, flags, file.fileno(), offset)
    libc.mprotect(start + guard, read_only, mmap.PROT_READ)
    buffer = (ctypes.c_ubyte * size).from_address(start + guard)
    weakref.finalize(buffer, libc.munmap, start, whole)
    return buffer
