#include "ir/fourier.h"

#include <bit>
#include <complex>
#include <numbers>

#include "core/convert.h"
#include "ir/builder.h"

namespace tsrun {
namespace {

using Complex = std::complex<double>;

constexpr std::int64_t largest_radix = 32;
/// A length without small factors is still one product up to here, which is then the faster way.
constexpr std::int64_t longest_direct = 256;

/// exp(-2 pi i k / n), exact at the quarter turns.
Complex root_of_unity(std::int64_t k, std::int64_t n) {
  const std::int64_t quarters = k % n * 4;
  Complex root = std::polar(
      1.0, -std::numbers::pi / 2 * static_cast<double>(quarters % n) / static_cast<double>(n));
  for (std::int64_t turn = 0; turn < quarters / n; ++turn) root = {root.imag(), -root.real()};
  return root;
}

/// A constant [rows, columns, 2] in the dtype of `like`.
template <class Entry>
Value complex_table(Value like, std::int64_t rows, std::int64_t columns, const Entry& entry) {
  Tensor table({DType::Float64, {rows, columns, 2}});
  double* next = table.elements<double>().data();
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    const Complex number = entry(i / columns, i % columns);
    *next++ = number.real();
    *next++ = number.imag();
  }
  return like.builder().constant(convert(table, like.dtype()));
}

Value conjugate(Value x) {
  return x * x.builder().constant(convert(Tensor::of<float>({2}, {1, -1}), x.dtype()));
}

Value complex_product(Value a, Value b) {
  const auto part = [](Value x, int which) { return slice_axis(x, x.rank() - 1, which, 1); };
  return a * part(b, 0) - conjugate(flip(a, a.rank() - 1)) * part(b, 1);
}

// The rest transform [rows, n, 2].

Value transform_rows(Value x);

Value by_matrix(Value x, std::int64_t n) {
  const Value matrix = complex_table(x, 2 * n, n, [n](std::int64_t row, std::int64_t k) {
    return root_of_unity(row / 2 * k, n) * (row % 2 == 0 ? Complex(1, 0) : Complex(0, 1));
  });
  return reshape(matmul(reshape(x, {x.size(0), 2 * n}), reshape(matrix, {2 * n, 2 * n})),
                 x.shape());
}

/// Cooley and Tukey: as a table of `radix` rows, first down the columns and then along the rows.
Value by_factors(Value x, std::int64_t radix, std::int64_t rest) {
  const Dim rows = x.size(0);
  const auto turn = [&](Value table, std::int64_t height, std::int64_t width) {
    const Value turned = transpose(reshape(table, {rows, height, width, 2}), {0, 2, 1, 3});
    return reshape(turned, {rows * width, height, 2});
  };
  const Value twiddles = complex_table(x, rest, radix, [&](std::int64_t j, std::int64_t k) {
    return root_of_unity(j * k, radix * rest);
  });
  const Value columns = reshape(by_matrix(turn(x, radix, rest), radix), {rows, rest, radix, 2});
  const Value done = transform_rows(turn(complex_product(columns, twiddles), rest, radix));
  return reshape(turn(done, radix, rest), x.shape());
}

/// Bluestein: a convolution with a chirp, through transforms whose length is a power of two.
Value by_chirp(Value x, std::int64_t n) {
  const auto length = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(2 * n - 1));
  const auto chirp_at = [n](std::int64_t, std::int64_t k) { return root_of_unity(k * k, 2 * n); };
  const Value chirp = complex_table(x, 1, n, chirp_at);
  const Value filter = complex_table(x, 1, length, [&](std::int64_t, std::int64_t k) {
    const std::int64_t distance = std::min(k, length - k);
    return distance < n ? std::conj(chirp_at(0, distance)) : 0;
  });
  const Value padded = embed(complex_product(x, chirp), Window::whole(x.shape()),
                             {x.size(0), length, 2}, scalar_like(x, 0));
  const Value convolved =
      inverse_fourier_transform(complex_product(transform_rows(padded), transform_rows(filter)));
  return complex_product(slice_axis(convolved, 1, 0, n), chirp);
}

Value transform_rows(Value x) {
  const std::int64_t n = x.size(1).fixed();
  std::int64_t radix = largest_radix;
  while (n % radix != 0) --radix;
  if (n <= 2 * largest_radix || (radix == 1 && n <= longest_direct)) return by_matrix(x, n);
  return radix > 1 ? by_factors(x, radix, n / radix) : by_chirp(x, n);
}

}  // namespace

Value fourier_transform(Value x) {
  const Dim rows = element_count(part_of(x.shape(), 0, x.rank() - 2));
  return reshape(transform_rows(reshape(x, {rows, x.size(x.rank() - 2), 2})), x.shape());
}

Value inverse_fourier_transform(Value x) {
  return conjugate(fourier_transform(conjugate(x))) / x.size(x.rank() - 2);
}

}  // namespace tsrun
