#include "formats/precision/quantizer.h"

#include <cmath>

#include "core/convert.h"
#include "core/small_types.h"
#include "formats/export/constants.h"
#include "ir/builder.h"

namespace tsrun {
namespace {

constexpr std::int64_t shortest_block = 32;

float square(float x) { return x * x; }

/// The numbers (code - zero) * scale, for the codes from 0 to `highest`.
struct Grid {
  float scale;
  float zero;
  float highest;

  float code(float x) const { return std::clamp(std::rint(x / scale) + zero, 0.0F, highest); }
  float error(std::span<const float> block) const {
    float sum = 0;
    for (const float x : block) sum += square(x / scale - (code(x) - zero));
    return std::sqrt(sum) * scale;
  }
};

float usable(float scale) { return std::max(scale, std::numeric_limits<float>::min()); }

Grid symmetric_grid(std::span<const float> block) {
  const auto [lowest, highest] = std::ranges::minmax(block);
  return {usable(std::max(-lowest, highest) / 127), 128, 255};
}

/// With so few levels it pays to try some steps, also those that give up the extremes.
Grid fitted_grid(std::span<const float> block) {
  const float lowest = std::min(std::ranges::min(block), 0.0F);
  const float step = usable(std::max(std::ranges::max(block), 0.0F) / 15 - lowest / 15);
  Grid best{};
  float least = INFINITY;
  for (const float factor : {1.04F, 1.0F, 0.97F, 0.94F, 0.91F, 0.88F}) {
    const Grid grid{step * factor, std::rint(-lowest / step), 15};
    if (const float error = grid.error(block); error < least)
      std::tie(best, least) = std::pair(grid, error);
  }
  return best;
}

struct Rows {
  Tensor codes;  ///< Unsigned, and not yet packed.
  Tensor scales;
  Tensor zeros;
};

Rows quantize_rows(const Tensor& matrix, std::int64_t block, DType dtype) {
  const std::int64_t length = matrix.shape()[1];
  const Shape blocks = {matrix.shape()[0], divide_up(length, block)};
  Rows rows{Tensor({dtype, matrix.shape()}), Tensor({DType::Float32, blocks}),
            Tensor({dtype, blocks})};
  for (std::int64_t i = 0, count = element_count(blocks); i < count; ++i) {
    const std::int64_t column = i % blocks[1] * block;
    const std::int64_t first = i / blocks[1] * length + column;
    const auto part = matrix.elements<float>().subspan(first, std::min(block, length - column));
    const Grid grid = dtype == DType::UInt8 ? symmetric_grid(part) : fitted_grid(part);
    std::ranges::transform(part, &rows.codes.elements<std::uint8_t>()[first],
                           [&](float x) { return static_cast<std::uint8_t>(grid.code(x)); });
    rows.scales.elements<float>()[i] = grid.scale;
    rows.zeros.elements<std::uint8_t>()[i] = static_cast<std::uint8_t>(grid.zero);
  }
  return rows;
}

Tensor transposed(const Tensor& tensor, const Ints& order) {
  if (std::ranges::is_sorted(order)) return tensor;
  return exporting::computed_from(tensor, [&](Value x) { return transpose(x, order); });
}

/// `matrix` is [columns, depth].
Expr in_blocks(const NodeWriter& n, const Tensor& matrix, int bits, DType result) {
  const std::int64_t depth = matrix.shape()[1];
  std::int64_t block = bits == 8 ? 128 : shortest_block;
  while (block > shortest_block && depth % block != 0) block /= 2;
  const Rows rows = quantize_rows(matrix, block, bits == 8 ? DType::UInt8 : DType::UInt4);
  const auto packed = [&](const Tensor& codes) {
    const Expr all = n.op("unpack_bits", {pack_bits(codes), DType::UInt4});
    return codes.shape()[1] % 2 == 0 ? all : all.at({Expr::slice(), Expr::slice({}, -1)});
  };
  return n.op("dequantize",
              bits == 8 ? Exprs{rows.codes, rows.scales, Tensor::scalar(std::uint8_t{128})}
                        : Exprs{packed(rows.codes), rows.scales, packed(rows.zeros)},
              {{"block_size", block}, {"dtype", result}});
}

Expr by_channel(const NodeWriter& n, const Tensor& numbers, const std::vector<bool>& is_depth,
                DType result) {
  Ints order = axis_range(0, numbers.rank());
  std::ranges::stable_partition(order, [&](std::int64_t axis) { return !is_depth[axis]; });
  Ints back(order.size());
  for (std::size_t axis = 0; axis < order.size(); ++axis)
    back[order[axis]] = static_cast<std::int64_t>(axis);
  Shape channels = numbers.shape();
  for (std::size_t axis = 0; axis < channels.size(); ++axis)
    channels[axis] = is_depth[axis] ? 1 : channels[axis];
  const std::int64_t depth = numbers.count() / element_count(channels);
  const Tensor sorted = transposed(numbers, order);
  Rows rows = quantize_rows(sorted.reshaped({element_count(channels), depth}), depth, DType::UInt8);
  for (std::uint8_t& code : rows.codes.elements<std::uint8_t>()) code ^= 128;
  const Tensor codes =
      transposed(with_dtype(rows.codes, DType::Int8).reshaped(sorted.shape()), back);
  return n.op("dequantize", {codes, rows.scales.reshaped(channels)}, {{"dtype", result}});
}

}  // namespace

Expr quantized(const NodeWriter& writer, const ModelWeight& weight, int bits) {
  const Tensor numbers = convert(weight.value, DType::Float32);
  const DType result = weight.value.dtype();
  const std::vector<bool>& is_depth = weight.is_depth;
  if (numbers.rank() != 2 || is_depth[0] == is_depth[1] ||
      numbers.shape()[is_depth[0] ? 0 : 1] < shortest_block)
    return by_channel(writer, numbers, is_depth, result);
  if (is_depth[1]) return in_blocks(writer, numbers, bits, result);
  return writer.op("transpose", {in_blocks(writer, transposed(numbers, {1, 0}), bits, result)});
}

}  // namespace tsrun
