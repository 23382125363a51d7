import re
import subprocess
from functools import cache

from support import ASSAY

COMMANDS = [
    "check",
    "fuzz",
    "replay",
    "bench",
    "gate",
    "grade",
    "report",
    "list",
    "init",
    "completion",
]


@cache
def help_of(*command):
    done = subprocess.run([ASSAY, *command, "--help"], capture_output=True, text=True, check=True)
    return done.stdout


def flags_of(command):
    return set(re.findall(r"^ {4,8}(--[\w-]+)", help_of(command), re.MULTILINE))


def kernel_table(name, spec, *lines):
    return "\n".join([f"[kernels.{name}]", f'kernel = "{spec}"', *lines, ""])


def commit_all(folder):
    """Makes a repository if need be, and commits every file to the branch main."""
    git = "git -c user.name=test -c user.email=test@example.invalid"
    script = f"git init -qb main && git add . && {git} commit -qm next && git rev-parse HEAD"
    return subprocess.check_output(script, shell=True, cwd=folder, text=True).strip()
