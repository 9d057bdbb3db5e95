"""Runs each tsrun cell of the tables in tsrun-numpy(7), and the examples of what differs."""

import json
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from support import BUILD, SOURCE

PAGE = (SOURCE / "man/tsrun-numpy.7.md").read_text()
TABLES, DIFFERENCES = PAGE.split("# WHAT DIFFERS")
CELLS = re.findall(r"(?m)`([^`]+)` \|$", TABLES)

MODEL: dict[str, Any] = {
    "functions": dict(re.findall(r"`(\w+\(v\)): (.*?)`", TABLES)),
    "variables": {"w": [1.0, 2, 3]},
    "nodes": {
        "x": [[1.0, 2, 0], [0, 1, 3], [2, 0, 1]],
        "y": [[1.0, 0, 0], [1, 1, 0], [0, 0, 1]],
        "v": [3.0, 1, 2],
        "i": [2, 0, 2],
        "images": [[[[0.0], [1]], [[2], [3]]]],
        "loss": "sum(w * w)",
    },
}

# What the other cells of the row give in NumPy and PyTorch. A tuple is several results.
VALUES: dict[str, Any] = {
    "[1, 2]": [1, 2],
    "zeros([2, 3])": [[0, 0, 0], [0, 0, 0]],
    "fill([2], 7.0)": [7, 7],
    "arange(1, 9, 2)": [1, 3, 5, 7],
    "cast(x, int32)": [[1, 2, 0], [0, 1, 3], [2, 0, 1]],
    "shape(x)": [3, 3],
    "reshape(x, [-1, 1])": [[1], [2], [0], [0], [1], [3], [2], [0], [1]],
    "transpose(x)": [[1, 0, 2], [2, 1, 0], [0, 3, 1]],
    "expand_dims(v, axis=0)": [[3, 1, 2]],
    "concat([x, y], axis=1)": [[1, 2, 0, 1, 0, 0], [0, 1, 3, 1, 1, 0], [2, 0, 1, 0, 0, 1]],
    "split(v, [1, 2])": ([3], [1, 2]),
    "reverse(x, axis=1)": [[0, 2, 1], [3, 1, 0], [1, 0, 2]],
    "x[1:, ::2]": [[0, 3], [2, 1]],
    "x[:, i]": [[0, 1, 0], [3, 0, 3], [1, 2, 1]],
    "boolean_mask(v, v > 1)": [3, 2],
    "where(v > 1, v, 0)": [3, 0, 2],
    "take_along_axis(v, i, axis=0)": [2, 3, 2],
    "put_along_axis(v, i, 0, axis=0)": [0, 1, 0],
    "sum(x, axis=0)": [3, 3, 4],
    "max(x, axis=1, keepdims=true)": [[2], [3], [2]],
    "reduce_std(x)": 0.99381,
    "argmax(x, axis=1)": [1, 2, 0],
    "cumsum(x, axis=1)": [[1, 3, 3], [0, 1, 4], [2, 2, 3]],
    "top_k(v, 2)[0]": [3, 2],
    "x @ y": [[3, 2, 0], [1, 1, 3], [2, 0, 1]],
    'einsum("ij,j", [x, v])': [5, 7, 8],
    "solve(x, v)": [1, 1, 0],
    "norm(v)": 3.74166,
    "svd(x)[1]": [3.5182, 2.17819, 1.69639],
    "x @ transpose(y) + v": [[4, 4, 2], [3, 2, 5], [5, 3, 3]],
    "softmax(x, axis=1)": [
        [0.24473, 0.66524, 0.09003],
        [0.04201, 0.1142, 0.84379],
        [0.66524, 0.09003, 0.24473],
    ],
    "max_pool(images, 2)": [[[[3]]]],
    "attention(x, y, y)": [
        [0.88143, 0.67021, 0.11857],
        [0.32979, 0.21122, 0.67021],
        [0.78083, 0.39041, 0.21917],
    ],
    "LayerNorm(x)": [[0, 1.22474, -1.22474], [-1.06904, -0.26726, 1.3363], [1.22474, -1.22474, 0]],
    "Dropout(x, 0.1)": [[1, 2, 0], [0, 1, 3], [2, 0, 1]],
    "mean(mse(y, x))": 2,
    "mean(huber(y, x))": 0.66667,
    "mean(sparse_softmax_cross_entropy(labels=i, logits=x))": 2.32835,
    "mean(sigmoid_cross_entropy(labels=y, logits=x))": 1.14685,
    "gradient(loss, w)": [2, 4, 6],
    "stop_gradient(w)": [1, 2, 3],
    "training": False,
    "cond(sum(v) > 0, v, -v)": [3, 1, 2],
    "while(small, twice, v)": [48, 16, 32],
    "chain(twice, v, times=3)": [24, 8, 16],
    "scan(twice, over=x)": [[2, 4, 0], [0, 2, 6], [4, 0, 2]],
}
# These have random values.
SHAPES = {
    "normal([3])": [3],
    "Dense(x, 8)": [3, 8],
    "Conv(images, 8, 3, padding=1)": [1, 2, 2, 8],
    "Embedding(i, 10, 4)": [3, 4],
}
# These change w.
NEW_WEIGHTS = {
    "assign_sub(w, 1)": [0, 1, 2],
    'minimize(loss, "sgd", learning_rate=0.1)': [0.8, 1.6, 2.4],
    'minimize(loss, "adamw", learning_rate=0.1)': [0.899, 1.898, 2.897],
}
SAVE_TENSOR, LOAD_TENSOR, SAVE_WEIGHTS, LOAD_WEIGHTS = OPTIONS = [
    cell for cell in CELLS if cell.startswith("-")
]


class NumpyPageTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_model(
        self, expression: str, options: str, **sections: object
    ) -> subprocess.CompletedProcess[str]:
        """The expression is the node `cell`. The options may start with a command."""
        model = MODEL | {"nodes": MODEL["nodes"] | {"cell": expression}} | sections
        (self.folder / "model.json").write_text(json.dumps(model))
        command = [str(BUILD / "tsrun"), *options.split(), "model.json"]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def check_case(self, expression: str, **case: object) -> None:
        with self.subTest(expression):
            done = self.run_model(expression, "test", tests=[case])
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def output_of(self, expression: str, options: str) -> str:
        done = self.run_model(expression, f"run {options}")
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout.split("= ")[-1].strip()

    def test_every_cell_is_checked(self) -> None:
        self.assertCountEqual(CELLS, [*VALUES, *SHAPES, *NEW_WEIGHTS, *OPTIONS])

    def test_values(self) -> None:
        for cell, value in VALUES.items():
            results = value if isinstance(value, tuple) else (value,)
            self.check_case(cell, expect={f"cell:{i}": each for i, each in enumerate(results)})

    def test_shapes(self) -> None:
        for cell, shape in SHAPES.items():
            self.check_case(f"shape({cell})", expect={"cell": shape})

    def test_steps(self) -> None:
        for cell, weights in NEW_WEIGHTS.items():
            self.check_case(cell, run=["cell"], expect={"w": weights})

    def test_a_saved_tensor_is_loaded(self) -> None:
        self.output_of("0", SAVE_TENSOR)
        self.assertEqual(self.output_of("all(x == y)", f"{LOAD_TENSOR} -f cell"), "true")

    def test_saved_weights_are_restored(self) -> None:
        self.output_of("assign(w, v)", f"{SAVE_WEIGHTS} -f cell")
        self.assertEqual(self.output_of("w", f"{LOAD_WEIGHTS} -f cell"), "[3.0, 1.0, 2.0]")

    def test_the_results_that_differ(self) -> None:
        claims = re.findall(r"`([^`]+)` is `([^`]+)`", DIFFERENCES)
        self.assertTrue(claims)
        for expression, value in claims:
            self.check_case(expression, expect={"cell": json.loads(value)})

    def test_the_errors(self) -> None:
        claims = re.findall(
            r"`([^`]+)`(?= is an error| are errors| and `[^`]+` are errors)", DIFFERENCES
        )
        self.assertTrue(claims)
        for expression in claims:
            with self.subTest(expression):
                self.assertIn("error:", self.run_model(expression, "run -f cell").stderr)


if __name__ == "__main__":
    unittest.main()
