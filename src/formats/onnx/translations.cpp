#include "formats/onnx/translations.h"

namespace tsrun::onnx {

Exprs Translations::Translation::apply(OnnxNode& node, bool may_be_half) const {
  if (!may_be_half || dtype_sources.empty()) return formula(node);
  const Exprs given = node.inputs();
  node.widen_inputs();
  Exprs results = formula(node);
  for (std::size_t i = 0; i < std::min(results.size(), node.output_count()); ++i) {
    const int source = dtype_sources[std::min(i, dtype_sources.size() - 1)];
    if (source == own_dtype) continue;
    results[i] = node.op("narrow_like", {results[i], given.at(node.optional(source) ? source : 0)});
  }
  return results;
}

const Translations& translations() {
  static const Translations table = [] {
    Translations all;
    for (const auto add :
         {add_math_translations, add_array_translations, add_sequence_translations,
          add_window_translations, add_vision_translations, add_layer_translations,
          add_attention_translations, add_recurrent_translations, add_control_translations,
          add_quantized_translations, add_packing_translations, add_block_translations,
          add_signal_translations, add_text_translations}) {
      add(all);
    }
    all.begin_domain(microsoft_domain);
    for (const auto add : {add_microsoft_attention, add_microsoft_layers, add_microsoft_quantized,
                           add_microsoft_text})
      add(all);
    all.begin_domain(ml_domain);
    for (const auto add : {add_ml_features, add_ml_linear, add_ml_trees}) add(all);
    return all;
  }();
  return table;
}

std::vector<std::string> numbered(std::string_view name, std::size_t count,
                                  std::vector<std::string> before) {
  for (std::size_t i = 0; i < count; ++i) before.push_back(cat(name, i));
  return before;
}

}  // namespace tsrun::onnx
