"""Times training in tsrun and in PyTorch, taking turns, and watches tsrun's memory."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from processes import FASHION_MNIST, HERE, Command

MODELS = HERE.parent.parent / "models"
EPOCHS = 3
TURNS = 3


def output_of(command: Command) -> list[str]:
    return subprocess.run(
        command, stdout=subprocess.PIPE, check=True, text=True
    ).stdout.splitlines()


def compare(title: str, ours: Command, peer: Command | None, unit: str, per_second: float) -> None:
    """Each process's first epoch is its warm-up."""
    times: dict[str, list[float]] = {"tsrun": []}
    for _ in range(TURNS):
        lines = output_of([*ours, "--epochs", str(EPOCHS), "--format", "json"])
        times["tsrun"] += [json.loads(line)["seconds"] for line in lines[1:]]
        if peer:
            times.setdefault("PyTorch", []).extend(map(float, output_of(peer)[1:]))
    print(f"{title} (median of {TURNS * (EPOCHS - 1)} epochs)")
    for name, measured in times.items():
        median = statistics.median(measured)
        speed = median / statistics.median(times["tsrun"])
        print(
            f"  {name:10}{median * per_second:10.2f} {unit}   tsrun is {speed:5.2f} times as fast"
        )


def peak_memory(command: Command) -> float:
    """In MiB."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--device", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--peers", nargs="*", choices=["torch"], default=["torch"])
    arguments = parser.parse_args()
    train: Command = [arguments.tsrun, "train", "--device", arguments.device]

    def peer(model: str, *files: Path) -> Command | None:
        script: Command = [sys.executable, HERE / "torch_training.py"]
        return [*script, model, str(EPOCHS), *files, arguments.device] if arguments.peers else None

    images, labels = (arguments.data / FASHION_MNIST[f"train_{x}"] for x in ("images", "labels"))
    data = [f"--data=images=@{images}", f"--data=labels=@{labels}", "--batch-size=128"]
    mlp: Command = [*train, MODELS / "fashion_mlp.yaml", *data]
    compare("An epoch of the MLP", mlp, peer("mlp", images, labels), "ms", 1e3)
    cnn: Command = [*train, MODELS / "fashion_cnn.yaml", *data, "--feed=rate=0.3"]
    compare("An epoch of the CNN", cnn, peer("cnn", images, labels), "s", 1)

    if arguments.device == "gpu":
        return

    with tempfile.TemporaryDirectory() as name:
        xs, ys, count = Path(name) / "x.npy", Path(name) / "y.npy", 20_000
        x = np.random.default_rng(0).uniform(-1, 1, count).astype(np.float32)
        np.save(xs, x)
        np.save(ys, 2 * x + 1)
        data = [f"--data=x=@{xs}", f"--data=y=@{ys}", "--batch-size=1"]
        line: Command = [*train, MODELS / "linear_regression.yaml", *data]
        title = "A linear-regression step on one sample"
        compare(title, line, peer("line", xs, ys), "us", 1e6 / count)

    print("Peak memory of tsrun for the MLP")
    for epochs in (1, 10):
        print(f"  {epochs:2} epochs {peak_memory([*mlp, '--epochs', str(epochs)]):10.1f} MiB")


if __name__ == "__main__":
    main()
