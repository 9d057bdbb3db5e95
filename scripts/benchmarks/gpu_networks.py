"""Whole networks on a GPU, mostly in float16, beside PyTorch replayed as a CUDA graph."""

import random
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from inference import Times, output_of
from peers import as_cuda_graph, sample
from processes import Command

NAMES = (
    *("matmul_f16", "bert_f32", "bert_f16", "bert_long_f16"),
    *("resnet50_f16", "decode_f16", "prefill_f16"),
)


def build(name: str, seed: int, jitter: bool) -> tuple[Any, dict[str, Any]]:
    import torch
    from torch_networks import NETWORKS

    torch.manual_seed(seed)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    shifts = random.Random(seed)

    def size(usual: int) -> int:
        return round(usual * shifts.uniform(0.9, 1.1)) if jitter else usual

    network, precision = name.rsplit("_", 1)
    dtype = {"f16": torch.float16, "f32": torch.float32}[precision]
    model, feeds = NETWORKS[network](size)
    feeds = {key: x.to(dtype) if x.is_floating_point() else x for key, x in feeds.items()}
    return model.eval().to("cuda", dtype), {key: x.cuda() for key, x in feeds.items()}


def first_of(results: Any) -> Any:
    return (results[0] if isinstance(results, tuple) else results).float().cpu().numpy()


def write(folder: Path, name: str, seed: int, jitter: bool) -> None:
    """The model as ONNX, its feeds, and its first result in its own precision and in float32."""
    import torch

    warnings.simplefilter("ignore")
    model, feeds = build(name, seed, jitter)
    arguments = tuple(feeds.values())
    path = str(folder / f"{name}.onnx")
    torch.onnx.export(model, arguments, path, input_names=[*feeds], opset_version=17, dynamo=False)
    np.savez(folder / f"{name}.feeds.npz", **{key: x.cpu().numpy() for key, x in feeds.items()})
    theirs = first_of(model(*arguments))
    exact = first_of(model.float()(*(x.float() if x.is_floating_point() else x for x in arguments)))
    np.savez(folder / f"{name}.want.npz", theirs=theirs, exact=exact)


def check_first_run(command: Command, folder: Path, name: str) -> float:
    """Gives its seconds, with empty caches. It may be 1.5 times as far off as PyTorch."""
    with tempfile.TemporaryDirectory() as cache:
        empty = ["env", f"TSRUN_CACHE_DIR={cache}", f"CUDA_CACHE_PATH={cache}"]
        start = time.perf_counter()
        output_of([*empty, *command, "-o", folder / "results.npz"])
        seconds = time.perf_counter() - start
    want = np.load(folder / f"{name}.want.npz")
    ours, theirs = (
        np.linalg.norm(result - want["exact"]) / np.linalg.norm(want["exact"])
        for result in (next(iter(np.load(folder / "results.npz").values())), want["theirs"])
    )
    if not ours <= 1.5 * theirs + 1e-4:
        sys.exit(f"{name}: tsrun is off by {ours:.2g}, and PyTorch by {theirs:.2g}")
    return seconds


def peer_times(name: str, seed: int, jitter: bool, peers: list[str]) -> Times:
    import torch

    model, feeds = build(name, seed, jitter)

    def milliseconds(function: Any) -> float:
        replay = as_cuda_graph(lambda: function(*feeds.values()))
        return statistics.median(sample(replay, 0.5, 10)) * 1e3

    return {
        peer: milliseconds(model if peer == "torch" else torch.compile(model)) for peer in peers
    }
