"""Holds grammar/tsrun.schema.json against the examples, and against tsrun's own readers."""

import json
import re
import tempfile
import unittest
from pathlib import Path
from typing import Any

from jsonschema import Draft7Validator
from ruamel.yaml import YAML
from support import PAGES, SOURCE, blocks_in, tsrun

SCHEMA = json.loads((SOURCE / "grammar/tsrun.schema.json").read_text())
DEFINITIONS = SCHEMA["definitions"]

# Forms that the examples lack. The files that they name are in models/.
RARE_MODELS = [
    "{$schema: tsrun.schema.json, tsrun: 1, sequential: true, inputs: , nodes: {y: 1}, outputs: y}",
    "{inputs: {a: 'uint8[?, -1, None, 2,]', b: bfloat16, c: 'bool [ ]'}, nodes: {y: a}}",
    "{inputs: {s: {type: string, default: {base64: /w==}, device: /ts:ruby:cpu}}, nodes: {y: s}}",
    "{constants: {p: {file: patterns.npy, dtype: float64}, q: {data: [nan, 1]}}, nodes: {y: p}}",
    "{variables: {v: {unset: true, type: float32}, w: {init: 0, saved_as: u}}, nodes: {y: w}}",
    "{variables: {v: {dtype: int8, data: 1}, w: {op: zeros, inputs: [[2]]}}, nodes: {y: v}}",
    "{functions: {f(x): {functions: {g(): x}, returns: [g(), x]}}, nodes: {'a, b': f(1)}}",
    "{imports: {net: {file: mlp.onnx, inputs: x, outputs: [probs]}}, nodes: {y: 1}}",
    "{imports: {net: {file: mlp.onnx, trainable: ['*', '!b*']}}, nodes: {y: 1}}",
    "{nodes: [{name: 1, expr: 2}, {name: s, device: '/job:a/device:GPU:0', nodes: {y: 1}}]}",
    "{nodes: {a: [1, 2], y: {op: sum, inputs: [[a, a]], attrs: {axis: }, after: a}}}",
]
RARE_CASES = [
    "{name: 1, run: probs, fetch: probs, assert: 1 < 2, seed: 3, strict_placement: true}",
    "{run: [{node: probs, times: 2, feeds: {x: [[1, 2, 3, 4]]}}], assert: [1 < 2], rtol: 1e-3}",
    "{fetch: probs, max_kernels: 99, max_memory: 1.5 MiB, expect_error: false, atol: 0}",
]

WRONG_MODELS = [
    "[]",
    "{node: {y: 1}}",
    "{nodes: y}",
    "{nodes: {y: }}",
    "{nodes: {y: 1}, tsrun: 2}",
    "{nodes: {y: 1}, seed: 1.5}",
    "{nodes: {y: 1}, outputs: [[y]]}",
    "{nodes: {y: 1}, inputs: [x]}",
    "{nodes: {y: 1}, inputs: {x: float}}",
    "{nodes: {y: 1}, inputs: {x: 'float32(2, 3)'}}",
    "{nodes: {y: 1}, inputs: {x: 'float32[2 3]'}}",
    "{nodes: {y: 1}, inputs: {x: {default: 1}}}",
    "{nodes: {y: 1}, variables: {v: {trainable: false}}}",
    "{nodes: {y: 1}, variables: {v: {init: 0, type: float32}}}",
    "{nodes: {y: 1}, variables: {v: {init: 0, trainable: no}}}",
    "{nodes: {y: 1}, functions: {f: 1}}",
    "{nodes: {y: 1}, functions: {f(x): {nodes: {z: x}}}}",
    "{nodes: {y: 1}, imports: {net: {outputs: probs}}}",
    "{nodes: {y: 1}, imports: {net: {file: mlp.onnx, trainable: {w: true}}}}",
    "{nodes: [{expr: 1}]}",
    "{nodes: {y: {name: y, expr: 1}}}",
    "{nodes: {y: {device: cpu}}}",
    "{nodes: {y: {expr: 1, device: 'cuda:0'}}}",
    "{nodes: {y: {expr: 1, op: abs}}}",
    "{nodes: {y: {expr: 1, inputs: [1]}}}",
    "{nodes: {y: {op: abs, inputs: 1}}}",
    "{nodes: {y: {op: sum, inputs: [[1]], axis: 0}}}",
    "{nodes: {y: {dtype: double, data: 1}}}",
    "{nodes: {y: {dtype: int8, shape: [1]}}}",
    "{nodes: {y: {shape: [-1], data: [1]}}}",
    "{nodes: {y: {data: [1, null]}}}",
]
WRONG_CASES = [
    "{expected: {probs: 1}}",
    "{expect: [1, 2]}",
    "{fetch: probs, rtol: -1}",
    "{fetch: probs, expect_error: 1}",
    "{fetch: probs, max_memory: lots}",
    "{fetch: probs, run: [{times: 2}]}",
]

# For each map with fixed keys, a document that has a strange key in it.
STRANGE_KEYS = {
    "model": "{nodes: {y: 1}, zzzzzzzz: 1}",
    "input": "{nodes: {y: 1}, inputs: {x: {type: bool, zzzzzzzz: 1}}}",
    "variable": "{nodes: {y: 1}, variables: {v: {init: 0, zzzzzzzz: 1}}}",
    "function": "{nodes: {y: 1}, functions: {f(): {returns: 1, zzzzzzzz: 1}}}",
    "import": "{nodes: {y: 1}, imports: {net: {file: mlp.onnx, zzzzzzzz: 1}}}",
    "scope": "{nodes: {s: {nodes: {y: 1}, zzzzzzzz: 1}}}",
    "longForm": "{nodes: {y: {expr: 1, zzzzzzzz: 1}}}",
    "writtenTensor": "{nodes: {y: {data: 1, zzzzzzzz: 1}}}",
    "tensorInFile": "{nodes: {y: {file: patterns.npy, zzzzzzzz: 1}}}",
    "testFile": "{model: mlp.yaml, cases: [], zzzzzzzz: 1}",
    "case": "{model: mlp.yaml, cases: [{zzzzzzzz: 1}]}",
    "step": "{model: mlp.yaml, cases: [{run: [{node: probs, zzzzzzzz: 1}]}]}",
}


def parse(text: str) -> Any:
    """JSON is YAML 1.2, once its comments are gone."""
    return YAML(typ="safe", pure=True).load(re.sub(r"(?m)^\s*//.*", "", text))


def complaints(document: Any) -> list[str]:
    errors = Draft7Validator(SCHEMA).iter_errors(document)
    return [f"{list(error.path)}: {error.message}" for error in errors]


def file_with(case: str) -> dict[str, Any]:
    feeds = {"feeds": {"x": [[1, 2, 3, 4]]}}
    return {"$schema": "tsrun.schema.json", "model": "mlp.yaml", "cases": [feeds | parse(case)]}


def ask_tsrun(document: Any) -> tuple[bool, str]:
    """Whether tsrun checks a model or passes its cases, and what it says."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for example in (SOURCE / "models").iterdir():
            (folder / example.name).symlink_to(example)
        (folder / "models").symlink_to(SOURCE / "models")
        (folder / "document.json").write_text(json.dumps(document))
        has_cases = "cases" in document or "tests" in document
        command = "test" if has_cases else "check"
        done = tsrun(command, folder / "document.json", "--allow", SOURCE)
    return done.returncode == 0, done.stdout + done.stderr


class SchemaTest(unittest.TestCase):
    def check_verdicts(self, documents: list[Any], is_valid: bool) -> None:
        self.assertTrue(documents)
        for document in documents:
            with self.subTest(document=document):
                found = complaints(document)
                self.assertEqual(not found, is_valid, found)
                is_accepted, message = ask_tsrun(document)
                self.assertEqual(is_accepted, is_valid, message)

    def test_it_is_a_schema(self) -> None:
        Draft7Validator.check_schema(SCHEMA)

    def test_the_example_files_are_valid(self) -> None:
        paths = [*SOURCE.glob("models/*.yaml"), *SOURCE.glob("models/*.json")]
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(path=path.name):
                self.assertEqual(complaints(parse(path.read_text())), [])

    def test_the_models_in_the_manual_are_valid(self) -> None:
        blocks = [block for page in PAGES for block in blocks_in(page.read_text())]
        models = [parse(block.text) for block in blocks if re.search(r"(?m)^nodes:", block.text)]
        self.check_verdicts(models, is_valid=True)

    def test_rare_forms_are_valid(self) -> None:
        self.check_verdicts([*map(parse, RARE_MODELS), *map(file_with, RARE_CASES)], is_valid=True)

    def test_mistakes_are_refused(self) -> None:
        self.check_verdicts([*map(parse, WRONG_MODELS)], is_valid=False)
        self.check_verdicts([*map(file_with, WRONG_CASES), {"cases": []}], is_valid=False)

    def names_in_hint(self, text: str) -> list[str]:
        self.assertTrue(complaints(parse(text)))
        message = ask_tsrun(parse(text))[1]
        hint = re.search(r"the (?:keys|dtypes) are:? (.*)", message)
        assert hint, message
        return hint[1].split(", ")

    def test_it_has_the_keys_and_dtypes_that_tsrun_has(self) -> None:
        known = [(text, DEFINITIONS[name]["properties"]) for name, text in STRANGE_KEYS.items()]
        for text, names in known:
            with self.subTest(text=text):
                self.assertCountEqual(self.names_in_hint(text), names)
        dtypes = DEFINITIONS["dtype"]["enum"]
        hint = self.names_in_hint("{nodes: {y: {dtype: zzzzzzzz, data: 1}}}")
        self.assertTrue(hint[-1].endswith(f" and {len(dtypes) - len(hint)} more"), hint)
        for dtype in dtypes:
            self.assertNotIn("dtypes are", ask_tsrun(parse(f"inputs: {{x: {dtype}}}"))[1])

    def test_a_type_may_have_any_dtype(self) -> None:
        for dtype in DEFINITIONS["dtype"]["enum"]:
            self.assertRegex(f"{dtype}[N]", DEFINITIONS["type"]["pattern"])

    def test_every_key_is_described(self) -> None:
        for name in STRANGE_KEYS:
            for key, rule in DEFINITIONS[name]["properties"].items():
                described = DEFINITIONS[rule["$ref"].split("/")[-1]] if "$ref" in rule else rule
                self.assertIn("description", described, f"{key} in {name}")


if __name__ == "__main__":
    unittest.main()
