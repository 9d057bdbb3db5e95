"""Compares tsrun with ONNX Runtime on published models, which it fetches and exports once."""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Feeds = dict[str, NDArray[Any]]
TOLERANCE = 1e-4  # Both absolute and relative, since logits reach hundreds.
random = np.random.default_rng(0)


def fetch_minilm(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def export_resnet(path: Path) -> None:
    import timm
    import torch

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    example = (torch.zeros(2, 3, 224, 224),)
    torch.onnx.export(model, example, path, input_names=["x"], dynamic_shapes=({0: "batch"},))


def export_gpt(path: Path) -> None:
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
    model.config.use_cache = False
    example = (torch.zeros(2, 9, dtype=torch.int64),)
    sizes = ({0: "batch", 1: "tokens"},)
    torch.onnx.export(model, example, path, input_names=["input_ids"], dynamic_shapes=sizes)


def sentences() -> Iterator[Feeds]:
    for batch, tokens in ((1, 1), (1, 128), (3, 17), (8, 64), (2, 512)):
        lengths = random.integers(1, tokens + 1, (batch, 1))
        yield {
            "input_ids": random.integers(0, 30522, (batch, tokens)),
            "attention_mask": (np.arange(tokens) < lengths).astype(np.int64),
            "token_type_ids": np.zeros((batch, tokens), np.int64),
        }


def pictures() -> Iterator[Feeds]:
    for batch in (1, 3):
        yield {"x": random.standard_normal((batch, 3, 224, 224), np.float32)}


def prompts() -> Iterator[Feeds]:
    for shape in ((1, 7), (2, 33)):
        yield {"input_ids": random.integers(0, 50257, shape)}


MODELS: dict[str, tuple[Callable[[Path], None], Callable[[], Iterator[Feeds]]]] = {
    "minilm": (fetch_minilm, sentences),
    "resnet18": (export_resnet, pictures),
    "distilgpt2": (export_gpt, prompts),
}


def agrees(tsrun: Path, model: Path, feeds: Feeds, device: str) -> bool:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    name = session.get_outputs()[0].name
    (want,) = session.run([name], feeds)
    feeds_file, result = model.with_suffix(".feeds.npz"), model.with_suffix(".result.npy")
    np.savez(feeds_file, allow_pickle=False, **feeds)
    options = [f"--feeds={feeds_file}", f"--fetch={name}", f"--output={result}", "-d", device]
    subprocess.run([tsrun, model, "--strict-placement", *options], check=True)
    got = np.load(result)
    passes = got.shape == want.shape and np.allclose(got, want, rtol=TOLERANCE, atol=TOLERANCE)
    print(
        f"{'ok  ' if passes else 'FAIL'} {model.stem} {list(want.shape)} on {device}:",
        f"off by {np.abs(got - want).max():.1e} in values of up to {np.abs(want).max():.3g}",
        flush=True,
    )
    return passes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path)
    parser.add_argument("--folder", type=Path, help="for the models (default: beside tsrun)")
    parser.add_argument("--device", nargs="+", default=["cpu"])
    parser.add_argument("--only", nargs="+", choices=list(MODELS), default=list(MODELS))
    arguments = parser.parse_args()
    tsrun = arguments.tsrun.resolve()
    folder = arguments.folder or tsrun.parent / "published"
    folder.mkdir(parents=True, exist_ok=True)
    results = []
    for name in arguments.only:
        make, cases = MODELS[name]
        model = folder / f"{name}.onnx"
        if not model.exists():
            make(model)
        for feeds in cases():
            results += [agrees(tsrun, model, feeds, device) for device in arguments.device]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
