"""The rules of docs/architecture.md, which the linker cannot enforce on headers or on names."""

import re

import pytest
from support import ROOT, run

SUFFIXES = (".c", ".h", ".cpp", ".hpp", ".cu", ".cuh")
LIBTORCH = r"(ATen|c10|torch)/"
PUBLIC = r"assay/(?!(cpu|cuda|cuda_sim|reference)\.hpp)"
# What a folder may include of the project, besides its own files.
MAY_INCLUDE = {
    "core": [PUBLIC],
    "reference": [PUBLIC, r"assay/reference\.hpp"],
    "optimized/cpu": [PUBLIC, r"assay/cpu\.hpp"],
    "optimized/cuda": [PUBLIC, r"assay/cuda(_sim)?\.hpp"],
    "optimized/torch": [PUBLIC, r"assay/(cpu|cuda)\.hpp", LIBTORCH],
    "harness": ["assay/", "reports/model/", LIBTORCH],
    "fuzz": [PUBLIC, "harness/", "reports/model/"],
    "bench": [PUBLIC, "harness/", "reports/model/"],
    "reports": [PUBLIC],
    "reports/model": [],
}
OF_THE_PROJECT = (
    rf"(assay|core|reference|optimized|harness|fuzz|bench|reports|cli)/|{LIBTORCH}|\.\./"
)
KNOW_OPS = (
    *("harness/bounds/", "harness/gradient/", "harness/kernels/onednn_kernel.cpp"),
    *("harness/libtorch/", "harness/ops/", "fuzz/ops/", "bench/workloads/"),
)


def sources_in(folder):
    """Each C, C++ or CUDA file's path and text."""
    files = [file for file in (ROOT / folder).rglob("*") if file.suffix in SUFFIXES]
    assert files
    return [(str(file.relative_to(ROOT)), file.read_text()) for file in files]


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_dependencies_point_one_way(folder):
    allowed = "|".join([f"{folder}/", *MAY_INCLUDE[folder]])
    assert not [
        f"{path} includes {header}"
        for path, text in sources_in(folder)
        for header in re.findall(r'^#include [<"](.*)[>"]', text, re.MULTILINE)
        if re.match(OF_THE_PROJECT, header) and not re.match(allowed, header)
    ]


def test_only_the_ops_own_files_know_them_by_name(tmp_path):
    names = re.findall(r"^ +(\w+)\(Tensor", run(tmp_path, "list").stdout, re.MULTILINE)
    variant = (ROOT / "core/include/assay/ops.hpp").read_text().partition("std::variant<")[2]
    structs = re.findall(r"\w+", variant.partition(">")[0])
    assert "softmax" in names and "Softmax" in structs
    mention = rf'"(?:{"|".join(names)})"|\b(?:{"|".join(structs)})\b'
    assert not [
        f"{path} names {name}"
        for folder in ("harness", "fuzz", "bench", "reports")
        for path, text in sources_in(folder)
        if not path.startswith(KNOW_OPS)
        for name in re.findall(mention, re.sub("//.*", "", text))
    ]
