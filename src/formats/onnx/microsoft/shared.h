#pragma once

#include "formats/onnx/translations.h"

namespace tsrun::onnx {

/// Codes, with their scale and their optional zero point.
struct Quantized {
  Expr codes;
  Expr scale;
  Expr zero;

  /// Three inputs, from `first` on.
  static Quantized at(N n, std::size_t first) {
    return {n.input(first), n.input(first + 1), n.optional(first + 2)};
  }
  Expr numbers(N n) const { return n.op("dequantize", {codes, scale, zero}); }
};

inline Expr shaped(N n, const Expr& x, const Expr& shape) {
  return n.op("ensure_shape", {x, shape});
}

inline Expr plus_optional(const Expr& x, const Expr& addend) { return addend ? x + addend : x; }

/// The exact sums of a product, with an optional int32 bias, times both scales.
inline Expr scaled_product(N n, const Quantized& a, const Quantized& b, const Expr& bias = {}) {
  const Expr sums = n.as_standard("MatMulInteger", {a.codes, b.codes, a.zero, b.zero})[0];
  return n.cast_like(plus_optional(sums, bias), a.scale) * (a.scale * b.scale);
}

/// Throws if one of the inputs from `first` on, which have those names, is given.
inline void refuse_inputs(N n, std::size_t first, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (n.optional(first++))
      throw Error("unsupported op: tsrun lacks its input '", name, "'")
          .as(Error::Kind::UnsupportedOp);
  }
}

inline void refuse_flags(N n, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (n.flag(name)) throw n.unsupported(name);
  }
}

}  // namespace tsrun::onnx
