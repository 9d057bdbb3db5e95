"""Gathers the first inputs of each fuzz target: seeds.py TSRUN OUTPUT [FOLDER...]

They come from the examples, from the strings in the tests, and from the files in each FOLDER.
"""

import base64
import gzip
import hashlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

Seeds = Iterator[tuple[str, bytes]]  # The name of a target, and an input.

ROOT = Path(__file__).resolve().parents[2]
LARGEST_SEED = 16384
TARGET_OF_SUFFIX = {
    ".yaml": "model",
    ".json": "model",
    ".pbtxt": "protobuf_text",
    ".pb": "graphdef",
    ".onnx": "onnx",
    ".csv": "csv",
    ".parquet": "parquet",
    ".wav": "sound",
    **dict.fromkeys(
        [".npy", ".npz", ".safetensors", ".ckpt", ".png", ".jpg", ".webp"], "tensor_file"
    ),
}
CPP_STRING = re.compile(
    rb'R"(\w*)\((?P<raw>.*?)\)\1"|(?P<quoted>(?:"(?:[^"\\\n]|\\.)*"\s*)+)|\'\\?.\'', re.DOTALL
)
ESCAPES = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"0": b"\0"}


def strings_in(*patterns: str) -> Iterator[bytes]:
    """The string literals of those C++ files in tests/ that match a pattern."""
    for path in (path for pattern in patterns for path in (ROOT / "tests").glob(pattern)):
        for match in CPP_STRING.finditer(path.read_bytes()):
            pieces = re.findall(rb'"((?:[^"\\]|\\.)*)"', match["quoted"] or b"")
            yield match["raw"] or re.sub(
                rb"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), b"".join(pieces)
            )


def from_files(folder: Path) -> Seeds:
    for path in folder.rglob("*"):
        if path.suffix in TARGET_OF_SUFFIX and not path.name.endswith(".test.json"):
            is_onnx_tensor = path.parent.name.startswith("test_data_set")
            target = "tensor_file" if is_onnx_tensor else TARGET_OF_SUFFIX[path.suffix]
            if path.stat().st_size <= LARGEST_SEED:
                yield target, path.read_bytes()


def from_expressions() -> Seeds:
    definitions = next(strings_in("ops/gradient_rows.h"))
    for text in strings_in("ops/*", "fuzz/findings_test.cpp", "models/native_test.cpp"):
        if re.fullmatch(rb"[^\n:]*[(\[].*", text):
            yield "expression", text
            yield "expression", b"gradient(%s, [m, x, line, image])" % text
    for row in strings_in("ops/gradient_rows.h"):
        if b"\n" not in row:
            yield "model", definitions + b"  e: gradient(%s, p)\noutputs: [e]\n" % row


def from_documents() -> Seeds:
    for text in strings_in("*/*_test.cpp"):
        if re.search(rb'\b(nodes|op)"?:', text):
            yield "protobuf_text" if b"node {" in text else "model", text
    for text in strings_in("formats/csv_test.cpp", "cli/tables_test.cpp"):
        yield "csv", text if b"\n" in text else b"@%s\na,b,x[0],x[1]\n1,2,3,4\n" % text
    for text in strings_in("cli/batch_test.cpp", "cli/tables_test.cpp", "formats/csv_test.cpp"):
        if b"\n" in text or text.startswith((b"{", b"[")):
            yield "rows", text
    for text in strings_in("formats/tensor_*", "formats/gem_*", "core/image_test.cpp"):
        is_base64 = len(text) % 4 == 0 and re.fullmatch(rb"[A-Za-z0-9+/]{20,}=*", text)
        yield "tensor_file", base64.b64decode(text) if is_base64 else text
    for text in strings_in("formats/tokenizer_test.cpp"):
        if b'"model"' in text:
            yield "tokenizer", text
    yield "shard_index", b'{"metadata": {}, "weight_map": {"a": "one.safetensors"}}'
    table = b"a;b\n1,5;2\n"
    yield from [("csv", gzip.compress(table, mtime=0)), ("csv", table.decode().encode("utf-16"))]


def from_tsrun(tsrun: str) -> Seeds:
    """What tsrun writes. Not every tensor or model suits every format, so failures are ignored."""
    commands = [
        ["eval", f"cast(reshape(range(12), [2, 2, 3]), {dtype})", "-o", dtype + suffix]
        for dtype in ["uint8", "int64", "float16", "float32", "bool", "string"]
        for suffix in [".npy", ".npz", ".safetensors", ".png", ".csv"]
    ] + [
        ["convert", str(model), model.stem + suffix]
        for model in (ROOT / "models").glob("*.yaml")
        for suffix in [".pbtxt", ".onnx"]
    ]
    commands.append(["eval", "encode_wav(eye(20, 2), 8000)", "-o", "click.wav"])
    with tempfile.TemporaryDirectory() as folder:
        for command in commands:
            subprocess.run([tsrun, *command], cwd=folder, capture_output=True, check=False)
        encoder = Path(tsrun).with_name("tsrun_encode_graphdefs")
        subprocess.run([encoder, *Path(folder).glob("*.pbtxt")], check=True)
        yield from from_files(Path(folder))


def main() -> None:
    tsrun, output, *folders = sys.argv[1:]
    sources = [from_expressions(), from_documents(), from_tsrun(tsrun)]
    own = [ROOT / "models", ROOT / "tests/cli/parquet"]
    sources += [from_files(folder) for folder in [*own, *map(Path, folders)]]
    for target, data in (seed for source in sources for seed in source):
        path = Path(output, target, hashlib.sha1(data).hexdigest())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


if __name__ == "__main__":
    main()
