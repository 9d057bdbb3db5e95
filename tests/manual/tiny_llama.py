"""Writes stand-ins for the files that models/llama.yaml reads: few words, and narrow layers."""

import json
import random
import struct
import sys
from array import array
from pathlib import Path

WIDTH, HIDDEN, BLOCKS = 192, 8, 30
WORDS = ["<unk>", "<|im_start|>", "<|im_end|>", "What", "is", "the", "capital", "of", "France"]


def shapes() -> dict[str, list[int]]:
    block = {f"self_attn.{part}_proj": [WIDTH, WIDTH] for part in "qkvo"}
    block |= {"mlp.gate_proj": [HIDDEN, WIDTH], "mlp.up_proj": [HIDDEN, WIDTH]}
    block |= {"mlp.down_proj": [WIDTH, HIDDEN]}
    block |= {"input_layernorm": [WIDTH], "post_attention_layernorm": [WIDTH]}
    layers = {f"layers.{i}.{name}": shape for i in range(BLOCKS) for name, shape in block.items()}
    return layers | {"embed_tokens": [len(WORDS), WIDTH], "norm": [WIDTH]}


def write_weights(path: Path) -> None:
    random.seed(0)
    pool = array("f", (random.gauss(0, 0.1) for _ in range(WIDTH * WIDTH)))
    header, data = {}, bytearray()
    for name, shape in shapes().items():
        start = len(data)
        data += pool[: shape[0] * (shape[1] if len(shape) > 1 else 1)].tobytes()
        place = [start, len(data)]
        header[f"model.{name}.weight"] = {"dtype": "F32", "shape": shape, "data_offsets": place}
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    write_weights(folder / "model.safetensors")
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    model = {"type": "WordLevel", "vocab": vocabulary, "unk_token": WORDS[0]}
    tokenizer = {"model": model, "pre_tokenizer": {"type": "Whitespace"}}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
