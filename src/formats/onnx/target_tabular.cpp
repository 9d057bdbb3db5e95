// The composites that become ops of ai.onnx.ml, and those on strings.

#include <cmath>

#include "core/memory.h"
#include "formats/export/arrays.h"
#include "formats/onnx/target.h"
#include "formats/onnx/tree_attributes.h"
#include "ir/composites/key_index.h"

namespace tsrun::exporting {
namespace {

/// `stem` and the end that ONNX has for a list of this dtype, with that list.
Attributes::value_type list_attribute(const std::string& stem, const Tensor& list) {
  if (list.dtype() == DType::String) {
    Strings texts(list.count());
    for (std::int64_t i = 0; i < list.count(); ++i) texts[i] = list.string_at(i);
    return {stem + "_strings", texts};
  }
  if (list.dtype() == DType::Float64) return {stem + "_tensor", list};
  const Tensor wide = tsrun::convert(list, is_float(list.dtype()) ? DType::Float32 : DType::Int64);
  if (is_float(list.dtype()))
    return {stem + "_floats",
            std::vector(wide.elements<float>().begin(), wide.elements<float>().end())};
  return {stem + "_int64s",
          Ints(wide.elements<std::int64_t>().begin(), wide.elements<std::int64_t>().end())};
}

/// Its strings last as long as those of the `pool`.
Tensor picked_elements(const Tensor& pool, const Ints& places) {
  Tensor picked({pool.dtype(), {std::ssize(places)}});
  const std::size_t size = size_of(pool.dtype());
  for (std::byte* next = picked.data(); const std::int64_t place : places)
    next = std::copy_n(pool.data() + place * size, size, next);
  return picked;
}

/// There the n-grams stand in the order of their lengths.
Attributes vectorizer_attributes(const composite::NGramCounts& grams) {
  const auto [shortest, longest] = std::ranges::minmax(grams.lengths);
  Ints starts;
  Ints places;
  Ints columns;
  for (std::int64_t length = 1; length <= longest; ++length) {
    starts.push_back(std::ssize(places));
    for (std::int64_t gram = 0, at = 0; gram < std::ssize(grams.lengths);
         at += grams.lengths[gram++]) {
      if (grams.lengths[gram] != length) continue;
      places = joined(std::move(places), axis_range(at, at + length));
      columns.push_back(grams.columns[gram]);
    }
  }
  return {list_attribute("pool", picked_elements(grams.pool, places)),
          {"mode", std::string("TF")},
          {"min_gram_length", shortest},
          {"max_gram_length", longest},
          {"max_skip_count", grams.most_skipped},
          {"ngram_counts", starts},
          {"ngram_indexes", columns}};
}

}  // namespace

void OnnxTarget::add_labels(Net::Output& output, const Labels& labels) {
  if (output.type.dtype != DType::Float32 || output.type.shape->size() != 2 ||
      is_float(labels->dtype()))
    return;
  output.value = op("ai.onnx.ml.ZipMap", {output.value}, {list_attribute("classlabels", *labels)});
  output.labels = labels;
}

Ref OnnxTarget::tabular(const composite::TreeEnsemble& ensemble, const Composite& /*note*/,
                        const Array& x, Arrays& /*arrays*/) {
  const Forest& forest = *ensemble.forest;
  if (forest.leaves.dtype() == DType::Float64)
    return op("ai.onnx.ml.TreeEnsemble", {convert(x.ref, DType::Float64)},
              ensemble_attributes(forest));
  const auto is_wide = [](const Forest::Node& node) {
    return node.test != Forest::Test::Member &&
           static_cast<float>(node.threshold) != node.threshold;
  };
  const Ref features =
      std::ranges::any_of(forest.nodes, is_wide) ? convert(x.ref, DType::Float64) : x.ref;
  return op("ai.onnx.ml.TreeEnsembleRegressor", {features},
            regressor_attributes(forest, dtype(features)), DType::Float32);
}

/// Only SVMClassifier has it. Its support vectors here pass the decisions on, one for each pair.
Ref OnnxTarget::tabular(const composite::PairwiseCoupling& coupling, const Composite& /*note*/,
                        const Array& x, Arrays& /*arrays*/) {
  const std::int64_t pairs = std::ssize(coupling.slopes);
  check_room_for(pairs * pairs * sizeof(float));
  std::vector<float> vectors(pairs * pairs);
  std::vector<float> coefficients((coupling.classes - 1) * pairs);
  Ints counts;
  for (std::int64_t i = 0, pair = 0; i < coupling.classes; ++i) {
    counts.push_back(coupling.classes - 1 - i);
    for (std::int64_t j = i + 1; j < coupling.classes; ++j, ++pair)
      vectors[pair * pairs + pair] = coefficients[(j - 1) * pairs + pair] = 1;
  }
  return op_with_results("ai.onnx.ml.SVMClassifier", {x.ref},
                         {{"classlabels_ints", axis_range(0, coupling.classes)},
                          {"coefficients", coefficients},
                          {"kernel_params", std::vector<float>(3)},
                          {"prob_a", coupling.slopes},
                          {"prob_b", coupling.offsets},
                          {"rho", std::vector<float>(pairs)},
                          {"support_vectors", vectors},
                          {"vectors_per_class", counts}},
                         {DType::Int64, DType::Float32})[1];
}

Ref OnnxTarget::tabular(const composite::Lookup& lookup, const Composite& /*note*/, const Array& x,
                        Arrays& /*arrays*/) {
  const DType own = lookup.keys.dtype();
  const Ref keys = is_half(own)                            ? widen(x.ref)
                   : own == DType::String || is_float(own) ? x.ref
                                                           : convert(x.ref, DType::Int64);
  // Of equal keys ONNX Runtime finds the first, and NaN only in a tensor.
  const Tensor wide = tsrun::convert(lookup.keys, key_dtype(own));
  const KeyIndex index(wide);
  Ints places = axis_range(0, wide.count());
  std::erase_if(places, [&](std::int64_t place) { return index.find(wide, place) != place; });
  const bool has_nan = std::ranges::any_of(
      places, [&](std::int64_t place) { return std::isnan(wide.number_at(place)); });
  const Tensor distinct = picked_elements(lookup.keys, places);
  return op("ai.onnx.ml.LabelEncoder", {keys},
            {has_nan ? Attributes::value_type("keys_tensor", tsrun::convert(distinct, dtype(keys)))
                     : list_attribute("keys", distinct),
             {"values_int64s", places},
             {"default_int64", index.missing()}},
            DType::Int64);
}

Ref OnnxTarget::tabular(const composite::LetterCase& change, const Composite& /*note*/,
                        const Array& x, Arrays& arrays) {
  const Array words = arrays.reshape(x, {element_count(x.shape)});
  Attributes attributes = {
      {"case_change_action", std::string(change.is_upper ? "UPPER" : "LOWER")}};
  if (!change.locale.empty()) attributes["locale"] = change.locale;
  const Ref changed = op("StringNormalizer", {words.ref}, attributes);
  return arrays.reshape({changed, words.shape}, x.shape).ref;
}

Ref OnnxTarget::tabular(const composite::FullMatch& match, const Composite& /*note*/,
                        const Array& x, Arrays& /*arrays*/) {
  return op("RegexFullMatch", {x.ref}, {{"pattern", match.pattern}}, DType::Bool);
}

Ref OnnxTarget::tabular(const composite::TextPieces& pieces, const Composite& note, const Array& x,
                        Arrays& arrays) {
  const Array texts = arrays.reshape(x, {element_count(x.shape)});
  Refs results;
  if (const auto* rule = std::get_if<PatternRule>(&pieces.rule)) {
    Attributes attributes = {{"mark", rule->has_marks},
                             {"mincharnum", rule->fewest_characters},
                             {"pad_value", pieces.padding}};
    attributes.insert(rule->separators.empty()
                          ? Attributes::value_type("tokenexp", rule->pattern)
                          : Attributes::value_type("separators", rule->separators));
    results = {op("com.microsoft.Tokenizer", {texts.ref}, attributes)};
  } else {
    const auto& [delimiter, most_splits] = std::get<DelimiterRule>(pieces.rule);
    Attributes attributes = {{"delimiter", delimiter}};
    if (most_splits) attributes["maxsplit"] = *most_splits;
    results =
        op_with_results("StringSplit", {texts.ref}, attributes, {DType::String, DType::Int64});
  }
  if (note.output == composite::TextPieces::Most)
    return reshape(size_of(results[0], 1), integers({}));
  const bool is_pieces = note.output == composite::TextPieces::Pieces;
  const Dims shape = is_pieces ? joined(texts.shape, {note.shape.back()}) : texts.shape;
  return arrays.reshape({results.at(note.output), shape}, note.shape).ref;
}

Ref OnnxTarget::tabular(const composite::NGramCounts& grams, const Composite& note, const Array& x,
                        Arrays& arrays) {
  const Dim rows = element_count(part_of(x.shape, 0, std::ssize(x.shape) - 1));
  const Ref tokens = convert(arrays.reshape(x, {rows, x.shape.back()}).ref, grams.pool.dtype());
  const Ref counts = op("TfIdfVectorizer", {tokens}, vectorizer_attributes(grams), DType::Float32);
  return arrays.reshape({counts, {rows, note.shape.back()}}, note.shape).ref;
}

}  // namespace tsrun::exporting
