"""Reads what nvcc made of the kernels, through cuobjdump."""

import functools
import os
import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(@\S+ )?([^;]+);.*\n\s+/\* (0x[0-9a-f]+) \*/")
NO_SCOREBOARD = 7


@dataclass(frozen=True)
class Kernel:
    registers: int
    local_bytes: int
    threads: int
    shared_bytes: int


@functools.cache
def dump(binary, *flags):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.check_output(
        ["cuobjdump", *flags, binary], env=os.environ | {"PATH": path}, text=True
    )


def kernels(binary, architecture):
    """By mangled name, whose last two template arguments are the threads and the shared memory."""
    usage = dump(binary, "--dump-resource-usage", "--gpu-architecture", architecture)
    found = {}
    for name, *numbers in re.findall(
        r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+) LOCAL:(\d+)", usage
    ):
        registers, stack, static, local = map(int, numbers)
        threads, dynamic = map(int, re.search(r"Li(\d+)ELm(\d+)EEEv", name).groups())
        found[name] = Kernel(registers, stack + local, threads, static + dynamic)
    return found


def listings(binary, architecture):
    listing = dump(binary, "--dump-sass", "--gpu-architecture", architecture)
    return dict(part.split("\n", 1) for part in listing.split("Function : ")[1:])


def resident_warps(kernel, most_warps, shared_bytes):
    """On a multiprocessor that has that many warps, that much shared memory and 65,536 registers.

    Each of its four schedulers has a quarter of the registers, and a thread gets them in eights.
    The system takes 1 KiB of shared memory for each block.
    """
    by_registers = 4 * (65536 // 4 // (32 * 8 * -(-kernel.registers // 8)))
    in_block = kernel.threads // 32
    blocks = min(by_registers, most_warps) // in_block
    return in_block * min(blocks, shared_bytes // (kernel.shared_bytes + 1024))


def bytes_in_flight(listing, width):
    """The most that a thread requests in loads of `width` bytes before it waits for one of them.

    A load names one of six scoreboards, or shares that of the next load. An instruction names the
    scoreboards that it waits for. Both are in the upper half of its encoding.

    Loads count together on a path that enters no loop, since the loops between them are for
    irregular packs. The first must have a predicate, which the loads of descriptions lack.
    """
    instructions = [(int(a, 16), p, t, int(u, 16)) for a, p, t, u in INSTRUCTION.findall(listing)]
    targets = {
        address: int(target[1], 16)
        for address, _, text, _ in instructions
        if (target := re.match(r"BRA (?:\S+ )?(0x[0-9a-f]+)", text))
    }
    loops = {target for address, target in targets.items() if target <= address}
    most = 0
    pending = Counter()
    at_targets = {}
    for address, predicate, text, upper in instructions:
        pending = max(pending, at_targets.pop(address, pending), key=Counter.total)
        if address in loops:
            pending = Counter()
        scoreboard, waits = upper >> 46 & 7, upper >> 52 & 63
        for number in [number for number in pending if waits >> number & 1]:
            del pending[number]
        if text.startswith("LDG"):
            counts = text.startswith(f"LDG.E.{8 * width}") and (predicate or pending.total())
            shared = pending.pop(NO_SCOREBOARD, 0)
            pending[scoreboard] += shared + (width if counts else 0)
            most = max(most, pending.total())
        if target := targets.get(address):
            earlier = at_targets.get(target, Counter())
            at_targets[target] = max(earlier, pending.copy(), key=Counter.total)
        if not predicate and re.fullmatch(r"(EXIT|BRA 0x\w+) ?", text):
            pending = Counter()
    return most
