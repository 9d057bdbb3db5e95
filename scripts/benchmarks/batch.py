"""Times `tsrun batch` beside pandas and ONNX Runtime, as whole processes that take turns."""

import argparse
import itertools
import json
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from processes import HERE, Command
from usage import Usage, measure

MILLION = 1_000_000


def write_model(path: Path) -> None:
    """A 4-64-3 perceptron with a softmax."""
    random = np.random.default_rng(0)
    shapes = {"w1": (4, 64), "b1": (64,), "w2": (64, 3), "b2": (3,)}
    weights = [
        numpy_helper.from_array(random.normal(0, 0.25, shape).astype(np.float32), name)
        for name, shape in shapes.items()
    ]
    nodes = [
        helper.make_node("Gemm", ["x", "w1", "b1"], ["sums"]),
        helper.make_node("Relu", ["sums"], ["hidden"]),
        helper.make_node("Gemm", ["hidden", "w2", "b2"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["probs"]),
    ]
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["N", 4])
    probs = helper.make_tensor_value_info("probs", onnx.TensorProto.FLOAT, ["N", 3])
    graph = helper.make_graph(nodes, "mlp", [x], [probs], weights)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)


def write_rows(path: Path, millions: int) -> None:
    values = np.random.default_rng(1).normal(size=(MILLION, 4))
    text = "".join(f"{a:.6f},{b:.6f},{c:.6f},{d:.6f}\n" for a, b, c, d in values.tolist())
    with path.open("w") as file:
        file.write("a,b,c,d\n")
        file.writelines(itertools.repeat(text, millions))


def check_agreement(ours: Path, theirs: Path, rows: int) -> None:
    """Counts all the lines, and compares every tenth."""
    with ours.open() as first, theirs.open() as second:
        count, worst = 0, 0.0
        for count, lines in enumerate(zip(first, second, strict=True), start=1):
            if count % 10 == 0:
                got, want = (json.loads(line)["probs"] for line in lines)
                worst = max(worst, *(abs(a - b) for a, b in zip(got, want, strict=True)))
    if count != rows or not worst < 1e-5:
        sys.exit(f"The outputs disagree: {count} lines, and a difference of {worst}")
    print(f"  the outputs agree within {worst:.1e}")


def compare(tsrun: Path, folder: Path, millions: int, runs: int) -> None:
    model, rows = folder / "mlp.onnx", folder / "rows.csv"
    ours, theirs = folder / "ours.jsonl", folder / "theirs.jsonl"
    write_rows(rows, millions)
    commands: dict[str, Command] = {
        "tsrun": [tsrun, "batch", model, rows, "-o", ours],
        "pandas and ONNX Runtime": [sys.executable, HERE / "batch_peer.py", model, rows, theirs],
    }
    usages: dict[str, list[Usage]] = {name: [] for name in commands}
    for _ in range(runs):
        ours.unlink(missing_ok=True)
        theirs.unlink(missing_ok=True)
        for name, command in commands.items():
            usages[name].append(measure(command))

    print(f"{millions * MILLION:,} rows of CSV through a 4-64-3 MLP (median of {runs})")
    base = statistics.median(usage.seconds for usage in usages["tsrun"])
    for name, measured in usages.items():
        seconds = statistics.median(usage.seconds for usage in measured)
        cpu_seconds = statistics.median(usage.cpu_seconds for usage in measured)
        megabytes = max(usage.megabytes for usage in measured)
        print(
            f"  {name:25}{seconds:7.2f} s {cpu_seconds:7.2f} s of CPU {megabytes:7.1f} MB"
            f"   tsrun is {seconds / base:5.2f} times as fast"
        )
    check_agreement(ours, theirs, millions * MILLION)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path)
    parser.add_argument("--millions", type=int, nargs="+", default=[1, 10], help="of rows")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        write_model(Path(name) / "mlp.onnx")
        for millions in arguments.millions:
            compare(arguments.tsrun, Path(name), millions, runs=5 if millions == 1 else 3)


if __name__ == "__main__":
    main()
