"""Times whole tsrun processes beside their peers, taking turns so that both see the same load."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
SMALLEST_MODEL = (
    '{"nodes": {"a": "[[1.0,2,3],[4,5,6]]", "b": "[[1.0,2],[3,4],[5,6]]", "c": "a @ b"}}'
)
# It uses the C++ library, as any C++ program does, so that the linker does not drop it.
EMPTY_PROGRAM = "#include <iostream>\nint main() {}\n"
FASHION_MNIST = {
    "train_images": "train-images-idx3-ubyte.gz",
    "train_labels": "train-labels-idx1-ubyte.gz",
    "test_images": "t10k-images-idx3-ubyte.gz",
    "test_labels": "t10k-labels-idx1-ubyte.gz",
}

Command = Sequence[str | Path]


def compare(title: str, commands: dict[str, Command], runs: int) -> None:
    """Prints each command's median time and last word of output, and the first's ratio to it."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    answers = {}
    for _ in range(runs):
        for name, command in commands.items():
            start = time.perf_counter()
            result = subprocess.run(command, stdout=subprocess.PIPE, check=True)
            times[name].append(time.perf_counter() - start)
            answers[name] = b"".join(result.stdout.split()[-1:]).decode()
    ours = statistics.median(next(iter(times.values())))
    print(f"{title} (median of {runs})")
    for name, measured in times.items():
        median = statistics.median(measured)
        print(f"  {name:28}{median * 1000:10.2f} ms   ratio {ours / median:5.2f}   {answers[name]}")


def start_up(tsrun: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.json").write_text(SMALLEST_MODEL)
        commands: dict[str, Command] = {"tsrun": [tsrun, folder / "model.json"]}
        peers = {
            "empty C++ program": (EMPTY_PROGRAM, folder / "empty"),
            "the same without libstdc++": ("int main() {}\n", folder / "bare"),
        }
        for title, (source, program) in peers.items():
            compiler: Command = ["g++", "-O2", "-x", "c++", "-", "-o", program]
            subprocess.run(compiler, input=source, text=True, check=True)
            commands[title] = [program]
        compare("The smallest model", commands, runs=1000)


def nearest_neighbor(tsrun: Path, data: Path, device: str) -> None:
    model = HERE.parent.parent / "models" / "nearest_neighbor.yaml"
    feeds = [f"--feed={name}=@{data / file}" for name, file in FASHION_MNIST.items()]
    files = [data / file for file in FASHION_MNIST.values()]
    commands: dict[str, Command] = {
        f"tsrun on {device}": [tsrun, model, "--device", device, *feeds],
        "NumPy": [sys.executable, HERE / "nearest_neighbor.py", *files],
    }
    compare("Nearest neighbour on Fashion-MNIST", commands, runs=5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path)
    parser.add_argument("--device", default="cpu", help="for the nearest-neighbour model")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    arguments = parser.parse_args()
    start_up(arguments.tsrun.resolve())
    nearest_neighbor(arguments.tsrun.resolve(), arguments.data, arguments.device)


if __name__ == "__main__":
    main()
