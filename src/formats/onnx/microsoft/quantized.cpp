// ONNX Runtime's ops on quantised weights and tensors.

#include "core/convert.h"
#include "formats/onnx/microsoft/shared.h"

namespace tsrun::onnx {
namespace {

std::int64_t positive(N n, std::string_view name, std::optional<std::int64_t> otherwise = {}) {
  const std::int64_t number = n.integer(name, otherwise);
  if (number < 1) throw Error("its ", name, " must be positive, not ", number);
  return number;
}

/// Unsigned codes that are packed into uint8 along the last axis.
struct Packing {
  explicit Packing(N node) : n(node) {
    const std::int64_t bits = n.integer("bits", 4);
    if (bits != 2 && bits != 4 && bits != 8) throw n.unsupported("bits");
    dtype = bits == 2 ? DType::UInt2 : bits == 4 ? DType::UInt4 : DType::UInt8;
  }

  Expr unpacked(const Expr& bytes, const Expr& count = {}) const {
    const Expr codes = dtype == DType::UInt8 ? bytes : n.op("unpack_bits", {bytes, dtype});
    return codes.at({Expr::ellipsis(), Expr::slice({}, count)});
  }
  /// The same for a last axis that has just the bytes for `count` codes.
  Expr unpacked_row(const Expr& bytes, const Expr& count) const {
    const Expr length = floor_divide(n.cast(count, DType::Int64) * bit_width_of(dtype) + 7, 8);
    const Expr leading = n.shape(bytes)[Expr::slice({}, -1)];
    return unpacked(shaped(n, bytes, n.concat({leading, Expr::list({length})})), count);
  }
  Expr usual_zero() const { return convert(Tensor::scalar(1 << (bit_width_of(dtype) - 1)), dtype); }
  /// `packed` if `x` has such bytes.
  Expr either(const Expr& x, const Expr& packed, const Expr& otherwise) const {
    return n.op("cond", {n.op("has_dtype", {x, DType::UInt8}), packed, otherwise});
  }

  N n;
  DType dtype;
};

/// The weights are [columns, depth].
Expr block_product(N n) {
  refuse_flags(n, {"weight_prepacked"});
  const Packing packing(n);
  const std::int64_t depth = positive(n, "K");
  const std::int64_t block = positive(n, "block_size");
  const std::int64_t columns = positive(n, "N");
  const std::int64_t blocks = divide_up(depth, block);
  if (block > INT32_MAX) throw n.unsupported("block_size");
  // Scales and zero points may be flat.
  const auto by_column = [&](const Expr& x) {
    const Expr rows = n.op("cond", {equal(n.rank(x), 1), n.reshape(x, Ints{columns, -1}), x});
    return shaped(n, rows, Ints{columns, -1});
  };
  const Expr codes = shaped(
      n, n.input(1), Ints{columns, blocks, divide_up(block * bit_width_of(packing.dtype), 8)});
  Quantized weights = {packing.unpacked(n.reshape(codes, Ints{columns, -1}), depth),
                       shaped(n, by_column(n.input(2)), Ints{columns, blocks}),
                       packing.usual_zero()};
  if (n.optional(3)) {
    const Expr given = by_column(n.input(3));
    weights.zero = packing.either(given, packing.unpacked_row(given, blocks), given);
  }
  // With `g_idx`, each depth names its block.
  const auto spread = [&](const Expr& x) {
    return n.op("gather", {x, n.input(4)[Expr::slice({}, depth)]}, {{"axis", 1}});
  };
  if (n.optional(4))
    weights = {weights.codes, spread(weights.scale),
               n.optional(3) ? spread(weights.zero) : weights.zero};
  const Expr numbers = n.op("dequantize", {weights.codes, weights.scale, weights.zero},
                            {{"block_size", n.optional(4) ? 0 : block}, {"dtype", DType::Float32}});
  const Expr product =
      n.op("matmul", {n.op("widen", {n.input(0)}), numbers},
           {{"transpose_b", true}, {"accuracy_level", n.integer("accuracy_level", 0)}});
  return n.op("narrow_like",
              {n.optional(5) ? product + n.op("widen", {n.input(5)}) : product, n.input(0)});
}

Expr gather_blocks(N n) {
  const Packing packing(n);
  const Expr& data = n.input(0);
  const Expr& scales = n.input(2);
  const NodeWriter::Keywords blocks = {{"axis", n.integer("quantize_axis", 1)},
                                       {"block_size", positive(n, "block_size", 128)}};
  const Expr zero =
      n.optional(3) ? packing.unpacked_row(n.input(3), n.size(scales, -1)) : packing.usual_zero();
  const Expr table =
      packing.either(data, n.op("dequantize", {packing.unpacked(data), scales, zero}, blocks),
                     n.op("dequantize", {data, scales, n.optional(3)}, blocks));
  return gather_along(table, n.input(1), n.integer("gather_axis", 0));
}

Expr dynamic_product(N n) {
  const Exprs a = n.as_standard("DynamicQuantizeLinear", {n.input(0)});
  return plus_optional(scaled_product(n, {a[0], a[1], a[2]}, Quantized::at(n, 1)), n.optional(4));
}

/// By the scale and the zero point that are the inputs from `first` on. Without the latter, the
/// dtype is that of `like`.
Expr requantized(N n, const Expr& x, std::size_t first, const Expr& like) {
  return n.op("quantize", {x, n.input(first),
                           n.optional(first + 1) ? n.input(first + 1) : n.cast_like(0, like)});
}

Expr quantized_gemm(N n) {
  const auto operand = [&](std::size_t first, std::string_view flag) {
    Quantized matrix = Quantized::at(n, first);
    if (n.flag(flag)) matrix.codes = n.op("matrix_transpose", {matrix.codes});
    return matrix;
  };
  Quantized a = operand(0, "transA");
  a.scale = a.scale * n.number("alpha", 1);
  const Expr y = scaled_product(n, a, operand(3, "transB"), n.optional(6));
  return n.optional(7) ? requantized(n, y, 7, a.codes) : y;
}

/// The states stay floats, which is closer to the model than ONNX Runtime's rounding of them.
Exprs quantized_lstm(N n) {
  Exprs inputs;
  for (std::size_t i = 0; i < 8; ++i) inputs.push_back(n.optional(i));
  for (const std::size_t matrix : {1, 2}) {
    const auto by_gate = [&](std::size_t index) {
      return n.reshape(n.input(index), Expr::list({n.size(inputs[matrix], 0), 1, -1}));
    };
    const Quantized weights = {n.input(matrix), by_gate(6 + 2 * matrix), by_gate(7 + 2 * matrix)};
    inputs[matrix] = n.op("matrix_transpose", {weights.numbers(n)});
  }
  inputs[2] = shaped(n, inputs[2], Ints{-1, -1, n.integer("hidden_size", -1)});
  return n.as_standard("LSTM", inputs);
}

/// A standard op, between dequantising its inputs and quantising its result.
void add_linear(Translations& table, std::string_view op, std::size_t arity) {
  table.add_exact(cat("QLinear", op), [=](N n) {
    const bool moves_channels = n.flag("channels_last");
    Exprs inputs;
    for (std::size_t i = 0; i < arity; ++i) inputs.push_back(Quantized::at(n, 3 * i).numbers(n));
    if (moves_channels) inputs[0] = channels_first(n, inputs[0]);
    const Expr y = n.as_standard(op, inputs)[0];
    return requantized(n, moves_channels ? channels_last(n, y) : y, 3 * arity, n.input(0));
  });
}

/// ONNX Runtime, which defines the op, multiplies by a whole number of levels.
Expr linear_softmax(N n) {
  const Expr y = n.as_standard("Softmax", {Quantized::at(n, 0).numbers(n)})[0];
  return n.op("quantize", {y * n.op("floor", {1 / n.input(3)}), Tensor::scalar(1.0F), n.input(4)});
}

Expr linear_concat(N n) {
  Exprs pieces;
  for (std::size_t first = 2; first < n.inputs().size(); first += 3)
    pieces.push_back(requantized(n, Quantized::at(n, first).numbers(n), 0, n.input(first)));
  return n.concat(pieces, n.integer("axis"));
}

}  // namespace

void add_microsoft_quantized(Translations& table) {
  table.add_exact("MatMulNBits", block_product);
  table.add_exact("GatherBlockQuantized", gather_blocks);
  table.add("MatMulIntegerToFloat",
            [](N n) {
              return plus_optional(scaled_product(n, {n.input(0), n.input(2), n.optional(4)},
                                                  {n.input(1), n.input(3), n.optional(5)}),
                                   n.optional(6));
            },
            {2});
  table.add_exact("DynamicQuantizeMatMul", dynamic_product);
  table.add_exact("QGemm", quantized_gemm);
  table.add_exact("DynamicQuantizeLSTM", quantized_lstm);
  for (const std::string_view op : {"QuantizeLinear", "DequantizeLinear"})
    table.add_exact(op, [op](N n) { return n.as_standard(op, n.inputs()); });
  for (const std::string_view op : {"Add", "Mul"}) add_linear(table, op, 2);
  for (const std::string_view op : {"AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid"})
    add_linear(table, op, 1);
  table.add_exact("QLinearSoftmax", linear_softmax);
  table.add_exact("QLinearConcat", linear_concat);
  table.add_exact("QLinearWhere", [](N n) {
    return requantized(
        n, n.where(n.input(0), Quantized::at(n, 1).numbers(n), Quantized::at(n, 4).numbers(n)), 7,
        n.input(1));
  });
}

}  // namespace tsrun::onnx
