#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

Expr normalize_strings(N n) {
  const std::string change = n.choice("case_change_action", {"none", "lower", "upper"});
  const auto changed = [&](const Expr& text) {
    return change == "none" ? text : n.op(change, {text}, {{"locale", n.text("locale", "")}});
  };
  const Expr& x = n.input(0);
  const std::vector<std::string> stops = n.texts("stopwords");
  if (stops.empty()) return changed(x);
  const auto folded = [&](const Expr& text) {
    return n.flag("is_case_sensitive") ? text : n.op("lower", {text});
  };
  Expr words = n.reshape(x, -1);
  const Expr is_stop = equal(folded(words).at({Expr::slice(), {}}), folded(as_tensor(stops)));
  words = changed(n.op("boolean_mask", {words, ~n.op("any", {is_stop}, {{"axis", 1}})}));
  words = n.op("cond", {n.op("size", {words}) > 0, words, Tensor::of_strings({1}, {""})});
  return n.reshape(words, n.concat({n.shape(x)[Expr::slice({}, -1)], Ints{-1}}));
}

/// The n-grams of a TfIdfVectorizer whose lengths it asks for, as ngram_counts takes them.
struct Pool {
  explicit Pool(N n) {
    const std::vector<std::string> texts = n.texts("pool_strings");
    const Ints numbers = n.integers("pool_int64s").value_or(Ints());
    const Ints all_columns = n.integers("ngram_indexes").value_or(Ints());
    Ints starts = n.integers("ngram_counts").value_or(Ints());
    starts.push_back(std::max(std::ssize(texts), std::ssize(numbers)));
    if (starts[0] < 0 || !std::ranges::is_sorted(starts) || all_columns.empty())
      throw Error("its 'ngram_counts' and 'ngram_indexes' do not fit its pool");
    const std::int64_t shortest = n.integer("min_gram_length");
    const std::int64_t longest = n.integer("max_gram_length");
    Ints places;
    std::size_t gram = 0;
    for (std::int64_t length = 1; length < std::ssize(starts); ++length) {
      for (std::int64_t at = starts[length - 1]; at < starts[length]; at += length, ++gram) {
        if (gram == all_columns.size() || at + length > starts[length])
          throw Error("its 'ngram_counts' and 'ngram_indexes' do not fit its pool");
        if (length < shortest || length > longest) continue;
        for (std::int64_t i = 0; i < length; ++i) places.push_back(at + i);
        lengths.push_back(length);
        columns.push_back(all_columns[gram]);
      }
    }
    if (lengths.empty()) throw Error("its pool has no n-gram of the lengths that it asks for");
    tokens =
        texts.empty() ? as_tensor(permuted(numbers, places)) : as_tensor(permuted(texts, places));
    last_column = std::ranges::max(all_columns);
  }

  Tensor tokens;
  Ints lengths;
  Ints columns;
  std::int64_t last_column;
};

Expr count_ngrams(N n) {
  const Pool pool(n);
  Expr counts = n.op("ngram_counts", {n.input(0), pool.tokens},
                     {{"lengths", pool.lengths},
                      {"columns", pool.columns},
                      {"max_skip", n.integer("max_skip_count")}});
  if (const std::int64_t last = std::ranges::max(pool.columns);
      last >= 0 && last < pool.last_column)
    counts = n.op("pad", {counts, Expr::list({Ints{0, pool.last_column - last}})}, {{"axis", -1}});
  const std::string mode = n.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") counts = n.op("minimum", {counts, 1});
  const std::vector<float> weights = n.numbers("weights");
  return mode == "TF" || weights.empty() ? counts : counts * as_tensor(weights);
}

Expr tokenize(N n) {
  const std::vector<std::string> separators = n.texts("separators");
  const bool takes_characters =
      separators == std::vector<std::string>{""} || n.text("tokenexp", "") == ".";
  const bool has_separators = !separators.empty() && !takes_characters;
  return n.op("regex_tokens", {n.input(0)},
              {{has_separators ? "separators" : "pattern",
                has_separators ? Expr(as_tensor(separators))
                               : Expr(takes_characters ? "(?s)." : n.text("tokenexp"))},
               {"min_length", n.integer("mincharnum")},
               {"padding", n.text("pad_value")},
               {"marks", n.flag("mark")}});
}

}  // namespace

void add_text_translations(Translations& table) {
  table.add_exact("StringNormalizer", normalize_strings);
  table.add_exact("TfIdfVectorizer", count_ngrams);
  table.add_exact("RegexFullMatch", [](N n) {
    return n.op("regex_full_match", {n.input(0), n.text("pattern")});
  });
  table.add_exact("StringSplit", [](N n) {
    return results_of(
        n.op("string_split", {n.input(0), n.text("delimiter", ""), n.integer("maxsplit", -1)}), 2);
  });
}

void add_microsoft_text(Translations& table) { table.add_exact("Tokenizer", tokenize); }

}  // namespace tsrun::onnx
