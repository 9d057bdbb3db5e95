"""The examples of models/published in Python: media_peer.py JOB EXAMPLES INPUT OUTPUT THREADS

They are written for speed, as an expert would: in batches, and with the texts sorted by length.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

BATCH = 32


def session_for(path: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(path, options)


def embed(examples: Path, lines: Path, output: Path, threads: int) -> None:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(examples / "minilm/tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    session = session_for(examples / "minilm/onnx/model.onnx", threads)
    texts = [each.ids for each in tokenizer.encode_batch_fast(lines.read_text().splitlines())]
    order = np.argsort([len(ids) for ids in texts])
    embeddings = np.empty((len(texts), 384), np.float32)
    for start in range(0, len(order), BATCH):
        rows = order[start : start + BATCH]
        ids = np.zeros((len(rows), len(texts[rows[-1]])), np.int64)
        mask = np.zeros_like(ids)
        for i, row in enumerate(rows):
            ids[i, : len(texts[row])] = texts[row]
            mask[i, : len(texts[row])] = 1
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        sums = (mask[:, None].astype(np.float32) @ session.run(None, feeds)[0])[:, 0]
        embeddings[rows] = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    np.save(output, embeddings)


def pixels_of(path: Path) -> Any:
    from PIL import Image

    image = Image.open(path).convert("RGB")
    width, height = (256 * side // min(image.size) for side in image.size)
    left, top = round((width - 224) / 2), round((height - 224) / 2)
    resized = image.resize((width, height), Image.Resampling.BICUBIC)
    planes = np.asarray(resized.crop((left, top, left + 224, top + 224))).transpose(2, 0, 1)
    mean, spread = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255
    return (np.ascontiguousarray(planes) - mean[:, None, None]) / spread[:, None, None]


def classify(examples: Path, folder: Path, output: Path, threads: int) -> None:
    session = session_for(examples / "resnet18/model.onnx", threads)
    labels = json.loads((examples / "resnet18/labels.json").read_text())
    paths, found = sorted(folder.iterdir()), []
    for start in range(0, len(paths), BATCH):
        pixels = np.stack([pixels_of(path) for path in paths[start : start + BATCH]])
        found += [labels[best] for best in session.run(None, {"pixels": pixels})[0].argmax(1)]
    output.write_text(json.dumps(found))


if __name__ == "__main__":
    job = {"embed": embed, "classify": classify}[sys.argv[1]]
    job(Path(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]), int(sys.argv[5]))
