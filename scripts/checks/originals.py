"""Compares the examples in models/published, and the ops under them, with their Python originals.

Usage: originals.py TSRUN FOLDER, where the models are kept.
Needs: espeak-ng; onnx pillow scikit-learn soundfile soxr torch torchvision transformers
"""

import json
import shutil
import subprocess
import sys
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from sklearn.datasets import load_sample_images
from torchvision.transforms import v2

SENTENCES = [
    "The weather is nice today, so we will walk to the river.",
    "Please call the doctor before nine in the morning.",
    "How many people live in the city of London?",
]
PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
Verdicts = Iterator[tuple[str, bool]]


class Checks:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder
        shutil.copytree(Path(__file__).parents[2] / "models/published", folder, dirs_exist_ok=True)
        for name in "minilm", "reranker", "resnet18", "whisper":
            subprocess.run([sys.executable, folder / "export.py", name], check=True)
        (folder / "lines.txt").write_text("\n".join(SENTENCES))

    def run(self, *arguments: str) -> str:
        return subprocess.check_output([self.program, *arguments], cwd=self.folder, text=True)

    def column(self, name: str, *arguments: str) -> list[Any]:
        return [json.loads(line)[name] for line in self.run("batch", *arguments).splitlines()]

    def evaluate(self, expression: str, x: Any) -> Any:
        np.save(self.folder / "x.npy", x)
        self.run("eval", expression, "-i", "x=@x.npy", "-o", "y.npy")
        return np.load(self.folder / "y.npy")

    def texts(self) -> Verdicts:
        name = "sentence-transformers/all-MiniLM-L6-v2"
        tokenize = transformers.AutoTokenizer.from_pretrained(name)
        tokens = tokenize(SENTENCES, padding=True, return_tensors="pt")
        states = transformers.AutoModel.from_pretrained(name)(**tokens).last_hidden_state
        wanted = torch.nn.functional.normalize((states * tokens.attention_mask[..., None]).sum(1))
        got = self.column("embedding", "embed.yaml", "lines.txt")
        yield "embeddings", np.allclose(got, wanted.numpy(), atol=1e-5)

        name, query = "cross-encoder/ms-marco-MiniLM-L6-v2", "Is it sunny?"
        tokenize = transformers.AutoTokenizer.from_pretrained(name)
        tokens = tokenize([query] * len(SENTENCES), SENTENCES, padding=True, return_tensors="pt")
        scorer = transformers.AutoModelForSequenceClassification.from_pretrained(name)
        got = self.column("score", "rerank.yaml", "lines.txt", "-i", f"query={query}")
        yield "reranking", np.allclose(got, scorer(**tokens).logits[:, 0].numpy(), atol=1e-4)

    def pictures(self) -> Verdicts:
        folder = self.folder / "photographs"
        folder.mkdir(exist_ok=True)
        for i, pixels in enumerate(load_sample_images().images):
            for mode, suffix in ("RGB", "jpg"), ("L", "jpeg"), ("RGBA", "png"), ("RGB", "webp"):
                Image.fromarray(pixels).convert(mode).save(folder / f"{i}.{suffix}")
        name = "microsoft/resnet-18"
        images = [Image.open(path).convert("RGB") for path in sorted(folder.iterdir())]
        square = v2.Compose([v2.Resize(256, v2.InterpolationMode.BICUBIC), v2.CenterCrop(224)])
        prepare = transformers.AutoImageProcessor.from_pretrained(name, do_resize=False)
        model = transformers.AutoModelForImageClassification.from_pretrained(name)
        pixels = prepare([square(image) for image in images], return_tensors="pt")
        wanted = model(**pixels).logits.softmax(1).numpy()
        got = self.column("probs", "classify.yaml", "photographs", "-f", "probs")
        yield "classifying", np.allclose(got, wanted, atol=1e-4)

    def resizing(self) -> Verdicts:
        random = np.random.default_rng(0)
        for method in ["nearest", "bilinear", "bicubic", "lanczos"] * 5:
            height, width, size, crop = random.integers(1, 200, 4).tolist()
            x = random.integers(0, 256, (height, width, 3), np.uint8)
            mode = v2.InterpolationMode(method)
            steps = v2.Compose([v2.Resize(size, mode), v2.CenterCrop(crop)])
            expression = f"center_crop(resize_image(x, {size}, '{method}'), {crop})"
            got = self.evaluate(expression, x)
            yield f"{expression} of {x.shape}", np.array_equal(got, steps(Image.fromarray(x)))
            if method.startswith("bi"):
                wanted = steps(torch.tensor(x / 255).permute(2, 0, 1)).permute(1, 2, 0).numpy()
                yield "the same for floats", np.allclose(self.evaluate(expression, x / 255), wanted)

    def speech(self) -> Verdicts:
        name = "openai/whisper-tiny"
        processor = transformers.WhisperProcessor.from_pretrained(name)
        model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
        folder = self.folder / "recordings"
        folder.mkdir(exist_ok=True)
        for i, sentence in enumerate(SENTENCES):
            subprocess.run(["espeak-ng", "-w", self.folder / "said.wav", sentence], check=True)
            said, said_rate = soundfile.read(self.folder / "said.wav")
            for rate, gains in (16000, [0.8]), (44100, [0.9, 0.5]):
                samples = soxr.resample(said, said_rate, rate)[:, None] * gains
                soundfile.write(folder / f"{i}-{rate}.wav", samples, rate)
        texts = self.column("text", "transcribe.yaml", "recordings")
        for path, text in zip(sorted(folder.iterdir()), texts, strict=True):
            samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
            mono = soxr.resample(samples.mean(1), rate, 16000)
            features = processor(mono, sampling_rate=16000, return_tensors="pt").input_features
            ids = model.generate(features, language="en", task="transcribe")[0]
            yield f"{path.name}:{text}", text == processor.decode(ids, skip_special_tokens=True)

    def voice(self) -> Verdicts:
        """Whisper must understand what Piper says."""
        settings = json.loads(Path(hf_hub_download(PIPER[0], PIPER[1] + ".json")).read_text())
        phonemes = subprocess.check_output(["espeak-ng", "-qv", "en-us", "--ipa", SENTENCES[2]])
        marked = "_".join(f"^{phonemes.decode().strip()}?$")
        ids = [settings["phoneme_id_map"][phoneme][0] for phoneme in marked]
        feeds = [f"input=[{ids}]", f"input_lengths=[{len(ids)}]", "scales=[0.3, 1.2, 0]"]
        rate = settings["audio"]["sample_rate"]
        options = [f"--feed={feed}" for feed in feeds] + ["--sample-rate", str(rate)]
        self.run(hf_hub_download(*PIPER), *options, "-o", "piper.wav")
        with wave.open(str(self.folder / "piper.wav")) as file:
            yield "Piper's WAV file", file.getparams()[:3] == (1, 2, rate)
        heard = self.run("transcribe.yaml", "-i", "sound=@piper.wav")
        yield heard.strip(), "many people live in" in heard


def main() -> None:
    torch.set_grad_enabled(False)
    checks = Checks(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
    failures = 0
    for check in checks.texts, checks.pictures, checks.resizing, checks.speech, checks.voice:
        for title, holds in check():
            print("ok    " if holds else "FAILED", title, flush=True)
            failures += not holds
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
