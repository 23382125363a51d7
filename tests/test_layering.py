"""The rules of docs/architecture.md, which the linker cannot enforce on headers or on names."""

import re

import pytest
from support import ROOT, run

SUFFIXES = (".c", ".h", ".cpp", ".hpp", ".cu", ".cuh")
LIBTORCH = r"(ATen|c10|torch)/"
PUBLIC = r"assay/(?!(cpu|cuda\w*|reference)\.hpp)"
# The headers of core that declare no op.
MODEL = r"assay/(?!ops|reduction|cpu|cuda|reference)"
FOR_OPS = "backends/(builtin/core_struct|libtorch/aten|python/)"
# What a folder may include of the project, besides its own files.
MAY_INCLUDE = {
    "core": [PUBLIC],
    "reference": [PUBLIC, r"assay/reference\.hpp"],
    "optimized/cpu": [PUBLIC, r"assay/cpu\.hpp"],
    "optimized/cuda": [PUBLIC, r"assay/cuda\w*\.hpp"],
    "optimized/torch": [PUBLIC, r"assay/(cpu|cuda)\.hpp", LIBTORCH],
    "system": [],
    "harness": [MODEL, "system/", "reports/model/"],
    "backends": ["assay/", "system/", "harness/", "reports/model/", LIBTORCH],
    "ops": [PUBLIC, r"assay/reference\.hpp", "system/", "harness/", FOR_OPS, LIBTORCH],
    "fuzz": [MODEL, "system/", "harness/", "reports/model/"],
    "bench": [MODEL, "system/", "harness/", "reports/model/"],
    "reports": [MODEL],
    "reports/model": [],
}
FOLDERS = "assay|core|reference|optimized|system|harness|backends|ops|fuzz|bench|reports|cli"
OF_THE_PROJECT = rf"({FOLDERS})/|{LIBTORCH}|\.\./"
ENGINES = ("system", "harness", "backends", "fuzz", "bench", "reports")
# It maps ops to another library's primitives.
NAMES_OPS = "backends/onednn/"
# The public headers, and the small files that define what they declare.
MAY_SEE_EVERY_OP = r"/include/|base/(enqueue\.hpp|targets\.cpp)|/run\.cpp|sim/queue\.cpp"
# Names of tensors that are also keys of messages and reports.
COMMON_WORDS = {"count", "rows", "result", "offsets"}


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
        if header.startswith("../") or not (ROOT / folder / header).exists()
    ]


@pytest.mark.parametrize("folder", ["optimized/cpu", "optimized/cuda"])
def test_a_new_op_rebuilds_no_other_kernel(folder):
    list_of_ops = r'#include "(assay/(ops|cpu|cuda|cuda_sim)|base/enqueue)\.hpp"'
    users = {path for path, text in sources_in(folder) if re.search(list_of_ops, text)}
    assert users and all(re.search(MAY_SEE_EVERY_OP, path) for path in users), users


def test_only_the_ops_own_files_know_them_or_their_tensors_by_name(tmp_path):
    listing = run(tmp_path, "list").stdout
    names = re.findall(r"^ +(\w+)\(Tensor", listing, re.MULTILINE)
    arguments = set(re.findall(r"Tensor\S* (\w+)", listing))
    structs = re.findall(r"\bX\((\w+)\)", (ROOT / "core/include/assay/ops.hpp").read_text())
    assert "softmax" in names and "Softmax" in structs
    assert {"self", "max_indices"} <= arguments
    spellings = [*names, *(arguments - COMMON_WORDS), r"\w*_backward"]
    mention = rf'"(?:{"|".join(spellings)})"|\b(?:{"|".join(structs)})\b'
    assert not [
        f"{path} names {name}"
        for folder in ENGINES
        for path, text in sources_in(folder)
        if not path.startswith(NAMES_OPS)
        for name in re.findall(mention, re.sub("//.*", "", text))
    ]
