// DequantizePacked, for those of GGUF's block formats that need no large codebook. A block holds
// small codes and the scales that they share.

#include "formats/onnx/translations.h"
#include "io/tensors/binary.h"

namespace tsrun::onnx {
namespace {

/// The fields of all blocks. Each is given as [blocks, count].
struct Blocks {
  N n;
  Expr bytes;  ///< As int32.

  Expr at(std::int64_t first, std::int64_t count) const { return columns(bytes, first, count); }
  Expr signed_at(std::int64_t first, std::int64_t count) const {
    return n.cast(at(first, count), DType::Int8);
  }

  /// A float16, or a float32.
  Expr number_at(std::int64_t first, std::int64_t width = 2) const {
    const Expr places = n.op("range", {0, 8 * width, 8});
    const Expr bits = n.op("sum", {n.op("left_shift", {at(first, width), places})},
                           {{"axis", 1}, {"keepdims", true}});
    return width == 4 ? n.op("bitcast", {bits, DType::Float32})
                      : n.op("bitcast", {n.cast(bits, DType::UInt16), DType::Float16});
  }

  /// Codes of so many bits. Each run of bytes gives first its lowest codes, then the next, and so
  /// on.
  Expr codes_at(std::int64_t first, std::int64_t count, int bits, std::int64_t run) const {
    const Expr runs = n.reshape(at(first, count), Ints{-1, count / run, 1, run});
    const Expr places = n.op("range", {0, 8, bits}).at({Expr::slice(), {}});
    return n.reshape(n.op("right_shift", {runs, places}) & ((1 << bits) - 1),
                     Ints{-1, count * 8 / bits});
  }

  /// In float32. Each of the factors serves an equal run of the codes.
  Expr times(const Expr& factors, const Expr& codes) const {
    return spread(factors, codes) * n.cast(codes, DType::Float32);
  }
  Expr spread(const Expr& values, const Expr& codes) const {
    const Expr run = floor_divide(n.size(codes, 1), n.size(values, 1));
    const Expr owners = floor_divide(n.op("range", {n.size(codes, 1)}), run);
    return n.op("gather", {n.cast(values, DType::Float32), owners}, {{"axis", 1}});
  }

  static Expr columns(const Expr& x, std::int64_t first, std::int64_t count) {
    return x.at({Expr::slice(), Expr::slice(first, first + count)});
  }
};

using B = const Blocks&;

Expr five_bit_codes(B b, std::int64_t first) {
  return b.codes_at(first + 4, 16, 4, 16) + b.codes_at(first, 4, 1, 1) * 16;
}

Expr with_offset(B b, const Expr& codes) {
  return b.times(b.number_at(0), codes) + b.spread(b.number_at(2), codes);
}

Expr looked_up(B b, const Ints& levels, const Expr& codes) {
  return b.n.op("gather", {b.n.op("constant", {levels, DType::Float32}), codes});
}

Expr uneven_levels(B b, const Expr& codes) {
  return looked_up(b, {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
                   codes);
}

Expr iq4_xs(B b) {
  const Expr scales = b.codes_at(4, 4, 4, 1) + b.codes_at(2, 2, 2, 1) * 16 - 32;
  return b.times(b.times(b.number_at(0), scales), uneven_levels(b, b.codes_at(8, 128, 4, 16)));
}

/// The levels are twice those of a 4-bit float, and the scale is a bare exponent.
Expr mxfp4(B b) {
  const Expr exponent = b.at(0, 1);
  const Expr tiny = b.n.op("left_shift", {1 << 21, exponent});
  const Expr half_scale = b.n.op(
      "bitcast", {b.n.where(exponent < 2, tiny, (exponent - 1) * (1 << 23)), DType::Float32});
  return b.times(half_scale, looked_up(b, {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12},
                                       b.codes_at(1, 16, 4, 16)));
}

/// Runs of codes have a small scale and a small minimum, which the two numbers at `first` scale.
Expr less_minima(B b, std::int64_t first, const Expr& scales, const Expr& minima,
                 const Expr& codes) {
  return b.times(b.times(b.number_at(first), scales), codes) -
         b.spread(b.times(b.number_at(first + 2), minima), codes);
}

Expr q2_k(B b) {
  return less_minima(b, 80, b.at(0, 16) % 16, floor_divide(b.at(0, 16), 16),
                     b.codes_at(16, 64, 2, 32));
}

Expr q3_k(B b) {
  const Expr scales = b.codes_at(96, 8, 4, 8) + b.codes_at(104, 4, 2, 4) * 16 - 32;
  return b.times(b.times(b.number_at(108), scales),
                 b.codes_at(32, 64, 2, 32) + b.codes_at(0, 32, 1, 32) * 4 - 4);
}

/// Twelve bytes hold eight scales and eight minima of 6 bits. The last four of each have their
/// high bits above the first four.
Expr with_six_bit_scales(B b, const Expr& codes) {
  const auto eight = [&](std::int64_t which) {
    const Expr own = b.at(4 + 4 * which, 4);
    const Expr low = Blocks::columns(b.codes_at(12, 4, 4, 4), 4 * which, 4);
    return b.n.concat({own % 64, low + floor_divide(own, 64) * 16}, 1);
  };
  return less_minima(b, 0, eight(0), eight(1), codes);
}

Expr q5_k(B b) {
  return with_six_bit_scales(b, b.codes_at(48, 128, 4, 32) + b.codes_at(16, 32, 1, 32) * 16);
}

Expr q6_k(B b) {
  return b.times(b.times(b.number_at(208), b.signed_at(192, 16)),
                 b.codes_at(0, 128, 4, 64) + b.codes_at(128, 64, 2, 32) * 16 - 32);
}

struct BlockFormat {
  std::string_view name;
  std::int64_t elements;
  std::int64_t bytes;
  Expr (*decode)(B);
};

constexpr auto block_formats = std::to_array<BlockFormat>({
    {"gguf:q4_0", 32, 18,
     [](B b) { return b.times(b.number_at(0), b.codes_at(2, 16, 4, 16) - 8); }},
    {"gguf:q4_1", 32, 20, [](B b) { return with_offset(b, b.codes_at(4, 16, 4, 16)); }},
    {"gguf:q5_0", 32, 22, [](B b) { return b.times(b.number_at(0), five_bit_codes(b, 2) - 16); }},
    {"gguf:q5_1", 32, 24, [](B b) { return with_offset(b, five_bit_codes(b, 4)); }},
    {"gguf:q8_0", 32, 34, [](B b) { return b.times(b.number_at(0), b.signed_at(2, 32)); }},
    {"gguf:q8_1", 32, 36, [](B b) { return b.times(b.number_at(0), b.signed_at(4, 32)); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, [](B b) { return with_six_bit_scales(b, b.codes_at(16, 128, 4, 32)); }},
    {"gguf:q5_k", 256, 176, q5_k},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_k", 256, 292, [](B b) { return b.times(b.number_at(0, 4), b.signed_at(4, 256)); }},
    {"gguf:iq4_nl", 32, 18,
     [](B b) { return b.times(b.number_at(0), uneven_levels(b, b.codes_at(2, 16, 4, 16))); }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:mxfp4", 32, 17, mxfp4},
});

Expr dequantize_blocks(N n) {
  const auto* format = std::ranges::find(block_formats, n.text("format"), &BlockFormat::name);
  if (format == block_formats.end()) throw n.unsupported("format");
  const Shape shape = n.integers("shape").value_or(Ints());
  check_shape(shape);
  if (shape.empty() || shape.back() % format->elements != 0)
    throw Error("its shape ", shape, " must end in a multiple of ", format->elements);
  const Ints blocks = {element_count(shape) / format->elements, format->bytes};
  const Expr values = format->decode({n, n.cast(n.reshape(n.input(0), blocks), DType::Int32)});
  return n.cast(n.reshape(values, shape), n.dtype("output_dtype", DType::Float32));
}

}  // namespace

void add_block_translations(Translations& table) {
  table.add_exact("DequantizePacked", dequantize_blocks);
}

}  // namespace tsrun::onnx
