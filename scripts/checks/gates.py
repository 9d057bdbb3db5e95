"""Holds gates to scikit-learn, and sees that `diff --rows` finds a damaged layer of an int8 model.

Needs: onnx onnxruntime pandas pillow scikit-learn torch transformers, and GNU time
"""

import argparse
import json
import runpy
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import pandas
from numpy.typing import NDArray
from onnxruntime import quantization
from sklearn import datasets, metrics
from verdicts import report

ROOT = Path(__file__).resolve().parents[2]
WEIGHTS = np.array([1.5, -2.0, 0.5, 0.25], np.float32)
# The scores are rounded, so that the AUC meets many ties.
SCORER = f"""
inputs:
  x: float32[N, 4]
nodes:
  score: round(sum(x * {WEIGHTS.tolist()}, axis=1) * 64)
"""
ACCURACY = {"accuracy": "(score > 0) == (label == 1)"}
AREA = {"area": {"auc": ["label", "score"]}}
random = np.random.default_rng(0)


def run(tsrun: Path, folder: Path, *words: str) -> tuple[int, Any, float]:
    """The exit code, the JSON result and the peak memory in MB."""
    command = ["time", "-qf%M", "-opeak", str(tsrun), *words, "-d", "cpu", "--format", "json"]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=False)
    return done.returncode, json.loads(done.stdout), int((folder / "peak").read_text()) / 1000


def write_rows(path: Path, count: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Gives their labels and scores. Multiples of 1/256 keep every sum exact."""
    x = np.round(random.standard_normal((count, 4)) * 256) / 256
    labels = (x @ WEIGHTS + random.logistic(size=count) > 0).astype(int)
    pandas.DataFrame(x, columns=list("abcd")).assign(label=labels).to_csv(path, index=False)
    return labels, np.round(x @ WEIGHTS * 64)


def gate(tsrun: Path, folder: Path, wanted: dict[str, Any]) -> tuple[dict[str, float], float]:
    case = {"rows": "rows.csv", "columns": {"x": list("abcd")}, "metrics": wanted}
    tests = {"model": "scorer.yaml", "cases": [case | {"assert": ["accuracy > 0.5"]}]}
    (folder / "scorer.yaml").write_text(SCORER)
    (folder / "scorer.test.json").write_text(json.dumps(tests))
    _, result, peak = run(tsrun, folder, "test", "scorer.test.json")
    return result["cases"][0]["metrics"], peak


def check_metrics(tsrun: Path, folder: Path) -> Iterator[bool]:
    labels, scores = write_rows(folder / "rows.csv", 1_000_000)
    got, _ = gate(tsrun, folder, ACCURACY | AREA)
    for name, want in (
        ("accuracy", metrics.accuracy_score(labels, scores > 0)),
        ("area", metrics.roc_auc_score(labels, scores)),
    ):
        yield report(abs(got[name] - want) < 1e-9, f"{name}: {got[name]}, scikit-learn {want}")
    peaks = [gate(tsrun, folder, ACCURACY)[1]]
    write_rows(folder / "rows.csv", 4_000_000)
    peaks.append(gate(tsrun, folder, ACCURACY)[1])
    yield report(peaks[1] < 1.2 * peaks[0], f"MB for one and four million rows: {peaks}")


def damage(source: Path, target: Path, op: str) -> str:
    """Reverses the int8 weight of the middle node of that op, and gives the node's result."""
    model = onnx.load(source)
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    makers = {node.output[0]: node for node in model.graph.node}

    def weight_of(name: str) -> Any:
        return weight_of(makers[name].input[0]) if name in makers else weights.get(name)

    nodes = [node for node in model.graph.node if node.op_type == op]
    middle = nodes[len(nodes) // 2]
    weight = weight_of(middle.input[1])
    values = onnx.numpy_helper.to_array(weight)
    weight.CopyFrom(onnx.numpy_helper.from_array(values[:, ::-1].copy(), weight.name))
    onnx.save(model, target)
    return str(middle.output[0]).removesuffix("_output_quantized")


def check_pair(tsrun: Path, folder: Path, name: str, op: str, rows: str) -> Iterator[bool]:
    """`name`.yaml imports float.onnx, and int8.onnx is the same model quantised."""
    layer = damage(folder / "int8.onnx", folder / "damaged.onnx", op)
    text = (folder / f"{name}.yaml").read_text()
    for kind in ("int8", "damaged"):
        (folder / f"{kind}.yaml").write_text(text.replace("float.onnx", f"{kind}.onnx"))
        words = ["diff", f"{name}.yaml", f"{kind}.yaml", "--rows", rows, "--min-cosine", "0.98"]
        code, result, _ = run(tsrun, folder, *words)
        output, first = result["outputs"][0], result["added_errors"][0]
        is_found = code == 1 and first["node"].endswith(layer)
        yield report(
            code == 0 if kind == "int8" else is_found,
            f"{name}, {kind}: exit code {code}, least cosine {output['cosine_min']:.4f} in "
            f"{output['rows']} rows; {first['node']} adds most, {first['added']:.1%}",
        )


def check_minilm(tsrun: Path, folder: Path) -> Iterator[bool]:
    shutil.copyfile(folder / "minilm/onnx/model.onnx", folder / "float.onnx")
    quantization.quantize_dynamic(folder / "float.onnx", folder / "int8.onnx", per_channel=True)
    text = (ROOT / "models/published/embed.yaml").read_text()
    (folder / "minilm.yaml").write_text(text.replace("minilm/onnx/model.onnx", "float.onnx"))
    lines = (ROOT / "man/tsrun.1.md").read_text().splitlines()
    (folder / "lines.txt").write_text("\n".join(line for line in lines if len(line) > 60))
    yield from check_pair(tsrun, folder, "minilm", "MatMulInteger", "lines.txt")


def crops(count: int) -> NDArray[np.float32]:
    photographs = datasets.load_sample_images().images
    corners = random.integers(0, 200, (count, 2))
    cut = [photographs[i % 2][y : y + 224, x : x + 224] for i, (y, x) in enumerate(corners)]
    pixels = (np.stack(cut) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)


def check_resnet(tsrun: Path, folder: Path) -> Iterator[bool]:
    shutil.copyfile(folder / "resnet18/model.onnx", folder / "float.onnx")
    feeds = ({"pixels": picture[None]} for picture in crops(16))
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    quantization.quantize_static(
        folder / "float.onnx", folder / "int8.onnx", reader, per_channel=True
    )
    (folder / "resnet18.yaml").write_text(
        "inputs: {pixels: 'float32[N, 3, 224, 224]'}\n"
        "imports: {net: float.onnx}\n"
        "nodes: {logits: net(pixels)}\n"
    )
    np.save(folder / "crops.npy", crops(200))
    yield from check_pair(tsrun, folder, "resnet18", "Conv", "crops.npy")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path)
    parser.add_argument("folder", type=Path, help="for the models and the rows")
    arguments = parser.parse_args()
    tsrun, folder = arguments.tsrun.resolve(), arguments.folder.resolve()
    fetch = runpy.run_path(str(ROOT / "models/published/export.py"))["fetch"]
    for name in ("minilm", "resnet18"):
        fetch(name, folder)
    checks = (check_metrics, check_minilm, check_resnet)
    results = [passes for check in checks for passes in check(tsrun, folder)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
