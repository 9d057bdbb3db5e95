#include "kernels/cpu/stored_matmul.h"

#include <random>

#include "core/small_types.h"
#include "tests/kernels/support.h"

namespace tsrun::cpu::testing {
namespace {

using StoredBytes = std::vector<std::uint8_t>;

template <class T>
const std::byte* start_of(const std::vector<T>& elements) {
  return reinterpret_cast<const std::byte*>(elements.data());
}

/// Within `spread` of the centre, and now and then anything.
StoredBytes random_bytes(std::int64_t count, int centre = 128, int spread = 128) {
  std::minstd_rand random(count);
  StoredBytes bytes(count);
  for (std::uint8_t& byte : bytes) {
    const int near = centre + static_cast<int>(random() % (2 * spread + 1)) - spread;
    byte = random() % 50 == 0 ? random() : std::clamp(near, 0, 255);
  }
  return bytes;
}

std::vector<float> random_floats(std::int64_t count) {
  std::vector<float> floats;
  for (const int byte : random_bytes(count)) floats.push_back(static_cast<float>(byte - 120) / 37);
  return floats;
}

int code_of(std::uint8_t byte, DType dtype) {
  return dtype == DType::Int8 ? static_cast<std::int8_t>(byte) : byte;
}

template <class Sum>
std::vector<Sum> stored_product(const StoredShape& shape, const StoredOperands& operands,
                                int threads, bool packs, bool is_by_rows = false) {
  ThreadPool pool(threads);
  StoredMatMul product(shape, pool);
  const auto packed = packs ? product.pack_right(operands.right) : nullptr;
  if (packs) product.use_packed_right(packed.get());
  std::vector<Sum> sums(shape.m * shape.n, Sum{99});
  const auto keep = [&](const ResultBlock& block) {
    for (std::int64_t row = 0; row < block.rows; ++row) {
      std::memcpy(&sums[(block.first_row + row) * shape.n + block.first_column],
                  block.sums + row * block.sums_stride * sizeof(Sum), block.columns * sizeof(Sum));
    }
  };
  if (!is_by_rows) product.run(operands, keep);
  for (std::int64_t row = 0; is_by_rows && row < shape.m; row += 37)
    product.run_rows(operands, {row, std::min<std::int64_t>(37, shape.m - row)}, keep);
  return sums;
}

struct IntegerCase {
  std::int64_t m, n, k;
  DType left = DType::UInt8;
  DType right = DType::Int8;
  int left_zero = 0;  ///< As a byte.
  int spread = 128;
  bool has_zeros = false;
};

/// With `windows`, the left rows are those of the `images`.
void check_integers(const IntegerCase& c, const StoredBytes& left, const StoredBytes& codes,
                    const std::optional<WindowGeometry>& windows = {},
                    const StoredBytes& images = {}) {
  INFO(c.m, " x ", c.n, " x ", c.k, ", zero ", c.left_zero, ", spread ", c.spread);
  const StoredBytes zeros = c.has_zeros ? random_bytes(c.n) : StoredBytes(c.n);
  std::vector<std::int32_t> want(c.m * c.n);
  for (std::int64_t i = 0; i < c.m * c.n; ++i) {
    for (std::int64_t d = 0, column = i % c.n; d < c.k; ++d) {
      want[i] += (code_of(left[i / c.n * c.k + d], c.left) - code_of(c.left_zero, c.left)) *
                 (code_of(codes[d * c.n + column], c.right) - code_of(zeros[column], c.right));
    }
  }
  StoredShape shape = {.m = c.m,
                       .n = c.n,
                       .k = c.k,
                       .left = {c.left, 0, {c.k, 1}},
                       .windows = windows,
                       .codes = {c.right, 0, {c.n, 1}},
                       .block = c.k};
  if (c.has_zeros) shape.zeros = Strided{c.right, 0, {0, 1}};
  const StoredOperands operands = {start_of(windows ? images : left),
                                   code_of(c.left_zero, c.left),
                                   {start_of(codes), nullptr, start_of(zeros)}};
  on_every_dot_isa([&] {
    for (const bool is_rectified : {false, true}) {
      shape.is_left_rectified = is_rectified;
      CHECK(stored_product<std::int32_t>(shape, operands, 1, false) == want);
      CHECK(stored_product<std::int32_t>(shape, operands, 3, true) == want);
      CHECK(stored_product<std::int32_t>(shape, operands, 1, true, true) == want);
    }
  });
}

TEST_CASE("sums of 8-bit products are exact, whatever the spread of the activations") {
  using enum DType;
  for (const IntegerCase& c :
       std::initializer_list<IntegerCase>{{1, 1, 1},
                                          {1, 150, 300, UInt8, Int8, 0, 40},
                                          {3, 17, 5, UInt8, UInt8, 255, 20, true},
                                          {7, 64, 64, UInt8, Int8, 130, 30},
                                          {13, 70, 131, Int8, Int8, 3, 128, true},
                                          {33, 49, 577, Int8, UInt8, 128, 50},
                                          {200, 140, 72, UInt8, Int8, 10, 45},
                                          {50, 33, 260, UInt8, UInt8, 77, 128, true}}) {
    const int flipped = c.left == Int8 ? 128 : 0;
    StoredBytes left = random_bytes(c.m * c.k, c.left_zero ^ flipped, c.spread);
    for (std::uint8_t& byte : left) byte ^= flipped;
    check_integers(c, left, random_bytes(c.k * c.n));
  }
}

TEST_CASE("no product of extreme codes saturates") {
  // Four activations just fit in 16 bits, or just do not, from 31 to 33 steps off their centre, or
  // from 63 to 65 if they are rectified.
  for (const int code : {127, 128}) {
    for (const int activation : {0, 63, 64, 65, 95, 96, 97, 159, 160, 161, 255}) {
      for (const int zero : {0, 128}) {
        StoredBytes left(std::size_t{5} * 256, zero);
        std::fill_n(left.begin() + 256, 16, activation);
        check_integers({5, 9, 256, DType::UInt8, DType::Int8, zero}, left,
                       StoredBytes(std::size_t{256} * 9, code));
      }
    }
  }
}

/// The windows of 3x3 pixels, one in each row.
StoredBytes unfolded(const StoredBytes& images, const WindowGeometry& geometry, int padding) {
  const auto& [batch, down, across, channels] = geometry;
  StoredBytes rows;
  for (std::int64_t i = 0; i < batch * down.results * across.results * 9; ++i) {
    const std::int64_t line = i / 9 / across.results;
    const std::int64_t y = line % down.results + i % 9 / 3 - down.before;
    const std::int64_t x = i / 9 % across.results + i % 3 - across.before;
    const bool is_inside = y >= 0 && y < down.size && x >= 0 && x < across.size;
    const std::int64_t pixel = (line / down.results * down.size + y) * across.size + x;
    for (std::int64_t c = 0; c < channels; ++c)
      rows.push_back(is_inside ? images[pixel * channels + c] : padding);
  }
  return rows;
}

TEST_CASE("3x3 convolutions of bytes are exact, at ragged edges and with extreme codes") {
  using enum DType;
  const auto check = [](const WindowGeometry& geometry, IntegerCase c,
                        std::optional<int> only_code = {}) {
    c.m = geometry.batch * geometry.rows.results * geometry.columns.results;
    c.k = 9 * geometry.channels;
    const auto bytes = [&](std::int64_t count) {
      return only_code ? StoredBytes(count, *only_code) : random_bytes(count);
    };
    const StoredBytes images = bytes(geometry.elements());
    check_integers(c, unfolded(images, geometry, c.left_zero), bytes(c.k * c.n), geometry, images);
  };
  check({2, {11, 3, 1, 1, 1, 11}, {13, 3, 1, 1, 1, 13}, 16}, {0, 83, 0, Int8, UInt8, 200, 0, true});
  check({1, {32, 3, 1, 1, 0, 30}, {7, 3, 1, 1, 2, 8}, 48}, {0, 16, 0, UInt8, Int8, 7});
  check({1, {10, 3, 1, 1, 1, 10}, {10, 3, 1, 1, 1, 10}, 512}, {0, 16, 0, UInt8, UInt8}, 255);
}

/// A right operand [n, k] of codes in blocks, or of floats.
struct BlockCase {
  BlockCase(DType dtype, int bits, std::int64_t block, bool has_zeros, std::int64_t m,
            std::int64_t n, std::int64_t k)
      : blocks(divide_up(k, block)),
        shape{.m = m,
              .n = n,
              .k = k,
              .left = {DType::Float32, 0, {k, 1}},
              .codes = {dtype, 0, {1, k}},
              .bits = bits,
              .block = block},
        left(random_floats(m * k)),
        codes(random_bytes(divide_up(n * k * bits, 8))),
        scales(random_floats(n * blocks)),
        zeros(random_bytes(n * blocks, 8, 4)) {
    if (bits < 16) shape.scales = Strided{DType::Float32, 0, {1, blocks}};
    if (has_zeros) shape.zeros = Strided{dtype, 0, {1, blocks}};
    for (std::uint8_t& zero : zeros) zero &= 7;
    // No float is infinite or NaN.
    for (std::size_t i = 0; !is_byte(dtype) && i < codes.size(); ++i) codes[i] &= 0xbf;
  }

  double code_at(std::int64_t position) const {
    const DType dtype = shape.codes.dtype;
    if (is_small_float(dtype)) return small_float(dtype).value(codes[position]);
    if (shape.bits == 8) return code_of(codes[position], dtype);
    if (shape.bits == 4) {
      const int code = codes[position / 2] >> position % 2 * 4 & 15;
      return dtype == DType::Int8 && code > 7 ? code - 16 : code;
    }
    const auto bits =
        static_cast<std::uint16_t>(codes[2 * position] | codes[2 * position + 1] << 8);
    return dtype == DType::Float16 ? to_float(Float16{bits}) : to_float(BFloat16{bits});
  }

  /// The largest error, as a share of the sum of the magnitudes.
  double error_of(const std::vector<float>& sums) const {
    double worst = 0;
    for (std::int64_t i = 0; i < shape.m * shape.n; ++i) {
      double sum = 0;
      double size = 1e-30;
      for (std::int64_t d = 0, column = i % shape.n; d < shape.k; ++d) {
        const std::int64_t block = column * blocks + d / shape.block;
        const double weight = (code_at(column * shape.k + d) - (shape.zeros ? zeros[block] : 0)) *
                              (shape.scales ? scales[block] : 1);
        sum += left[i / shape.n * shape.k + d] * weight;
        size += std::abs(left[i / shape.n * shape.k + d] * weight);
      }
      worst = std::isnan(sums[i]) ? 1 : std::max(worst, std::abs(sums[i] - sum) / size);
    }
    return worst;
  }

  /// Also checks that the bits depend on neither the threads nor the other rows.
  void check(double tolerance) const {
    INFO(std::string(name_of(shape.codes.dtype)), " in ", shape.bits, " bits, ", shape.m, " x ",
         shape.n, " x ", shape.k);
    const StoredOperands operands = {
        start_of(left), 0, {start_of(codes), start_of(scales), start_of(zeros)}};
    std::vector<float> sums = stored_product<float>(shape, operands, 1, false);
    CHECK(error_of(sums) < tolerance);
    CHECK(same_bits(sums, stored_product<float>(shape, operands, 3, true)));
    StoredShape one_row = shape;
    one_row.m = 1;
    sums.resize(shape.n);
    CHECK(same_bits(sums, stored_product<float>(one_row, operands, 2, true)));
  }

  std::int64_t blocks;
  StoredShape shape;
  std::vector<float> left;
  StoredBytes codes;
  std::vector<float> scales;
  StoredBytes zeros;
};

std::vector<BlockCase> integer_blocks() {
  using enum DType;
  return {{UInt8, 4, 32, true, 9, 70, 96},
          {Int8, 4, 128, false, 5, 17, 411},
          {UInt8, 8, 64, true, 100, 33, 130},
          {Int8, 8, 1000, false, 2, 150, 45}};
}

TEST_CASE("blocks of codes and narrow floats are decoded exactly") {
  using enum DType;
  std::vector<BlockCase> cases = integer_blocks();
  cases.insert(cases.end(), {{UInt8, 4, 16, true, 7, 40, 800},
                             {Float16, 16, 1000, false, 8, 67, 403},
                             {BFloat16, 16, 1000, false, 3, 20, 19},
                             {Float8E4M3, 8, 32, false, 4, 35, 70},
                             {Float8E5M2, 8, 1000, false, 2, 9, 33}});
  on_every_isa([&] {
    for (const BlockCase& one : cases) one.check(2e-6);
  });
}

TEST_CASE("rows that are rounded to 8 bits stay close") {
  on_every_dot_isa([] {
    for (BlockCase one : integer_blocks()) {
      one.shape.may_round_left = true;
      one.check(4e-3);
    }
  });
}

}  // namespace
}  // namespace tsrun::cpu::testing
