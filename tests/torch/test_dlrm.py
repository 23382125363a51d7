import runpy


def test_the_example_agrees_with_pytorch_in_inference_and_after_training(root, monkeypatch, capsys):
    sizes = ["--rows", "50", "--width", "8", "--batch", "16", "--steps", "5"]
    monkeypatch.setattr("sys.argv", ["dlrm.py", *sizes])
    runpy.run_path(str(root / "examples/dlrm.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()[1:]
    differences = {" ".join(line.split()[:-3]): float(line.split()[-1]) for line in lines}
    assert differences["inference assay"] < 1e-5
    assert 0 < differences["inference assay, 8 bits"] < 1e-2
    assert differences["its tables assay"] < 1e-5
    assert differences["training assay"] < 1e-5
