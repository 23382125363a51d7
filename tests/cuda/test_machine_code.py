"""What nvcc made of the kernels, which needs no GPU to check. docs/cuda.md derives the targets."""

import re

import pytest
from machine_code import Kernel, bytes_in_flight, dump, kernels, listings, resident_warps
from support import BUILD

LIBRARY = BUILD / "optimized/cuda/libassay_cuda.a"
pytestmark = pytest.mark.skipif(not LIBRARY.exists(), reason="built without a CUDA toolkit")

# The most warps and bytes of shared memory on a multiprocessor.
LIMITS = {
    "sm_80": (64, 164 << 10),
    "sm_90": (64, 228 << 10),
    "sm_100": (64, 228 << 10),
    "sm_120": (48, 100 << 10),
}
FEWEST_WARPS = 16
FEWEST_BYTES_IN_FLIGHT = 32 << 10

# Kernels by their mangled names, the bytes of one load, and how many of those a thread has in
# flight. Shape 0 is short rows, 1 rows and 2 columns. The first match counts.
MAIN_PATHS = [
    (r"Sweep.*CgfGradient.*ShapeE0", 16, 3),
    (r"Sweep.*CgfGradient", 16, 12),
    (r"Sweep(?!.*(Integer|Spread)).*ShapeE0", 16, 2),
    (r"Sweep.*(Softmax|Extremum|Product)Gradient", 16, 8),
    (r"Sweep(?!.*(Integer|Spread))", 16, 4),
    (r"NormaliseRows|NormColumnParts", 16, 4),
    (r"NormRowGradients", 16, 8),
    (r"PoolBags.*F16.*MaxPool", 16, 4),
    (r"PoolBags|DotRows|GatherRows|PlaceEntries", 16, 8),
    (r"QuantizedRows|CountDigits", 8, 8),
    (r"PoolTableBags|DotTableRows|AddUpRows|StepTableRows|AddUpWinners", 16, 4),
]
# These only write, prepare or finish, or take integers one at a time.
OTHER_KERNELS = (
    r"Spread|Integer|Clear|Copy|Count|FindStarts|List|NormColumnTotals|Upload|WriteRow|WriteValues"
)
# With 16-bit elements these take more than 128 registers.
LARGE_STATES = r"Sweep.*((Cgf|Extremum)Gradient.*F16.*ShapeE2|ProductGradient.*F16.*ShapeE[12])"

# The fewest 128-bit stores that a vector path must have.
VECTOR_STORES = [
    (r"Sweep(?!.*Integer).*ShapeE0|Pool|AddUpRows|StepTableRows|WriteValues", 1),
    (r"ClearTables|ListWinners|NormaliseRows|NormRowGradients", 1),
    (r"Sweep(?!.*Integer).*ShapeE[12]", 4),
    (r"GatherRows", 8),
]


def built():
    return set(re.findall(r"(sm_\d+)\.cubin", dump(LIBRARY, "--list-elf")))


def skip_unless_built(architecture):
    if architecture not in built():
        pytest.skip(f"ASSAY_CUDA_ARCHITECTURES leaves out {architecture}")


def test_a_build_has_the_chosen_architectures_and_ptx_for_others():
    cache = (BUILD / "CMakeCache.txt").read_text()
    chosen = re.findall(r"\d+", re.search(r"ASSAY_CUDA_ARCHITECTURES:\w+=(.*)", cache)[1])
    assert built() == ({f"sm_{number}" for number in chosen} or set(LIMITS))
    ptx = dump(LIBRARY, "--list-ptx").count("sm_80.ptx")
    assert ptx > 0
    assert {dump(LIBRARY, "--list-elf").count(f"{name}.cubin") for name in built()} == {ptx}


def test_every_shuffle_and_vote_has_the_constant_full_mask():
    masks = []
    for kernel in dump(LIBRARY, "--dump-ptx").split(".entry")[1:]:
        # A mask is the last operand, which is a number or a register that was given one.
        used = set(re.findall(r"(?:shfl|vote|match\.any|bar\.warp)\.sync[^;]*\s(\S+);", kernel))
        values = dict(re.findall(r"mov\.[ub]32\s+(%r\d+), (\S+);", kernel)) if used else {}
        masks += [values.get(mask, mask) for mask in used]
    assert len(masks) > 100
    assert set(masks) == {"-1"}


@pytest.mark.parametrize("architecture", LIMITS)
def test_kernels_use_no_local_memory_and_leave_room_for_enough_warps(architecture):
    skip_unless_built(architecture)
    found = kernels(LIBRARY, architecture)
    assert len(found) > 100
    assert [name for name, kernel in found.items() if kernel.local_bytes > 0] == []
    crowded = [n for n in found if resident_warps(found[n], *LIMITS[architecture]) < FEWEST_WARPS]
    assert [name for name in crowded if not re.search(LARGE_STATES, name)] == []


# Listing the code takes seconds for each, and sm_120 has the instructions of sm_100.
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90", "sm_100"])
def test_main_paths_keep_enough_bytes_in_flight_and_store_128_bits(architecture):
    skip_unless_built(architecture)
    code = listings(LIBRARY, architecture)
    misses = {}
    for name, kernel in kernels(LIBRARY, architecture).items():
        path = next((path for path in MAIN_PATHS if re.search(path[0], name)), None)
        if path is None:
            assert re.search(OTHER_KERNELS, name)
            continue
        _, width, loads = path
        of_thread = min(bytes_in_flight(code[name], width), width * loads)
        threads = 32 * resident_warps(kernel, *LIMITS[architecture])
        if of_thread < width * loads or threads * of_thread < FEWEST_BYTES_IN_FLIGHT:
            misses[name] = f"{threads} threads with {of_thread} bytes each"
    assert misses == {}
    for names, fewest in VECTOR_STORES:
        counts = {n: code[n].count("STG.E.128") for n in code if re.search(names, n)}
        assert counts
        assert {name: count for name, count in counts.items() if count < fewest} == {}


@pytest.mark.parametrize(
    ("registers", "shared_bytes", "warps"),
    [(32, 0, 64), (80, 0, 24), (81, 0, 16), (128, 0, 16), (129, 0, 8), (32, 48 << 10, 32)],
)
def test_occupancy_follows_registers_and_shared_memory(registers, shared_bytes, warps):
    assert resident_warps(Kernel(registers, 0, 256, shared_bytes), *LIMITS["sm_90"]) == warps


def test_a_wait_or_a_loop_between_two_loads_is_seen():
    def in_flight(between, waits=0):
        load = ("@P0 LDG.E.128 R4, desc[UR4][R2.64]", 2, 0)
        lines = [
            load,
            (between, 7, waits),
            load,
            ("@P1 BRA 0x10" if "LOOP" in between else "NOP", 7, 0),
        ]
        return bytes_in_flight(
            "".join(
                f"/*{16 * i:04x}*/ {text} ; /* 0x0 */\n /* {board << 46 | mask << 52:#x} */\n"
                for i, (text, board, mask) in enumerate(lines)
            ),
            16,
        )

    assert in_flight("FADD R8, R9, R9", waits=1 << 1) == 32
    assert in_flight("FADD R8, R4, R4", waits=1 << 2) == 16
    assert in_flight("LOOP") == 16
