"""The time and memory of a whole process."""

import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from processes import Command


@dataclass
class Setup:
    tsrun: Path
    folder: Path
    threads: int
    rounds: int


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


def race(ours: Command, theirs: Command, rounds: int) -> tuple[str, float]:
    """They take turns. Gives each one's median time and most memory, and the ratio of the times."""
    turns = [(measure(ours), measure(theirs)) for _ in range(rounds)]
    seconds = [statistics.median(turn[i].seconds for turn in turns) for i in (0, 1)]
    megabytes = [max(turn[i].megabytes for turn in turns) for i in (0, 1)]
    cells = "".join(f"{seconds[i]:9.2f} s {megabytes[i]:5.0f} MB" for i in (0, 1))
    return cells, seconds[1] / seconds[0]
