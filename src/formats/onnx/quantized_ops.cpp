#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

NodeWriter::Keywords blocks_of(N n) {
  return {{"axis", n.integer("axis", 1)}, {"block_size", n.integer("block_size", 0)}};
}

Expr to_levels(N n, const Expr& scaled, const Expr& zero_point) {
  return n.op("quantize", {scaled, Tensor::scalar(1.0F), zero_point});
}

Expr centred(N n, const Expr& x, const Expr& zero_point) {
  const Expr wide = n.cast(x, DType::Int32);
  return zero_point ? wide - n.cast(zero_point, DType::Int32) : wide;
}

Expr quantize(N n) {
  NodeWriter::Keywords keywords = blocks_of(n);
  if (!n.optional(2)) keywords.emplace_back("dtype", n.dtype("output_dtype", DType::UInt8));
  if (!n.flag("saturate", true)) keywords.emplace_back("saturate", false);
  const Expr scale =
      n.integer("precision", 0) != 0 ? n.cast(n.input(1), n.dtype("precision")) : n.input(1);
  return n.op("quantize", {n.input(0), scale, n.optional(2)}, keywords);
}

Expr dequantize(N n) {
  NodeWriter::Keywords keywords = blocks_of(n);
  if (n.integer("output_dtype", 0) != 0) keywords.emplace_back("dtype", n.dtype("output_dtype"));
  return n.op("dequantize", {n.input(0), n.input(1), n.optional(2)}, keywords);
}

Exprs quantize_dynamically(N n) {
  const Expr& x = n.input(0);
  const Expr lowest = n.op("minimum", {n.op("min", {x}), 0});
  const Expr range = n.op("maximum", {n.op("max", {x}), 0}) - lowest;
  const Expr scale = n.where(equal(range, 0), 1, range / 255);
  const Expr zero_point = n.cast(n.op("round", {-lowest / scale}), DType::UInt8);
  return {n.op("quantize", {x, scale, zero_point}), scale, zero_point};
}

/// A parameter of the left operand of a product, which as a vector has a value for each row.
Expr by_rows(N n, const Expr& parameter) {
  if (!parameter) return {};
  const Expr is_vector = equal(n.rank(parameter), 1) & (n.op("size", {parameter}) > 1);
  return n.op("cond", {is_vector, parameter.at({Expr::slice(), {}}), parameter});
}

Expr integer_product(N n, const Expr& a, const Expr& a_zero, const Expr& b, const Expr& b_zero) {
  return n.op("matmul", {centred(n, a, by_rows(n, a_zero)), centred(n, b, b_zero)});
}

Expr integer_convolution(N n, const Expr& x, const Expr& x_zero, const Expr& w,
                         const Expr& w_zero) {
  const Expr images = centred(n, x, x_zero);
  const Expr filters = centred(n, w, w_zero ? n.op("align", {w_zero, w}, {{"axis", 0}}) : Expr());
  if (n.integer("group", 1) == 1) return convolve(n, images, filters);
  // The depthwise kernels are for float32, in which so short a sum is exact.
  const Expr in_floats = n.cast(
      convolve(n, n.cast(images, DType::Float32), n.cast(filters, DType::Float32)), DType::Int32);
  return n.op("cond", {equal(n.size(w, 1), 1) & (size_from(n, w, 2) <= 256), in_floats,
                       convolve(n, images, filters)});
}

Expr single(N n, const Expr& x) { return n.cast(x, DType::Float32); }

Expr linear_product(N n) {
  const Expr sums = integer_product(n, n.input(0), n.input(2), n.input(3), n.input(5));
  const Expr scale =
      single(n, by_rows(n, n.input(1))) * single(n, n.input(4)) / single(n, n.input(6));
  return to_levels(n, single(n, sums) * scale, n.input(7));
}

Expr linear_convolution(N n) {
  Expr sums = integer_convolution(n, n.input(0), n.input(2), n.input(3), n.input(5));
  if (n.optional(8)) sums = sums + per_channel(n, n.input(8), sums);
  return to_levels(n, single(n, sums) * per_channel(n, n.input(1) * n.input(4) / n.input(6), sums),
                   n.input(7));
}

}  // namespace

void add_quantized_translations(Translations& table) {
  table.add_exact("QuantizeLinear", quantize);
  table.add_exact("DequantizeLinear", dequantize);
  table.add_exact("DynamicQuantizeLinear", quantize_dynamically);
  table.add_exact("MatMulInteger", [](N n) {
    return integer_product(n, n.input(0), n.optional(2), n.input(1), n.optional(3));
  });
  table.add_exact("ConvInteger", [](N n) {
    return integer_convolution(n, n.input(0), n.optional(2), n.input(1), n.optional(3));
  });
  table.add_exact("QLinearMatMul", linear_product);
  table.add_exact("QLinearConv", linear_convolution);
}

}  // namespace tsrun::onnx
