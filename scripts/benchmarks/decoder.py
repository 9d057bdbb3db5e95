"""A Llama decoder with random weights and a cache, and greedy decoding with it."""

import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper
from workloads import IR_VERSION, OPSET, Array, Graph


@dataclass
class Sizes:
    """Those of SmolLM2-135M."""

    layers: int = 30
    width: int = 576
    hidden: int = 1536
    groups: int = 3
    heads_in_group: int = 3
    head: int = 64
    vocabulary: int = 49152

    def caches(self) -> list[str]:
        return [f"{kind}{layer}" for layer in range(self.layers) for kind in ("keys", "values")]


class Decoder(Graph):
    """From `ids` and their `places` [T], and caches [groups, 1, P, head], to the last logits."""

    def __init__(self, sizes: Sizes, seed: int) -> None:
        super().__init__("decoder", seed, jitter=False)
        self.sizes = sizes
        self.grown: list[str] = []
        places = self.op("Cast", self.op("Unsqueeze", "places", self.ints(1)), to=TensorProto.FLOAT)
        rates = 1e5 ** -(np.arange(0, sizes.head, 2, dtype=np.float32) / sizes.head)
        angles = self.op("Mul", places, self.weight(np.tile(rates, 2).astype(np.float32)))
        self.cos, self.sin = self.op("Cos", angles), self.op("Sin", angles)
        end = self.op("Add", self.op("ReduceMax", places, keepdims=0), self.scalar(1))
        is_later = self.op("Greater", self.op("Range", self.scalar(0), end, self.scalar(1)), places)
        self.mask = self.op("Where", is_later, self.scalar(-math.inf), self.scalar(0))

        x = self.op("Gather", self.weight(self.normal(sizes.vocabulary, sizes.width)), "ids")
        for layer in range(sizes.layers):
            x = self.op("Add", x, self.attend(self.norm(x), layer))
            x = self.op("Add", x, self.feed_forward(self.norm(x)))
        last = self.op("Gather", x, self.ints(-1))
        self.logits = self.project(self.norm(last), sizes.width, sizes.vocabulary)

    def project(self, x: str, inputs: int, outputs: int) -> str:
        return self.op("MatMul", x, self.weight(self.normal(inputs, outputs, std=inputs**-0.5)))

    def norm(self, x: str) -> str:
        mean_square = self.op("ReduceMean", self.op("Mul", x, x), axes=[-1])
        spread = self.op("Sqrt", self.op("Add", mean_square, self.scalar(1e-5)))
        gain = self.weight(self.normal(self.sizes.width, std=0.1, mean=1))
        return self.op("Mul", self.op("Div", x, spread), gain)

    def heads(self, x: str, in_group: int) -> str:
        sizes = self.sizes
        flat = self.project(x, sizes.width, sizes.groups * in_group * sizes.head)
        apart = self.op("Reshape", flat, self.ints(-1, sizes.groups, in_group, sizes.head))
        return self.op("Transpose", apart, perm=[1, 2, 0, 3])

    def rotate(self, x: str) -> str:
        half = self.sizes.head // 2
        low, high = (
            self.op("Slice", x, self.ints(start), self.ints(start + half), self.ints(-1))
            for start in (0, half)
        )
        turned = self.op("Concat", self.op("Neg", high), low, axis=-1)
        return self.op("Add", self.op("Mul", x, self.cos), self.op("Mul", turned, self.sin))

    def attend(self, x: str, layer: int) -> str:
        sizes = self.sizes
        queries = self.rotate(self.heads(x, sizes.heads_in_group))
        keys = self.op("Concat", f"keys{layer}", self.rotate(self.heads(x, 1)), axis=2)
        values = self.op("Concat", f"values{layer}", self.heads(x, 1), axis=2)
        self.grown += [keys, values]
        scores = self.op("MatMul", queries, self.op("Transpose", keys, perm=[0, 1, 3, 2]))
        scaled = self.op("Add", self.op("Mul", scores, self.scalar(sizes.head**-0.5)), self.mask)
        mixed = self.op("MatMul", self.op("Softmax", scaled), values)
        joined = self.op("Transpose", mixed, perm=[2, 0, 1, 3])
        flat = self.op("Reshape", joined, self.ints(-1, sizes.width))
        return self.project(flat, sizes.width, sizes.width)

    def feed_forward(self, x: str) -> str:
        gate, up = (self.project(x, self.sizes.width, self.sizes.hidden) for _ in range(2))
        gated = self.op("Mul", self.op("Mul", gate, self.op("Sigmoid", gate)), up)
        return self.project(gated, self.sizes.hidden, self.sizes.width)

    def model(self) -> onnx.ModelProto:
        declare = helper.make_tensor_value_info
        cache: list[int | str] = [self.sizes.groups, 1, "P", self.sizes.head]
        inputs = [declare(name, TensorProto.INT64, ["T"]) for name in ("ids", "places")]
        inputs += [declare(name, TensorProto.FLOAT, cache) for name in self.sizes.caches()]
        outputs = [declare(name, TensorProto.FLOAT, None) for name in [self.logits, *self.grown]]
        graph = helper.make_graph(self._nodes, self._name, inputs, outputs, self._weights)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def write(path: Path, sizes: Sizes, seed: int) -> None:
    onnx.save(Decoder(sizes, seed).model(), path)


def greedy_loop(file: str, sizes: Sizes) -> dict[str, Any]:
    """A model of tsrun that adds `count` tokens to a `prompt`."""
    caches = ", ".join(sizes.caches())
    grown = [f"more_{name}" for name in sizes.caches()]
    empty = f", zeros([{sizes.groups}, 1, 0, {sizes.head}])" * len(grown)
    trip = {
        "places": "cast(range(size(text) - size(unread), size(text)), int64)",
        ", ".join(["logits", *grown]): f"decoder(unread, places, {caches})",
        "token": "argmax(logits, axis=1)",
    }
    return {
        "imports": {"decoder": file},
        "inputs": {"prompt": "int64[P]", "count": "int32[]"},
        "functions": {
            f"goes_on(text, unread, {caches})": "size(text) < P + count",
            f"add_token(text, unread, {caches})": {
                "nodes": trip,
                "returns": ["concat([text, token])", "token", *grown],
            },
        },
        "nodes": {"whole": f"while(goes_on, add_token, [prompt, prompt{empty}])[0]"},
    }


def generate(
    peer: onnxruntime.InferenceSession, sizes: Sizes, prompt: Array, count: int
) -> tuple[list[int], list[float]]:
    """The same in Python. It also gives the time at which each token was made."""
    text, unread, stamps = prompt.tolist(), prompt, []
    caches = [np.zeros((sizes.groups, 1, 0, sizes.head), np.float32)] * len(sizes.caches())
    for _ in range(count):
        feeds = {"ids": unread, "places": np.arange(len(text) - len(unread), len(text))}
        logits, *caches = peer.run(None, feeds | dict(zip(sizes.caches(), caches, strict=True)))
        unread = logits.argmax(axis=1)
        text.append(int(unread[0]))
        stamps.append(time.perf_counter())
    return text, stamps
