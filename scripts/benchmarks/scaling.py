"""Times whole processes on models of one size, and of ten times that size."""

import argparse
import json
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

# Each writes a model whose result `y` is the size that it was given.
Writer = Callable[[Path, int], Path]


def write_yaml(folder: Path, lines: list[str]) -> Path:
    path = folder / "model.yaml"
    path.write_text("inputs: {x: {type: 'float32[]', default: 0}}\n" + "\n".join(lines) + "\n")
    return path


def chain(folder: Path, nodes: int) -> Path:
    links = [f"  n{i}: n{i - 1} + 1" for i in range(1, nodes)]
    return write_yaml(folder, ["nodes:", "  n0: x", *links, f"  y: n{nodes - 1} + 1"])


def fan(folder: Path, nodes: int) -> Path:
    terms = [f"  n{i}: minimum(x + {i + 1}, 1)" for i in range(nodes)]
    names = ", ".join(f"n{i}" for i in range(nodes))
    return write_yaml(folder, ["nodes:", *terms, f"  y: add_n([{names}])"])


def graphdef_chain(folder: Path, nodes: int) -> Path:
    tensor = "attr { key: 'value' value { tensor { dtype: DT_FLOAT float_val: 1 } } }"
    dtype = "attr { key: 'T' value { type: DT_FLOAT } }"
    names = [*(f"n{i}" for i in range(nodes - 1)), "y"]
    lines = [f"node {{ name: 'n0' op: 'Const' {tensor} }}"]
    for before, name in zip(names, names[1:], strict=False):
        lines.append(f"node {{ name: '{name}' op: 'AddV2' input: ['{before}', 'n0'] {dtype} }}")
    path = folder / "model.pbtxt"
    path.write_text("\n".join(lines))
    return path


def weights(folder: Path, count: int) -> Path:
    slot = {"dtype": "F32", "shape": [count], "data_offsets": [0, 4 * count]}
    header = json.dumps({"w": slot}).encode().ljust(128)
    data = struct.pack("<f", 1) * count
    (folder / "w.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)
    return write_yaml(folder, ["constants: {w: {file: w.safetensors}}", "nodes: {y: sum(w + x)}"])


def measure(tsrun: Path, write: Writer, size: int, rounds: int) -> tuple[float, float]:
    """Gives the least time in seconds, and the peak memory in MB."""
    with tempfile.TemporaryDirectory() as name:
        model = write(Path(name), size)
        run = [str(tsrun), str(model), "--device", "cpu", "--format", "json"]
        command = ["/usr/bin/time", "--format", "%M", *run]
        times = []
        for _ in range(rounds):
            start = time.perf_counter()
            done = subprocess.run(command, capture_output=True, text=True, check=True)
            times.append(time.perf_counter() - start)
    if (result := json.loads(done.stdout)["y"]["data"]) != size:
        sys.exit(f"{write.__name__} of {size} gave {result}")
    return min(times), int(done.stderr) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path)
    parser.add_argument("--nodes", type=int, default=200_000, help="of the larger models")
    parser.add_argument("--rounds", type=int, default=2, help="the fastest counts")
    options = parser.parse_args()
    tenth = options.nodes // 10
    sizes = [(chain, tenth), (fan, tenth), (graphdef_chain, tenth), (weights, 1250 * tenth)]
    for write, size in sizes:
        small, large = (measure(options.tsrun, write, n, options.rounds) for n in (size, 10 * size))
        print(
            f"{write.__name__}: {size:,} take {small[0]:.3f} s and {small[1]:.0f} MB, "
            f"{10 * size:,} take {large[0]:.3f} s and {large[1]:.0f} MB: "
            f"{large[0] / small[0]:.1f} and {large[1] / small[1]:.1f} times as much",
            flush=True,
        )


if __name__ == "__main__":
    main()
