#include "kernels/cpu/simd/kernel_set.h"
#include "kernels/cpu/simd/narrow.h"

// A chain is interpreted for several vectors at a time, which spreads the cost of the dispatch.

namespace tsrun::cpu::TSRUN_ISA {
namespace {

/// Calls `use` with a zero of a type that can_narrow_to().
template <class Use>
[[gnu::always_inline]] inline void with_narrow_type(DType dtype, const Use& use) {
  if (dtype == DType::UInt8) return use(std::uint8_t{});
  if (dtype == DType::Int8) return use(std::int8_t{});
  dtype == DType::Float16 ? use(Float16{}) : use(BFloat16{});
}

template <class T>
[[gnu::noinline]] Floats load_some(const T* from, int count) {
  T padded[float_lanes] = {};
  __builtin_memcpy(padded, from, count * sizeof(T));
  return load_floats(padded);
}

template <class T>
[[gnu::noinline]] void store_some(T* to, Floats values, int count) {
  T padded[float_lanes];
  store_floats(padded, values);
  __builtin_memcpy(to, padded, count * sizeof(T));
}

/// `Count` vectors along a row, or else down the rows. Those may have only some lanes.
/// Without `HasCasts` all is float32, and the code is small enough to keep its values in registers.
template <bool HasCasts, int Count, bool GoesDown, bool IsRagged = false>
class ChainBlock {
 public:
  ChainBlock(std::int64_t row, std::int64_t column, int used_lanes = 0)
      : row_(row), column_(column), used_lanes_(used_lanes), ragged_(used_lanes) {}

  [[gnu::always_inline]] void run(const Chain& chain) {
    if (!HasCasts || chain.first_dtype == DType::Float32) {
      combine(chain.first, [](Floats, Floats b) { return b; });
    } else if (chain.first_dtype == DType::Int32) {
      start_from<std::int32_t>(chain.first);
    } else {
      with_narrow_type(chain.first_dtype, [&]<class T>(T) { start_from<T>(chain.first); });
    }
    for (const Link *link = chain.links, *end = link + chain.link_count; link != end; ++link)
      follow(*link);
    if (!HasCasts || chain.result_dtype == DType::Float32) return end_in<float>(chain);
    with_narrow_type(chain.result_dtype, [&]<class T>(T) { end_in<T>(chain); });
  }

 private:
  template <class T>
  [[gnu::always_inline]] void start_from(const BlockOperand& operand) {
    const T* from = static_cast<const T*>(operand.values) + row_ * operand.row_stride + column_;
    const std::int64_t step = GoesDown ? operand.row_stride : float_lanes;
#pragma GCC unroll 16
    for (int i = 0; i < Count; ++i)
      values_[i] =
          IsRagged ? load_some(from + i * step, used_lanes_) : load_floats(from + i * step);
  }

  template <class T>
  [[gnu::always_inline]] void end_in(const Chain& chain) const {
    T* to = static_cast<T*>(chain.result) + row_ * chain.result_row_stride + column_;
    const std::int64_t step = GoesDown ? chain.result_row_stride : float_lanes;
#pragma GCC unroll 16
    for (int i = 0; i < Count; ++i) {
      if constexpr (!IsRagged) {
        store_floats(to + i * step, values_[i]);
      } else if constexpr (std::is_same_v<T, float>) {
        ragged_.store(to + i * step, values_[i]);
      } else {
        store_some(to + i * step, values_[i], used_lanes_);
      }
    }
  }

  Floats fetch(const float* from) const { return IsRagged ? ragged_.load(from) : load(from); }

  template <class F>
  [[gnu::always_inline]] void combine(const BlockOperand& operand, const F& function) {
    const float* from = static_cast<const float*>(operand.values) + row_ * operand.row_stride +
                        (operand.is_repeated ? 0 : column_);
    if (GoesDown ? operand.row_stride == 0 : operand.is_repeated) {
      const Floats same = operand.is_repeated ? splat(*from) : fetch(from);
      return each([&](Floats a) { return function(a, same); });
    }
    if (operand.is_repeated) {
#pragma GCC unroll 16
      for (int i = 0; i < Count; ++i)
        values_[i] = function(values_[i], splat(from[i * operand.row_stride]));
      return;
    }
    const std::int64_t step = GoesDown ? operand.row_stride : float_lanes;
#pragma GCC unroll 16
    for (int i = 0; i < Count; ++i) values_[i] = function(values_[i], fetch(from + i * step));
  }

  template <class F>
  [[gnu::always_inline]] void each(const F& function) {
#pragma GCC unroll 16
    for (int i = 0; i < Count; ++i) values_[i] = function(values_[i]);
  }

  template <bool Commutes, class F>
  [[gnu::always_inline]] void binary(const Link& link, const F& function) {
    if (link.operand.values == nullptr) return each([&](Floats a) { return function(a, a); });
    if (Commutes || !link.is_swapped) return combine(link.operand, function);
    combine(link.operand, [&](Floats a, Floats b) { return function(b, a); });
  }

  [[gnu::always_inline]] void follow(const Link& link) {
    switch (link.function) {
      case Scalar::Add: return binary<true>(link, [](Floats a, Floats b) { return a + b; });
      case Scalar::Multiply: return binary<true>(link, [](Floats a, Floats b) { return a * b; });
      case Scalar::Subtract: return binary<false>(link, [](Floats a, Floats b) { return a - b; });
      case Scalar::Divide: return binary<false>(link, [](Floats a, Floats b) { return a / b; });
      case Scalar::Maximum:
        return binary<false>(link, [](Floats a, Floats b) { return larger(a, b); });
      case Scalar::Minimum:
        return binary<false>(link, [](Floats a, Floats b) { return smaller(a, b); });
      case Scalar::Round: return each([](Floats a) { return round_to_even(a); });
      case Scalar::Cast:
        if constexpr (!HasCasts) __builtin_unreachable();
        return with_narrow_type(
            link.through, [&]<class T>(T) { each([](Floats a) { return round_trip<T>(a); }); });
      case Scalar::Negate: return each([](Floats a) { return -a; });
      default: return each([](Floats a) { return magnitude(a); });
    }
  }

  std::int64_t row_;
  std::int64_t column_;
  int used_lanes_;
  FirstLanes<float> ragged_;
  Floats values_[Count] = {};
};

/// `Count` rows, from the column `first` on.
template <bool HasCasts, int Count>
[[gnu::noinline, gnu::flatten]] void run_down(const Chain& chain, std::int64_t row,
                                              std::int64_t first) {
  std::int64_t column = first;
  for (; column + float_lanes <= chain.columns; column += float_lanes)
    ChainBlock<HasCasts, Count, true>(row, column).run(chain);
  if (column < chain.columns)
    ChainBlock<HasCasts, Count, true, true>(row, column, chain.columns - column).run(chain);
}

/// Going down, an operand such as a bias is loaded once for all the rows of a block.
bool should_go_down(const Chain& chain) {
  int shared = 0;
  for (const Link *link = chain.links, *end = link + chain.link_count; link != end; ++link) {
    const BlockOperand& operand = link->operand;
    if (operand.values != nullptr && !operand.is_repeated && operand.row_stride == 0) ++shared;
  }
  return chain.rows >= 8 && shared >= 2;
}

bool has_casts(const Chain& chain) {
  bool found = chain.first_dtype != DType::Float32 || chain.result_dtype != DType::Float32;
  for (int i = 0; i < chain.link_count; ++i) found |= chain.links[i].function == Scalar::Cast;
  return found;
}

template <bool HasCasts>
[[gnu::noinline, gnu::flatten]] void run_blocks(const Chain& chain) {
  constexpr int count = 8;
  const std::int64_t whole =
      should_go_down(chain) ? 0 : chain.columns - chain.columns % (count * float_lanes);
  for (std::int64_t row = 0; whole > 0 && row < chain.rows; ++row) {
    for (std::int64_t column = 0; column < whole; column += count * float_lanes)
      ChainBlock<HasCasts, count, false>(row, column).run(chain);
  }
  if (whole == chain.columns) return;
  std::int64_t row = 0;
  if constexpr (vector_bytes == 64 && !HasCasts) {
    // More rows than the cache has ways must not fall into one set.
    const bool is_spread = chain.result_row_stride % 256 != 0;
    for (; is_spread && row + 16 <= chain.rows; row += 16)
      run_down<HasCasts, 16>(chain, row, whole);
  }
  for (; row + count <= chain.rows; row += count) run_down<HasCasts, count>(chain, row, whole);
  for (; row + 3 <= chain.rows; row += 3) run_down<HasCasts, 3>(chain, row, whole);
  for (; row < chain.rows; ++row) run_down<HasCasts, 1>(chain, row, whole);
}

}  // namespace

void run_chain(const Chain& chain) {
  if (!has_casts(chain)) return run_blocks<false>(chain);
  if (chain.first_dtype != DType::Int32 || !requantize(chain)) run_blocks<true>(chain);
}

}  // namespace tsrun::cpu::TSRUN_ISA
