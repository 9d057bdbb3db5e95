#include "kernels/cpu/simd/exponential.h"
#include "kernels/cpu/simd/kernel_set.h"

namespace tsrun::cpu::TSRUN_ISA {
namespace {

constexpr int ways = 4;

/// The exponentials of all but the longest rows wait in aligned memory that is always cached.
constexpr std::int64_t most_waiting = 4096;

/// A row's whole vectors, and the rest.
class Row {
 public:
  explicit Row(std::int64_t columns)
      : columns_(columns), whole_(columns - columns % float_lanes), rest_(columns % float_lanes) {
    for (int i = 0; i < float_lanes; ++i) is_in_rest_[i] = i < columns % float_lanes ? -1 : 0;
  }

  float largest(const float* in) const {
    const Floats last = rest_for_largest(in);
    Floats parts[ways] = {last, last, last, last};
    std::int64_t i = 0;
    for (; i + ways * float_lanes <= whole_; i += ways * float_lanes) {
      for (int p = 0; p < ways; ++p)
        parts[p] = larger_score(parts[p], load(in + i + p * float_lanes));
    }
    for (; i < whole_; i += float_lanes) parts[0] = larger_score(parts[0], load(in + i));
    return across_lanes(
        larger_score(larger_score(parts[0], parts[1]), larger_score(parts[2], parts[3])),
        larger_score);
  }

  Floats rest_for_largest(const float* in) const {
    return is_in_rest_ ? rest_.load(in + whole_) : splat(-infinity);
  }

  /// Gives their sum. Each whole vector's place is passed to `meanwhile` before it is stored.
  template <class Meanwhile>
  float store_exponentials(float* out, const float* in, float shift,
                           const Meanwhile& meanwhile) const {
    // Short chains of additions keep a long row's sum accurate.
    constexpr std::int64_t stretch = 32 * float_lanes;
    Floats total{};
    for (std::int64_t first = 0; first < whole_; first += stretch) {
      Floats sum{};
      const std::int64_t end = first + stretch < whole_ ? first + stretch : whole_;
      for (std::int64_t i = first; i < end; i += float_lanes) {
        meanwhile(i);
        const Floats power = exp_of_negative(load(in + i) - shift);
        store(out + i, power);
        sum += power;
      }
      total += sum;
    }
    if (whole_ < columns_) {
      const Floats power = exp(is_in_rest_ ? rest_.load(in + whole_) - shift : Floats{});
      rest_.store(out + whole_, power);
      total += is_in_rest_ ? power : Floats{};
    }
    return across_lanes(total, [](auto a, auto b) { return a + b; });
  }

  void scale(float* out, const float* in, float factor) const {
    for (std::int64_t i = 0; i < whole_; i += float_lanes) store(out + i, load(in + i) * factor);
    scale_rest(out, in, factor);
  }

  void scale_rest(float* out, const float* in, float factor) const {
    if (whole_ < columns_) rest_.store(out + whole_, rest_.load(in + whole_) * factor);
  }

 private:
  std::int64_t columns_;
  std::int64_t whole_;
  FirstLanes<float> rest_;
  Ints is_in_rest_{};
};

/// Three passes. Each waits for the one before it, so short rows take each pass together.
void softmax_in_passes(float* out, const float* in, std::int64_t rows, std::int64_t columns) {
  const Row row(columns);
  constexpr std::int64_t most_together = 16;
  const std::int64_t together = columns <= most_waiting / most_together ? most_together : 1;
  float numbers[most_together];
  alignas(64) float waiting[most_waiting];
  const bool waits = columns <= most_waiting;
  const std::int64_t stride = (columns + float_lanes - 1) / float_lanes * float_lanes;
  for (std::int64_t first = 0; first < rows; first += together) {
    const std::int64_t count = rows - first < together ? rows - first : together;
    const float* from = in + first * columns;
    float* to = out + first * columns;
    for (std::int64_t r = 0; r < count; ++r) numbers[r] = row.largest(from + r * columns);
    for (std::int64_t r = 0; r < count; ++r) {
      const auto fetch_ahead = [&](std::int64_t i) {
        __builtin_prefetch(from + (r + 1) * columns + i);
        __builtin_prefetch(to + r * columns + i, 1);
      };
      numbers[r] = 1 / row.store_exponentials(waits ? waiting + r * stride : to, from + r * columns,
                                              numbers[r], fetch_ahead);
    }
    for (std::int64_t r = 0; r < count; ++r)
      row.scale(to + r * columns, waits ? waiting + r * stride : to, numbers[r]);
  }
}

/// One pass, in which memory is busy all the time: while a row gets its exponentials, the one
/// before it is scaled and the one after it is searched.
void softmax_in_step(float* out, const float* in, std::int64_t rows, std::int64_t columns) {
  const Row row(columns);
  alignas(64) float waiting[most_waiting];
  float factor = 1 / row.store_exponentials(waiting, in, row.largest(in), [&](std::int64_t i) {
    __builtin_prefetch(in + columns + i);
    __builtin_prefetch(in + 2 * columns + i);
    __builtin_prefetch(out + i, 1);
  });
  float shift = row.largest(in + columns);
  for (std::int64_t r = 1; r < rows; ++r, out += columns) {
    in += columns;
    const float* next = r + 1 < rows ? in + columns : in;
    Floats best = row.rest_for_largest(next);
    row.scale_rest(out, waiting, factor);
    factor = 1 / row.store_exponentials(waiting, in, shift, [&, factor](std::int64_t i) {
      __builtin_prefetch(next + columns + i);
      __builtin_prefetch(out + columns + i, 1);
      store(out + i, load(waiting + i) * factor);
      best = larger_score(best, load(next + i));
    });
    shift = across_lanes(best, larger_score);
  }
  row.scale(out, waiting, factor);
}

}  // namespace

[[gnu::flatten]] void softmax_rows(float* out, const float* in, std::int64_t rows,
                                   std::int64_t columns) {
  const bool goes_in_step = rows > 2 && columns > 256 && columns <= most_waiting;
  goes_in_step ? softmax_in_step(out, in, rows, columns)
               : softmax_in_passes(out, in, rows, columns);
}

}  // namespace tsrun::cpu::TSRUN_ISA
