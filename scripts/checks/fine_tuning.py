"""Fine-tunes ResNet-18 and BERT with the examples in models/published, and in PyTorch.

It compares ten steps, the exported result in ONNX Runtime, and the time of a step.
Needs: onnx onnxruntime safetensors torch transformers
"""

import argparse
import csv
import json
import runpy
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import transformers
from safetensors.numpy import load_file
from torch.nn.utils.fusion import fuse_conv_bn_eval
from verdicts import report

EXAMPLES = Path(__file__).parents[2] / "models/published"
REPOSITORIES = runpy.run_path(str(EXAMPLES / "export.py"))["REPOSITORIES"]
STEPS = 10
TIMED_STEPS = 4
Verdicts = Iterator[tuple[str, bool]]
random = np.random.default_rng(0)


@dataclass
class Job:
    """One example, and the same in PyTorch with its fastest settings that keep float32."""

    example: str
    export: str
    batch_size: int
    data: str
    one_batch: str
    net: torch.nn.Module
    head: torch.nn.Linear
    optimizer: torch.optim.Optimizer
    features: Callable[[slice], torch.Tensor]
    labels: torch.Tensor
    exported_feeds: dict[str, Any]
    export_options: list[str]

    def logits(self, batch: int) -> Any:
        return self.head(self.features(self.rows(batch)))

    def rows(self, batch: int) -> slice:
        return slice(batch * self.batch_size, (batch + 1) * self.batch_size)

    def step(self, batch: int) -> float:
        self.optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(self.logits(batch), self.labels[self.rows(batch)])
        loss.backward()  # type: ignore[no-untyped-call, unused-ignore]
        self.optimizer.step()
        return float(loss.item())


def zero_head(features: int, classes: int) -> torch.nn.Linear:
    head = torch.nn.Linear(features, classes)
    for parameter in head.parameters():
        torch.nn.init.zeros_(parameter)
    return head


def resnet_job(folder: Path) -> Job:
    size = 16
    labels = random.integers(0, 10, STEPS * size)
    # Each class has a coarse pattern of its own, under noise.
    patterns = random.integers(0, 192, (10, 7, 7, 3)).repeat(32, 1).repeat(32, 2)
    images = (patterns[labels] + random.integers(0, 64, (len(labels), 224, 224, 3))).astype("uint8")
    np.savez(folder / "pictures.npz", image=images, label=labels)
    np.savez(folder / "some_pictures.npz", image=images[:size], label=labels[:size])

    net = transformers.AutoModel.from_pretrained(REPOSITORIES["resnet18_backbone"]).eval()
    # The exporter folds each batch norm into its convolution, so that is what is trained.
    for layer in list(net.modules()):
        if hasattr(layer, "normalization"):
            layer.convolution = fuse_conv_bn_eval(layer.convolution, layer.normalization)
            layer.normalization = torch.nn.Identity()
    net.to(memory_format=torch.channels_last)
    mean, spread = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])

    def features(rows: slice) -> Any:
        pixels = (torch.from_numpy(images[rows]) / 255 - mean) / spread
        return net(pixels.permute(0, 3, 1, 2)).pooler_output.flatten(1)

    head = zero_head(512, 10)
    parameters = [*net.parameters(), *head.parameters()]
    return Job(
        "tune_resnet.yaml",
        "resnet18_backbone",
        size,
        "pictures.npz",
        "some_pictures.npz",
        net,
        head,
        torch.optim.SGD(parameters, lr=1e-4, momentum=0.9, fused=True),
        features,
        torch.from_numpy(labels),
        {"image": images[:size]},
        [],
    )


def bert_job(folder: Path) -> Job:
    size = 8
    labels = random.integers(0, 2, STEPS * size)
    moods = [["dull", "bad", "slow"], ["fine", "good", "lively"]]
    filler = ["the", "film", "was", "and", "its", "cast", "rather", "story"]
    # The first text of each batch fills all 128 tokens, and the others are padded.
    lengths = np.where(
        np.arange(len(labels)) % size == 0, 130, random.integers(9, 130, len(labels))
    )
    texts = [
        " ".join(random.choice(filler + moods[label], length))
        for label, length in zip(labels, lengths, strict=True)
    ]
    for name, count in ("texts.csv", len(texts)), ("some_texts.csv", size):
        with (folder / name).open("w", newline="") as file:
            rows = zip(texts[:count], labels[:count], strict=True)
            csv.writer(file).writerows([("text", "label"), *rows])

    tokenize = transformers.AutoTokenizer.from_pretrained(REPOSITORIES["bert"])
    tokens = tokenize(texts, padding=True, truncation=True, max_length=128, return_tensors="pt")
    net = transformers.AutoModel.from_pretrained(REPOSITORIES["bert"]).eval()
    head = zero_head(768, 2)
    names = {"ids": "input_ids", "mask": "attention_mask", "type_ids": "token_type_ids"}
    return Job(
        "tune_bert.yaml",
        "bert",
        size,
        "texts.csv",
        "some_texts.csv",
        net,
        head,
        torch.optim.AdamW([*net.parameters(), *head.parameters()], lr=2e-5, fused=True),
        lambda rows: net(**{name: ids[rows] for name, ids in tokens.items()}).pooler_output,
        torch.from_numpy(labels),
        {ours: tokens[theirs][:size].numpy() for ours, theirs in names.items()},
        [f"--input={name}=int64[N,L]" for name in names],
    )


def initializers(job: Job, folder: Path) -> dict[str, Any]:
    graph = onnx.load(folder / job.export / "model.onnx").graph
    return {f"net/{one.name}": onnx.numpy_helper.to_array(one) for one in graph.initializer}


def pair_weights(job: Job, stored: dict[str, Any]) -> dict[str, Any]:
    """PyTorch's parameters by our names. The exporter renames and transposes some of them."""
    pairs = {"w": job.head.weight.detach().T, "b": job.head.bias.detach()}
    for parameter in job.net.parameters():
        views = [parameter.detach(), *([parameter.detach().T] if parameter.ndim == 2 else [])]
        pairs |= next(
            {name: view}
            for view in views
            for name, value in stored.items()
            if value.shape == view.shape and np.allclose(value[:2], view[:2], rtol=1e-4, atol=1e-6)
        )
    return pairs


class Checks:
    def __init__(self, program: Path, folder: Path, threads: int, job: Job) -> None:
        self.program, self.folder, self.threads, self.job = program, folder, threads, job

    def run(self, command: str, *arguments: str) -> str:
        line = [str(self.program), command, self.job.example, *arguments]
        return subprocess.check_output(line, cwd=self.folder, text=True)

    def train(self, *arguments: str) -> list[dict[str, float]]:
        options = [f"--batch-size={self.job.batch_size}", f"--threads={self.threads}", "-d", "cpu"]
        lines = self.run("train", *options, "--no-shuffle", "--format=json", *arguments)
        return [json.loads(line) for line in lines.splitlines()]

    def steps(self) -> Verdicts:
        start = initializers(self.job, self.folder)
        theirs = pair_weights(self.job, start)
        (epoch,) = self.train(f"--data={self.job.data}", "--save=tuned.safetensors")
        losses = [self.job.step(batch) for batch in range(STEPS)]
        error = abs(epoch["loss"] - statistics.mean(losses))
        course = f"{losses[0]:.4f} to {losses[-1]:.4f}"
        yield f"the loss goes from {course}; its mean is off by {error:.1e}", error < 1e-4
        ours = load_file(self.folder / "tuned.safetensors")
        trained = {name for name in ours if not name.startswith(("step/", "__tsrun__/"))}
        yield f"the same {len(theirs)} tensors are trained", trained == set(theirs)
        apart = sum(np.square(ours[name] - theirs[name].numpy()).sum() for name in theirs)
        moved = sum(np.square(theirs[name].numpy() - start.get(name, 0)).sum() for name in theirs)
        error = np.sqrt(apart / moved)
        yield f"the weights are off by {error:.1e} of the way that they have moved", error < 1e-2

    def export(self) -> Verdicts:
        restore = ["--restore=tuned.safetensors", "--fetch=logits"]
        self.run("convert", "tuned.onnx", *restore, *self.job.export_options)
        session = onnxruntime.InferenceSession(self.folder / "tuned.onnx")
        (exported,) = session.run(None, self.job.exported_feeds)
        np.savez(self.folder / "feeds.npz", **self.job.exported_feeds)
        self.run("run", *restore, "--feeds=feeds.npz", "--output=logits.npy")
        with torch.no_grad():
            theirs = self.job.logits(0).numpy()
        for name, logits in ("tsrun", np.load(self.folder / "logits.npy")), ("PyTorch", theirs):
            error = np.abs(exported - logits).max() / np.abs(logits).max()
            limit = 1e-4 if name == "tsrun" else 1e-3
            yield (
                f"the export in ONNX Runtime is off by {error:.1e} of {name}'s logits",
                error < limit,
            )

    def time_pytorch(self) -> float:
        start = time.perf_counter()
        self.job.step(0)
        return time.perf_counter() - start

    def speed(self, turns: int) -> Verdicts:
        """They take turns. The first two steps of each turn are not counted."""
        ours: list[float] = []
        theirs: list[float] = []
        for _ in range(turns):
            epochs = self.train(f"--data={self.job.one_batch}", f"--epochs={TIMED_STEPS + 2}")
            ours += [epoch["seconds"] for epoch in epochs[2:]]
            theirs += [self.time_pytorch() for _ in range(TIMED_STEPS + 2)][2:]
        for name, pick in ("median", statistics.median), ("least", min):
            a, b = pick(ours), pick(theirs)
            yield f"the {name} step takes {a:.3f} s, and PyTorch's {b:.3f} s: {b / a:.2f}", a <= b


JOBS = {"resnet18_backbone": resnet_job, "bert": bert_job}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path)
    parser.add_argument("folder", type=Path, help="where the models are kept")
    parser.add_argument("--only", nargs="+", choices=list(JOBS), default=list(JOBS))
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--turns", type=int, default=5, help="for the timing; 0 leaves it out")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True)
    torch.set_num_threads(arguments.threads)
    failures = 0
    for name in arguments.only:
        subprocess.run([sys.executable, folder / "export.py", name], check=True)
        checks = Checks(arguments.tsrun.resolve(), folder, arguments.threads, JOBS[name](folder))
        timing = checks.speed(arguments.turns) if arguments.turns else iter(())
        for verdicts in checks.steps(), checks.export(), timing:
            for text, passes in verdicts:
                failures += not report(passes, f"{name}: {text}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
