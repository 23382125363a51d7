"""Known-failure lists, and LibTorch's own faults."""

import pytest
from fuzz_support import faulty, fuzz, small
from support import run

STARTS_AT_ZERO = ["--kernel", faulty("amax-starts-at-zero"), *small(600), "--known", "known.toml"]
ENTRY = '[[known]]\nkernel = "*:amax-starts-at-zero"\nop = "amax"\nreason = "To be fixed."\n'


def write_list(folder, text):
    (folder / "known.toml").write_text(text)


def test_an_entry_accepts_what_it_describes(tmp_path):
    write_list(tmp_path, ENTRY + 'kind = ["value", "nan"]\n')
    (use,) = fuzz(tmp_path, *STARTS_AT_ZERO)["known"]
    assert (use["source"], use["stale"]) == ("known.toml:1", False)
    assert use["matched"] > 10


@pytest.mark.parametrize(
    "narrowing",
    [
        'kind = "crash"',
        'kind = ["value", "nan"]\ndtype = "f16"',
        'kind = ["value", "nan"]\nwhen = "length > 4"',
        'kind = ["value", "nan"]\nwhen = ["not keepdim", "self.misaligned"]',
    ],
)
def test_an_entry_hides_nothing_else(tmp_path, narrowing):
    write_list(tmp_path, ENTRY + narrowing)
    assert fuzz(tmp_path, *STARTS_AT_ZERO, status=1)["failures"]


def test_an_entry_that_no_longer_fails_is_flagged(tmp_path):
    write_list(tmp_path, ENTRY.replace("*:amax-starts-at-zero", "cpu") + 'kind = "value"')
    result = fuzz(tmp_path, "--kernel", "cpu", "--op", "amax", *small(50), "--known", "known.toml")
    assert [use["stale"] for use in result["known"]] == [True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ENTRY, "known.toml:1: the entry needs 'kind'"),
        (ENTRY + 'kind = "valu"', "Did you mean 'value'?"),
        (ENTRY + 'kind = "nan"\nwehn = "last_dim"', "unknown key 'wehn'"),
        (ENTRY + 'kind = "nan"\nwhen = "lenght > 3"', "Did you mean 'length'?"),
        (ENTRY + 'kind = "nan"\nwhen = "length => 3"', "should be like"),
        (ENTRY + "kind = nan nan", "known.toml:5"),
        ('version = "1"', "without quotes"),
        ("version = 2", "upgrade assay"),
    ],
)
def test_a_bad_list_is_refused(tmp_path, text, message):
    write_list(tmp_path, text)
    assert message in run(tmp_path, "fuzz", *STARTS_AT_ZERO, status=2).stderr


def test_an_entry_for_a_misspelt_kernel_is_pointed_out(tmp_path):
    write_list(tmp_path, ENTRY.replace("*:amax", "*:Amax") + 'kind = "value"')
    (note,) = fuzz(tmp_path, *STARTS_AT_ZERO, status=1)["notes"]
    assert "known.toml:1 is for the kernel '*:Amax-starts-at-zero'" in note


@pytest.mark.parametrize(
    ("flags", "kind", "need"),
    [
        (["--op", "log_softmax", "--dtype", "bf16"], "value", "in bf16, and not in f32"),
        (["--op", "embedding_bag", "--dtype", "f16"], "value", "only with mode=1"),
        (["--op", "embedding_bag_backward", "--dtype", "bf16"], "value", "in bf16, and not in f32"),
        (
            ["--op", "embedding_bag", "--dtype", "f64", "--invalid"],
            "value",
            "only with include_last_offset=true",
        ),
    ],
)
def test_libtorchs_faults_are_found_unaided(tmp_path, flags, kind, need):
    result = fuzz(
        tmp_path, "--kernel", "libtorch", "--known", "none", *small(400), *flags, status=1
    )
    assert any(f["kind"] == kind and need in f["needs"] for f in result["failures"])
    if "--invalid" in flags:
        assert any(
            f["kind"] == "crash" and "offsets=i64[0]" in f["case"] for f in result["failures"]
        )


@pytest.mark.parametrize("flags", [small(400), [*small(60), "--invalid"]])
def test_libtorch_passes_with_the_shipped_list(tmp_path, flags):
    assert any(use["matched"] for use in fuzz(tmp_path, "--kernel", "libtorch", *flags)["known"])


def test_an_entry_counts_however_many_others_cover_the_case(tmp_path):
    entry = '[[known]]\nkernel = "libtorch"\nop = "log_softmax"\nkind = "{}"\nreason = "{}"\n'
    entries = [entry.format("hang", number) for number in range(40)]
    (tmp_path / "known.toml").write_text("".join([*entries, entry.format("value", "the last")]))
    case = "log_softmax self=bf16[2]:[0,-6] dim=0"
    flags = ["--kernel", "libtorch", "--known", "none", "--known", "known.toml"]
    assert "known failure (value): the last" in run(tmp_path, "replay", case, *flags).stdout


def test_a_name_with_very_many_parts_is_refused(tmp_path):
    (tmp_path / "known.toml").write_text("[" + "a." * 200_000 + "a]\n")
    done = run(tmp_path, "fuzz", "--known", "known.toml", status=2)
    assert "1000 dotted parts" in done.stderr
