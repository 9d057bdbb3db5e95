"""Checks tabular models from their rows to their scores: tabular.py TSRUN FOLDER [OPTION...]

For each NAME.want.jsonl in FOLDER there are NAME.onnx, NAME.csv and NAME.parquet. The options, such
as a device, go to `tsrun batch`.
"""

import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd


def is_same(got: Any, want: Any) -> bool:
    if isinstance(want, dict):
        return set(got) == set(want) and all(is_same(got[key], want[key]) for key in want)
    if isinstance(want, list):
        return len(got) == len(want) and all(map(is_same, got, want))
    if isinstance(want, float):
        return math.isclose(got, want, rel_tol=1e-4, abs_tol=2e-5)
    return isinstance(got, type(want) | np.generic) and bool(got == want)


def results(tsrun: str, stem: Path, options: list[str], scratch: Path) -> Iterator[tuple[str, Any]]:
    """Each way to the rows, and what it gives."""

    def batch(model: Path, suffix: str, *more: str | Path) -> list[Any]:
        rows = stem.with_suffix(suffix)
        lines = subprocess.check_output([tsrun, "batch", model, rows, *options, *more])
        return [json.loads(line) for line in lines.splitlines()]

    model = stem.with_suffix(".onnx")
    yield "CSV", batch(model, ".csv")
    yield "Parquet", batch(model, ".parquet")
    for copy in scratch / "copy.yaml", scratch / "copy.onnx":
        subprocess.run([tsrun, "convert", model, copy], check=True)
        yield copy.name, batch(copy, ".parquet")
    scores = scratch / "scores.parquet"
    batch(model, ".parquet", "-o", scores)
    yield "pandas", pd.read_parquet(scores).to_dict("records")
    table = duckdb.read_parquet(str(scores))
    yield "DuckDB", [dict(zip(table.columns, row, strict=True)) for row in table.fetchall()]


def main() -> None:
    tsrun, folder, *options = sys.argv[1:]
    files = sorted(Path(folder).glob("*.want.jsonl"))
    passed = 0
    for file in files:
        stem = file.with_name(file.name.split(".")[0])
        want = [json.loads(line) for line in file.read_text().splitlines()]
        with tempfile.TemporaryDirectory() as scratch:
            ways = results(tsrun, stem, options, Path(scratch))
            wrong = [way for way, got in ways if not is_same(got, want)]
        passed += not wrong
        if wrong:
            print(f"{stem.name} differs by way of {', '.join(wrong)}")
    print(f"{passed} of {len(files)} models pass")
    sys.exit(0 if files and passed == len(files) else 1)


if __name__ == "__main__":
    main()
