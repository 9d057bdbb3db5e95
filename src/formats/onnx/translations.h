#pragma once

#include "formats/onnx/node.h"

namespace tsrun::onnx {

/// How each ONNX op is said in registry ops, at any opset.
class Translations {
 public:
  /// Marks an output whose dtype follows no input's.
  static constexpr int own_dtype = -1;

  struct Translation {
    /// Gives the node's outputs, of which only as many as it has are used.
    std::function<Exprs(const OnnxNode&)> formula;
    /// For each output, the input whose dtype it has; the last entry serves for the rest, and the
    /// first input for one that is omitted. It is empty if the formula is exact.
    std::vector<int> dtype_sources;

    /// Where inputs may be 16-bit floats, the formula gets them as float32, and its results are
    /// rounded once. Otherwise a step in between could overflow.
    Exprs apply(OnnxNode& node, bool may_be_half) const;
  };

  /// `formula` may also give a single Expr.
  template <class Formula>
  void add(std::string_view op, Formula formula, std::vector<int> dtype_sources = {0}) {
    Translation& translation = by_op_[cat(domain_, op)];
    translation.dtype_sources = std::move(dtype_sources);
    if constexpr (std::is_same_v<decltype(formula(std::declval<const OnnxNode&>())), Exprs>) {
      translation.formula = formula;
    } else {
      translation.formula = [=](const OnnxNode& node) { return Exprs{formula(node)}; };
    }
  }

  /// For a formula that takes 16-bit floats as they are: it only moves, compares or converts them,
  /// or it is one registry op, which rounds once.
  template <class Formula>
  void add_exact(std::string_view op, Formula formula) {
    add(op, formula, {});
  }

  /// For an op that is a registry op under another name.
  void rename(std::string_view op, std::string_view as) {
    add_exact(op, [as](const OnnxNode& node) { return node.op(as, node.inputs()); });
  }

  /// What is added from now on is found as DOMAIN.OP.
  void begin_domain(std::string_view domain) { domain_ = cat(domain, "."); }

  const Translation* find(std::string_view op) const {
    const auto found = by_op_.find(op);
    return found == by_op_.end() ? nullptr : &found->second;
  }

 private:
  std::map<std::string, Translation, std::less<>> by_op_;
  std::string domain_;
};

const Translations& translations();

/// Shorthand for the parameter of a translation.
using N = const OnnxNode&;

// One for each file.
void add_math_translations(Translations& table);
void add_array_translations(Translations& table);
void add_sequence_translations(Translations& table);
void add_window_translations(Translations& table);
void add_vision_translations(Translations& table);
void add_layer_translations(Translations& table);
void add_attention_translations(Translations& table);
void add_recurrent_translations(Translations& table);
void add_control_translations(Translations& table);
void add_quantized_translations(Translations& table);
void add_packing_translations(Translations& table);
void add_block_translations(Translations& table);
void add_signal_translations(Translations& table);
void add_text_translations(Translations& table);

/// The ops of ONNX Runtime, whose files are in microsoft/.
inline constexpr std::string_view microsoft_domain = "com.microsoft";
void add_microsoft_attention(Translations& table);
void add_microsoft_layers(Translations& table);
void add_microsoft_quantized(Translations& table);
void add_microsoft_text(Translations& table);

/// Classical machine learning, whose files are in ml/.
inline constexpr std::string_view ml_domain = "ai.onnx.ml";
void add_ml_features(Translations& table);
void add_ml_linear(Translations& table);
void add_ml_trees(Translations& table);

/// ONNX's GroupNormalization, with the node's scale, bias and epsilon.
Expr normalise_groups(N node, const Expr& images, std::int64_t count);

inline Tensor as_tensor(const std::vector<std::string>& texts) {
  return Tensor::of_strings({std::ssize(texts)}, texts);
}
template <class T>
Tensor as_tensor(const std::vector<T>& numbers) {
  return Tensor::of({std::ssize(numbers)}, numbers);
}

/// ONNX's Gather.
Expr gather_along(const Expr& x, const Expr& indices, std::int64_t axis);

/// ONNX's Conv of these operands, with the node's attributes and no bias.
Expr convolve(N node, const Expr& x, const Expr& weights);

/// `values`, one for each channel of `x` [batch, channels, ...], ready to broadcast against it.
inline Expr per_channel(N node, const Expr& values, const Expr& x) {
  return node.op("align", {values, x}, {{"axis", 1}});
}

/// The product of the sizes of `x` from the axis `first` on. In a shape it takes the place of -1,
/// which an empty batch would leave open.
inline Expr size_from(N node, const Expr& x, std::int64_t first) {
  return node.op("prod", {node.shape(x)[Expr::slice(first)]});
}

inline Expr channels_first(N node, const Expr& x) { return node.op("moveaxis", {x, -1, 1}); }
inline Expr channels_last(N node, const Expr& x) { return node.op("moveaxis", {x, 1, -1}); }

inline Expr spatial(N node, const Expr& x) { return node.shape(x)[Expr::slice(2)]; }

/// The names NAME0, NAME1, ... for a function's parameters, after those of `before`.
std::vector<std::string> numbered(std::string_view name, std::size_t count,
                                  std::vector<std::string> before = {});

/// The axes of `x` from `first` on. A negative `first` counts from the end.
inline Expr axes_from(N node, const Expr& x, std::int64_t first) {
  return first < 0 ? node.op("range", {first, 0}) : node.op("range", {first, node.rank(x)});
}

}  // namespace tsrun::onnx
