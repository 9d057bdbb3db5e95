"""What `tsrun batch MODEL ROWS -o OUT` does, with pandas and ONNX Runtime."""

import sys

import numpy as np
import onnxruntime
import pandas as pd

CHUNK_ROWS = 65536


def main() -> None:
    model, rows, output = sys.argv[1:]
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    with open(output, "w") as file:
        for chunk in pd.read_csv(rows, dtype=np.float32, chunksize=CHUNK_ROWS):
            (probs,) = session.run(["probs"], {"x": np.ascontiguousarray(chunk.to_numpy())})
            # Much faster than making a list or a dictionary of each row.
            lists = pd.DataFrame(probs).to_json(orient="values", double_precision=9)
            file.write('{"probs":' + lists[1:-1].replace("],", ']}\n{"probs":') + "}\n")


if __name__ == "__main__":
    main()
