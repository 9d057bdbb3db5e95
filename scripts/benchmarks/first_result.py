"""Runs a model once in ONNX Runtime, as a script would: first_result.py MODEL FEEDS OUT THREADS"""

import sys

import numpy as np
import onnxruntime

model, feeds, out, threads = sys.argv[1:]
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(threads)
session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
np.save(out, session.run(None, dict(np.load(feeds)))[0])
