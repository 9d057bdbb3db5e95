"""Compares tsrun with `tokenizers` on random combinations of all the parts that it supports.

Usage: tokenizer_parts.py TSRUN [COUNT]
Needs: tokenizers<1
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, trainers
from tokenizers import pre_tokenizers as pre
from tokenizers.processors import BertProcessing, RobertaProcessing, TemplateProcessing

WORDS = "the then Other don't I'LL 12345 7 , ... - _ | <s> <unk> fun FUN café İ ΟΔΟΣ ﬁ ½ 中文 😀"
PIECES = [*WORDS.split(), "e\u0301\u0323", "  ", "\r\n", *"한    \n\t\u00a0\u200b\x01▁"]
LLAMA_3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
MODEL = """inputs: {text: 'string[]', pair: 'string[]'}
constants: {file: {file: tokenizer.json, raw: true}}
nodes:
  ids, mask, type_ids: tokenize(text, file, pair=pair, max_length=%d)
  decoded: detokenize(ids, file)
outputs: [ids, type_ids, decoded]"""


def text(random: Random, pieces: list[str] = PIECES) -> str:
    return "".join(random.choices(pieces, k=random.randrange(12)))


def normalizer(random: Random) -> Any:
    plain = ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "Strip", "ByteLevel"]
    steps = [getattr(normalizers, name)() for name in plain] + [
        normalizers.BertNormalizer(*random.choices([True, False], k=4)),
        normalizers.Prepend("▁"),
        normalizers.Replace(Regex(" {2,}"), " "),
        normalizers.Replace(" ", "▁"),
    ]
    return normalizers.Sequence(random.sample(steps, random.randrange(3)))


def pre_tokenizer(random: Random) -> Any:
    flag, behavior = random.random() < 0.5, random.choice(BEHAVIORS)
    steps = [pre.Whitespace(), pre.WhitespaceSplit(), pre.BertPreTokenizer(), pre.Digits(flag)] + [
        pre.ByteLevel(flag, use_regex=random.random() < 0.5),
        pre.Metaspace(prepend_scheme=random.choice(["always", "never"]), split=flag),
        pre.Punctuation(behavior),
        pre.CharDelimiterSplit("-"),
        pre.Split(Regex(LLAMA_3), "isolated"),
        pre.Split(random.choice([" ", Regex(r"\w"), Regex(r"\s*")]), behavior, invert=flag),
    ]
    return pre.Sequence(random.sample(steps, random.randrange(3)))


def decoder(random: Random) -> Any:
    plain = ["ByteLevel", "WordPiece", "Metaspace", "BPEDecoder", "CTC", "Fuse", "ByteFallback"]
    steps = [getattr(decoders, name)() for name in plain] + [decoders.Replace("▁", " ")]
    return decoders.Sequence(random.sample(steps, random.randrange(3)))


def trained(random: Random) -> Any:
    options: dict[str, Any] = {"special_tokens": ["<unk>", "<s>"], "show_progress": False}
    marks = random.choice([{}, {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"}])
    pairs = models.BPE(unk_token="<unk>", fuse_unk=random.random() < 0.5, **marks)
    model, trainer = random.choice(
        [
            (pairs, trainers.BpeTrainer(vocab_size=90, **options, **marks)),
            (models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer(**options)),
            (models.Unigram(), trainers.UnigramTrainer(unk_token="<unk>", **options)),
            (models.WordLevel(unk_token="<unk>"), trainers.WordLevelTrainer(**options)),
        ]
    )
    tokenizer = Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer(random), pre_tokenizer(random)
    known = [piece for piece in PIECES[::2] if not piece.startswith("<")]
    tokenizer.train_from_iterator([text(random, known) for _ in range(100)], trainer)
    return tokenizer


def with_bytes(tokenizer: Any) -> Any:
    spec = json.loads(tokenizer.to_str())
    model, tokens = spec["model"], [f"<0x{byte:02X}>" for byte in range(256)]
    model["byte_fallback"] = model["ignore_merges"] = True
    if isinstance(model["vocab"], list):
        model["vocab"] += [[token, 0.0] for token in tokens]
    else:
        model["vocab"] |= {token: i for i, token in enumerate(tokens, len(model["vocab"]))}
    return Tokenizer.from_str(json.dumps(spec))


def random_tokenizer(random: Random) -> Any:
    tokenizer = trained(random) if random.random() < 0.5 else with_bytes(trained(random))
    flags = ["single_word", "lstrip", "rstrip", "normalized"]
    tokenizer.add_tokens([AddedToken("fun", **{flag: random.random() < 0.5 for flag in flags})])
    mark = ("<s>", 1)
    template = TemplateProcessing("$A", "$B:1 <s>:2 $A", [mark])
    tokenizer.post_processor = random.choice(
        [None, BertProcessing(mark, mark), RobertaProcessing(mark, mark), template]
    )
    tokenizer.decoder = decoder(random)
    return Tokenizer.from_str(tokenizer.to_str())


def agrees(tsrun: str, folder: Path, seed: int) -> bool:
    random = Random(seed)
    tokenizer, most = random_tokenizer(random), random.choice([9, 12, 1000])
    tokenizer.save(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(most)
    (folder / "model.yaml").write_text(MODEL % most)
    rows = [{"text": text(random), "pair": text(random)} for _ in range(100)]
    lines = "".join(json.dumps(row) + "\n" for row in rows).encode()
    output = subprocess.check_output([tsrun, "batch", folder / "model.yaml"], input=lines)
    for row, line in zip(rows, output.splitlines(), strict=True):
        tokens = tokenizer.encode(row["text"], row["pair"])
        decoded = tokenizer.decode(tokens.ids)
        wanted = {"ids": tokens.ids, "type_ids": tokens.type_ids, "decoded": decoded}
        if json.loads(line) != wanted:
            print(f"seed {seed}: {row}\n  got    {json.loads(line)}\n  wanted {wanted}")
            return False
    return True


def main() -> None:
    count = int(sys.argv[2]) if len(sys.argv) > 2 else 300
    with tempfile.TemporaryDirectory() as folder:
        good = sum(agrees(sys.argv[1], Path(folder), seed) for seed in range(count))
    print(f"{good} of {count} tokenizers agree")
    sys.exit(good < count)


if __name__ == "__main__":
    main()
