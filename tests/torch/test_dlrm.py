import runpy

import pytest


@pytest.mark.parametrize("sparse", [False, True])
def test_the_example_trains_to_the_same_loss_as_pytorch(root, sparse):
    example = runpy.run_path(str(root / "examples/dlrm.py"))
    ours = example["train"](example["ASSAY"], sparse=sparse)
    theirs = example["train"](example["PYTORCH"], sparse=sparse)
    assert ours == pytest.approx(theirs, rel=1e-4)
    assert ours[-1] < ours[0] / 2


def test_the_example_runs_as_a_script(root, library, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["dlrm.py", "--library", str(library), "--steps", "2"])
    runpy.run_path(str(root / "examples/dlrm.py"), run_name="__main__")
    assert capsys.readouterr().out.split()[:3] == ["step", "assay", "PyTorch"]
