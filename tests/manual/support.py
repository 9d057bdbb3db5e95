"""What the tests of the manual, the schema and the completions share."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TSRUN_BUILD_DIR", SOURCE / "build")).resolve()
PAGES = [SOURCE / "README.md", SOURCE / "CONTRIBUTING.md", *sorted(SOURCE.glob("man/*.md"))]

FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    """A fenced block of Markdown, which starts at `offset` in its page."""

    language: str
    text: str
    offset: int


def blocks_in(markdown: str) -> Iterator[Block]:
    for fence in FENCE.finditer(markdown):
        yield Block(fence[2], fence[3], fence.start())


def tsrun(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([BUILD / "tsrun", *arguments], capture_output=True, text=True)


def command_names() -> list[str]:
    listing = tsrun("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def options_of(command: str) -> list[str]:
    """The names, short and long, that `--help` lists."""
    listing = tsrun(command, "--help").stdout.split("Examples:\n")[0]
    names = re.findall(r"^ +(-[-\w]+(?:, ?-[-\w]+)*)", listing, re.MULTILINE)
    return [name.strip() for group in names for name in group.split(",")]


def environment(**more: str | Path) -> dict[str, str]:
    """For a shell in which `tsrun` is the one under test."""
    path = f"{BUILD}:{os.environ['PATH']}"
    return {**os.environ, "PATH": path, **{name: str(value) for name, value in more.items()}}
