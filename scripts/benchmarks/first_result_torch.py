"""Runs a workload once in PyTorch on the GPU: first_result_torch.py FOLDER/NAME"""

import sys
from pathlib import Path

import numpy as np
import torch
from peers import Program, torch_ops

stem = sys.argv[1]
program = Program(Path(f"{stem}.onnx"), dict(np.load(f"{stem}.feeds.npz")))
arguments = [torch.tensor(value, device="cuda") for value in program.arguments.values()]
np.save(f"{stem}.torch.npy", program.evaluate(torch_ops(), *arguments)[0].cpu().numpy())
