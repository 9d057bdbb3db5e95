"""Types at bash, zsh and fish on a terminal, presses Tab, and reads what the line has become."""

import os
import pty
import re
import select
import shlex
import signal
import tempfile
import unittest
from pathlib import Path

from support import BUILD, command_names, environment, options_of

SCRIPTS = shlex.quote(str(BUILD / "completions"))
FILES = ["net.yaml", "two words.yaml", "data/rows.csv", "data/with blank.npy", "log/a", "log.txt"]

TAB, TO_START = "\t", "\x01"
# Prints its arguments among separators that no prompt or echo contains.
REPORT = r"""sh -c 'printf "\036"; printf "%s\037" "$@"; printf "\036"' sh"""

# What is typed after `tsrun`, and the words that one Tab makes of it.
COMPLETED = {
    "conv": "convert",
    "help conv": "help convert",
    "--vers": "--version",
    "ne": "net.yaml",
    "tw": "'two words.yaml'",
    "run dat": "run data/",
    "batch net.yaml data/r": "batch net.yaml data/rows.csv",
    "net.yaml --random": "net.yaml --random-feeds",
    "--random": "--random-feeds",
    "run --random-feeds ne": "run --random-feeds net.yaml",
    "net.yaml --format j": "net.yaml --format json",
    "net.yaml --format=j": "net.yaml --format=json",
    "batch net.yaml --header y": "batch net.yaml --header yes",
    "net.yaml --restore data/r": "net.yaml --restore data/rows.csv",
    "net.yaml --restore=data/r": "net.yaml --restore=data/rows.csv",
    "diff net.yaml --repro lo": "diff net.yaml --repro log/",
    "net.yaml -i x=@dat": "net.yaml -i x=@data/",
    "net.yaml -i x=@data/r": "net.yaml -i x=@data/rows.csv",
    "net.yaml -i x=@data/w": "net.yaml -i 'x=@data/with blank.npy'",
    "net.yaml -i 'x=@data/w": "net.yaml -i 'x=@data/with blank.npy'",
    "net.yaml --feed=x=@data/r": "net.yaml --feed=x=@data/rows.csv",
    "net.yaml -i 'x=[1, 2]' --feed y=1 --form": "net.yaml -i 'x=[1, 2]' --feed y=1 --format",
    "train net.yaml --data data/r": "train net.yaml --data data/rows.csv",
    "train net.yaml --data x=@data/r": "train net.yaml --data x=@data/rows.csv",
    "net.yaml -d au": "net.yaml -d auto",
    "test -d cpu -d g": "test -d cpu -d gpu",
    "ops leaky": "ops leaky_relu",
    "ops mat_mu": "ops mat_mul",
}
# These stay as they are: a choice or an option of another command, and values that are no files.
LEFT_ALONE = ["batch --format te", "ops --epo", "eval ne", "net.yaml --seed ne", "devices ne"]


class Shell:
    """An interactive shell on a terminal of its own."""

    def __init__(self, command: list[str], setup: str, folder: Path) -> None:
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            os.chdir(folder)
            homes = dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"], folder / ".home")
            os.execvpe(command[0], command, environment(TERM="xterm", INPUTRC=os.devnull, **homes))
        self.enter(f"{setup}; {REPORT} tsrun")

    def enter(self, keys: str) -> list[str]:
        """Types a line that ends up calling REPORT, and gives the words after `tsrun`."""
        os.write(self.terminal, f"{keys}\r".encode())
        shown = ""
        while not (report := re.search("\x1e(.*)\x1e", shown)):
            if not select.select([self.terminal], [], [], 60)[0]:
                raise TimeoutError(f"after {keys!r} the shell shows {shown!r}")
            shown += os.read(self.terminal, 65536).decode(errors="replace")
        return report[1].split("\x1f")[1:-1]

    def complete(self, typed: str) -> list[str]:
        return self.enter(f"tsrun {typed}{TAB}{TO_START}{REPORT} ")

    def close(self) -> None:
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        os.close(self.terminal)


class BashTest(unittest.TestCase):
    command = ["bash", "--norc", "--noprofile"]
    setup = f"source {SCRIPTS}/tsrun"

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.addCleanup(folder.cleanup)
        for name in [*FILES, ".home/.keep"]:
            Path(folder.name, name).parent.mkdir(exist_ok=True)
            Path(folder.name, name).touch()
        self.shell = Shell(self.command, self.setup, Path(folder.name))
        self.addCleanup(self.shell.close)

    def check(self, typed: str, expected: str) -> None:
        with self.subTest(typed=typed):
            words = [word.rstrip("/") for word in self.shell.complete(typed)]
            self.assertEqual(words, [word.rstrip("/") for word in shlex.split(expected)])

    def test_words_are_completed(self) -> None:
        for typed, expected in COMPLETED.items():
            self.check(typed, expected)

    def test_nothing_wrong_is_offered(self) -> None:
        for typed in LEFT_ALONE:
            self.check(typed, typed)

    def test_the_devices_of_this_machine_are_offered(self) -> None:
        self.assertRegex(self.shell.complete("net.yaml -d opencl:")[-1], r"^opencl:\w")

    def test_every_long_option_is_offered(self) -> None:
        for command in command_names():
            options = options_of(command)
            self.assertIn("--help", options)
            for option in options:
                if sum(other.startswith(option[:-1]) for other in options) == 1:
                    self.check(f"{command} {option[:-1]}", f"{command} {option}")


class ZshTest(BashTest):
    command = ["zsh", "-f"]
    setup = f"bindkey -e; fpath=({SCRIPTS} $fpath); autoload compinit; compinit -u -D"


class FishTest(BashTest):
    command = ["fish", "--no-config"]
    setup = f"set -p fish_complete_path {SCRIPTS}"


if __name__ == "__main__":
    unittest.main()
