"""Times `batch` and `train` on one single-threaded rank and on several, as whole jobs."""

import argparse
import filecmp
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Three large products for each row, and little to read or write.
MODEL = """
inputs:
  x: float32[N, 8]
  label: int32[N]
variables:
  w1: he_normal([8, 1024])
  w2: he_normal([1024, 1024])
  w3: he_normal([1024, 1024])
  w4: he_normal([1024, 1024])
  w5: he_normal([1024, 4])
nodes:
  logits: relu(relu(relu(relu(x @ w1) @ w2) @ w3) @ w4) @ w5
  loss: mean(sparse_softmax_cross_entropy(labels=label, logits=logits))
  step: minimize(loss, learning_rate=0.001)
outputs: [logits]
"""
BATCH_SIZE = 2048


def write_rows(path: Path, rows: int) -> None:
    draw = random.Random(0)
    with path.open("w") as file:
        file.write(",".join(f"x[{i}]" for i in range(8)) + ",label\n")
        for _ in range(rows):
            cells = [draw.gauss(0, 1) for _ in range(8)]
            label = 2 * (cells[0] > 0) + (cells[1] > 0)
            file.write(",".join(f"{cell:.4f}" for cell in cells) + f",{label}\n")


def seconds_for(program: Path, ranks: int, arguments: str, folder: Path) -> float:
    # Without `--mca pml ob1`, Open MPI spends its start looking for fast networks.
    launcher = ["mpirun", "--mca", "pml", "ob1", "--oversubscribe", "-n", str(ranks)]
    if os.geteuid() == 0:
        launcher.append("--allow-run-as-root")
    command = [*launcher, str(program), *arguments.split(), "--threads", "1", "--device", "cpu"]
    start = time.perf_counter()
    subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True
    )
    return time.perf_counter() - start


def check_agreement(folder: Path, ranks: int) -> None:
    if not filecmp.cmp(folder / "batch1", folder / f"batch{ranks}", shallow=False):
        sys.exit("batch wrote other bytes on several ranks")
    one, several = (json.loads((folder / f"train{n}").read_text())["loss"] for n in (1, ranks))
    if not math.isclose(one, several, rel_tol=1e-4):
        sys.exit(f"train ended with the loss {one} on one rank, and {several} on several")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rows", type=int, default=147456, help="train takes half of them")
    parser.add_argument("--rounds", type=int, default=2, help="the fastest counts")
    options = parser.parse_args()
    program = options.tsrun.resolve().with_name("tsrun-mpi")
    steps = max(options.rows // 2 // BATCH_SIZE, 1)
    jobs = {
        "batch": (options.rows, "batch model.yaml rows.csv -o"),
        "train": (
            min(steps * BATCH_SIZE, options.rows),
            "train model.yaml --data x=@rows.csv:!label --data label=@rows.csv "
            f"--batch-size {BATCH_SIZE} --max-steps {steps} --metrics",
        ),
    }
    counts = 1, options.ranks
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.yaml").write_text(MODEL)
        write_rows(folder / "rows.csv", options.rows)
        for job, (rows, arguments) in jobs.items():
            rounds = [
                [seconds_for(program, n, f"{arguments} {job}{n}", folder) for n in counts]
                for _ in range(options.rounds)
            ]
            one, several = map(min, zip(*rounds, strict=True))
            print(
                f"{job}: {rows / one:.0f} rows/s on 1 rank ({one:.2f} s), "
                f"{rows / several:.0f} on {options.ranks} ({several:.2f} s): "
                f"{one / several:.2f} times",
                flush=True,
            )
        check_agreement(folder, options.ranks)


if __name__ == "__main__":
    main()
