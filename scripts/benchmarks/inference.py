"""Times tsrun beside ONNX Runtime, PyTorch and JAX on the CPU, and checks every result."""

import argparse
import json
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import workloads
from processes import HERE, Command
from usage import Usage, measure

PEERS = ("onnxruntime", "torch", "jax")
SENTENCE_BATCHES = {"minilm_b1": 1, "minilm_b8": 8}
# These read their feeds once and write their result once, so memory sets their pace.
STREAMING = ("chain", "map_reduce", "reduce_cols", "softmax", "layernorm_gelu", "transpose_add")

Times = dict[str, float]  # Milliseconds, by program.


def output_of(command: Command) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}failed: {' '.join(map(str, command))}")
    return result.stdout


@dataclass
class Bench:
    tsrun: Path
    folder: Path
    threads: int
    rounds: int

    def on_cpu(self, command: str, *arguments: str | Path) -> Command:
        return [self.tsrun, command, *arguments, "--device=cpu", f"--threads={self.threads}"]

    def files(self, name: str) -> tuple[Path, Path]:
        return self.folder / f"{name}.onnx", self.folder / f"{name}.feeds.npz"

    def times(self, name: str, peers: list[str]) -> Times:
        """The programs take turns. A peer checks its own result before it is timed."""
        output_of(self.on_cpu("test", self.folder / f"{name}.test.json"))
        model, feeds = self.files(name)
        commands = {"tsrun": self.on_cpu("bench", model, "--feeds", feeds, "--format=json")}
        for peer in peers:
            options = [f"--peer={peer}", f"--threads={self.threads}", f"--only={name}"]
            commands[peer] = [sys.executable, HERE / "peers.py", self.folder, *options]
        medians: dict[str, list[float]] = {program: [] for program in commands}
        for _ in range(self.rounds):
            for program, command in commands.items():
                medians[program].append(json.loads(output_of(command))["median_ms"])
        return {program: statistics.median(each) for program, each in medians.items()}


def write_minilm(folder: Path, name: str, seed: int) -> None:
    from huggingface_hub import hf_hub_download

    model = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    shutil.copyfile(model, folder / f"{name}.onnx")  # A test may not follow a link out.
    shape = (SENTENCE_BATCHES[name], 128)
    random = np.random.default_rng(seed)
    lengths = random.integers(64, 129, (shape[0], 1))
    feeds = {
        "input_ids": random.integers(0, 30522, shape),
        "attention_mask": (np.arange(shape[1]) < lengths).astype(np.int64),
        "token_type_ids": np.zeros(shape, np.int64),
    }
    np.savez(folder / f"{name}.feeds.npz", allow_pickle=False, **feeds)
    workloads.write_test(folder, name, feeds, rtol=1e-4, atol=1e-4)


def print_row(name: str, times: Times) -> None:
    cells = [f"{times['tsrun']:10.4g}"]
    cells += [f"{ms:10.4g} {ms / times['tsrun']:6.2f}x" for ms in list(times.values())[1:]]
    print(f"{name:15}{''.join(cells)}", flush=True)


def print_summary(table: dict[str, Times], peers: list[str]) -> None:
    for peer in peers:
        ratios = {name: times[peer] / times["tsrun"] for name, times in table.items()}
        mean = statistics.geometric_mean(ratios.values())
        ahead = ", ".join(f"{name} ({ratio:.2f})" for name, ratio in ratios.items() if ratio < 1)
        print(f"{peer}: geometric mean {mean:.2f}; ahead on {ahead or 'none'}")


def product_flops(model: Path) -> float:
    """Of the matrix products and convolutions, done in the plain way."""
    graph = onnx.shape_inference.infer_shapes(onnx.load(model)).graph
    shapes = {weight.name: list(weight.dims) for weight in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        shapes[value.name] = [size.dim_value for size in value.type.tensor_type.shape.dim]
    total = 0.0
    for node in graph.node:
        if node.op_type in ("Conv", "Gemm", "MatMul"):
            left, right = shapes[node.input[0]], shapes[node.input[1]]
            depth = math.prod(right[1:]) if node.op_type == "Conv" else left[-1]
            total += 2 * depth * math.prod(shapes[node.output[0]])
    return total


def print_limits(bench: Bench, table: dict[str, Times]) -> None:
    program = bench.folder / "limits"
    flags = ["-std=c++20", "-O2", "-march=native", "-ffp-contract=fast", "-pthread"]
    output_of(["g++", *flags, HERE / "limits.cpp", "-o", program])
    print("\nBeside the machine's limits")
    for name, times in table.items():
        model, feeds = bench.files(name)
        written = (bench.folder / f"{name}.expect.out.npy").stat().st_size
        size, flops = feeds.stat().st_size + written, product_flops(model)
        if name not in STREAMING and flops < 1e8:
            continue
        peak, read, copy = map(float, output_of([program, str(bench.threads), str(size)]).split())
        amount, limit, unit = flops, peak, "GFLOP/s"
        if name in STREAMING:
            amount, limit, unit = size, copy if written > size / 10 else read, "GB/s"
        rate = amount / times["tsrun"] / 1e6
        print(f"{name:15}{rate:7.1f} of {limit:6.1f} {unit:8}{rate / limit:5.0%}", flush=True)


def print_first_result(bench: Bench, name: str) -> None:
    model, feeds = bench.files(name)
    ours, theirs = bench.folder / "ours.npy", bench.folder / "theirs.npy"
    peer: Command = [sys.executable, HERE / "first_result.py", model, feeds, theirs]
    commands: dict[str, Command] = {
        "tsrun": bench.on_cpu("run", model, "--feeds", feeds, "-o", ours),
        "onnxruntime": [*peer, str(bench.threads)],
    }
    usages: dict[str, list[Usage]] = {program: [] for program in commands}
    for _ in range(9):
        for program, command in commands.items():
            usages[program].append(measure(command))
    np.testing.assert_allclose(np.load(ours), np.load(theirs), rtol=1e-4, atol=2e-4)
    seconds = [statistics.median(usage.seconds for usage in each) for each in usages.values()]
    memory = [max(usage.megabytes for usage in each) for each in usages.values()]
    print(f"\nStart to first result on {name}, as whole processes")
    for program, time, megabytes in zip(commands, seconds, memory, strict=True):
        print(f"{program:15}{time * 1000:7.0f} ms {megabytes:6.0f} MB")
    print(f"{seconds[1] / seconds[0]:.1f} times as fast, in {memory[0] / memory[1]:.0%} the memory")


def main() -> None:
    names = [*workloads.catalogue("cpu"), *SENTENCE_BATCHES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="of a second, for each program")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="WORKLOAD")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jitter", action="store_true", help="let the seed shift the sizes too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.tsrun.resolve(), Path(folder), options.threads, options.rounds)
        print("Milliseconds, and how many times as fast tsrun is")
        print(f"{'tsrun':>25}" + "".join(f"{peer:>18}" for peer in options.peers))
        table: dict[str, Times] = {}
        for name in options.only:
            if name in SENTENCE_BATCHES:
                write_minilm(bench.folder, name, options.seed)
                print_row(name, bench.times(name, ["onnxruntime"]))
            else:
                workloads.write(bench.folder, name, "cpu", options.seed, options.jitter)
                table[name] = bench.times(name, options.peers)
                print_row(name, table[name])
        if table:
            print_summary(table, options.peers)
            print_limits(bench, table)
        if "resnet18" in table:
            print_first_result(bench, "resnet18")


if __name__ == "__main__":
    main()
