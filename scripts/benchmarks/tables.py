"""Times tree ensembles beside ONNX Runtime and their own libraries, and Parquet beside pyarrow."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from processes import HERE, Command
from sklearn import datasets, ensemble, linear_model
from usage import Setup, race

FEATURES = 50
TRAINING_ROWS = 10_000
TIMED_ROWS = 100_000


def untrained(trees: int, threads: int) -> dict[str, Any]:
    shared = {"n_jobs": threads, "random_state": 0}
    return {
        "forest": ensemble.RandomForestClassifier(trees * 2 // 5, max_depth=12, **shared),
        "xgboost": xgboost.XGBClassifier(
            n_estimators=trees, max_depth=8, learning_rate=0.05, **shared
        ),
        "lightgbm": lightgbm.LGBMClassifier(n_estimators=trees, verbose=-1, **shared),
        "logistic": linear_model.LogisticRegression(),
    }


def exported(model: Any, rows: Any) -> Any:
    """Without ZipMap, whose dictionaries would slow ONNX Runtime down."""
    types = [("X", FloatTensorType([None, FEATURES]))]
    if isinstance(model, xgboost.XGBModel):
        return onnxmltools.convert_xgboost(model, "model", types)
    if isinstance(model, lightgbm.LGBMModel):
        return onnxmltools.convert_lightgbm(model, "model", types, zipmap=False)
    return skl2onnx.to_onnx(model, rows[:1], options={"zipmap": False})


def milliseconds_of(run: Callable[[], Any]) -> float:
    start = time.perf_counter()
    run()
    return (time.perf_counter() - start) * 1000


def time_model(setup: Setup, name: str, model: Any, rows: Any) -> None:
    path, feeds = setup.folder / f"{name}.onnx", setup.folder / "feeds.npz"
    np.savez(feeds, X=rows)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = setup.threads
    settings.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, settings)
    given: Command = [path, "--feeds", feeds, "-d", "cpu", "--threads", str(setup.threads)]
    results = setup.folder / "results.npz"
    subprocess.run([setup.tsrun, "run", *given, "-o", results], check=True)
    wanted = session.run(["probabilities"], {"X": rows})[0]
    np.testing.assert_allclose(np.load(results)["probabilities"], wanted, atol=1e-5)

    def ours() -> float:
        report = subprocess.check_output([setup.tsrun, "bench", *given, "--format", "json"])
        return float(json.loads(report)["median_ms"])

    turns = [
        (
            ours(),
            milliseconds_of(lambda: session.run(None, {"X": rows})),
            milliseconds_of(lambda: model.predict_proba(rows)),
        )
        for _ in range(setup.rounds)
    ]
    own, runtime, library = map(statistics.median, zip(*turns, strict=True))
    print(f"  {name:10}{own:10.1f}{runtime / own:15.1f}{library / own:13.1f}", flush=True)


def write_table(path: Path, rows: Any, count: int) -> None:
    """In row groups of a million, as pyarrow writes a large table. Noise keeps values apart."""
    random = np.random.default_rng(0)
    names = ["id", *(f"feature_{i}" for i in range(FEATURES))]
    writer = None
    for first in range(0, count, 1_000_000):
        ids = np.arange(first, min(first + 1_000_000, count))
        noise = (random.random(len(ids), np.float32) / 100 for _ in range(FEATURES))
        columns = [np.resize(rows[:, i], len(ids)) + own for i, own in enumerate(noise)]
        table = pa.table([ids, *columns], names)
        writer = writer or pq.ParquetWriter(path, table.schema)
        writer.write_table(table)
    if writer:
        writer.close()


def check_scores(ours: Path, theirs: Path) -> None:
    got, wanted = pq.read_table(ours), pq.read_table(theirs)
    np.testing.assert_array_equal(got["id"], wanted["id"])
    flat = [table["probabilities"].combine_chunks().flatten() for table in (got, wanted)]
    np.testing.assert_allclose(flat[0], flat[1], atol=1e-5)


def time_parquet(setup: Setup, name: str) -> None:
    model, rows = setup.folder / f"{name}.onnx", setup.folder / "rows.parquet"
    ours, theirs = setup.folder / "ours.parquet", setup.folder / "theirs.parquet"
    threads = str(setup.threads)
    commands: list[Command] = [
        [setup.tsrun, "batch", model, rows, "--keep", "id", "-o", ours, "--threads", threads],
        [sys.executable, HERE / "tables_peer.py", model, rows, theirs, threads],
    ]
    cells, ratio = race(commands[0], commands[1], setup.rounds)
    check_scores(ours, theirs)
    print(f"  {name:10}{cells}{ratio:8.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--trees", type=int, default=500, help="the forest has two fifths of them")
    parser.add_argument("--rows", type=int, default=10_000_000, help="in the Parquet file")
    arguments = parser.parse_args()
    x, y = datasets.make_classification(
        TRAINING_ROWS + TIMED_ROWS, FEATURES, n_informative=30, flip_y=0.05, random_state=0
    )
    x = x.astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(arguments.tsrun, Path(folder), arguments.threads, arguments.rounds)
        print(f"{TIMED_ROWS:,} rows: tsrun's ms, and how many times as fast that is as")
        print(f"{'ONNX Runtime':>37}{'the library':>13}")
        for name, model in untrained(arguments.trees, setup.threads).items():
            model.fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS])
            onnx.save(exported(model, x), setup.folder / f"{name}.onnx")
            time_model(setup, name, model, x[TRAINING_ROWS:])
        write_table(setup.folder / "rows.parquet", x[TRAINING_ROWS:], arguments.rows)
        print(f"{arguments.rows:,} rows from Parquet to Parquet: tsrun, pyarrow with ONNX Runtime")
        for name in ("lightgbm", "logistic"):
            time_parquet(setup, name)


if __name__ == "__main__":
    main()
