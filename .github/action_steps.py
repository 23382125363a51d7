"""The steps of action.yml. They get its inputs as environment variables."""

import hashlib
import os
import platform
import shlex
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
COMMANDS = ("check", "gate", "fuzz", "bench")
LONGEST_SUMMARY = 1_000_000  # GitHub drops one of over 1 MiB.


def append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(text)


def set_output(name: str, value: object) -> None:
    append("GITHUB_OUTPUT", f"{name}={value}\n")


def command_line() -> list[str]:
    command = os.environ["COMMAND"]
    if command not in COMMANDS:
        sys.exit(f"assay: 'command' cannot be {command!r}. Choose from: {', '.join(COMMANDS)}.")
    try:
        words = shlex.split(os.environ["ARGUMENTS"].replace("\\\n", ""))
    except ValueError as error:
        sys.exit(f"assay: cannot read 'arguments': {error}.")
    if has_flag(words, "--out"):
        sys.exit("assay: remove --out from 'arguments'. The output 'reports' names the folder.")
    return [command, *words]


def has_flag(words: list[str], flag: str) -> bool:
    return any(word.partition("=")[0] == flag for word in words)


def source_digest() -> str:
    """An action's checkout has no commit to go by, and the name of its branch or tag can move."""
    digest = hashlib.sha256()
    for folder, folders, files in os.walk(SOURCE):
        folders[:] = sorted(set(folders) - {".git", "build", "__pycache__"})
        for file in (Path(folder, name) for name in sorted(files)):
            digest.update(bytes(file.relative_to(SOURCE)) + b"\0" + file.read_bytes())
    return digest.hexdigest()


def prepare() -> None:
    command_line()  # A mistake in it should not wait for the build.
    temporary = Path(os.environ["RUNNER_TEMP"])
    cache = os.environ.get("ASSAY_CACHE_DIR") or temporary / "assay-cache"
    append("GITHUB_ENV", f"ASSAY_CACHE_DIR={cache}\n")
    key = f"assay-wheel-{platform.machine()}-{source_digest()}"
    set_output("cache", cache)
    set_output("wheel-key", key)
    set_output("wheels", temporary / key)
    set_output("reports", tempfile.mkdtemp(prefix="assay-out-", dir=temporary))


def pip(*words: str | Path, **variables: str) -> None:
    done = subprocess.run([sys.executable, "-m", "pip", *words], env=os.environ | variables)
    if done.returncode != 0:
        sys.exit(done.returncode)


def install() -> None:
    package = os.environ["PACKAGE"]
    if not package:
        wheels = Path(os.environ["WHEELS"])
        if not any(wheels.glob("*.whl")):
            # The compilers take gigabytes, which must stay out of the folder that is cached.
            tools = f"{os.environ['RUNNER_TEMP']}/assay-tools"
            pip("wheel", "--no-deps", "--wheel-dir", wheels, SOURCE, ASSAY_CACHE_DIR=tools)
        package = str(next(wheels.glob("*.whl")))
    pip("install", "--", package)
    # The digests of these files change with the program and the libraries that the cache holds.
    record = metadata.distribution("assay-kernels").read_text("RECORD") or ""
    native = [line for line in record.splitlines() if line.startswith("assay/_native/")]
    set_output("cache-key", "assay-cache-" + hashlib.sha256("".join(native).encode()).hexdigest())


def commit_of(base: str) -> str:
    """actions/checkout fetches one commit by default, so the base may have to be fetched."""

    def find(name: str) -> str:
        words = ["git", "rev-parse", "-q", "--verify", "--end-of-options", name + "^{commit}"]
        return subprocess.run(words, stdout=subprocess.PIPE, text=True).stdout.strip()

    if commit := find(base):
        return commit
    if subprocess.run(["git", "fetch", "--depth=1", "--", "origin", base]).returncode != 0:
        sys.exit(f"assay: cannot fetch the base {base!r}. Give actions/checkout `fetch-depth: 0`.")
    return find("FETCH_HEAD")


def run() -> None:
    words = command_line()
    try:
        os.chdir(os.environ["FOLDER"])
    except OSError as error:
        sys.exit(f"assay: cannot use the 'working-directory' {error.filename!r}: {error.strerror}.")
    base = os.environ["BASE"]
    # The first push of a branch has zeros for the commit before it.
    if words[0] == "gate" and base.strip("0") and not has_flag(words, "--baseline"):
        words += ["--baseline", f"git:{commit_of(base)}"]
    words += ["--out", os.environ["REPORTS"]]
    os.execv(sys.executable, [sys.executable, "-m", "assay", *words])


def summarise() -> None:
    report = Path(os.environ["REPORTS"], "report.md")
    text = report.read_bytes() if report.exists() else b"assay wrote no report. See the log.\n"
    if len(text) > LONGEST_SUMMARY:
        text = text[:LONGEST_SUMMARY] + b"\n\nThe rest is in the uploaded report.\n"
    append("GITHUB_STEP_SUMMARY", text.decode(errors="ignore"))


if __name__ == "__main__":
    {step.__name__: step for step in (prepare, install, run, summarise)}[sys.argv[1]]()
