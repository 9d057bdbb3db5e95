#include "kernels/cpu/stored_arithmetic.h"

#include <cstring>

#include "kernels/cpu/panel_packing.h"

namespace tsrun::cpu {
namespace {

std::int64_t round_up(std::int64_t count, std::int64_t unit) {
  return divide_up(count, unit) * unit;
}

/// An odd number of cache lines, so that rows fall into different cache sets.
std::int64_t spread_stride(std::int64_t bytes) { return (divide_up(bytes, 64) | 1) * 64; }

/// Long rows make a short band, which then stays in the second-level cache.
std::int64_t band_of(std::int64_t row_bytes, std::int64_t most_rows) {
  constexpr std::int64_t fewest = 48;
  return std::clamp((192 << 10) / row_bytes / fewest * fewest, fewest, most_rows);
}

PanelFormat float_format(const StoredShape& shape, int lanes) {
  const std::int64_t block =
      shape.scales && shape.block < shape.k ? shape.block : round_up(shape.k, RoundedGroup::size);
  const int zero_bytes = !shape.zeros ? 0 : is_byte(shape.zeros->dtype) ? 1 : 4;
  return {.dtype = is_byte(shape.codes.dtype) ? DType::UInt8 : shape.codes.dtype,
          .bits = shape.bits,
          .lanes = lanes,
          .block = block,
          .records = divide_up(shape.k, block),
          .header_bytes = shape.scales ? 4 : 0,
          .zero_bytes = zero_bytes,
          .zero = static_cast<float>(shape.zero + code_shift(shape))};
}

/// Rows of floats as float32, with zeros after them.
class Widening {
 public:
  explicit Widening(const StoredShape& shape)
      : count_(shape.k), loop_(find_map_loop(Scalar::Cast, shape.left.dtype, DType::Float32)) {}

  void operator()(float* out, const std::byte* row, std::int64_t padded) const {
    loop_(out, row, nullptr, nullptr, count_);
    std::fill(out + count_, out + padded, 0.0F);
  }

 private:
  std::int64_t count_;
  MapLoop loop_;
};

/// The sum of (a - a0) * (b - b0) is that of (a - a0) * b, less b0 times that of a - a0.
class IntegerArithmetic final : public StoredArithmetic {
 public:
  IntegerArithmetic(const StoredShape& shape, const DotKernels& kernels)
      : StoredArithmetic(sizes_for(shape, kernels)),
        kernels_(kernels),
        k_(shape.k),
        offset_(shape.left.dtype == DType::Int8 ? 128 : 0) {}

  void prepare(std::byte* out, const LeftRows& rows) const override {
    kernels_.prepare_left(
        out, sizes.row_bytes,
        {bytes_of(rows, 0), rows.stride, rows.count, k_, offset_, rows.zero + offset_},
        sizes.format.dtype);
  }

  void multiply(const PanelProduct& product, const LeftRows& rows) const override {
    kernels_.multiply_integers(product, rows.zero + offset_);
    const std::int64_t lanes = kernels_.lanes;
    thread_local std::vector<std::int32_t> zeros;
    zeros.resize(product.panel_count * lanes);
    for (std::int64_t panel = 0; panel < product.panel_count; ++panel) {
      std::memcpy(&zeros[panel * lanes],
                  product.panels + panel * product.format.panel_bytes() + 4 * lanes, 4 * lanes);
    }
    if (std::ranges::count(zeros, 0) == std::ssize(zeros)) return;
    for (std::int64_t row = 0; row < rows.count; ++row) {
      const std::int64_t sum =
          kernels_.sum_left(bytes_of(rows, row), k_, offset_) - k_ * (rows.zero + offset_);
      kernels_.subtract_multiples(
          static_cast<std::int32_t*>(product.sums) + row * product.sums_stride, zeros.data(),
          static_cast<std::int32_t>(sum), std::ssize(zeros));
    }
  }

 private:
  static Sizes sizes_for(const StoredShape& shape, const DotKernels& kernels) {
    const PanelFormat format = {.dtype = shape.is_left_rectified ? DType::Int8 : kernels.codes,
                                .bits = 8,
                                .lanes = kernels.lanes,
                                .block = round_up(shape.k, kernels.depth_multiple),
                                .records = 1,
                                .header_bytes = 8};
    const std::int64_t row_bytes = spread_stride(format.block + 64);
    return {format,
            kernels.strip_rows,
            kernels.tile_panels,
            band_of(row_bytes, 96),
            row_bytes,
            shape.left.dtype == kernels.left,
            kernels.left_room};
  }

  static const std::uint8_t* bytes_of(const LeftRows& rows, std::int64_t row) {
    return reinterpret_cast<const std::uint8_t*>(rows[row]);
  }

  const DotKernels& kernels_;
  std::int64_t k_;
  int offset_;  ///< Makes a left element unsigned.
};

class RoundedArithmetic final : public StoredArithmetic {
 public:
  RoundedArithmetic(const StoredShape& shape, const DotKernels& kernels)
      : StoredArithmetic(sizes_for(float_format(shape, kernels.lanes))),
        kernels_(kernels),
        widen_(shape) {}

  void prepare(std::byte* out, const LeftRows& rows) const override {
    const std::int64_t depth = sizes.format.records * sizes.format.block;
    thread_local Scratch own;
    auto* floats = reinterpret_cast<float*>(own.at_least(depth * sizeof(float)));
    for (std::int64_t row = 0; row < rows.count; ++row) {
      widen_(floats, rows[row], depth);
      kernels_.round_left(reinterpret_cast<RoundedGroup*>(out) + row, rows.count, floats,
                          depth / RoundedGroup::size);
    }
  }

  void multiply(const PanelProduct& product, const LeftRows& /*rows*/) const override {
    kernels_.multiply_rounded(product);
  }

 private:
  static Sizes sizes_for(const PanelFormat& format) {
    const std::int64_t row_bytes =
        format.records * format.block / RoundedGroup::size * std::int64_t{sizeof(RoundedGroup)};
    return {format, 1, 1, band_of(row_bytes, 96), row_bytes};
  }

  const DotKernels& kernels_;
  Widening widen_;
};

/// Makes float32 of a block of the panels at a time, for the loops of a float32 product.
class DecodingArithmetic final : public StoredArithmetic {
 public:
  DecodingArithmetic(const StoredShape& shape, const DecodeKernels& decoders,
                     const MultiplyKernels& kernels)
      : StoredArithmetic(sizes_for(shape, decoders, kernels)),
        decoders_(decoders),
        kernels_(kernels),
        k_(shape.k),
        chain_depth_(block_depth_for(shape.k)),
        widen_(shape) {}

  void prepare(std::byte* out, const LeftRows& rows) const override {
    for (std::int64_t row = 0; row < rows.count; ++row)
      widen_(reinterpret_cast<float*>(out + row * sizes.row_bytes), rows[row], round_up(k_, 8));
  }

  void multiply(const PanelProduct& product, const LeftRows& /*rows*/) const override {
    if (product.rows == 1) return decoders_.multiply_row(product, k_, chain_depth_);
    const std::int64_t columns = product.panel_count * decoders_.lanes;
    thread_local Scratch own;
    auto* decoded = reinterpret_cast<float*>(own.at_least(
        round_up(columns, kernels_.panel_columns) * round_up(chain_depth_, 8) * sizeof(float)));
    for (std::int64_t first = 0; first < k_; first += chain_depth_) {
      const std::int64_t depth = std::min(chain_depth_, k_ - first);
      decoders_.decode(decoded, product, first, depth);
      kernels_.by_panels({.rows = product.rows,
                          .columns = columns,
                          .depth = depth,
                          .left = reinterpret_cast<const float*>(product.left) + first,
                          .left_row_stride = product.left_stride / 4,
                          .left_depth_stride = 1,
                          .right = decoded,
                          .right_depth_stride = kernels_.panel_columns,
                          .right_group_stride = round_up(depth, 8) * kernels_.panel_columns,
                          .result = product.sums,
                          .result_row_stride = product.sums_stride,
                          .adds = first > 0});
    }
  }

 private:
  static Sizes sizes_for(const StoredShape& shape, const DecodeKernels& decoders,
                         const MultiplyKernels& kernels) {
    const std::int64_t row_bytes = spread_stride(shape.k * 4);
    // Each band decodes all the weights, so it is as tall as the third-level cache allows.
    return {float_format(shape, decoders.lanes), kernels.strip_rows, 4, band_of(row_bytes / 8, 192),
            row_bytes};
  }

  const DecodeKernels& decoders_;
  const MultiplyKernels& kernels_;
  std::int64_t k_;
  std::int64_t chain_depth_;
  Widening widen_;
};

}  // namespace

std::unique_ptr<StoredArithmetic> arithmetic_for(const StoredShape& shape) {
  if (shape.has_integer_sums())
    return std::make_unique<IntegerArithmetic>(shape, current_dot_kernels());
  if (shape.may_round_left && is_byte(shape.codes.dtype) &&
      (shape.block % RoundedGroup::size == 0 || shape.block >= shape.k))
    return std::make_unique<RoundedArithmetic>(shape, current_dot_kernels());
  const KernelSet& kernels = current_kernels();
  return std::make_unique<DecodingArithmetic>(shape, kernels.decode_kernels,
                                              *kernels.find_multiply_kernels(DType::Float32));
}

}  // namespace tsrun::cpu
