"""models/nearest_neighbor.yaml in NumPy: the peer that tsrun is timed against."""

import gzip
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def read_idx(path: Path) -> NDArray[np.uint8]:
    data = gzip.decompress(path.read_bytes())
    rank = data[3]
    shape = np.frombuffer(data, ">u4", count=rank, offset=4)
    return np.frombuffer(data, np.uint8, offset=4 + 4 * rank).reshape(tuple(shape))


def main() -> None:
    train_images, train_labels, test_images, test_labels = map(read_idx, map(Path, sys.argv[1:]))
    train = train_images.reshape(len(train_images), -1).astype(np.float32)
    test = test_images.reshape(len(test_images), -1).astype(np.float32)
    # In place, so that NumPy makes no second copy of the 2.4 GB matrix.
    distances = test @ train.T
    distances *= -2
    distances += np.square(train).sum(axis=1)
    print(np.mean(train_labels[distances.argmin(axis=1)] == test_labels))


if __name__ == "__main__":
    main()
