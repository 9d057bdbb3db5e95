"""Times tsrun beside PyTorch, torch.compile and JAX on an NVIDIA GPU, and checks every result."""

import argparse
import json
import multiprocessing
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import gpu_networks
import workloads
from inference import STREAMING, Times, output_of, print_row
from processes import HERE, Command, compare

PEERS = ("torch", "torch-compile", "jax")


@dataclass
class Bench:
    tsrun: Path
    folder: Path
    device: str

    def command(self, name: str, workload: str, *options: str) -> Command:
        model, feeds = self.folder / f"{workload}.onnx", self.folder / f"{workload}.feeds.npz"
        return [self.tsrun, name, model, "--feeds", feeds, *options]

    def run_command(self, workload: str, device: str) -> Command:
        return self.command("run", workload, f"--device={device}", f"-o{self.folder}/out.npy")

    def prepare(self, name: str, seed: int, jitter: bool) -> None:
        """Writes a workload and checks tsrun's result, which also fills the kernel cache."""
        workloads.write(self.folder, name, "gpu", seed, jitter)
        test = self.folder / f"{name}.test.json"
        output_of([self.tsrun, "test", test, f"--device={self.device}", "--strict-placement"])

    def time(self, name: str, *options: str) -> float:
        command = self.command("bench", name, f"--device={self.device}", "--format=json", *options)
        return float(json.loads(output_of(command))["median_ms"])

    def peer_times(self, peer: str) -> Times:
        """A peer checks its own results before it is timed."""
        options = [f"--peer={peer}", "--device=gpu"]
        lines = output_of([sys.executable, HERE / "peers.py", self.folder, *options]).splitlines()
        return {row["workload"]: row["median_ms"] for row in map(json.loads, lines)}


def copy_bandwidth() -> float:
    """In GB/s, read and written."""
    import torch

    source = torch.rand(1 << 28, device="cuda")
    target = torch.empty_like(source)
    times = []
    for _ in range(30):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        target.copy_(source)
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return float(2 * source.nbytes / statistics.median(times) / 1e6)


def print_table(bench: Bench, names: list[str], peers: list[str]) -> Times:
    ours = {name: bench.time(name) for name in names}
    theirs = {peer: bench.peer_times(peer) for peer in peers}
    print("Milliseconds, and how many times as fast tsrun is")
    print(f"{'tsrun':>25}" + "".join(f"{peer:>18}" for peer in peers))
    for name in names:
        print_row(name, {"tsrun": ours[name]} | {peer: theirs[peer][name] for peer in peers})
    if not peers:
        return ours
    ratios = {name: min(times[name] for times in theirs.values()) / ours[name] for name in names}
    ahead = ", ".join(f"{name} ({ratio:.2f})" for name, ratio in ratios.items() if ratio < 1)
    mean = statistics.geometric_mean(ratios.values())
    print(f"The fastest peer: geometric mean {mean:.2f}; ahead on {ahead or 'none'}")
    if "matmul" in names and "torch" in peers:
        for use in ("off", "tf32"):
            time = bench.time("matmul", f"--tensor-cores={use}")
            ratio = theirs["torch"]["matmul"] / time
            print(f"matmul with --tensor-cores={use}: {time:.4g} ms, {ratio:.2f}x cuBLAS float32")
    return ours


def print_networks(bench: Bench, names: list[str], options: argparse.Namespace) -> None:
    peers = [peer for peer in options.peers if peer.startswith("torch")]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        write = partial(gpu_networks.write, bench.folder, seed=options.seed, jitter=options.jitter)
        list(pool.map(write, names))
    print(
        "\nWhole networks: a first run's seconds, milliseconds, and how many times as fast tsrun is"
    )
    print(f"{'first':>20}{'tsrun':>10}" + "".join(f"{peer:>18}" for peer in peers))
    ratios: dict[str, list[float]] = {peer: [] for peer in peers}
    for name in names:
        run = bench.command("run", name, f"--device={bench.device}")
        seconds = gpu_networks.check_first_run(run, bench.folder, name)
        ours = bench.time(name)
        theirs = gpu_networks.peer_times(name, options.seed, options.jitter, peers)
        print_row(f"{name:15}{seconds:5.1f}", {"tsrun": ours} | theirs)
        for peer in peers:
            ratios[peer].append(theirs[peer] / ours)
    for peer, each in ratios.items():
        print(
            f"{peer}: geometric mean {statistics.geometric_mean(each):.2f}, lowest {min(each):.2f}"
        )


def print_bandwidths(bench: Bench, ours: Times) -> None:
    limit = copy_bandwidth()
    print(f"\nBeside a copy, at {limit:.0f} GB/s")
    for name in [name for name in STREAMING if name in ours]:
        files = (f"{name}.feeds.npz", f"{name}.expect.out.npy")
        rate = sum((bench.folder / file).stat().st_size for file in files) / ours[name] / 1e6
        print(f"{name:15}{rate:7.0f} GB/s {rate / limit:5.0%}", flush=True)


def print_first_result(bench: Bench) -> None:
    script: Command = [sys.executable, HERE / "first_result_torch.py", bench.folder / "resnet18"]
    commands: dict[str, Command] = {
        "tsrun": bench.run_command("resnet18", bench.device),
        "PyTorch": script,
    }
    compare("\nStart to first result on resnet18, as whole processes", commands, runs=3)


def print_devices(bench: Bench, names: list[str]) -> None:
    for name in names:
        commands = {spec: bench.run_command(name, spec) for spec in ("auto", "cpu", bench.device)}
        compare(f"{name}, as whole processes", commands, runs=3)


def print_workloads(bench: Bench, names: list[str], options: argparse.Namespace) -> None:
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(bench.prepare, seed=options.seed, jitter=options.jitter), names))
    ours = print_table(bench, names, options.peers)
    has_torch = any(peer.startswith("torch") for peer in options.peers)
    if has_torch:
        print_bandwidths(bench, ours)
    if options.processes and has_torch and "resnet18" in names:
        print_first_result(bench)
    if options.processes:
        print_devices(bench, names)


def main() -> None:
    names = [*workloads.catalogue("gpu"), *gpu_networks.NAMES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--device", default="gpu", help="for tsrun")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="WORKLOAD")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jitter", action="store_true", help="let the seed shift the sizes too")
    parser.add_argument("--processes", action="store_true", help="time whole processes too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as other:
        bench = Bench(options.tsrun.resolve(), Path(folder), options.device)
        if small := [name for name in options.only if name not in gpu_networks.NAMES]:
            print_workloads(bench, small, options)
        networks = [name for name in options.only if name in gpu_networks.NAMES]
        if networks and any(peer.startswith("torch") for peer in options.peers):
            print_networks(replace(bench, folder=Path(other)), networks, options)


if __name__ == "__main__":
    main()
