"""The time and memory of a whole process."""

import subprocess
import time
from dataclasses import dataclass

from processes import Command


@dataclass
class Usage:
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(command: Command) -> Usage:
    """A child of this process would count the parent's memory, so GNU time starts it."""
    start = time.perf_counter()
    timed: Command = ["/usr/bin/time", "--format", "%U %S %M", *command]
    report = subprocess.run(timed, stderr=subprocess.PIPE, check=True, text=True).stderr
    seconds = time.perf_counter() - start
    user, system, kibibytes = map(float, report.split()[-3:])
    return Usage(seconds, user + system, kibibytes * 1024 / 1e6)
