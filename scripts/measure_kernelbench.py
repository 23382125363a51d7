#!/usr/bin/env python3
"""Measures assay and KernelBench's own check on its problems. docs/kernelbench.md has the figures.

Run it with an interpreter that has PyTorch, after scripts/build.
"""

import argparse
import ast
import json
import math
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "python"))
BUILD = Path(os.environ.get("ASSAY_BUILD_DIR", ROOT / "build/release"))
os.environ.setdefault("ASSAY_ENGINE", str(BUILD / "bin/assay"))

import assay  # noqa: E402
from assay.formats.kernelbench.declaring import op_name_for  # noqa: E402
from assay.formats.kernelbench.dims import Dim, DimFinder, changes_at  # noqa: E402
from assay.formats.kernelbench.domains import Redrawing  # noqa: E402
from assay.formats.kernelbench.models import construct_problem, own_inputs  # noqa: E402
from assay.formats.kernelbench.probing import Prober  # noqa: E402
from assay.formats.kernelbench.source import Source  # noqa: E402

# An answer runs in its problem's globals, so it can use Model.
WRONG_ANSWERS = """
class Zeros(Model):
    def forward(self, *arguments):
        return torch.zeros_like(super().forward(*arguments))

class Off(Model):
    def forward(self, *arguments):
        return one_percent_off(super().forward(*arguments))

def one_percent_off(out):
    return out * 1.01 if out.is_floating_point() else (out * 1.01).ceil().to(out.dtype)
"""
# A known failure is counted and not shrunk, which saves most of the time.
KNOWN = """
version = 1
[[known]]
kernel = "*wrong.py:*"
op = "{op}"
kind = ["value", "nan"]
reason = "It is wrong on purpose."
"""
# Limits on the elements of all tensors, and on the product of all dims.
QUICK, THOROUGH = (1 << 19, 1 << 23), (1 << 24, 1 << 30)
# An output this small is near the tolerance, where its sizes may decide the verdict.
SMALL_OUTPUT = 0.05


def problems_of(checkout: Path, selections: list[str]) -> Iterator[tuple[str, Path]]:
    for selection in selections:
        level, _, numbers = selection.partition(":")
        files = (checkout / f"KernelBench/level{level}").glob("*.py")
        for number, path in sorted((int(each.name.split("_")[0]), each) for each in files):
            if not numbers or str(number) in numbers.split(","):
                yield f"{level}:{number}", path


def fuzz(problem: Path, folder: Path, cases: int, seed: int, dtype: str | None) -> dict[str, Any]:
    (folder / "wrong.py").write_text(WRONG_ANSWERS)
    (folder / "known.toml").write_text(KNOWN.format(op=op_name_for(Source(str(problem)))))
    wrong = [f"python:{folder}/wrong.py:{name}" for name in ("Zeros", "Off")]
    flags: dict[str, Any] = {"tier": "small", "jobs": 1, "known": folder / "known.toml"}
    flags["fail_fast"] = False
    try:
        kernels = [f"python:{problem}:Model", *wrong]
        report = assay.check(kernels, problem, cases=cases, seed=seed, dtypes=dtype, **flags)
    except (assay.Failure, assay.Inconclusive) as error:
        report = error.report
    except assay.UsageError as error:
        return {"loads": False, "error": str(error)}
    fuzzed = report.data["fuzz"]
    tallies = {each["kernel"].rpartition(":")[2]: each for each in fuzzed["tallies"]}
    right = tallies["Model"]
    return {
        "loads": True,
        "passes": right["failed"] == 0 and right["judged"] > right["unproven_cases"],
        "zeros_fail": tallies["Zeros"]["known"] > 0,
        "off_fails": tallies["Off"]["known"] > 0,
        **{key: right[key] for key in ("judged", "declined", "warned", "elements")},
        **{key: right[key] for key in ("sampled_elements", "unproven_elements")},
        "failures": [f"{each.kernel}: {each.message}: {each.case}" for each in report.failures],
        "notes": [note for note in fuzzed["notes"] if "special values" not in note],
    }


def tolerance_of(checkout: Path) -> float:
    """KernelBench's atol and rtol for f32."""
    tree = ast.parse((checkout / "src/kernelbench/eval.py").read_bytes())
    for node in ast.walk(tree):
        if not isinstance(node, ast.Dict):
            continue
        for key, value in zip(node.keys, node.values, strict=True):
            if key is not None and ast.unparse(key) == "torch.float32":
                return float(ast.literal_eval(value))
    raise SystemExit("src/kernelbench/eval.py has no tolerance for torch.float32")


def affordable_sizes(prober: Prober, dims: list[Dim], limits: tuple[int, int]) -> dict[Dim, int]:
    """Halves the batch first, which changes the outputs least, and then the longest dim."""
    point = {dim: dim.own for dim in dims}
    while True:
        shapes = prober.probe(changes_at(point))
        assert shapes is not None
        can_shrink = [dim for dim in dims if point[dim] > dim.at(1)]
        elements = shapes.elements() + shapes.intermediate
        work = max(math.prod(point.values()), int(elements**1.5) if len(dims) == 1 else 0)
        if not can_shrink or (elements <= limits[0] and work <= limits[1]):
            return point
        dim = max(can_shrink, key=lambda each: ("batch" in each.name, point[each]))
        steps = (point[dim] - dim.least) // dim.step
        point[dim] = dim.at(max(steps // (2 if elements < 8 * limits[0] else 8), 1))


@torch.no_grad()
def their_check(problem: Path, tolerance: float) -> dict[str, Any]:
    """One trial of KernelBench's comparison, on the problem's own inputs."""
    source = Source(str(problem))
    prober = Prober(source)
    dims = DimFinder(prober).find(set())
    wrong: dict[str, Any] = {"torch": torch, "Model": object}
    exec(WRONG_ANSWERS, wrong)
    for limits in (QUICK, THOROUGH):
        point = affordable_sizes(prober, dims, limits)
        namespace = source.run(changes_at(point))
        out = construct_problem(namespace)(*own_inputs(namespace))
        if out.abs().max() > SMALL_OUTPUT:
            break
    answers = {"zeros": torch.zeros_like(out), "off": wrong["one_percent_off"](out)}
    row = {
        f"{name}_pass_at_{limit}": torch.allclose(out, answer, atol=limit, rtol=limit)
        for name, answer in answers.items()
        for limit in (tolerance, 1e-2)
    }
    namespace = source.run(changes_at({dim: dim.at(3) for dim in dims}))
    model = construct_problem(namespace)
    own = model(*own_inputs(namespace))
    with Redrawing(lambda like: 30 * torch.randn_like(like)):
        signed = own_inputs(namespace)
    row["is_constant"] = torch.allclose(own, model(*signed), rtol=0, atol=1e-5)
    return {**row, "at_own_sizes": all(point[dim] == dim.own for dim in dims)}


def summarise(rows: dict[str, dict[str, Any]]) -> None:
    for level in sorted({name.partition(":")[0] for name in rows}):
        mine = {name: row for name, row in rows.items() if name.startswith(level + ":")}
        print(f"Level {level}: {len(mine)} problems")
        for key in dict.fromkeys(key for row in mine.values() for key in row):
            values = {name: row[key] for name, row in mine.items() if key in row}
            if all(isinstance(each, bool) for each in values.values()):
                is_rare = 2 * sum(values.values()) < len(values)
                few = " ".join(name for name, each in values.items() if each == is_rare)
                listed = f" ({'' if is_rare else 'not '}{few})" if few else ""
                print(f"  {key}: {sum(values.values())}{listed}")
            elif all(isinstance(each, int) for each in values.values()):
                print(f"  {key}: {sum(values.values()):,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="the folder of a KernelBench checkout")
    parser.add_argument("check", choices=["assay", "kernelbench"], help="whose check to measure")
    parser.add_argument("problems", nargs="*", default=["1", "2"], help="such as 1, or 2:9,23")
    parser.add_argument("--cases", type=int, default=12, help="a miss gets ten times as many")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--dtype")
    options = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, problem in problems_of(options.checkout.resolve(), options.problems):
            if options.check == "kernelbench":
                rows[name] = their_check(problem, tolerance_of(options.checkout))
            for cases in (options.cases, 10 * options.cases) if options.check == "assay" else ():
                rows[name] = row = fuzz(problem, Path(folder), cases, options.seed, options.dtype)
                if not row["loads"] or (row["zeros_fail"] and row["off_fails"]):
                    break
            print(name, json.dumps(rows[name]), flush=True)
    summarise(rows)


if __name__ == "__main__":
    main()
