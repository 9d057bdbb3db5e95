"""BERT, ResNet-50 and a Llama decoder in PyTorch, with random weights, for the GPU benchmark."""

import math
from collections.abc import Callable
from typing import Any

import torch
from decoder import Sizes
from torch import Tensor, nn
from torch.nn import functional

Feeds = dict[str, Tensor]
Size = Callable[[int], int]  # Gives a size, perhaps with jitter.
Network = Callable[[Size], tuple[Any, Feeds]]
HEAD = 64
HIDDEN = -1e4  # What a mask adds to the score of a key that is not seen.


def dense(inputs: int, outputs: int, bias: bool = True) -> Any:
    """Its results are as large as its inputs, so that attention is far from a plain mean."""
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.normal_(layer.weight, std=inputs**-0.5)
    return layer


def heads(x: Tensor) -> Tensor:
    return x.reshape(x.shape[0], x.shape[1], -1, HEAD).permute(0, 2, 1, 3)


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    mixed = functional.scaled_dot_product_attention(query, key, value, mask)
    return mixed.permute(0, 2, 1, 3).flatten(2)


class Bert(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, width: int = 768) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(30522, width), nn.Embedding(8192, width)

        def layer() -> Any:
            parts = {name: dense(width, width) for name in ("query", "key", "value", "mix")}
            parts |= {"expand": dense(width, 4 * width), "shrink": dense(4 * width, width)}
            return nn.ModuleDict(parts | {name: nn.LayerNorm(width) for name in ("first", "last")})

        self.stack: Any = nn.ModuleList(layer() for _ in range(12))

    def forward(self, ids: Tensor, is_token: Tensor) -> Any:
        x = self.tokens(ids) + self.positions.weight[: ids.shape[1]]
        mask = torch.where(is_token, 0.0, HIDDEN).to(x.dtype)[:, None, None]
        for layer in self.stack:
            query, key, value = (heads(layer[name](x)) for name in ("query", "key", "value"))
            x = layer.first(x + layer.mix(attend(query, key, value, mask)))
            x = layer.last(x + layer.shrink(functional.gelu(layer.expand(x))))
        return x


class Llama(nn.Module):  # type: ignore[misc, unused-ignore]
    """Gives the logits of the last token, and the grown caches."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.repeats, width, narrow = sizes.heads_in_group, sizes.width, sizes.groups * HEAD
        shapes = {"query": (width, width), "key": (width, narrow), "value": (width, narrow)}
        shapes |= {"mix": (width, width), "shrink": (sizes.hidden, width)}
        shapes |= {"gate": (width, sizes.hidden), "expand": (width, sizes.hidden)}
        self.stack: Any = nn.ModuleList(
            nn.ModuleDict({name: dense(*shape, bias=False) for name, shape in shapes.items()})
            for _ in range(sizes.layers)
        )
        self.gains = nn.Parameter(torch.normal(1.0, 0.1, (2 * sizes.layers + 1, width)))
        self.tokens = nn.Embedding(sizes.vocabulary, width)
        self.logits = dense(width, sizes.vocabulary, bias=False)

    def norm(self, x: Tensor, number: int) -> Tensor:
        spread = (x.float().square().mean(-1, keepdim=True) + 1e-5).sqrt()
        return (x.float() / spread).to(x.dtype) * self.gains[number]

    def forward(self, ids: Tensor, places: Tensor, *caches: Tensor) -> tuple[Tensor, ...]:
        x, grown = self.tokens(ids), []
        rates = torch.exp(torch.arange(0, HEAD, 2, device=ids.device) * (-math.log(1e5) / HEAD))
        angles = places[:, None] * torch.cat([rates, rates])
        cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        keys = torch.arange(caches[0].shape[2] + ids.shape[1], device=ids.device)
        mask = torch.where(keys <= places[:, None], 0.0, HIDDEN).to(x.dtype)[None, None]

        def rotate(part: Tensor) -> Tensor:
            turned = torch.cat([-part[..., HEAD // 2 :], part[..., : HEAD // 2]], -1)
            return part * cos + turned * sin

        def for_each_head(cache: Tensor) -> Tensor:
            return cache.unsqueeze(2).expand(-1, -1, self.repeats, -1, -1).flatten(1, 2)

        for i, layer in enumerate(self.stack):
            h = self.norm(x, 2 * i)
            key = torch.cat([caches[2 * i], rotate(heads(layer.key(h)))], 2)
            value = torch.cat([caches[2 * i + 1], heads(layer.value(h))], 2)
            grown += [key, value]
            query = rotate(heads(layer.query(h)))
            x = x + layer.mix(attend(query, for_each_head(key), for_each_head(value), mask))
            h = self.norm(x, 2 * i + 1)
            x = x + layer.shrink(functional.silu(layer.gate(h)) * layer.expand(h))
        return self.logits(self.norm(x[:, -1], -1)), *grown


class MatMul(nn.Module):  # type: ignore[misc, unused-ignore]
    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        return torch.matmul(left, right)


def matmul(size: Size) -> tuple[Any, Feeds]:
    rows, depth, columns = (8 * size(512) for _ in range(3))
    return MatMul(), {"left": torch.randn(rows, depth), "right": torch.randn(depth, columns)}


def bert(batch: int, length: int) -> Network:
    def network(size: Size) -> tuple[Any, Feeds]:
        rows, longest = size(batch), size(length)
        lengths = torch.randint(longest * 7 // 8, longest + 1, (rows, 1))
        ids = torch.randint(30522, (rows, longest))
        return Bert(), {"ids": ids, "is_token": torch.arange(longest) < lengths}

    return network


def llama(cached: int, new: int) -> Network:
    def network(size: Size) -> tuple[Any, Feeds]:
        sizes, first, count = Sizes(), size(cached), size(new)
        feeds = {"ids": torch.randint(sizes.vocabulary, (1, count))}
        feeds["places"] = torch.arange(first, first + count)
        feeds |= {name: torch.randn(1, sizes.groups, first, HEAD) for name in sizes.caches()}
        return Llama(sizes), feeds

    return network


def resnet50(size: Size) -> tuple[Any, Feeds]:
    import torchvision

    # With its blocks' last gains at 0.2, its activations stay well within float16.
    model = torchvision.models.resnet50()
    for name, parameter in model.named_parameters():
        if name.endswith("bn3.weight"):
            nn.init.constant_(parameter, 0.2)
    images = torch.randn(size(64), 3, 224, 224)
    return model.to(memory_format=torch.channels_last), {"images": images}


NETWORKS: dict[str, Network] = {
    "matmul": matmul,
    "bert": bert(batch=32, length=128),
    "bert_long": bert(batch=2, length=4096),
    "resnet50": resnet50,
    "decode": llama(cached=1024, new=1),
    "prefill": llama(cached=0, new=2048),
}
