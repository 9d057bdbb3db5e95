#include "kernels/cpu/panel_packing.h"

#include <array>
#include <cstring>
#include <numeric>

#include "core/small_types.h"

namespace tsrun::cpu {
namespace {

template <class T>
T element_at(const MatrixView& matrix, std::int64_t position) {
  T element;
  std::memcpy(&element, matrix.data + position * std::int64_t{sizeof(T)}, sizeof(T));
  return element;
}

float number_at(const MatrixView& matrix, std::int64_t row, std::int64_t column) {
  const std::int64_t position = matrix.position(row, column);
  switch (matrix.dtype) {
    case DType::Int8: return element_at<std::int8_t>(matrix, position);
    case DType::UInt8: return element_at<std::uint8_t>(matrix, position);
    case DType::Float16: return to_float(element_at<Float16>(matrix, position));
    case DType::BFloat16: return to_float(element_at<BFloat16>(matrix, position));
    case DType::Float32: return element_at<float>(matrix, position);
    default: return small_float(matrix.dtype).value(element_at<std::uint8_t>(matrix, position));
  }
}

template <int Bits>
std::uint32_t code_at(const MatrixView& codes, std::int64_t position) {
  if constexpr (Bits == 4)
    return element_at<std::uint8_t>(codes, position >> 1) >> (position & 1) * 4 & 15;
  return element_at<std::uint8_t>(codes, position);
}

/// From eight half bytes in order to the order of a PanelFormat.
std::uint32_t interleave_halves(std::uint32_t word) {
  std::uint32_t moved = (word ^ word >> 8) & 0x0000ff00;
  word ^= moved ^ moved << 8;
  moved = (word ^ word >> 4) & 0x00f000f0;
  return word ^ moved ^ moved << 4;
}

class Packer {
 public:
  Packer(std::byte* out, const PanelFormat& format, const StoredShape& shape, Range panels)
      : out_(out),
        format_(format),
        shape_(shape),
        shift_(code_shift(shape)),
        columns_{panels.first * format.lanes,
                 std::min(panels.count * format.lanes, shape.n - panels.first * format.lanes)} {
    std::memset(out, 0, panels.count * format.panel_bytes());
  }

  void pack_codes(const MatrixView& codes) const {
    if (format_.bits == 16) return pack_halves(codes);
    format_.bits == 4 ? pack_steps<4>(codes) : pack_steps<8>(codes);
  }

  void pack_scales(const MatrixView& scales) const {
    for_each_record([&](std::byte* record, int lane, std::int64_t block, std::int64_t column) {
      put(record, lane, number_at(scales, block, column));
    });
  }

  void pack_zeros(const MatrixView& zeros) const {
    for_each_record([&](std::byte* record, int lane, std::int64_t block, std::int64_t column) {
      const float zero = number_at(zeros, block, column) + static_cast<float>(shift_);
      std::byte* to = record + format_.zeros_offset();
      format_.zero_bytes == 1 ? put(to, lane, static_cast<std::uint8_t>(zero))
                              : put(to, lane, zero);
    });
  }

  /// After the codes of an integer product.
  void pack_sums_and_zeros(const MatrixView& zeros) const {
    constexpr int step = 4;
    const std::int64_t step_bytes = std::int64_t{format_.lanes} * step;
    for (std::int64_t first = 0; first < columns_.count; first += format_.lanes) {
      std::byte* panel = panel_of(first);
      std::vector<std::int32_t> sums(step_bytes);
      const auto* codes = reinterpret_cast<const std::int8_t*>(panel + format_.codes_offset());
      for (std::int64_t d = 0; d < format_.block; d += step, codes += step_bytes)
        std::transform(sums.begin(), sums.end(), codes, sums.begin(), std::plus());
      for (int lane = 0; lane < std::min<std::int64_t>(format_.lanes, columns_.count - first);
           ++lane) {
        const auto own = sums.begin() + std::int64_t{lane} * step;
        put(panel, lane, std::accumulate(own, own + step, 0));
        const int zero = zeros.data == nullptr
                             ? shape_.zero
                             : static_cast<int>(number_at(zeros, 0, columns_.first + first + lane));
        put(panel, format_.lanes + lane, zero + shift_);
      }
      if (format_.dtype == DType::Int8) continue;
      for (std::byte& code :
           std::span(panel + format_.codes_offset(), panel + format_.panel_bytes()))
        code ^= std::byte{128};
    }
  }

 private:
  template <class T>
  static void put(std::byte* to, std::int64_t index, T element) {
    std::memcpy(to + index * std::int64_t{sizeof(T)}, &element, sizeof(T));
  }

  /// `column` counts from the first of those to pack.
  std::byte* panel_of(std::int64_t column) const {
    return out_ + column / format_.lanes * format_.panel_bytes();
  }

  template <class Visit>
  void for_each_record(const Visit& visit) const {
    for (std::int64_t column = 0; column < columns_.count; ++column) {
      std::byte* record = panel_of(column);
      const auto lane = static_cast<int>(column % format_.lanes);
      for (std::int64_t block = 0; block < format_.records;
           ++block, record += format_.record_bytes())
        visit(record, lane, block, columns_.first + column);
    }
  }

  void pack_halves(const MatrixView& halves) const {
    const std::array<std::int64_t, 2> to_strides = {format_.lanes, 1};
    for (std::int64_t first = 0; first < columns_.count; first += format_.lanes) {
      copy_box(panel_of(first), to_strides.data(),
               halves.data + 2 * halves.position(0, columns_.first + first),
               std::array{halves.row_stride, halves.column_stride}.data(),
               std::array{shape_.k, std::min<std::int64_t>(format_.lanes, columns_.count - first)},
               2);
    }
  }

  /// `count` codes of a column, side by side.
  template <int Bits, int Step>
  static std::uint32_t gather(const MatrixView& codes, std::int64_t position, int count) {
    std::uint32_t unit = 0;
    if (codes.row_stride == 1 && count == Step && position * Bits % 8 == 0) {
      std::memcpy(&unit, codes.data + position * Bits / 8, Step * Bits / 8);
      return unit;
    }
#pragma GCC unroll 8
    for (int i = 0; i < Step; ++i)
      unit |= i < count ? code_at<Bits>(codes, position + i * codes.row_stride) << i * Bits : 0;
    return unit;
  }

  /// A few depths of all columns at a time, which reads a matrix of either order in whole lines.
  template <int Bits, int Step = 32 / Bits>
  void pack_steps(const MatrixView codes) const {
    const std::uint32_t signs = shift_ == 0 ? 0 : Bits == 4 ? 0x88888888 : 0x80808080;
    const std::int64_t lanes = format_.lanes;
    const std::int64_t panel_bytes = format_.panel_bytes();
    for (std::int64_t depth = 0; depth < shape_.k; depth += Step) {
      const auto count = static_cast<int>(std::min<std::int64_t>(Step, shape_.k - depth));
      const std::uint32_t flipped = signs >> (32 - count * Bits);
      std::byte* to = out_ + depth / format_.block * format_.record_bytes() +
                      format_.codes_offset() + depth % format_.block * Bits / 8 * lanes;
      std::int64_t position = codes.position(depth, columns_.first);
      for (std::int64_t rest = columns_.count; rest > 0; rest -= lanes, to += panel_bytes) {
        for (std::int64_t lane = 0; lane < std::min(lanes, rest);
             ++lane, position += codes.column_stride) {
          const std::uint32_t unit = gather<Bits, Step>(codes, position, count) ^ flipped;
          put(to, lane, Bits == 4 ? interleave_halves(unit) : unit);
        }
      }
    }
  }

  std::byte* out_;
  const PanelFormat& format_;
  const StoredShape& shape_;
  int shift_;
  Range columns_;
};

}  // namespace

int code_shift(const StoredShape& shape) {
  if (shape.has_integer_sums()) return shape.codes.dtype == DType::UInt8 ? -128 : 0;
  return shape.codes.dtype == DType::Int8 ? 1 << (shape.bits - 1) : 0;
}

void pack_panels(std::byte* out, const PanelFormat& format, const StoredShape& shape,
                 const StoredRight& right, const Ints& batch, std::int64_t index, Range panels) {
  const MatrixView codes = shape.codes.matrix(right.codes, batch, index);
  const MatrixView zeros =
      shape.zeros ? shape.zeros->matrix(right.zeros, batch, index) : MatrixView();
  // Columns that are contiguous are read one stream each, so there must be few at a time.
  const std::int64_t together = codes.row_stride == 1 ? 1 : 128 / format.lanes;
  for (std::int64_t first = 0; first < panels.count; first += together) {
    const Packer packer(out + first * format.panel_bytes(), format, shape,
                        {panels.first + first, std::min(together, panels.count - first)});
    packer.pack_codes(codes);
    if (shape.has_integer_sums()) packer.pack_sums_and_zeros(zeros);
    if (shape.scales) packer.pack_scales(shape.scales->matrix(right.scales, batch, index));
    if (format.zero_bytes > 0) packer.pack_zeros(zeros);
  }
}

}  // namespace tsrun::cpu
