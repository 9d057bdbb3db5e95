#include "io/tokenizer/tokenizer.h"

#include "io/document/base64.h"
#include "tests/support/command.h"
#include "tests/support/files.h"

namespace tsrun {
namespace {

using Ids = std::vector<TokenId>;

constexpr std::string_view word_pieces = R"json({
  "added_tokens": [{"id": 0, "content": "[UNK]", "special": true}, {"id": 1, "content": "[CLS]", "special": true},
    {"id": 2, "content": "[SEP]", "special": true}, {"id": 10, "content": "[PAD]", "special": true},
    {"id": 11, "content": "Fun", "single_word": true}],
  "truncation": {"max_length": 2},
  "normalizer": {"type": "BertNormalizer"},
  "pre_tokenizer": {"type": "BertPreTokenizer"},
  "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
  "decoder": {"type": "WordPiece"},
  "model": {"continuing_subword_prefix": "##", "max_input_chars_per_word": 8, "vocab": {"[UNK]": 0,
    "[CLS]": 1, "[SEP]": 2, "cafe": 3, "##s": 4, "!": 5, "\u4e2d": 6, "c": 7, "fun": 8, "##ny": 9}}
})json";

constexpr std::string_view byte_level_pairs = R"json({
  "added_tokens": [{"id": 9, "content": "<mask>", "special": true, "lstrip": true}],
  "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
    {"type": "Split", "pattern": {"Regex": " ?\\p{L}+|\\s+(?!\\S)|\\s+"}, "behavior": "Isolated"},
    {"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}]},
  "decoder": {"type": "ByteLevel"},
  "model": {"merges": ["b a", ["a", "b"], "\u0120 ab", "a a"], "vocab": {"a": 0, "b": 1, "\u0120": 2,
    "ab": 3, "ba": 4, "\u0120ab": 5, "\u00c3": 6, "\u00a9": 7, "aa": 8}}
})json";

constexpr std::string_view pairs_with_bytes = R"json({
  "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "Prepend", "prepend": "\u2581"},
    {"type": "Replace", "pattern": {"String": " "}, "content": "\u2581"}]},
  "post_processor": {"type": "TemplateProcessing", "special_tokens": {"<s>": {"ids": [0]}},
    "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
    "pair": [{"Sequence": {"id": "B", "type_id": 2}}, {"Sequence": {"id": "A", "type_id": 0}}]},
  "decoder": {"type": "Sequence", "decoders": [
    {"type": "Replace", "pattern": {"String": "\u2581"}, "content": " "}, {"type": "ByteFallback"},
    {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]},
  "model": {"type": "BPE", "unk_token": "?", "fuse_unk": true, "byte_fallback": true, "merges": ["\u2581 a"],
    "vocab": {"?": 0, "\u2581": 1, "a": 2, "\u2581a": 3, "<0xC3>": 4, "<0xA9>": 5}}
})json";

constexpr std::string_view unigrams = R"json({
  "pre_tokenizer": {"type": "Metaspace", "replacement": "\u2581", "add_prefix_space": true},
  "decoder": {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "always"},
  "model": {"unk_id": 0, "vocab": [["<unk>", 0], ["\u2581", -1], ["a", -2], ["b", -9], ["\u2581a", -2.5], ["ab", -3]]}
})json";

Ids ids_of(const Tokenizer& tokenizer, std::string_view text) {
  return tokenizer.encode(text, {}, {}).ids;
}

TEST_CASE("WordPiece takes the longest pieces of cleaned words") {
  const Tokenizer bert(word_pieces);
  CHECK(ids_of(bert, "CAF\u00c9S\u200b!\u4e2dc") == Ids{1, 3, 4, 5, 6, 7, 2});
  CHECK(ids_of(bert, "cafez cafessss cafesssss") == Ids{1, 0, 3, 4, 4, 4, 4, 0, 2});
  CHECK(ids_of(bert, "FUN funny[SEP]") == Ids{1, 11, 8, 9, 2, 2});
  CHECK(bert.decode(Ints{1, 3, 4, 5, 7, 2, 10}, true) == "cafes! c");
  CHECK(bert.decode(Ints{1, 3}, false) == "[CLS] cafe");
  CHECK(bert.padding_id() == 10);
}

TEST_CASE("max_length cuts the longer text of a pair first, and keeps the special tokens") {
  const Tokenizer bert(word_pieces);
  const Tokens tokens = bert.encode("c c c c c", "! !", {.max_length = 8});
  CHECK(tokens.ids == Ids{1, 7, 7, 7, 2, 5, 5, 2});
  CHECK(tokens.type_ids == Ids{0, 0, 0, 0, 0, 1, 1, 1});
  CHECK(bert.encode("c c c", "! ! !", {.max_length = 6}).ids == Ids{1, 7, 2, 5, 5, 2});
  CHECK(bert.encode("c c c", {}, {.max_length = 2, .adds_special_tokens = false}).ids == Ids{7, 7});
}

TEST_CASE("byte pairs merge by rank, and from the left") {
  const Tokenizer gpt(byte_level_pairs);
  CHECK(ids_of(gpt, "aba  ab aaa") == Ids{0, 4, 2, 5, 2, 8, 0});
  CHECK(ids_of(gpt, "\u00e9  <mask> a") == Ids{6, 7, 9, 2, 0});
  CHECK(gpt.decode(Ints{6, 7, 5, 6, 0}, true) == "\u00e9 ab\ufffda");
  CHECK(ids_of(gpt, repeated("a", 100'001)).size() == 50'001);
}

TEST_CASE("a character without a token falls back on its bytes") {
  const Tokenizer llama(pairs_with_bytes);
  CHECK(ids_of(llama, "a e\u0301xya") == Ids{0, 3, 1, 4, 5, 0, 2});
  CHECK(llama.decode(Ints{3, 1, 4, 5, 2, 4}, true) == "a \u00e9a\ufffd");
  CHECK(llama.encode("a", "aa", {}).type_ids == Ids{2, 2, 0});
}

TEST_CASE("Unigram finds the best sum of scores, and fuses what is unknown") {
  const Tokenizer t5(unigrams);
  CHECK(ids_of(t5, "a ab xya") == Ids{4, 1, 5, 1, 0, 2});
  CHECK(t5.decode(Ints{4, 1, 5}, true) == "a ab");
}

TEST_CASE("a precompiled map replaces characters") {
  // The root leads by 'x' to a unit with a leaf, whose replacement is "ab".
  std::vector<std::uint32_t> units(257);
  units[0] = 256 * sizeof(std::uint32_t);
  units[1 + 'x'] = 'x' | 0x100 | 1 << 10;
  const std::string map = cat(
      std::string_view(reinterpret_cast<const char*>(units.data()), units.size() * 4), "ab", '\0');
  const auto with_map = [](std::string_view bytes) {
    return cat(R"({"normalizer": {"type": "Precompiled", "precompiled_charsmap": ")",
               to_base64(bytes), "\"},", unigrams.substr(1));
  };
  CHECK(ids_of(Tokenizer(with_map(map)), "x a") == Ids{1, 5, 4});
  check_says(error_of([&] { Tokenizer(with_map(map.substr(0, 99))); }), "is damaged");
}

TEST_CASE("a tokenizer names the part that is wrong or not supported") {
  const auto refusal = [](std::string_view json) { return error_of([&] { Tokenizer{json}; }); };
  check_says(refusal("tokenizer.json"), "raw: true");
  check_says(refusal(R"({"model_type": "bert"})"), "has no 'model'");
  check_says(refusal(R"({"model": {"vocab": {}}, "pre_tokenizer": {"type": "UnicodeScripts"}})"),
             "'pre_tokenizer': 'UnicodeScripts' is not supported");
  check_says(refusal(R"({"model": {"vocab": {}, "merges": [], "dropout": 0.1}})"),
             "'dropout' is not supported");
  check_says(refusal(R"({"model": {"vocab": {"a": 0}, "merges": ["a a"]}})"), "the token 'aa'");
  check_says(refusal(R"({"model": {"vocab": {"a": 99999999}}})"), "past the limit");
  check_says(refusal(R"({"model": {"vocab": {}}, "decoder": {}})"), "'decoder' is malformed");
  check_says(
      refusal(
          R"({"model": {"vocab": {}}, "decoder": {"type": "Replace", "pattern": {"Regex": "("}}})"),
      "the pattern '(' is wrong");
  const Tokenizer bert(word_pieces);
  check_says(error_of([&] { ids_of(bert, "caf\xe9"); }), "its byte 4 is \\xe9");
  check_says(error_of([&] { bert.decode(Ints{12}, true); }), "no token with the id 12");
}

}  // namespace
}  // namespace tsrun
