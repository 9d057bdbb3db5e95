"""Compares the library's layers with PyTorch's, and models/llama.yaml with transformers."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn
from verdicts import report

MODELS = Path(__file__).resolve().parents[2] / "models"
LLAMA = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = (
    "What is the capital of France?",
    "Write a Python function that reverses a string.",
    "Explain in a few sentences why the sky is blue. Puis dis « merci » 🙂",
)
Tensors = dict[str, torch.Tensor]


@dataclass
class Case:
    """`call` and `peer` both take x, of the shape [3, 5, 8]."""

    call: str
    peer: Callable[[torch.Tensor], torch.Tensor]
    weights: Tensors


def dense_weights(name: str, weight: torch.Tensor, bias: torch.Tensor | None) -> Tensors:
    assert bias is not None
    return {f"{name}/w": weight.T, f"{name}/b": bias}


def attention_case() -> Case:
    layer = nn.MultiheadAttention(8, 2, batch_first=True)
    weights = dense_weights("output/Dense", layer.out_proj.weight, layer.out_proj.bias)
    parts = zip(layer.in_proj_weight.chunk(3), layer.in_proj_bias.chunk(3), strict=True)
    for name, (weight, bias) in zip(("query", "key", "value"), parts, strict=True):
        weights |= dense_weights(f"{name}/Dense", weight, bias)
    later = torch.ones(5, 5, dtype=torch.bool).triu(1)
    padding = torch.arange(5) >= torch.tensor([[5], [2], [4]])
    return Case(
        "MultiHeadAttention(x, 2, mask=range(5) < [[5], [2], [4]], causal=true)",
        lambda x: layer(x, x, x, key_padding_mask=padding, attn_mask=later)[0],
        weights,
    )


def recurrent_case(layer: nn.RNNBase, gates: list[int]) -> Case:
    """`gates` gives PyTorch's in tsrun's order."""
    state = layer.state_dict()

    def ordered(name: str) -> torch.Tensor:
        return torch.cat([state[f"{name}_l0"].chunk(len(gates))[gate] for gate in gates])

    biases = torch.cat([ordered("bias_ih"), ordered("bias_hh")])
    weights = {"w": ordered("weight_ih"), "r": ordered("weight_hh"), "b": biases}
    return Case(f"{type(layer).__name__}(x, 4)[0]", lambda x: layer(x)[0], weights)


def cases() -> Iterator[Case]:
    dense, conv = nn.Linear(8, 3), nn.Conv1d(8, 4, 3, stride=2, padding=1, groups=2)
    yield Case("Dense(x, 3)", dense, {"w": dense.weight.T, "b": dense.bias})
    assert conv.bias is not None
    yield Case(
        "Conv(x, 4, 3, stride=2, padding=1, groups=2)",
        lambda x: conv(x.mT).mT,
        {"w": conv.weight.permute(2, 1, 0), "b": conv.bias},
    )
    scale, offset, mean, variance = torch.rand(4, 8)
    norm = {"scale": scale, "offset": offset}
    functional = nn.functional
    yield Case("LayerNorm(x)", lambda x: functional.layer_norm(x, [8], scale, offset), norm)
    yield Case("RMSNorm(x)", lambda x: functional.rms_norm(x, [8], scale, 1e-5), {"scale": scale})
    yield Case(
        "BatchNorm(x)",
        lambda x: functional.batch_norm(x.mT, mean, variance, scale, offset).mT,
        norm | {"mean": mean, "variance": variance},
    )
    yield attention_case()
    yield recurrent_case(nn.LSTM(8, 4, batch_first=True), [0, 3, 1, 2])
    yield recurrent_case(nn.GRU(8, 4, batch_first=True), [1, 0, 2])


def layer_agrees(tsrun: list[str], case: Case, folder: Path) -> bool:
    """In its result, and in the gradient of that with respect to x."""
    x = torch.randn(3, 5, 8, requires_grad=True)
    want = case.peer(x)
    (slope,) = torch.autograd.grad(want.sin().sum(), x)
    scope = "y/" + case.call.partition("(")[0]
    weights = {f"{scope}/{name}": value.detach().numpy() for name, value in case.weights.items()}
    np.savez(folder / "weights.npz", allow_pickle=False, **weights)
    np.save(folder / "x.npy", x.detach().numpy())
    nodes = {"y": case.call, "slope": "gradient(sin(y), x)"}
    model = {"inputs": {"x": "float32[N, 5, 8]"}, "nodes": nodes, "outputs": list(nodes)}
    (folder / "layer.json").write_text(json.dumps(model))
    options = ["layer.json", "-i", "x=@x.npy", "--restore", "weights.npz", "-o", "out.npz"]
    subprocess.run([*tsrun, *options], cwd=folder, check=True)
    got = np.load(folder / "out.npz")
    pairs = ((got["y"], want.detach().numpy()), (got["slope"], slope.numpy()))
    error = max(np.abs(ours - theirs).max() for ours, theirs in pairs)
    return report(error < 1e-4, f"{case.call}: off by {error:.1e}")


def llama_agrees(tsrun: list[str], folder: Path) -> Iterator[bool]:
    from huggingface_hub import hf_hub_download
    from transformers import AutoModelForCausalLM, AutoTokenizer

    shutil.copy(MODELS / "llama.yaml", folder)
    for name in ("model.safetensors", "tokenizer.json"):
        shutil.copyfile(hf_hub_download(LLAMA, name), folder / name)
    tokenizer = AutoTokenizer.from_pretrained(LLAMA)
    model = AutoModelForCausalLM.from_pretrained(LLAMA, dtype=torch.float32)
    for prompt in PROMPTS:
        start = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}],
            add_generation_prompt=True,
            return_dict=True,
            return_tensors="pt",
        )
        ids = model.generate(**start, max_new_tokens=100, do_sample=False)[0]
        fresh = ids[start["input_ids"].shape[1] :]
        want = tokenizer.decode(fresh, skip_special_tokens=True)
        options = ["llama.yaml", "-i", f"prompt={prompt}", "-i", "max_tokens=100", "--format=json"]
        done = subprocess.run([*tsrun, *options], cwd=folder, check=True, capture_output=True)
        got = json.loads(done.stdout)["text"]["data"]
        passes = got == want and done.stderr.decode() == f"{want}\n"
        yield report(passes, f"llama.yaml, {len(fresh)} tokens for {prompt!r}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    tsrun = [str(arguments.tsrun.resolve()), "run", "--device", arguments.device]
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        results = [layer_agrees(tsrun, case, Path(folder)) for case in cases()]
        results += llama_agrees(tsrun, Path(folder))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
