"""The benchmark workloads, as ONNX models with feeds and expected outputs."""

from __future__ import annotations

import json
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]
OPSET = 17
IR_VERSION = 8
OUTPUT = "out"


class Graph:
    """Collects the nodes, weights and feeds of one single-output model."""

    def __init__(self, name: str, seed: int, jitter: bool) -> None:
        # Seeding by name keeps a workload the same whichever others are written with it.
        key = zlib.crc32(name.encode())
        self.rng = np.random.default_rng([seed, key, 0])
        self.feeds: dict[str, Array] = {}
        self._name = name
        self._dim_rng = np.random.default_rng([seed, key, 1]) if jitter else None
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[TensorProto] = []

    def dim(self, nominal: int) -> int:
        """A non-essential dimension: with jitter, 1024 lands in 1000..1056; 1 stays 1."""
        if self._dim_rng is None or nominal == 1:
            return nominal
        below, above = max(1, nominal * 3 // 128), max(1, nominal // 32)
        return int(self._dim_rng.integers(nominal - below, nominal + above + 1))

    def normal(self, *shape: int, std: float = 1.0, mean: float = 0.0) -> Array:
        values = np.asarray(self.rng.standard_normal(shape, dtype=np.float32))
        values *= np.float32(std)
        values += np.float32(mean)
        return values

    def uniform(self, *shape: int, low: float, high: float) -> Array:
        return np.asarray(self.rng.uniform(low, high, shape), dtype=np.float32)

    def feed(self, name: str, value: Array) -> str:
        self.feeds[name] = value
        return name

    def weight(self, value: Array) -> str:
        name = f"w{len(self._weights)}"
        self._weights.append(numpy_helper.from_array(value, name))
        return name

    def scalar(self, value: float) -> str:
        return self.weight(np.array(value, dtype=np.float32))

    def ints(self, *values: int) -> str:
        return self.weight(np.array(values, dtype=np.int64))

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op_type.lower()}{len(self._nodes)}"
        self._nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def model(self) -> onnx.ModelProto:
        """The finished model; the last node added is its output."""
        self._nodes[-1].name = self._nodes[-1].output[0] = OUTPUT
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
            for name, v in self.feeds.items()
        ]
        output = helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, self._name, inputs, [output], self._weights)
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        model = onnx.shape_inference.infer_shapes(model, strict_mode=True)
        del model.graph.value_info[:]
        onnx.checker.check_model(model)
        return model


# Layers


def dense(g: Graph, x: str, n_in: int, n_out: int, gain: float = 2.0) -> str:
    weight = g.weight(g.normal(n_out, n_in, std=math.sqrt(gain / n_in)))
    return g.op("Gemm", x, weight, g.weight(g.normal(n_out, std=0.1)), transB=1)


def linear(g: Graph, x: str, n_in: int, n_out: int, gain: float = 1.0) -> str:
    """A dense layer over the last axis of a tensor of any rank."""
    product = g.op("MatMul", x, g.weight(g.normal(n_in, n_out, std=math.sqrt(gain / n_in))))
    return g.op("Add", product, g.weight(g.normal(n_out, std=0.1)))


def conv_bn(
    g: Graph,
    x: str,
    c_in: int,
    c_out: int,
    kernel: int,
    stride: int = 1,
    groups: int = 1,
    gain: float = 2.0,
) -> str:
    fan_in = c_in // groups * kernel * kernel
    weight = g.normal(c_out, c_in // groups, kernel, kernel, std=math.sqrt(gain / fan_in))
    x = g.op(
        "Conv",
        x,
        g.weight(weight),
        kernel_shape=[kernel] * 2,
        strides=[stride] * 2,
        pads=[kernel // 2] * 4,
        group=groups,
    )
    scale, variance = (g.weight(g.uniform(c_out, low=0.8, high=1.2)) for _ in range(2))
    shift, mean = (g.weight(g.normal(c_out, std=0.1)) for _ in range(2))
    return g.op("BatchNormalization", x, scale, shift, mean, variance, epsilon=1e-5)


def norm_parameters(g: Graph, width: int) -> tuple[str, str]:
    return g.weight(g.normal(width, std=0.1, mean=1.0)), g.weight(g.normal(width, std=0.1))


def layer_norm(g: Graph, x: str, width: int) -> str:
    return g.op("LayerNormalization", x, *norm_parameters(g, width), axis=-1, epsilon=1e-12)


def gelu(g: Graph, x: str) -> str:
    gate = g.op("Add", g.op("Erf", g.op("Div", x, g.scalar(math.sqrt(2)))), g.scalar(1))
    return g.op("Mul", g.op("Mul", x, gate), g.scalar(0.5))


def images(g: Graph, batch: int) -> str:
    """Noise over a colour cast per image, so that images still differ after global pooling."""
    return g.feed("x", g.normal(batch, 3, 224, 224, std=0.7) + g.normal(batch, 3, 1, 1, std=0.7))


def classifier(g: Graph, x: str, channels: int) -> None:
    dense(g, g.op("Flatten", g.op("GlobalAveragePool", x), axis=1), channels, 1000, gain=1.0)


# Workloads


def seed_model(g: Graph) -> None:
    a = g.feed("a", g.normal(32, 32, std=32**-0.5))
    b, c, d = (g.feed(name, g.normal(32, 32)) for name in "bcd")
    p, q = (g.feed(name, g.uniform(low=0.25, high=1.0)) for name in "pq")
    sine = g.op("Sin", g.op("Add", g.op("MatMul", a, g.op("Add", b, p)), c))
    cosine = g.op("Cos", g.op("MatMul", a, g.op("Add", d, q)))
    g.op("Add", g.op("MatMul", g.op("Neg", sine), a), cosine)


def seed_sigmoid(g: Graph) -> None:
    a, b, c = (g.feed(name, g.normal(32, 32)) for name in "abc")
    p, q = (g.feed(name, g.uniform(low=0.5, high=1.5)) for name in "pq")
    left, right = g.op("Sigmoid", g.op("Mul", a, p)), g.op("Sigmoid", g.op("Mul", b, q))
    g.op("Add", g.op("Mul", left, right), c)


def tiny_chain(g: Graph) -> None:
    # Each half of a round nearly undoes the other, so the chain neither amplifies rounding
    # errors nor forgets its input, and dropping a round changes the answer.
    h = g.feed("x", g.normal(16))
    rate = g.feed("rate", g.uniform(16, low=0.005, high=0.02))
    scale = g.feed("scale", g.uniform(16, low=0.9, high=1.1))
    shift = g.feed("shift", g.normal(16, std=0.2))
    for _ in range(100):
        h = g.op("Add", h, g.op("Mul", g.op("Sin", h), rate))
        h = g.op("Sub", g.op("Mul", h, scale), shift)
        h = g.op("Sub", h, g.op("Mul", g.op("Tanh", h), rate))
        h = g.op("Div", g.op("Add", h, shift), scale)


def chain(g: Graph, side: int) -> None:
    rows, cols = g.dim(side), g.dim(side)
    x, y = (g.feed(name, g.normal(rows, cols)) for name in "xy")
    row, col = g.feed("row", g.normal(cols)), g.feed("col", g.normal(rows, 1))
    gain = g.feed("gain", g.uniform(low=0.5, high=1.5))
    value = g.op("Tanh", g.op("Add", g.op("Mul", x, row), col))
    gate = g.op("Sigmoid", g.op("Sub", g.op("Mul", y, gain), row))
    damping = g.op("Sqrt", g.op("Add", g.op("Abs", x), g.scalar(1)))
    g.op("Add", g.op("Div", g.op("Mul", value, gate), damping), y)


def map_reduce(g: Graph, side: int) -> None:
    rows, cols = g.dim(side), g.dim(side)
    x, y = g.feed("x", g.normal(rows, cols)), g.feed("y", g.normal(rows, cols, std=0.25))
    g.op("ReduceMax", g.op("Mul", g.op("Add", x, g.scalar(2)), y), axes=[1], keepdims=0)


def reduce_cols(g: Graph, side: int) -> None:
    rows, cols = g.dim(side), g.dim(side)
    g.op("ReduceSum", g.feed("x", g.normal(rows, cols, std=rows**-0.5)), g.ints(0), keepdims=0)


def softmax(g: Graph, rows: int, cols: int) -> None:
    g.op("Softmax", g.feed("x", g.normal(g.dim(rows), g.dim(cols))), axis=-1)


def layernorm_gelu(g: Graph, rows: int, cols: int) -> None:
    rows, cols = g.dim(rows), g.dim(cols)
    x = g.feed("x", g.normal(rows, cols, std=1.5, mean=0.5))
    centred = g.op("Sub", x, g.op("ReduceMean", x, axes=[-1]))
    variance = g.op("ReduceMean", g.op("Mul", centred, centred), axes=[-1])
    unit = g.op("Div", centred, g.op("Sqrt", g.op("Add", variance, g.scalar(1e-5))))
    scale, shift = norm_parameters(g, cols)
    gelu(g, g.op("Add", g.op("Mul", unit, scale), shift))


def transpose_add(g: Graph, side: int) -> None:
    rows, cols = g.dim(side), g.dim(side)
    x, y = g.feed("x", g.normal(cols, rows)), g.feed("y", g.normal(rows, cols))
    g.op("Add", g.op("Transpose", x, perm=[1, 0]), y)


def matmul(g: Graph, side: int) -> None:
    n = g.dim(side)
    g.op("MatMul", g.feed("a", g.normal(n, n)), g.feed("b", g.normal(n, n, std=n**-0.5)))


def mlp(g: Graph, batch: int) -> None:
    first, second = g.dim(512), g.dim(256)
    x = g.feed("x", g.normal(g.dim(batch), 784))
    x = g.op("Relu", dense(g, x, 784, first))
    x = g.op("Relu", dense(g, x, first, second))
    g.op("Softmax", dense(g, x, second, 10, gain=1.0), axis=-1)


def cnn(g: Graph, batch: int) -> None:
    x = g.feed("x", g.normal(g.dim(batch), 1, 28, 28))
    for c_in, c_out, pooled in ((1, 32, True), (32, 64, True), (64, 64, False)):
        weight = g.weight(g.normal(c_out, c_in, 3, 3, std=math.sqrt(1.5 / (c_in * 9))))
        bias = g.weight(g.normal(c_out, std=0.1))
        x = g.op("Relu", g.op("Conv", x, weight, bias, kernel_shape=[3, 3]))
        if pooled:
            x = g.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = g.op("Relu", dense(g, g.op("Flatten", x, axis=1), 64 * 3 * 3, 64))
    g.op("Softmax", dense(g, x, 64, 10, gain=1.0), axis=-1)


def resnet_stem(g: Graph, batch: int) -> str:
    x = g.op("Relu", conv_bn(g, images(g, g.dim(batch)), 3, 64, 7, stride=2))
    return g.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)


def resnet18(g: Graph, batch: int) -> None:
    x, c_in = resnet_stem(g, batch), 64
    for c_out in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = 1 if c_out == c_in else 2
        branch = g.op("Relu", conv_bn(g, x, c_in, c_out, 3, stride))
        branch = conv_bn(g, branch, c_out, c_out, 3, gain=0.3)
        if stride == 2:
            x = conv_bn(g, x, c_in, c_out, 1, stride, gain=1.0)
        x, c_in = g.op("Relu", g.op("Add", branch, x)), c_out
    classifier(g, x, c_in)


# (expansion, output channels, blocks, stride of the first block)
MOBILENET_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


def mobilenet_v2(g: Graph, batch: int) -> None:
    zero, six = g.scalar(0), g.scalar(6)

    def relu6(value: str) -> str:
        return g.op("Clip", value, zero, six)

    x, c_in = relu6(conv_bn(g, images(g, g.dim(batch)), 3, 32, 3, stride=2)), 32
    for expansion, c_out, blocks, first_stride in MOBILENET_STAGES:
        for block in range(blocks):
            wide, stride = c_in * expansion, 1 if block else first_stride
            h = relu6(conv_bn(g, x, c_in, wide, 1)) if expansion > 1 else x
            h = relu6(conv_bn(g, h, wide, wide, 3, stride, groups=wide))
            h = conv_bn(g, h, wide, c_out, 1, gain=0.3 if block else 1.0)
            x, c_in = g.op("Add", x, h) if block else h, c_out
    classifier(g, relu6(conv_bn(g, x, c_in, 1280, 1)), 1280)


def encoder(g: Graph, batch: int, length: int = 128) -> None:
    vocabulary, hidden, heads, layers = 30522, 384, 12, 6
    batch, length, head_size = g.dim(batch), g.dim(length), hidden // heads
    ids = g.feed("input_ids", g.rng.integers(0, vocabulary, (batch, length), dtype=np.int64))
    used = g.rng.integers(length // 2, length, (batch, 1))
    mask = g.feed("attention_mask", (np.arange(length) < used).astype(np.int64))

    keep = g.op("Cast", g.op("Unsqueeze", mask, g.ints(1, 2)), to=TensorProto.FLOAT)
    penalty = g.op("Mul", g.op("Sub", g.scalar(1), keep), g.scalar(-10000))
    split, merged = g.ints(batch, length, heads, head_size), g.ints(batch, length, hidden)

    def project(value: str, perm: list[int]) -> str:
        per_head = g.op("Reshape", linear(g, value, hidden, hidden), split)
        return g.op("Transpose", per_head, perm=perm)

    x = g.op("Gather", g.weight(g.normal(vocabulary, hidden)), ids, axis=0)
    x = layer_norm(g, g.op("Add", x, g.weight(g.normal(length, hidden, std=0.5))), hidden)
    for _ in range(layers):
        scores = g.op("MatMul", project(x, [0, 2, 1, 3]), project(x, [0, 2, 3, 1]))
        scores = g.op("Add", g.op("Div", scores, g.scalar(math.sqrt(head_size))), penalty)
        context = g.op("MatMul", g.op("Softmax", scores, axis=-1), project(x, [0, 2, 1, 3]))
        context = g.op("Reshape", g.op("Transpose", context, perm=[0, 2, 1, 3]), merged)
        x = layer_norm(g, g.op("Add", linear(g, context, hidden, hidden), x), hidden)
        expanded = gelu(g, linear(g, x, hidden, 4 * hidden))
        x = layer_norm(g, g.op("Add", linear(g, expanded, 4 * hidden, hidden), x), hidden)


@dataclass(frozen=True)
class Workload:
    build: Callable[[Graph], None]
    rtol: float = 1e-4
    atol: float = 1e-5


def catalogue(size: str) -> dict[str, Workload]:
    def pick(cpu: int, gpu: int) -> int:
        return cpu if size == "cpu" else gpu

    side, rows, cols = pick(2048, 8192), pick(2048, 32768), pick(1024, 4096)
    mlp_batch, batch = pick(256, 4096), pick(1, 32)
    # Probabilities get a small atol, or zeros would pass; long sums and deep nets a larger one.
    return {
        "seed_model": Workload(seed_model),
        "seed_sigmoid": Workload(seed_sigmoid),
        "tiny_chain": Workload(tiny_chain, atol=1e-4),
        "chain": Workload(partial(chain, side=side)),
        "map_reduce": Workload(partial(map_reduce, side=side)),
        "reduce_cols": Workload(partial(reduce_cols, side=side), atol=1e-4),
        "softmax": Workload(partial(softmax, rows=rows, cols=cols), atol=1e-9),
        "layernorm_gelu": Workload(partial(layernorm_gelu, rows=rows, cols=cols)),
        "transpose_add": Workload(partial(transpose_add, side=side)),
        "matmul": Workload(partial(matmul, side=pick(1024, 4096)), atol=1e-4),
        "mlp_b1": Workload(partial(mlp, batch=1), atol=1e-6),
        f"mlp_b{mlp_batch}": Workload(partial(mlp, batch=mlp_batch), atol=1e-6),
        "cnn": Workload(partial(cnn, batch=pick(64, 1024)), rtol=2e-4, atol=1e-6),
        "resnet18": Workload(partial(resnet18, batch=batch), atol=2e-4),
        "mobilenet_v2": Workload(partial(mobilenet_v2, batch=batch), atol=2e-4),
        "encoder": Workload(partial(encoder, batch=batch), atol=1e-4),
    }


# Files


def write_test(
    directory: Path, name: str, feeds: dict[str, Array], rtol: float, atol: float
) -> None:
    import onnxruntime

    def save(stem: str, value: Array) -> dict[str, str]:
        np.save(directory / f"{name}.{stem}.npy", value)
        return {"file": f"{name}.{stem}.npy"}

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    runner = onnxruntime.InferenceSession(
        directory / f"{name}.onnx", options, providers=["CPUExecutionProvider"]
    )
    case = {
        "name": name,
        "feeds": {key: save(f"feed.{key}", value) for key, value in feeds.items()},
        "expect": {
            runner.get_outputs()[0].name: save(f"expect.{OUTPUT}", runner.run(None, feeds)[0])
        },
        "rtol": rtol,
        "atol": atol,
    }
    text = json.dumps({"model": f"{name}.onnx", "cases": [case]}, indent=2)
    (directory / f"{name}.test.json").write_text(text + "\n")


def write(directory: Path, name: str, size: str, seed: int, jitter: bool) -> None:
    """Writes NAME.onnx, NAME.feeds.npz, and NAME.test.json with the files that it names."""
    workload = catalogue(size)[name]
    graph = Graph(name, seed, jitter)
    workload.build(graph)
    onnx.save(graph.model(), directory / f"{name}.onnx")
    np.savez(directory / f"{name}.feeds.npz", allow_pickle=False, **graph.feeds)
    write_test(directory, name, graph.feeds, workload.rtol, workload.atol)
