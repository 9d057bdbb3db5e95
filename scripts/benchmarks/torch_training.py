"""Three of the models in models/, in PyTorch. Prints each epoch's seconds."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from nearest_neighbor import read_idx

DEVICE = "cuda" if sys.argv[-1] == "gpu" else "cpu"
Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def train(
    loss: Loss,
    optimizer: torch.optim.Optimizer,
    data: tuple[torch.Tensor, torch.Tensor],
    batch_size: int,
    epochs: int,
) -> None:
    """The tensors are indexed directly, which is much faster than a DataLoader."""
    x, y = (tensor.to(DEVICE) for tensor in data)
    for _ in range(epochs):
        start = time.perf_counter()
        for rows in torch.randperm(len(x), device=DEVICE).split(batch_size):
            optimizer.zero_grad()
            loss(x[rows], y[rows]).backward()  # type: ignore[no-untyped-call, unused-ignore]
            optimizer.step()
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        print(time.perf_counter() - start)


def mlp(epochs: int, images: Path, labels: Path) -> None:
    x = torch.from_numpy(read_idx(images).reshape(-1, 784) / np.float32(255))
    y = torch.from_numpy(read_idx(labels).astype(np.int64))
    nn = torch.nn
    net = nn.Sequential(
        nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10)
    ).to(DEVICE)
    # The fused form is PyTorch's fastest on the CPU.
    optimizer = torch.optim.Adam(net.parameters(), lr=0.001, fused=True)
    train(lambda x, y: nn.functional.cross_entropy(net(x), y), optimizer, (x, y), 128, epochs)


def cnn(epochs: int, images: Path, labels: Path) -> None:
    x = torch.from_numpy(read_idx(images).reshape(-1, 1, 28, 28) / np.float32(255))
    y = torch.from_numpy(read_idx(labels).astype(np.int64))
    nn = torch.nn
    first = nn.Conv2d(1, 16, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()
    second = nn.Conv2d(16, 32, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()
    dense = nn.Flatten(), nn.Linear(7 * 7 * 32, 128), nn.ReLU(), nn.Dropout(0.3), nn.Linear(128, 10)
    net = nn.Sequential(*first, *second, *dense).to(DEVICE)
    # With the channels last, PyTorch is faster too.
    net.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
    optimizer = torch.optim.Adam(net.parameters(), lr=0.003, fused=True)
    train(lambda x, y: nn.functional.cross_entropy(net(x), y), optimizer, (x, y), 128, epochs)


def line(epochs: int, xs: Path, ys: Path) -> None:
    data = torch.from_numpy(np.load(xs)), torch.from_numpy(np.load(ys))
    slope, intercept = (torch.zeros((), device=DEVICE, requires_grad=True) for _ in range(2))
    optimizer = torch.optim.SGD([slope, intercept], lr=0.1)
    train(lambda x, y: (slope * x + intercept - y).square().mean(), optimizer, data, 1, epochs)


if __name__ == "__main__":
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    model, epochs, inputs, targets = sys.argv[1:-1]
    {"mlp": mlp, "cnn": cnn, "line": line}[model](int(epochs), Path(inputs), Path(targets))
