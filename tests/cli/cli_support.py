import re
import subprocess
from functools import cache

from support import ASSAY

COMMANDS = ["check", "fuzz", "replay", "bench", "gate", "report", "list", "init", "completion"]


@cache
def help_of(*command):
    done = subprocess.run([ASSAY, *command, "--help"], capture_output=True, text=True, check=True)
    return done.stdout


def flags_of(command):
    return set(re.findall(r"^ {4,8}(--[\w-]+)", help_of(command), re.MULTILINE))
