#pragma once

#include "formats/onnx/node.h"

namespace tsrun::onnx {

/// How each ONNX op is said in registry ops, at any opset.
class Translations {
 public:
  /// Gives the node's outputs, of which only as many as it has are used.
  using Translation = std::function<Exprs(const OnnxNode&)>;

  /// `translate` may also give a single Expr.
  template <class Translate>
  void add(std::string_view op, Translate translate) {
    if constexpr (std::is_same_v<decltype(translate(std::declval<const OnnxNode&>())), Exprs>) {
      by_op_.emplace(op, translate);
    } else {
      by_op_.emplace(op, [=](const OnnxNode& node) { return Exprs{translate(node)}; });
    }
  }

  /// For an op that is a registry op under another name.
  void rename(std::string_view op, std::string_view as) {
    add(op, [as](const OnnxNode& node) { return node.op(as, node.inputs()); });
  }

  const Translation* find(std::string_view op) const {
    const auto found = by_op_.find(op);
    return found == by_op_.end() ? nullptr : &found->second;
  }

 private:
  std::map<std::string_view, Translation> by_op_;
};

/// Shorthand for the parameter of a translation.
using N = const OnnxNode&;

// One for each file.
void add_math_translations(Translations& table);
void add_array_translations(Translations& table);
void add_window_translations(Translations& table);
void add_layer_translations(Translations& table);
void add_attention_translations(Translations& table);
void add_recurrent_translations(Translations& table);
void add_control_translations(Translations& table);
void add_quantized_translations(Translations& table);
void add_signal_translations(Translations& table);

/// ONNX's Conv of these operands, with the node's attributes and no bias.
Expr convolve(N node, const Expr& x, const Expr& weights);

/// `values`, one for each channel of `x` [batch, channels, ...], ready to broadcast against it.
inline Expr per_channel(N node, const Expr& values, const Expr& x) {
  return node.op("align", {values, x}, {{"axis", 1}});
}

/// The axes of `x` from `first` on. A negative `first` counts from the end.
inline Expr axes_from(N node, const Expr& x, std::int64_t first) {
  return first < 0 ? node.op("range", {first, 0}) : node.op("range", {first, node.rank(x)});
}

}  // namespace tsrun::onnx
