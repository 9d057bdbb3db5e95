#!/usr/bin/env python3
"""Optimises and quantises ONNX models in several ways, and compares tsrun with ONNX Runtime.

The folders are searched for NAME.test.json whose feeds and expectations are .npy files. A way that
ONNX Runtime itself cannot take with a model is skipped. The two programs must be no further apart
than the change has moved ONNX Runtime's result, since one code that rounds the other way moves all
that follows. It needs numpy, onnx, onnxruntime and sympy.
"""

import argparse
import logging
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.optimizer import optimize_model
from reexport import Case, cases_of, load_onnx
from round_trip import TestFile, find_suites

Change = Callable[[Path, Path, list[Case]], object]
Level = onnxruntime.GraphOptimizationLevel
Format = quantization.QuantFormat
MODEL_TYPES = ("gpt2", "swin", "t5", "unet", "vit")


def open_session(path: Path, level: Any, saved: Path | None = None) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(saved or "")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def extended(source: Path, target: Path, _: list[Case]) -> None:
    open_session(source, Level.ORT_ENABLE_EXTENDED, target)


def transformer(source: Path, target: Path, _: list[Case], halves: bool = False) -> None:
    kind = next((name for name in MODEL_TYPES if source.name.startswith(name)), "bert")
    model = optimize_model(str(source), kind, opt_level=1)
    if halves:
        model.convert_float_to_float16()
    model.save_model_to_file(str(target))


def dynamic(source: Path, target: Path, _: list[Case], **options: Any) -> None:
    quantization.quantize_dynamic(source, target, extra_options={"DefaultTensorType": 1}, **options)


def static(source: Path, target: Path, cases: list[Case], **options: Any) -> None:
    feeds = iter(case.feeds for case in cases)
    methods = {"get_next": lambda _: next(feeds, None)}
    reader = type("Reader", (quantization.CalibrationDataReader,), methods)()
    quantization.quantize_static(source, target, reader, **options)


def blocks(source: Path, target: Path, _: list[Case], **options: Any) -> None:
    quantizer = MatMulNBitsQuantizer(str(source), block_size=16, **options)
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))


def by_tsrun(binary: Path, flags: str, source: Path, target: Path, _: list[Case]) -> None:
    subprocess.run(
        [binary, "convert", source, target, *flags.split()], check=True, capture_output=True
    )
    load_onnx(target)


UNSIGNED = quantization.QuantType.QUInt8
WAYS: dict[str, list[Change]] = {
    "extended": [extended],
    "transformer": [transformer],
    "transformer, float16": [partial(transformer, halves=True)],
    "dynamic": [partial(dynamic, per_channel=True)],
    "transformer, dynamic, extended": [
        transformer,
        partial(dynamic, weight_type=UNSIGNED),
        extended,
    ],
    "QDQ": [partial(static, per_channel=True)],
    "QDQ, extended": [partial(static, activation_type=UNSIGNED), extended],
    "QOperator": [partial(static, quant_format=Format.QOperator, activation_type=UNSIGNED)],
    "4 bits": [partial(blocks, op_types_to_quantize=("MatMul", "Gather"))],
    "4 bits as QDQ": [partial(blocks, quant_format=Format.QDQ, is_symmetric=True)],
}
CONVERSIONS = ("--quantize int8", "--quantize int4", "--dtype float16", "--dtype bfloat16")


def distance(got: NDArray[Any], want: NDArray[Any]) -> float:
    if got.shape != want.shape:
        return 1.0
    # What is not finite counts as a large number, and so must be the same in both.
    a, b = (
        np.nan_to_num(x.astype(np.float64), nan=1e30, posinf=2e30, neginf=-2e30)
        for x in (got, want)
    )
    return float(np.linalg.norm(a - b) / (np.linalg.norm(b) + 1e-30))


def peer_results(
    source: Path, changes: list[Change], cases: list[Case], folder: Path
) -> tuple[Path, list[Any]]:
    for step, change in enumerate(changes):
        target = folder / f"{source.stem}.{step}.onnx"
        change(source, target, cases)
        source = target
    session = open_session(source, Level.ORT_DISABLE_ALL)
    return source, [session.run(list(case.expected), case.feeds) for case in cases]


def compare(
    binary: Path, model: Path, case: Case, wanted: list[Any], device: str, least: float
) -> float:
    """The largest distance from ONNX Runtime, as a share of what is allowed."""
    feeds, results = model.with_suffix(".feeds.npz"), model.with_suffix(".out.npz")
    np.savez(feeds, allow_pickle=False, **case.feeds)
    command: list[Any] = [binary, "run", model, "--feeds", feeds, "-o", results, "-d", device]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    got = np.load(results)
    pairs = zip(case.expected.items(), wanted, strict=True)
    shares = [
        distance(got[name], want) / (distance(want, plain) + least) for (name, plain), want in pairs
    ]
    return max(shares)


def check(
    options: argparse.Namespace, suite: TestFile, name: str, changes: list[Change]
) -> tuple[str, str]:
    cases = list(cases_of(suite))
    # tsrun rounds after each op of a float16 model, and ONNX Runtime only after some.
    least = 4e-3 if name == "transformer, float16" else 1e-4
    with tempfile.TemporaryDirectory() as folder:
        try:
            model, results = peer_results(suite.model, changes, cases, Path(folder))
        except Exception as error:
            return "skipped" if name in WAYS else "FAILED", str(error)
        try:
            pairs = zip(cases, results, strict=True)
            share = max(
                compare(options.tsrun, model, *pair, options.device, least) for pair in pairs
            )
        except AssertionError as error:
            return "FAILED", str(error)
    return "passed" if share <= 1 else "FAILED", f"{share:.3f} of the allowed distance"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path, help="the binary")
    parser.add_argument("folders", type=Path, nargs="+", help="or single test files")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    logging.disable()
    ways = dict(WAYS)
    for flags in CONVERSIONS:
        ways[flags] = [partial(by_tsrun, options.tsrun, flags)]
    counts: Counter[str] = Counter()
    for path in (one for top in options.folders for one in find_suites(top.resolve())):
        for name, changes in ways.items():
            outcome, detail = check(options, TestFile(path), name, changes)
            print(f"{outcome} {path.name}, {name}: {' '.join(detail.split())[:300]}", flush=True)
            counts[outcome] += 1
    for outcome, count in sorted(counts.items()):
        print(f"{outcome}: {count}")
    return int(counts["FAILED"] > 0 or counts["passed"] == 0)


if __name__ == "__main__":
    sys.exit(main())
