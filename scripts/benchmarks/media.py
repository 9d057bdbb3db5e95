"""Times tokenizing, embedding sentences and classifying photographs, beside the Python ways."""

import argparse
import itertools
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from huggingface_hub import hf_hub_download
from processes import HERE, Command
from tokenizers import Tokenizer
from usage import Setup, measure, race

ROOT = HERE.parent.parent
TOKENIZERS = {
    "WordPiece": "Xenova/all-MiniLM-L6-v2",
    "byte pairs": "openai-community/gpt2",
    "Unigram": "google-t5/t5-small",
}
ONLY_TOKENS = """inputs: {text: 'string[]'}
constants: {vocabulary: {file: tokenizer.json, raw: true}}
nodes: {ids: 'tokenize(text, vocabulary)[0]'}"""


def examples_with(setup: Setup, name: str) -> Path:
    """The folder of the examples, with that model. It is kept beside the program."""
    examples = setup.tsrun.parent / "published"
    shutil.copytree(ROOT / "models/published", examples, dirs_exist_ok=True)
    export: Command = [sys.executable, examples / "export.py", name]
    subprocess.run(export, check=True, capture_output=True)
    return examples


def write_sentences(path: Path, count: int) -> None:
    """Those of this project's manual, in a random order."""
    text = " ".join(page.read_text() for page in sorted((ROOT / "man").glob("*.md")))
    found = re.findall(r"(?<=\. )[A-Z][^.|#]{20,300}\.", " ".join(text.split()))
    path.write_text("\n".join(random.Random(0).choices(found, k=count)) + "\n")


def write_photographs(folder: Path, count: int) -> None:
    """Parts of scikit-learn's two photographs, in sizes like those of ImageNet."""
    from PIL import Image
    from sklearn.datasets import load_sample_images

    folder.mkdir()
    draw = random.Random(0).randint
    originals = itertools.cycle(map(Image.fromarray, load_sample_images().images))
    for i, original in zip(range(count), originals, strict=False):
        box = (draw(0, 250), draw(0, 150), draw(390, 640), draw(270, 427))
        size = (500, draw(280, 500)) if i % 3 else (draw(280, 500), 500)
        original.resize(size, box=box).save(folder / f"{i:06}.jpg", quality=90)


def time_job(setup: Setup, title: str, ours: Command, theirs: Command) -> None:
    cells, ratio = race(
        [setup.tsrun, "batch", *ours, "--threads", str(setup.threads)],
        [sys.executable, HERE / "media_peer.py", *theirs, str(setup.threads)],
        setup.rounds,
    )
    print(f"{title:28}{cells}{ratio:8.2f}", flush=True)


def time_tokens(setup: Setup, count: int) -> None:
    """tsrun is a whole process, and `tokenizers` only loads its file and encodes."""
    lines, model = setup.folder / "many.txt", setup.folder / "tokens.yaml"
    write_sentences(lines, count)
    model.write_text(ONLY_TOKENS)
    texts = lines.read_text().splitlines()
    for name, repository in TOKENIZERS.items():
        file = shutil.copy(hf_hub_download(repository, "tokenizer.json"), setup.folder)
        output = setup.folder / "ids.jsonl"
        ours = measure([setup.tsrun, "batch", model, lines, "--threads", "1", "-o", output]).seconds
        start = time.perf_counter()
        tokenizer = Tokenizer.from_file(str(file))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        wanted = [tokenizer.encode(text).ids for text in texts]
        theirs = time.perf_counter() - start
        got = [json.loads(line)["ids"] for line in output.read_text().splitlines()]
        if got != wanted:
            sys.exit(f"the ids of {repository} differ")
        print(f"{name + ', one thread':28}{ours:9.2f} s{theirs:18.2f} s{theirs / ours:17.2f}")


def time_sentences(setup: Setup, count: int) -> None:
    examples, lines = examples_with(setup, "minilm"), setup.folder / "sentences.txt"
    ours, theirs = setup.folder / "ours.parquet", setup.folder / "theirs.npy"
    write_sentences(lines, count)
    command: Command = [examples / "embed.yaml", lines, "-o", ours]
    time_job(setup, f"{count:,} sentences", command, ["embed", examples, lines, theirs])
    got = np.stack(pq.read_table(ours)["embedding"].to_numpy())
    np.testing.assert_allclose(got, np.load(theirs), atol=1e-5)


def time_pictures(setup: Setup, count: int) -> None:
    examples, folder = examples_with(setup, "resnet18"), setup.folder / "photographs"
    ours, theirs = setup.folder / "ours.jsonl", setup.folder / "theirs.json"
    write_photographs(folder, count)
    command: Command = [examples / "classify.yaml", folder, "-o", ours]
    time_job(setup, f"{count:,} JPEG files", command, ["classify", examples, folder, theirs])
    got = [json.loads(line)["label"] for line in ours.read_text().splitlines()]
    np.testing.assert_array_equal(got, json.loads(theirs.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsrun", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sentences", type=int, default=10_000, help="five times that for tokens")
    parser.add_argument("--pictures", type=int, default=1000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(arguments.tsrun, Path(folder), arguments.threads, arguments.rounds)
        print(f"{'tsrun':>39}{'Python':>20}{'ratio':>17}")
        if arguments.sentences > 0:
            time_tokens(setup, 5 * arguments.sentences)
            time_sentences(setup, arguments.sentences)
        if arguments.pictures > 0:
            time_pictures(setup, arguments.pictures)


if __name__ == "__main__":
    main()
