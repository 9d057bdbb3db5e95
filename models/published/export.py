"""Fetches a published model for the examples in this folder, and exports it to ONNX.

Needs: onnx torch transformers
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download

REPOSITORIES = {
    "bert": "google-bert/bert-base-uncased",
    "minilm": "Xenova/all-MiniLM-L6-v2",
    "reranker": "cross-encoder/ms-marco-MiniLM-L6-v2",
    "resnet18": "microsoft/resnet-18",
    "resnet18_backbone": "microsoft/resnet-18",
    "whisper": "openai/whisper-tiny",
}


def download(repository: str, file: str, folder: Path) -> None:
    (folder / file).parent.mkdir(exist_ok=True)
    shutil.copyfile(hf_hub_download(repository, file), folder / file)


def export(
    model: Any, function: Any, inputs: dict[str, Any], axes: dict[str, dict[int, str]], path: Path
) -> None:
    """Writes `function`, which uses the weights of `model`. `axes` are those that stay open."""
    import torch

    module = torch.nn.Module()
    module.model = model
    module.forward = function
    example = tuple(inputs.values())
    torch.onnx.export(
        module.eval(), example, path, input_names=list(inputs), dynamic_axes=axes, dynamo=False
    )


def export_for_tokens(model: Any, result: str, folder: Path) -> None:
    import torch

    names = ["input_ids", "attention_mask", "token_type_ids"]
    export(
        model,
        lambda *values: model(**dict(zip(names, values, strict=True)))[result],
        {name: torch.tensor([[1, 1, 1], [1, 1, 0]]) for name in names},
        {name: {0: "texts", 1: "tokens"} for name in names},
        folder / "model.onnx",
    )


def export_reranker(repository: str, folder: Path) -> None:
    import transformers

    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        repository, attn_implementation="eager"
    )
    export_for_tokens(model, "logits", folder)


def export_bert(repository: str, folder: Path) -> None:
    import transformers

    export_for_tokens(transformers.AutoModel.from_pretrained(repository), "pooler_output", folder)


def export_backbone(repository: str, folder: Path) -> None:
    import torch
    import transformers

    model = transformers.AutoModel.from_pretrained(repository)
    export(
        model,
        lambda pixels: model(pixels).pooler_output.flatten(1),
        {"pixels": torch.zeros(2, 3, 224, 224)},
        {"pixels": {0: "images", 2: "height", 3: "width"}},
        folder / "model.onnx",
    )


def export_resnet(repository: str, folder: Path) -> None:
    import torch
    import transformers

    model = transformers.AutoModelForImageClassification.from_pretrained(repository)
    inputs = {"pixels": torch.zeros(2, 3, 224, 224)}
    axes = {"pixels": {0: "images"}}
    export(model, lambda pixels: model(pixels).logits, inputs, axes, folder / "model.onnx")
    labels = [label for _, label in sorted(model.config.id2label.items())]
    (folder / "labels.json").write_text(json.dumps(labels))


def keys_and_values(attention: Any, x: Any) -> Any:
    """[2, heads, positions, width], for x [positions, features]."""
    import torch

    both = torch.stack([attention.k_proj(x), attention.v_proj(x)])
    return both.reshape(2, -1, attention.num_heads, attention.head_dim).transpose(1, 2)


def attend(attention: Any, x: Any, memory: Any) -> Any:
    query = attention.q_proj(x).reshape(attention.num_heads, 1, -1) * attention.scaling
    weights = (query @ memory[0].transpose(1, 2)).softmax(-1)
    return attention.out_proj((weights @ memory[1]).reshape(1, -1))


def decode_one(model: Any, token: Any, cache: Any, heard: Any) -> tuple[Any, Any]:
    """Whisper's logits after one more token, and the cache of keys and values with it."""
    import torch

    decoder = model.model.decoder
    x = decoder.embed_tokens(token) + decoder.embed_positions.weight[cache.shape[3]]
    grown = []
    for i, layer in enumerate(decoder.layers):
        own = layer.self_attn_layer_norm(x)
        grown.append(torch.cat([cache[i], keys_and_values(layer.self_attn, own)], 2))
        x = x + attend(layer.self_attn, own, grown[i])
        x = x + attend(layer.encoder_attn, layer.encoder_attn_layer_norm(x), heard[i])
        x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
    banned = torch.zeros(model.config.vocab_size)
    banned[model.generation_config.suppress_tokens] = -torch.inf
    return model.proj_out(decoder.layer_norm(x))[0] + banned, torch.stack(grown)


def export_whisper(repository: str, folder: Path) -> None:
    import torch
    import transformers

    model = transformers.WhisperForConditionalGeneration.from_pretrained(
        repository, attn_implementation="eager"
    )

    def encode(features: Any) -> Any:
        states = model.model.encoder(features).last_hidden_state[0]
        layers = model.model.decoder.layers
        return torch.stack([keys_and_values(layer.encoder_attn, states) for layer in layers])

    features = torch.zeros(1, model.config.num_mel_bins, 3000)
    export(model, encode, {"features": features}, {}, folder / "encoder.onnx")
    with torch.no_grad():
        heard = encode(features)
    export(
        model,
        lambda *values: decode_one(model, *values),
        {"token": torch.tensor([0]), "cache": heard[:, :, :, :3].clone(), "heard": heard},
        {"cache": {3: "past"}},
        folder / "decoder.onnx",
    )


def fetch(name: str, examples: Path) -> None:
    """Makes the folder `name` among the examples, unless it is there."""
    folder, repository = examples / f"{name}.partial", REPOSITORIES[name]
    if (examples / name).exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    if not name.startswith("resnet18"):
        download(repository, "tokenizer.json", folder)
    if name == "minilm":
        download(repository, "onnx/model.onnx", folder)
    else:
        exports = {
            "bert": export_bert,
            "reranker": export_reranker,
            "resnet18": export_resnet,
            "resnet18_backbone": export_backbone,
            "whisper": export_whisper,
        }
        exports[name](repository, folder)
    folder.rename(examples / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=list(REPOSITORIES))
    fetch(parser.parse_args().name, Path(__file__).parent)


if __name__ == "__main__":
    main()
