"""Time another runtime on the workloads that workloads.py wrote; one JSON line for each."""

from __future__ import annotations

import argparse
import gc
import json
import operator
import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
# ONNX op type -> function of the node's inputs, with its attributes as keyword arguments.
OpTable = Mapping[str, Callable[..., Any]]

WARM_UP_SECONDS, WARM_UP_RUNS = 0.25, 3
MEASURE_SECONDS, MEASURE_RUNS = 1.0, 5


@dataclass(frozen=True)
class Settings:
    gpu: bool
    threads: int | None
    tf32: bool


@dataclass(frozen=True)
class Prepared:
    """A loaded model whose inputs and weights are already on the device."""

    run: Callable[[], object]  # returns once the device has finished
    outputs: Callable[[], Sequence[Array]]  # runs once and copies the results to the host


# Op-by-op translation


class Program:
    """An ONNX graph as a Python function of its feeds and weights."""

    def __init__(self, path: Path, feeds: Mapping[str, Array]) -> None:
        graph = onnx.load(path).graph
        self.arguments = dict(feeds)
        self._literals: dict[str, Any] = {}
        for tensor in graph.initializer:
            value = numpy_helper.to_array(tensor)
            # Scalars, shapes and axes are what a person would write as literals.
            if value.ndim == 0 or value.dtype == np.int64:
                self._literals[tensor.name] = value.tolist()
            else:
                self.arguments[tensor.name] = value.copy()
        self._graph = graph

    def evaluate(self, ops: OpTable, *arguments: Any) -> tuple[Any, ...]:
        values = self._literals | dict(zip(self.arguments, arguments, strict=True))
        for node in self._graph.node:
            if node.op_type not in ops:
                raise NotImplementedError(f"no translation for {node.op_type}")
            attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
            inputs = [values[name] for name in node.input]
            values[node.output[0]] = ops[node.op_type](*inputs, **attributes)
        return tuple(values[output.name] for output in self._graph.output)


ARITHMETIC: OpTable = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "Neg": operator.neg,
    "MatMul": operator.matmul,
}


def symmetric(pads: Sequence[int]) -> tuple[int, int]:
    if tuple(pads[:2]) != tuple(pads[2:]):
        raise NotImplementedError(f"asymmetric padding {pads}")
    return pads[0], pads[1]


def torch_ops() -> OpTable:
    import torch
    from torch.nn import functional

    def conv(
        x: Any,
        weight: Any,
        bias: Any = None,
        *,
        kernel_shape: Sequence[int],
        strides: Sequence[int] = (1, 1),
        pads: Sequence[int] = (0, 0, 0, 0),
        group: int = 1,
    ) -> Any:
        return torch.conv2d(x, weight, bias, tuple(strides), symmetric(pads), (1, 1), group)

    def gemm(x: Any, weight: Any, bias: Any, *, transB: int = 0) -> Any:
        return functional.linear(x, weight, bias) if transB else torch.addmm(bias, x, weight)

    def transpose(x: Any, *, perm: Sequence[int]) -> Any:
        # Attention keys, as PyTorch models write them (both are views). Given the single
        # permute, Inductor's attention rewrite takes the wrong axes and fails to compile.
        if list(perm) == [0, 2, 3, 1]:
            return x.permute(0, 2, 1, 3).transpose(-2, -1)
        return x.permute(perm)

    def unsqueeze(x: Any, axes: Sequence[int]) -> Any:
        for axis in sorted(axes):
            x = x.unsqueeze(axis)
        return x

    return {
        **ARITHMETIC,
        "Abs": torch.abs,
        "BatchNormalization": lambda x, scale, shift, mean, var, epsilon: functional.batch_norm(
            x, mean, var, scale, shift, eps=epsilon
        ),
        "Cast": lambda x, to: x.to(getattr(torch, helper.tensor_dtype_to_np_dtype(to).name)),
        "Clip": torch.clamp,
        "Conv": conv,
        "Cos": torch.cos,
        "Erf": torch.erf,
        "Flatten": lambda x, axis: x.flatten(axis),
        "Gather": lambda table, ids, axis: functional.embedding(ids, table),
        "Gemm": gemm,
        "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
        "LayerNormalization": lambda x, scale, shift, axis, epsilon: functional.layer_norm(
            x, scale.size(), scale, shift, epsilon
        ),
        "MaxPool": lambda x, kernel_shape, strides, pads=(0, 0, 0, 0): torch.max_pool2d(
            x, kernel_shape, strides, symmetric(pads)
        ),
        "ReduceMax": lambda x, axes, keepdims=1: x.amax(axes, keepdim=bool(keepdims)),
        "ReduceMean": lambda x, axes, keepdims=1: x.mean(axes, keepdim=bool(keepdims)),
        "ReduceSum": lambda x, axes, keepdims=1: x.sum(axes, keepdim=bool(keepdims)),
        "Relu": torch.relu,
        "Reshape": lambda x, shape: x.reshape(shape),
        "Sigmoid": torch.sigmoid,
        "Sin": torch.sin,
        "Softmax": lambda x, axis: x.softmax(axis),
        "Sqrt": torch.sqrt,
        "Tanh": torch.tanh,
        "Transpose": transpose,
        "Unsqueeze": unsqueeze,
    }


def jax_ops() -> OpTable:
    import jax
    from jax import lax
    from jax import numpy as jnp

    def per_channel(vector: Any) -> Any:
        return vector[:, None, None]

    def conv(
        x: Any,
        weight: Any,
        bias: Any = None,
        *,
        kernel_shape: Sequence[int],
        strides: Sequence[int] = (1, 1),
        pads: Sequence[int] = (0, 0, 0, 0),
        group: int = 1,
    ) -> Any:
        padding = [(pad, pad) for pad in symmetric(pads)]
        y = lax.conv_general_dilated(x, weight, strides, padding, feature_group_count=group)
        return y if bias is None else y + per_channel(bias)

    def max_pool(
        x: Any,
        *,
        kernel_shape: Sequence[int],
        strides: Sequence[int],
        pads: Sequence[int] = (0, 0, 0, 0),
    ) -> Any:
        padding = [(pad, pad) for pad in (0, 0, *symmetric(pads))]
        window, steps = (1, 1, *kernel_shape), (1, 1, *strides)
        return lax.reduce_window(x, -np.inf, lax.max, window, steps, padding)

    def batch_norm(x: Any, scale: Any, shift: Any, mean: Any, var: Any, *, epsilon: float) -> Any:
        factor = scale * lax.rsqrt(var + epsilon)
        return (x - per_channel(mean)) * per_channel(factor) + per_channel(shift)

    def layer_norm(x: Any, scale: Any, shift: Any, *, axis: int, epsilon: float) -> Any:
        centred = x - x.mean(axis, keepdims=True)
        variance = jnp.square(centred).mean(axis, keepdims=True)
        return centred * lax.rsqrt(variance + epsilon) * scale + shift

    return {
        **ARITHMETIC,
        "Abs": jnp.abs,
        "BatchNormalization": batch_norm,
        "Cast": lambda x, to: x.astype(helper.tensor_dtype_to_np_dtype(to)),
        "Clip": jnp.clip,
        "Conv": conv,
        "Cos": jnp.cos,
        "Erf": lax.erf,
        "Flatten": lambda x, axis: x.reshape(*x.shape[:axis], -1),
        "Gather": jnp.take,
        "Gemm": lambda x, weight, bias, transB=0: x @ (weight.T if transB else weight) + bias,
        "GlobalAveragePool": lambda x: x.mean((2, 3), keepdims=True),
        "LayerNormalization": layer_norm,
        "MaxPool": max_pool,
        "ReduceMax": lambda x, axes, keepdims=1: x.max(tuple(axes), keepdims=bool(keepdims)),
        "ReduceMean": lambda x, axes, keepdims=1: x.mean(tuple(axes), keepdims=bool(keepdims)),
        "ReduceSum": lambda x, axes, keepdims=1: x.sum(tuple(axes), keepdims=bool(keepdims)),
        "Relu": jax.nn.relu,
        "Reshape": lambda x, shape: x.reshape(shape),
        "Sigmoid": jax.nn.sigmoid,
        "Sin": jnp.sin,
        "Softmax": jax.nn.softmax,
        "Sqrt": jnp.sqrt,
        "Tanh": jnp.tanh,
        "Transpose": lambda x, perm: x.transpose(perm),
        "Unsqueeze": lambda x, axes: jnp.expand_dims(x, tuple(axes)),
    }


# Peers


def prepare_onnxruntime(path: Path, feeds: Mapping[str, Array], settings: Settings) -> Prepared:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = settings.threads or 0
    providers: list[Any] = ["CPUExecutionProvider"]
    if settings.gpu:
        if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
            raise RuntimeError("this onnxruntime build has no CUDA provider")
        if hasattr(onnxruntime, "preload_dlls"):
            onnxruntime.preload_dlls()
        providers.insert(0, ("CUDAExecutionProvider", {"use_tf32": str(int(settings.tf32))}))
    runner = onnxruntime.InferenceSession(path, options, providers=providers)
    if settings.gpu and "CUDAExecutionProvider" not in runner.get_providers():
        raise RuntimeError("the CUDA provider did not start")

    device = "cuda" if settings.gpu else "cpu"
    resident = {k: onnxruntime.OrtValue.ortvalue_from_numpy(v, device, 0) for k, v in feeds.items()}
    binding = runner.io_binding()
    for output in runner.get_outputs():
        binding.bind_output(output.name, device)
    for name, value in resident.items():
        binding.bind_ortvalue_input(name, value)
    binding.synchronize_inputs()

    def run() -> object:
        runner.run_with_iobinding(binding)
        if settings.gpu:
            binding.synchronize_outputs()
        return resident  # referenced here so that the bound buffers live as long as this function

    def outputs() -> Sequence[Array]:
        run()
        return list(binding.copy_outputs_to_cpu())

    return Prepared(run, outputs)


def as_cuda_graph(function: Callable[[], Any]) -> Callable[[], Any]:
    """Records the kernels of a PyTorch function, so that Python's time does not count."""
    import torch

    for _ in range(WARM_UP_RUNS):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = function()

    def replay() -> Any:
        graph.replay()
        torch.cuda.synchronize()
        return results, function  # The graph reads the tensors that the function keeps alive.

    return replay


def prepare_torch(
    path: Path, feeds: Mapping[str, Array], settings: Settings, *, compiled: bool
) -> Prepared:
    import torch
    from torch import fx

    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = settings.tf32
    torch.backends.cuda.matmul.allow_tf32 = settings.tf32
    if settings.threads:
        torch.set_num_threads(settings.threads)

    program = Program(path, feeds)
    device = "cuda" if settings.gpu else "cpu"
    arguments = [torch.tensor(value, device=device) for value in program.arguments.values()]

    # Recording the translation once yields straight-line Python, so no graph walk is timed.
    graph = fx.Graph()
    tracer = fx.proxy.GraphAppendingTracer(graph)
    proxies = [fx.Proxy(graph.placeholder(f"arg{i}"), tracer) for i in range(len(arguments))]
    graph.output(tuple(result.node for result in program.evaluate(torch_ops(), *proxies)))
    function = fx.GraphModule(torch.nn.Module(), graph).forward
    if compiled:
        torch.compiler.reset()
        function = torch.compile(function, fullgraph=True, dynamic=False)

    run = partial(function, *arguments)
    if not settings.gpu:
        return Prepared(run, lambda: [result.numpy() for result in run()])
    replay = as_cuda_graph(run)
    return Prepared(replay, lambda: [result.cpu().numpy() for result in replay()[0]])


def prepare_jax(path: Path, feeds: Mapping[str, Array], settings: Settings) -> Prepared:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if not settings.gpu:
        os.environ["JAX_PLATFORMS"] = "cpu"
    if settings.threads:  # XLA sizes its pools by the cores that the process may use
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: settings.threads])
    import jax

    precision = "tensorfloat32" if settings.tf32 and settings.gpu else "highest"
    jax.config.update("jax_default_matmul_precision", precision)
    device = jax.devices("gpu" if settings.gpu else "cpu")[0]
    program = Program(path, feeds)
    arguments = [jax.device_put(value, device) for value in program.arguments.values()]
    function = jax.jit(partial(program.evaluate, jax_ops()))

    def run() -> list[Any]:
        return [result.block_until_ready() for result in function(*arguments)]

    return Prepared(run, lambda: [np.asarray(result) for result in run()])


PEERS: Mapping[str, Callable[[Path, Mapping[str, Array], Settings], Prepared]] = {
    "onnxruntime": prepare_onnxruntime,
    "torch": partial(prepare_torch, compiled=False),
    "torch-compile": partial(prepare_torch, compiled=True),
    "jax": prepare_jax,
}


# Checking and timing


def mismatch(test_path: Path, outputs: Sequence[Array]) -> str | None:
    """How the outputs differ from the test's expectation, or None if they agree."""
    (case,) = json.loads(test_path.read_text())["cases"]
    for (name, tensor), got in zip(case["expect"].items(), outputs, strict=True):
        want = np.load(test_path.parent / tensor["file"])
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            return f"{name} is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
        wrong = ~np.isclose(got, want, rtol=case["rtol"], atol=case["atol"], equal_nan=True)
        if wrong.any():
            worst = np.abs(got - want)[wrong].max()
            return f"{name}: {wrong.sum()} of {wrong.size} values are off, by up to {worst:.3g}"
    return None


def sample(run: Callable[[], object], seconds: float, min_runs: int) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < min_runs or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return times


def measure(directory: Path, name: str, peer: str, settings: Settings) -> list[float]:
    with np.load(directory / f"{name}.feeds.npz") as archive:
        feeds = dict(archive)
    prepared = PEERS[peer](directory / f"{name}.onnx", feeds, settings)
    prepared.run()  # compiles and autotunes
    test_path = directory / f"{name}.test.json"
    if test_path.exists() and (problem := mismatch(test_path, prepared.outputs())):
        if not (settings.gpu and settings.tf32):
            raise ValueError(problem)
        print(f"{name}: accepted under --tf32: {problem}", file=sys.stderr)
    gc.collect()
    sample(prepared.run, WARM_UP_SECONDS, WARM_UP_RUNS)
    return sample(prepared.run, MEASURE_SECONDS, MEASURE_RUNS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIR")
    parser.add_argument("--peer", choices=list(PEERS), required=True)
    parser.add_argument("--device", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--threads", type=int, metavar="N", help="default: the peer's own choice")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--tf32", action="store_true", help="allow TF32 arithmetic on the GPU")
    args = parser.parse_args()

    present = sorted(path.stem for path in args.directory.glob("*.onnx"))
    if not present:
        parser.error(f"no workloads in {args.directory}")
    if unknown := [name for name in args.only or () if name not in present]:
        parser.error(f"unknown workload {', '.join(unknown)}; choose from {', '.join(present)}")
    if args.threads is not None and args.threads < 1:
        parser.error("--threads must be at least 1")

    settings = Settings(gpu=args.device == "gpu", threads=args.threads, tf32=args.tf32)
    status = 0
    for name in args.only or present:
        try:
            times = measure(args.directory, name, args.peer, settings)
        except Exception as error:  # noqa: BLE001 - one failure must not cost the other figures
            print(f"{name}: {type(error).__name__}: {error}", file=sys.stderr)
            status = 1
            continue
        line = {
            "workload": name,
            "peer": args.peer,
            "device": args.device,
            "median_ms": round(statistics.median(times) * 1e3, 5),
            "runs": len(times),
        }
        print(json.dumps(line), flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
