#!/usr/bin/env python3
"""Checks that what `tsrun convert` writes gives tsrun's results in ONNX Runtime and TensorFlow.

It checks the models in models/, models with open dimensions, the example of each op, and the first
case of each test file that it is given. It needs numpy, onnx, onnxruntime and tensorflow.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from reexport import Refused, Runner, Tensors, load_onnx
from round_trip import TestFile, find_suites

ROOT = Path(__file__).resolve().parents[2]
random = np.random.default_rng(0)
FORMATS = ("onnx", "pbtxt")

# Each is a model of its own, and must keep its dimensions open. `w(shape)` gives fixed weights.
OPEN_INPUTS = {"x": "float32[N, 6]", "y": "float32[M, 6]", "v": "float32[N, H, W, 4]"}
OPEN_EXPRESSIONS = [
    "mean(x, axis=0)",
    "reduce_std(x) + N / M",
    "reshape(x, [-1, 2, 3])[:, 1]",
    "softmax(x @ transpose(y))",
    "concat([x, y, x])",
    "reshape(concat([x, y]), [-1, 2])",
    "tile(x, [2, 2])",
    "x[1:]",
    "x[::2]",
    "x[::-1, ::-2]",
    "x[-1] + y[0]",
    "shape(v)",
    "eye(N) @ x",
    "cumsum(x, axis=0, reverse=true)",
    "sort(x, axis=0)",
    "pad(x, [[1, 2], [0, 1]])",
    "y[argmax(x @ transpose(y), axis=1)]",
    "one_hot(argmin(x, axis=1), 6)",
    "cond(sum(x) > 0, x * 2, -x)",
    'einsum("nhwc,nd->ncd", v, x)',
    'conv2d(v, w([3, 3, 4, 5]), 1, "SAME")',
    "conv2d(v, w([3, 3, 4, 5]), 2, [[1, 1], [1, 1]])",
    'conv2d(v, w([3, 2, 2, 6]), 1, "SAME")',
    'conv2d(v, w([2, 2, 4, 3]), 1, "SAME", dilations=2)',
    'conv1d(v[:, 0], w([3, 4, 2]), 1, "SAME")',
    'depthwise_conv2d(v, w([3, 3, 4, 2]), 1, "SAME")',
    'depthwise_conv2d(v, w([3, 3, 4, 1]), 1, "SAME") + w([4])',
    'conv2d(v, w([3, 3, 4, 5]), 1, "SAME") + w([5])',
    'max_pool2d(v, 3, 1, "SAME")',
    'avg_pool2d(v, 3, 1, "SAME")',
    "mean(relu(conv2d(v, w([3, 3, 4, 5]), 2, [[1, 1], [1, 1]])), axis=[1, 2])",
    "gradient(mean(square(tanh(x @ w([6, 3])))), x)",
    "gradient(sum(square(x[:, ::2])), x)",
    "gradient(sum(square(y[argmax(x @ transpose(y), axis=1)])), y)",
    'gradient(sum(square(conv2d(v, w([3, 3, 4, 2]), 1, "SAME"))), v)',
    "size(x[:100])",
    "x[-9::-2]",
    "x[3:-3:2]",
    "cond(N > 100, x, y)",
    "cond(N > 5, x[5], cond(M > 2, y[2], x[0]))",
    "cond(argmax(x[:, 0]) < M, y[argmax(x[:, 0])], x[0])",
    "boolean_mask(x, x[:, 0] > 0) * 2",
    "where(v > 1)",
    'conv2d(v, w([3, 3, 4, 5]), 2, "SAME")',
    'max_pool2d(v, 3, 2, "SAME")',
    'avg_pool2d(v, 3, 2, "SAME")',
    "conv2d_transpose(v, w([3, 3, 5, 4]), strides=2)",
    'conv2d_transpose(v, w([3, 2, 5, 4]), strides=3, padding="VALID", dilations=2)',
    'conv2d_transpose(v[:, :1, :1], w([2, 2, 3, 4]), [N, 2 + H % 2, 3, 6], 2, "VALID")',
    "log_softmax(v, axis=1)",
    "layer_norm(x, w([6]), w([6]))",
    "layer_norm(v, w([4]), axis=[2, 3])",
    "attention(x, y, y, mask=x @ transpose(y) > 0)",
    'interpolate(v, sizes=[M, 14], axis=[1, 2], coordinates="asymmetric", rounding="floor")',
    "interpolate(v, scales=[2, 3], axis=[1, 2])",
    'interpolate(v, scales=[2, 3], axis=[1, 2], rounding="ceil", coordinates="asymmetric")',
    'interpolate(v, sizes=[M, 5], axis=[1, 2], method="cubic")',
    'interpolate(v, sizes=[M], axis=[3], method="linear", coordinates="align_corners")',
    'interpolate(x, scales=[2.5], axis=[0], method="linear")',
    'interpolate(v, scales=[1.25, 1.25], axis=[1, 2], method="linear")',
    'interpolate(v[:1, :, :, :1], scales=[2, 2], axis=[1, 2], method="cubic")',
    'interpolate(v[:1], scales=[2, 2], axis=[1, 2], method="cubic")',
]
# A GraphDef may refuse these.
ONNX_EXPRESSIONS = [
    "scan(add_up, init=y[0], over=x[1:], reverse=true)[1]",
    "while(is_small, doubled, abs(x))",
    "while(is_short, longer, y)",
    "gradient(sum(square(while(is_small, doubled, abs(x)))), x)",
    "cumprod(x, axis=0)",
    "cumulative_logsumexp(x, axis=0)",
    "unique(cast(x[:, 0] * 2, int32))[1]",
    "simple_rnn(v[0], w([2, 4]), w([2, 2]), reverse=true)[0]",
    "gru(v[0], w([6, 4]), w([6, 2]), w([12]), lengths=range(W), reverse=true)[0]",
    "gru(v[0], w([6, 4]), w([6, 2]), w([12]), lengths=range(W), reset_after=true)[1]",
    "lstm(v[0], w([8, 4]), w([8, 2]), cell=w([2]), peepholes=w([6]))[2]",
    "lstm(v[0], w([8, 4]), w([8, 2]), clip=0.5)[0]",
]
OPEN_FUNCTIONS = {
    "add_up(total, row)": "total * 0.5 + row",
    "is_small(total)": "sum(abs(total)) < 50",
    "doubled(total)": "total * 2 + 1",
    "is_short(rows)": "shape(rows)[0] < N + 3",
    "longer(rows)": "concat([rows, rows[-1:] + 1])",
}
OPEN_SIZES = [(1, 1, 1, 1), (1, 3, 5, 4), (2, 2, 2, 2), (7, 4, 6, 9), (150, 1, 3, 3)]


@dataclass
class Case:
    name: str
    model: Path
    feeds: list[Tensors]
    options: list[str] = field(default_factory=list)
    tolerance: float = 2e-5
    may_be_refused: tuple[str, ...] = ()  # By the formats with these suffixes.


def graphdef_name(name: str) -> str:
    """TensorFlow takes only some characters in a name, and fewer at its start."""
    name = re.sub(r"[^A-Za-z0-9./-]", "_", name)
    return name if re.match(r"[A-Za-z0-9.]", name) else f"n{name}"


def load_graphdef(path: Path) -> Runner:
    # This is TensorFlow's own parser. The one in Python takes minutes for large weights.
    _, (nodes, versions) = tf.io.decode_proto(
        path.read_bytes(),
        "tensorflow.GraphDef",
        ["node", "versions"],
        [tf.string, tf.string],
        message_format="text",
    )
    definition = tf.compat.v1.GraphDef()
    definition.versions.ParseFromString(versions.numpy()[0])
    for node in nodes.numpy():
        definition.node.add().ParseFromString(node)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(definition, name="")
    session = tf.compat.v1.Session(graph=graph)
    taken = {node.name for node in definition.node}
    return lambda feeds, names: list(
        session.run(
            [f"{graphdef_name(name)}:0" for name in names],
            {f"{graphdef_name(k)}:0": feeds[k] for k in feeds if graphdef_name(k) in taken},
        )
    )


def as_bytes(strings: NDArray[Any]) -> NDArray[Any]:
    items = [item.encode() if isinstance(item, str) else bytes(item) for item in strings.flat]
    return np.array(items, object).reshape(strings.shape)


def require_equal(got: NDArray[Any], want: NDArray[Any], tolerance: float) -> None:
    if want.dtype.kind in "SU":
        got, want = as_bytes(got), as_bytes(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), f"{got.dtype}{got.shape}"
    if want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want)
        return
    scale = np.abs(want[np.isfinite(want)]).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * scale)


class Checker:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary = binary
        self.folder = folder
        self.counts: Counter[str] = Counter()

    def tsrun(self, *arguments: str | Path) -> None:
        done = subprocess.run([self.binary, *arguments], capture_output=True, text=True)
        if done.returncode != 0:
            raise Refused(done.stderr.strip() or f"exit status {done.returncode}")

    def results(self, case: Case, feeds: Tensors) -> Tensors:
        made = self.folder / "results.npz"
        self.tsrun("run", case.model, "-d", "cpu", *self.fed(feeds), "-o", made, *case.options)
        return dict(np.load(made))

    def fed(self, feeds: Tensors) -> list[str]:
        path = self.folder / "feeds.npz"
        arrays: dict[str, Any] = feeds
        np.savez(path, **arrays)
        return ["--feeds", str(path)]

    def convert(self, case: Case, suffix: str) -> Path:
        path = self.folder / f"exported.{suffix}"
        # Feeds give the shapes of variables, and of inputs that cannot stay open.
        example = self.fed(case.feeds[0])
        self.tsrun("convert", case.model, path, "--freeze", *example, *case.options)
        return path

    def check(self, group: str, case: Case) -> None:
        for suffix, load in zip(FORMATS, (load_onnx, load_graphdef), strict=True):
            outcome = "passed"
            try:
                run = load(self.convert(case, suffix))
                for feeds in case.feeds:
                    want = self.results(case, feeds)
                    for name, got in zip(want, run(feeds, list(want)), strict=True):
                        require_equal(np.asarray(got), want[name], case.tolerance)
            except Exception as error:
                is_refusal = re.search("cannot export|cannot be frozen", str(error))
                outcome = "refused" if suffix in case.may_be_refused and is_refusal else "FAILED"
                print(f"{outcome} {suffix} {case.name}: {' '.join(str(error).split())[:400]}")
            self.counts[f"{group} {suffix} {outcome}"] += 1

    def write_model(self, model: dict[str, Any]) -> Path:
        path = self.folder / "model.json"
        path.write_text(json.dumps(model))
        return path


def normal(*shape: int) -> NDArray[Any]:
    return random.standard_normal(shape).astype(np.float32)


def pixels(*shape: int) -> NDArray[Any]:
    return random.integers(0, 10, shape).astype(np.uint8)


def shipped_models() -> Iterator[Case]:
    models, sizes = ROOT / "models", (1, 2, 5, 33)
    yield Case("mlp", models / "mlp.yaml", [{"x": normal(n, 4)} for n in sizes])
    feeds = [{k: normal(n, n) for k in "abc"} | {k: normal() for k in "pq"} for n in sizes]
    yield Case("fusion", models / "fusion.yaml", feeds)
    feeds = [
        {"train_images": pixels(a, h, w), "train_labels": pixels(a)}
        | {"test_images": pixels(b, h, w), "test_labels": pixels(b)}
        for a, b, h, w in OPEN_SIZES
    ]
    yield Case("nearest_neighbor", models / "nearest_neighbor.yaml", feeds)
    feeds = [{"images": pixels(n, 28, 28)} for n in sizes]
    yield Case("fashion_cnn", models / "fashion_cnn.yaml", feeds, ["-f", "logits"])
    yield Case("fashion_mlp", models / "fashion_mlp.yaml", feeds, ["-f", "logits"])
    yield Case("matmul", models / "matmul.json", [{}])
    yield Case("word_embeddings", models / "word_embeddings.yaml", [{}])
    feeds = [{"x": normal(n)} for n in sizes]
    yield Case("linear_regression", models / "linear_regression.yaml", feeds, ["-f", "prediction"])
    feeds = [{"x": normal(n, 3), "label": normal(n)} for n in sizes]
    yield Case(
        "logistic_regression",
        models / "logistic_regression.yaml",
        feeds,
        ["--dim", "FEATURES=3"],
    )
    feeds = [{"bits": (pixels(6, n) % 2).astype(np.int32)} for n in sizes]
    yield Case("rnn", models / "rnn.yaml", feeds, ["--dim", "TIME=6"])


def open_expressions(checker: Checker) -> Iterator[Case]:
    feeds = [
        {"x": normal(n, 6), "y": normal(m, 6), "v": normal(n, h, w, 4)} for n, m, h, w in OPEN_SIZES
    ]
    for expression in OPEN_EXPRESSIONS + ONNX_EXPRESSIONS:
        text = re.sub(r"\bw\((\[.*?\])\)", lambda m: weights(json.loads(m[1])), expression)
        model = checker.write_model(
            {"inputs": OPEN_INPUTS, "functions": OPEN_FUNCTIONS, "nodes": {"e": text}}
        )
        refusing = ("pbtxt",) if expression in ONNX_EXPRESSIONS else ()
        yield Case(expression, model, feeds, may_be_refused=refusing)


def weights(shape: list[int]) -> str:
    return json.dumps(random.standard_normal(shape).round(3).tolist())


def example_expressions() -> Iterator[str]:
    for path in sorted((ROOT / "tests/ops").glob("examples*.h")):
        pattern = r'^    \{((?:\s*(?:R"\(.*?\)"|"[^"]*"))+),'
        for entry in re.findall(pattern, path.read_text(), re.MULTILINE):
            yield "".join(a or b for a, b in re.findall(r'R"\((.*?)\)"|"([^"]*)"', entry))


def with_fed_lists(expression: str, most: int) -> tuple[str, Tensors]:
    """Turns the first lists of numbers into inputs, since constants would only be folded."""
    feeds: Tensors = {}

    def feed(match: re.Match[str]) -> str:
        try:
            value = np.array(json.loads(match[0].replace("nan", "NaN").replace("inf", "Infinity")))
        except ValueError:
            return match[0]
        if len(feeds) == most:
            return match[0]
        name = f"fed{len(feeds)}"
        feeds[name] = value.astype({"f": "float32", "i": "int32"}.get(value.dtype.kind, "bool"))
        return name

    number = r"(?:[-\d.e, ]|nan|inf|true|false)*"
    pattern = number
    for _ in range(4):
        pattern = rf"{number}(?:\[{pattern}\]{number})*"
    return re.sub(rf"(?<![\w\])])\[{pattern}\]", feed, expression), feeds


def examples(checker: Checker) -> Iterator[Case]:
    named: Tensors = {
        "m": np.arange(1, 7, dtype=np.float32).reshape(2, 3),
        "cube": np.arange(12, dtype=np.int32).reshape(2, 2, 3),
        "lowest": np.array([-(2**31)], np.int32),
        "line": np.arange(1, 6, dtype=np.float32).reshape(1, 5, 1),
        "image": np.arange(1, 10, dtype=np.float32).reshape(1, 3, 3, 1),
    }
    variables = {"moving_mean": [1.0, 2, 3], "moving_variance": [3.0, 3, 3]}
    for expression in example_expressions():
        if "bfloat16" in expression:  # NumPy has no such dtype.
            expression = f"cast({expression}, float32)"
        # A list that is a shape or an axis must stay as it is.
        for most in (9, 2, 1, 0):
            text, feeds = with_fed_lists(expression, most)
            feeds |= named
            inputs = {name: f"{value.dtype}{list(value.shape)}" for name, value in feeds.items()}
            model = {
                "inputs": inputs,
                "variables": variables,
                "functions": {"twice(n)": "n * 2"},
                "nodes": {"e": text},
            }
            case = Case(
                text, checker.write_model(model), [feeds], ["-f", "e"], may_be_refused=FORMATS
            )
            try:
                checker.results(case, feeds)
                checker.convert(case, "pbtxt")
                break
            except Refused:
                continue
        yield case


def first_case(checker: Checker, path: Path) -> Case:
    suite = TestFile(path)
    cases = [case for case in suite.cases if "expect" in case and "run" not in case]
    if not cases:
        raise Refused("it has no case for inference")
    given = checker.folder / "given.json"
    given.write_text(json.dumps(cases[0].get("feeds", {})))
    # Fetching the feeds gives them the dtypes of their inputs.
    feeds: Tensors = {}
    if names := cases[0].get("feeds"):
        feeds = checker.results(
            Case("", suite.model, [], ["--feeds", str(given), *fetching(names)]), {}
        )
    case = Case(str(path), suite.model, [feeds], fetching(cases[0]["expect"]), 2e-4, FORMATS)
    if any(one.dtype.kind == "V" for one in (feeds | checker.results(case, feeds)).values()):
        raise Refused("NumPy has no bfloat16")
    return case


def fetching(names: Iterable[str]) -> list[str]:
    return [f"--fetch={name}" for name in names]


def test_files(checker: Checker, paths: list[Path]) -> Iterator[Case]:
    for path in filter(Path.is_file, (one for top in paths for one in find_suites(top.resolve()))):
        try:
            yield first_case(checker, path)
        except Refused:
            checker.counts["files passed over"] += 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path, help="the binary")
    parser.add_argument("files", type=Path, nargs="*", help="NAME.test.json, or folders of them")
    parser.add_argument("--only", choices=("models", "open", "examples", "files"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        checker = Checker(options.tsrun.resolve(), Path(folder))
        groups = {
            "models": shipped_models(),
            "open": open_expressions(checker),
            "examples": examples(checker),
            "files": test_files(checker, options.files),
        }
        for group, cases in groups.items():
            for case in cases if options.only in (None, group) else ():
                checker.check(group, case)
    for outcome, count in sorted(checker.counts.items()):
        print(f"{outcome}: {count}")
    return int(any(outcome.endswith("FAILED") for outcome in checker.counts))


if __name__ == "__main__":
    sys.exit(main())
