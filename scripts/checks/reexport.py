#!/usr/bin/env python3
"""Takes ONNX models to YAML and back to ONNX, and checks the results in ONNX Runtime.

The folders are searched for ONNX's test folders, and for NAME.test.json whose feeds and
expectations are .npy files. Each model is converted once, with its dimensions open, and must then
pass all its cases. It needs numpy, onnx and onnxruntime.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from round_trip import OnnxFolder, Suite, TestFile, find_suites

Tensors = dict[str, NDArray[Any]]
Runner = Callable[[Tensors, list[str]], list[Any]]


class Refused(Exception):
    """tsrun has ended with an error."""


@dataclass
class Case:
    feeds: Tensors
    expected: Tensors
    rtol: float = 1e-3
    atol: float = 1e-5


def read_numbered(folder: Path, prefix: str, names: list[str]) -> Tensors:
    paths = {name: folder / f"{prefix}_{i}.pb" for i, name in enumerate(names)}
    return {
        name: onnx.numpy_helper.to_array(onnx.load_tensor(path))
        for name, path in paths.items()
        if path.exists()
    }


def read_files(entries: dict[str, dict[str, str]]) -> Tensors:
    return {name: np.load(entry["file"]) for name, entry in entries.items()}


def cases_of(suite: Suite) -> Iterator[Case]:
    if isinstance(suite, TestFile):
        for case in suite.cases:
            tolerances = {key: case[key] for key in ("rtol", "atol") if key in case}
            yield Case(read_files(case["feeds"]), read_files(case["expect"]), **tolerances)
        return
    graph = onnx.load(suite.model).graph
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value.name for value in graph.input if value.name not in weights]
    outputs = [value.name for value in graph.output]
    for folder in suite.data_sets:
        yield Case(read_numbered(folder, "input", inputs), read_numbered(folder, "output", outputs))


def convert(binary: Path, source: Path, target: Path) -> None:
    done = subprocess.run([binary, "convert", source, target], capture_output=True, text=True)
    if done.returncode not in (0, 1, 2):
        raise RuntimeError(f"exit status {done.returncode}: {done.stderr}")
    if done.returncode != 0:
        raise Refused(done.stderr)


def load_onnx(path: Path) -> Runner:
    """The runner gives the named results, or all."""
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    taken = {one.name for one in session.get_inputs() + session.get_overridable_initializers()}
    return lambda feeds, names: list(session.run(names, {k: feeds[k] for k in taken & set(feeds)}))


def require_close(got: NDArray[Any], want: NDArray[Any], case: Case) -> None:
    assert (got.dtype, got.shape) == (want.dtype, want.shape), f"it gives {got.dtype}{got.shape}"
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol=case.rtol, atol=case.atol)
    else:
        np.testing.assert_array_equal(got, want)


def check(binary: Path, suite: Suite, folder: Path) -> None:
    native, exported = folder / "model.yaml", folder / "model.onnx"
    convert(binary, suite.model, native)
    convert(binary, native, exported)
    run = load_onnx(exported)
    for case in cases_of(suite):
        for got, want in zip(run(case.feeds, []), case.expected.values(), strict=True):
            require_close(got, want, case)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path, help="the binary")
    parser.add_argument("folders", type=Path, nargs="+", help="or single test files")
    parser.add_argument("--may-refuse", action="store_true", help="a refusal is no failure")
    options = parser.parse_args()
    counts: Counter[str] = Counter()
    for path in (one for top in options.folders for one in find_suites(top.resolve())):
        outcome = "passed"
        try:
            with tempfile.TemporaryDirectory() as folder:
                suite = OnnxFolder(path) if path.is_dir() else TestFile(path)
                check(options.tsrun.resolve(), suite, Path(folder))
        except Exception as error:
            outcome = "refused" if options.may_refuse and isinstance(error, Refused) else "FAILED"
            print(f"{outcome} {path.name}: {' '.join(str(error).split())[:400]}", flush=True)
        counts[outcome] += 1
    for outcome, count in sorted(counts.items()):
        print(f"{outcome}: {count}")
    return int(counts["FAILED"] > 0 or counts["passed"] == 0)


if __name__ == "__main__":
    sys.exit(main())
