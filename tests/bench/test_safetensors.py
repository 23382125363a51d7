import json
import struct

import pytest
from bench_support import kernel_flags, write_suite
from support import report_in, run

CASE = "sum self=f32[2,2]:file(my data.safetensors,layer.0/logits) dim=[-1]"
ENTRY = {"dtype": "F32", "shape": [2, 2], "data_offsets": [4, 20]}
ELEMENTS = struct.pack("<5f", -1, 1.5, 2.5, 300, 4000)


def packed(entry=ENTRY, key="layer.0/logits", elements=ELEMENTS):
    header = json.dumps({"__metadata__": {"format": "pt"}, key: entry}).encode()
    return struct.pack("<Q", len(header)) + header + elements


def tensors_in(path):
    """Each tensor's dtype, shape and bytes."""
    contents = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", contents)[0]
    header = json.loads(contents[8:start])
    assert start % 8 == 0
    assert "case" in header.pop("__metadata__")
    return {
        key: (entry["dtype"], entry["shape"], contents[start:][slice(*entry["data_offsets"])])
        for key, entry in header.items()
    }


def test_a_file_fills_any_layout_and_steps_apply_on_top(tmp_path):
    (tmp_path / "my data.safetensors").write_bytes(packed())
    case = CASE.replace("[2,2]", "[2,2]s[1,3]+4").replace(") dim", "):put(0,7) dim")
    run(tmp_path, "replay", case, "--export", "copy.safetensors")
    assert tensors_in(tmp_path / "copy.safetensors") == {
        "self": ("F32", [2, 2], struct.pack("<4f", 7, 2.5, 300, 4000))
    }


def test_a_file_can_be_benchmarked(tmp_path):
    (tmp_path / "my data.safetensors").write_bytes(packed())
    run(tmp_path, "bench", *write_suite(tmp_path, CASE))
    assert report_in(tmp_path)["bench"]["rows"][0]["case"] == CASE


def test_a_failing_case_from_a_file_is_shrunk_to_literals(tmp_path):
    (tmp_path / "my data.safetensors").write_bytes(packed())
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/captured.case").write_text(CASE)
    run(tmp_path, "fuzz", *kernel_flags("wrong"), "--corpus", "corpus", "--cases", "1", status=1)
    failure = report_in(tmp_path)["fuzz"]["failures"][0]
    assert failure["original_case"] == CASE
    assert "file(" not in failure["case"]


def test_an_export_reads_back_the_same(tmp_path):
    case = (
        "group_index_select_dim0 input_group=bf16[3,1]:normal(1,0,1) input_group=bool[2]:[1,0] "
        "indices_group=i64[2]:[2,0] indices_group=i32[0]"
    )
    printed = run(tmp_path, "replay", case, "--export", "first.safetensors").stdout
    [stored] = [line for line in printed.splitlines() if "file(first.safetensors," in line]
    run(tmp_path, "replay", stored, "--export", "second.safetensors")
    tensors = tensors_in(tmp_path / "first.safetensors")
    assert tensors == tensors_in(tmp_path / "second.safetensors")
    assert tensors["indices_group[0]"] == ("I64", [2], struct.pack("<2q", 2, 0))
    assert tensors["input_group[1]"] == ("BOOL", [2], b"\1\0")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "cannot be read"),
        (b"", "cut short"),
        (b"PK\3\4 a zip file, as torch.save writes", "not a .safetensors file"),
        (packed()[:20], "cut short inside its header"),
        (packed()[:-3], "ends 3 bytes past"),
        (struct.pack("<Q", 4) + b"[1,2", "not a JSON object"),
        (packed(key="layer.1/logits"), "layer.1/logits"),
        (packed(ENTRY | {"dtype": "F16"}), "is F16 [2,2], but the case says f32[2,2]"),
        (packed(ENTRY | {"shape": [4]}), "is F32 [4]"),
        (packed(ENTRY | {"shape": "2x2"}), "lacks a valid"),
        (packed(ENTRY | {"data_offsets": [0, 20]}), "needs 16 bytes"),
        (packed(ENTRY | {"data_offsets": [-17, -1]}), "cut short"),
        (packed(7), "lacks a valid"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_named_with_its_fault(tmp_path, contents, message):
    if contents is not None:
        (tmp_path / "my data.safetensors").write_bytes(contents)
    error = run(tmp_path, "replay", CASE, status=2).stderr
    assert "my data.safetensors" in error
    assert message in error


def test_an_export_that_cannot_be_written_is_an_error(tmp_path):
    flags = ["sum self=f32[2]", "--export", "missing/a.safetensors"]
    assert "cannot write missing/a" in run(tmp_path, "replay", *flags, status=2).stderr


def test_a_suite_finds_its_files_from_any_folder(tmp_path):
    (tmp_path / "suite").mkdir()
    (tmp_path / "suite/a,b (1).safetensors").write_bytes(packed())
    suite = write_suite(tmp_path / "suite", CASE.replace("my data", "a,b (1)"))
    run(tmp_path / "suite", "bench", *suite)
    run(tmp_path, "bench", "--suite", "suite/suite.txt")
    inside, outside = (
        report_in(each)["bench"]["rows"][0] for each in (tmp_path / "suite", tmp_path)
    )
    assert inside["workload"] == outside["workload"]
    run(tmp_path, "replay", outside["case"])


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.pt"])
def test_another_format_gets_a_hint(tmp_path, name):
    (tmp_path / name).write_bytes(b"\x93NUMPY and so on")
    error = run(tmp_path, "replay", f"sum self=f32[2]:file({name},x)", status=2).stderr
    assert "safetensors.torch.save_file" in error


def test_an_odd_share_is_accepted_with_a_warning(tmp_path):
    done = run(tmp_path, "replay", "sum self=f32[2]:sprinkle(1,7,3)", "--kernel", "reference")
    assert "[3, 3]" in done.stdout
    assert "A share runs from 0 to 1" in done.stderr
