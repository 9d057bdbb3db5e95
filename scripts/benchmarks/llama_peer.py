"""The decoder of decoder.py in llama.cpp. Its weights are other random ones of the same sizes."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from decoder import Sizes
from inference import output_of
from network_models import CONTEXT

TYPES = {"f32": "F32", "int8": "Q8_0", "int4": "Q4_0"}
TOKENS = 32
# What llama-bench is to time, and how many runs of the ONNX model that is.
JOBS = {
    "decode": (["-p", "0", "-n", str(TOKENS), "-d", str(CONTEXT - TOKENS // 2)], TOKENS),
    "prefill": (["-p", str(CONTEXT), "-n", "0"], 1),
}


def tensor_shapes(sizes: Sizes) -> Iterator[tuple[str, tuple[int, ...]]]:
    width, shared = sizes.width, sizes.groups * sizes.head
    yield from ((name, (sizes.vocabulary, width)) for name in ("token_embd", "output"))
    yield "output_norm", (width,)
    outputs = {"attn_q": width, "attn_k": shared, "attn_v": shared, "attn_output": width}
    outputs |= {"ffn_gate": sizes.hidden, "ffn_up": sizes.hidden}
    for block in (f"blk.{layer}" for layer in range(sizes.layers)):
        yield from ((f"{block}.{name}", (count, width)) for name, count in outputs.items())
        yield from ((f"{block}.{name}_norm", (width,)) for name in ("attn", "ffn"))
        yield f"{block}.ffn_down", (width, sizes.hidden)


def write(path: Path, precision: str) -> None:
    sizes, random = Sizes(), np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "llama")
    settings = {
        "block_count": sizes.layers,
        "context_length": 2 * CONTEXT,
        "embedding_length": sizes.width,
        "feed_forward_length": sizes.hidden,
        "vocab_size": sizes.vocabulary,
        "attention.head_count": sizes.groups * sizes.heads_in_group,
        "attention.head_count_kv": sizes.groups,
    }
    for key, number in settings.items():
        writer.add_uint32(f"llama.{key}", number)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("none")
    for name, shape in tensor_shapes(sizes):
        kind = gguf.GGMLQuantizationType[TYPES[precision] if len(shape) > 1 else "F32"]
        weight = random.normal(0, shape[-1] ** -0.5, shape).astype(np.float32)
        writer.add_tensor(f"{name}.weight", gguf.quantize(weight, kind), raw_dtype=kind)
    for finish in (writer.write_header_to_file, writer.write_kv_data_to_file):
        finish()
    writer.write_tensors_to_file()
    writer.close()


def milliseconds(llama_bench: Path, model: Path, job: str, threads: int) -> float:
    options, runs = JOBS[job]
    report = output_of([llama_bench, "-m", model, "-t", str(threads), "-o", "json", *options])
    samples: list[float] = json.loads(report)[0]["samples_ns"]
    return statistics.median(samples) / runs / 1e6
