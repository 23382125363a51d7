"""Runs `assay bench` and `assay gate` on tiny rows. No test here asserts on a measured time."""

from support import BUILD, wait_until

SUBJECTS = BUILD / "lib/libbench_subjects.so"
OLD_SUBJECTS = BUILD / "lib/libbench_subjects_old.so"

NARROW = "sum self=f32[4,8]:normal(1,0,1) dim=[-1]"
WIDE = "sum self=f32[4,200]:normal(1,0,1) dim=[-1]"


def subject(name, library=SUBJECTS):
    return f"plugin:{library}:{name}"


def kernel_flags(*names):
    return [word for name in names for word in ("--kernel", subject(name))]


def write_suite(folder, *cases):
    (folder / "suite.txt").write_text("".join(f"{case}\n" for case in cases))
    return ["--suite", "suite.txt"]


def process_named_in(file):
    wait_until(lambda: file.exists() and file.read_text().endswith("\n"))
    return int(file.read_text())
