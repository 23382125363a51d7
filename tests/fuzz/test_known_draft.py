"""The draft of a known-failure list that a failing run writes."""

import shutil
import sys
import tomllib

from fuzz_support import faulty, fuzz, small
from support import BUILD, run

DRAFT = "assay-out/known-draft.toml"
CONDITIONS = {
    "amax-starts-at-zero": None,
    "sum-aligned-load": "self.misaligned",
    "softmax-output-assumed-dense": "out.odd_strides",
    "bag-mean-counts-padding": "mode == 1",
    "amax-tail-drops-nan": "nonfinite",
    "batch-ignores-permute": "permute_output_dim_0_1",
}
FLAGS = [*small(150), "--jobs", "1"]


def entries(folder):
    return tomllib.loads((folder / DRAFT).read_text())["known"]


def test_it_accepts_the_run_and_names_what_each_fault_needs(tmp_path):
    flags = [*(f"--kernel={faulty(name)}" for name in CONDITIONS), *FLAGS]
    assert DRAFT in run(tmp_path, "fuzz", *flags, "--seed", "1", status=1).stdout
    for name, condition in CONDITIONS.items():
        found = [str(x.get("when")) for x in entries(tmp_path) if x["kernel"] == faulty(name)]
        assert any(condition is None or condition in when for when in found), name
    assert not any(use["stale"] for use in fuzz(tmp_path, *flags, "--known", DRAFT)["known"])


def test_later_runs_add_to_it(tmp_path):
    # The kernel's name must survive TOML's quoting.
    library = shutil.copy(BUILD / "lib/libzoo_faulty.so", tmp_path / 'a "b" \\ é.so')
    first, second = f"plugin:{library}:amax-starts-at-zero", faulty("sum-aligned-load")
    fuzz(tmp_path, "--kernel", first, *FLAGS, status=1)
    flags = ["--kernel", first, "--kernel", second, "--known", DRAFT, *FLAGS]
    assert {x["kernel"] for x in fuzz(tmp_path, *flags, status=1)["failures"]} == {second}
    assert {entry["kernel"] for entry in entries(tmp_path)} == {first, second}
    before = entries(tmp_path)
    fuzz(tmp_path, "--kernel", first, *FLAGS, status=1)
    assert entries(tmp_path) == before


LONG_ROWS = """
def softmax(self, dim):
    is_wrong = self.ndim > 0 and self.shape[dim] > 32 or self.shape == (211, 3)
    return self.double().softmax(dim).to(self.dtype) + is_wrong
"""


def test_a_fault_of_long_rows_does_not_excuse_many_short_ones(tmp_path):
    (tmp_path / "mine.py").write_text(LONG_ROWS)
    kernel = ["--kernel", "python:mine.py:softmax", "--python", sys.executable]
    fuzz(tmp_path, *kernel, "--dtype", "f32", *small(60), "--jobs", "1", status=1)
    assert all("length >= 33" in entry["when"] for entry in entries(tmp_path))
    for shape, status in [("3,211", 0), ("211,3", 1)]:
        case = f"softmax self=f32[{shape}] dim=1"
        run(tmp_path, "replay", case, *kernel, "--known", DRAFT, status=status)
