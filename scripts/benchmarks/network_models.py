"""Whole networks with random weights, and the ways in which ONNX Runtime quantises them."""

import math
from collections.abc import Callable
from pathlib import Path

import decoder
import numpy as np
import onnx
import workloads
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from workloads import Array, Graph, classifier, conv_bn, gelu, layer_norm, linear

Feeds = dict[str, Array]
Network = Callable[[int], tuple[onnx.ModelProto, Feeds]]
CONTEXT = 256  # The tokens in the decoder's cache, or in its prompt.


def resnet50(g: Graph) -> None:
    x, c_in = workloads.resnet_stem(g, 1), 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            branch = g.op("Relu", conv_bn(g, x, c_in, width, 1))
            branch = g.op("Relu", conv_bn(g, branch, width, width, 3, stride))
            branch = conv_bn(g, branch, width, 4 * width, 1, gain=0.2)
            if block == 0:
                x = conv_bn(g, x, c_in, 4 * width, 1, stride, gain=1.0)
            x, c_in = g.op("Relu", g.op("Add", branch, x)), 4 * width
    classifier(g, x, c_in)


def convnext_tiny(g: Graph) -> None:
    def convolve(x: str, shape: tuple[int, int, int, int], **attributes: object) -> str:
        """From channels first to channels last."""
        filters = g.weight(g.normal(*shape, std=math.prod(shape[1:]) ** -0.5))
        y = g.op("Conv", x, filters, g.weight(g.normal(shape[0], std=0.1)), **attributes)
        return g.op("Transpose", y, perm=[0, 2, 3, 1])

    def channels_first(x: str) -> str:
        return g.op("Transpose", x, perm=[0, 3, 1, 2])

    x, c_in = workloads.images(g, 1), 3
    for width, blocks, patch in ((96, 3, 4), (192, 3, 2), (384, 9, 2), (768, 3, 2)):
        patches = convolve(x, (width, c_in, patch, patch), strides=[patch] * 2)
        x, c_in = channels_first(layer_norm(g, patches, width)), width
        for _ in range(blocks):
            h = layer_norm(g, convolve(x, (width, 1, 7, 7), pads=[3] * 4, group=width), width)
            h = linear(g, gelu(g, linear(g, h, width, 4 * width)), 4 * width, width)
            x = g.op("Add", x, channels_first(g.op("Mul", h, g.weight(g.normal(width, std=0.3)))))
    classifier(g, x, c_in)


def from_graph(build: Callable[[Graph], None]) -> Network:
    def network(seed: int) -> tuple[onnx.ModelProto, Feeds]:
        graph = Graph("network", seed, jitter=False)
        build(graph)
        return graph.model(), graph.feeds

    return network


def llama(cached: int, new: int) -> Network:
    def network(seed: int) -> tuple[onnx.ModelProto, Feeds]:
        sizes = decoder.Sizes()
        graph = decoder.Decoder(sizes, seed)
        feeds = {
            "ids": graph.rng.integers(0, sizes.vocabulary, new),
            "places": np.arange(cached, cached + new),
        }
        for name in sizes.caches():
            feeds[name] = graph.normal(sizes.groups, 1, cached, sizes.head)
        return graph.model(), feeds

    return network


NETWORKS = {
    "minilm": from_graph(lambda g: workloads.encoder(g, batch=8)),
    "minilm_long": from_graph(lambda g: workloads.encoder(g, batch=1, length=2048)),
    "resnet50": from_graph(resnet50),
    "convnext": from_graph(convnext_tiny),
    "decode": llama(cached=CONTEXT, new=1),
    "prefill": llama(cached=0, new=CONTEXT),
}


def dynamic_int8(source: Path, target: Path, _: Feeds) -> None:
    quantization.quantize_dynamic(source, target, extra_options={"DefaultTensorType": 1})


def static_int8(source: Path, target: Path, feeds: Feeds) -> None:
    """The preparation folds the batch norms into the convolutions."""
    quantization.quant_pre_process(source, target, skip_symbolic_shape=True)
    calibration = iter([feeds])
    methods = {"get_next": lambda _: next(calibration, None)}
    reader = type("Calibration", (quantization.CalibrationDataReader,), methods)()
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(target, target, reader, per_channel=True, activation_type=unsigned)


def blocks_of_int4(source: Path, target: Path, _: Feeds) -> None:
    blocks = MatMulNBitsQuantizer(str(source), block_size=32, is_symmetric=True, accuracy_level=4)
    blocks.process()
    blocks.model.save_model_to_file(str(target))


QUANTIZERS = {"int8": dynamic_int8, "qdq": static_int8, "int4": blocks_of_int4}
