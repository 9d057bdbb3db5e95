#include "kernels/cpu/simd/float_tools.h"
#include "kernels/cpu/simd/kernel_set.h"

// A chain is interpreted for several vectors at a time, which spreads the cost of the dispatch.

namespace tsrun::cpu::TSRUN_ISA {
namespace {

constexpr std::int64_t width = lanes<float>;

/// `Count` vectors along a row, or else down the rows. Those may have only some lanes.
template <int Count, bool GoesDown, bool IsRagged = false>
class Block {
 public:
  Block(std::int64_t row, std::int64_t column, int used_lanes = 0)
      : row_(row), column_(column), ragged_(used_lanes) {}

  [[gnu::always_inline]] void run(const Chain& chain) {
    combine(chain.first, [](Floats, Floats b) { return b; });
    for (const Link *link = chain.links, *end = link + chain.link_count; link != end; ++link)
      follow(*link);
    float* to = chain.result + row_ * chain.result_row_stride + column_;
    const std::int64_t step = GoesDown ? chain.result_row_stride : width;
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i)
      IsRagged ? ragged_.store(to + i * step, values_[i]) : store(to + i * step, values_[i]);
  }

 private:
  template <class F>
  [[gnu::always_inline]] void combine(const BlockOperand& operand, const F& function) {
    const float* from = operand.values + row_ * operand.row_stride;
    if (operand.is_repeated) {
#pragma GCC unroll 8
      for (int i = 0; i < Count; ++i)
        values_[i] = function(values_[i], splat(from[GoesDown ? i * operand.row_stride : 0]));
      return;
    }
    from += column_;
    const std::int64_t step = GoesDown ? operand.row_stride : width;
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i)
      values_[i] =
          function(values_[i], IsRagged ? ragged_.load(from + i * step) : load(from + i * step));
  }

  template <class F>
  [[gnu::always_inline]] void each(const F& function) {
#pragma GCC unroll 8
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
      case Scalar::Negate: return each([](Floats a) { return -a; });
      default: return each([](Floats a) { return magnitude(a); });
    }
  }

  std::int64_t row_;
  std::int64_t column_;
  FirstLanes<float> ragged_;
  Floats values_[Count] = {};
};

/// The columns from `first` on, which are too few for a block along the row.
template <int Count>
[[gnu::noinline, gnu::flatten]] void run_down(const Chain& chain, std::int64_t row,
                                              std::int64_t first) {
  std::int64_t column = first;
  if constexpr (Count > 1) {
    for (; column + width <= chain.columns; column += width)
      Block<Count, true>(row, column).run(chain);
  }
  for (; column < chain.columns; column += width) {
    const std::int64_t rest = chain.columns - column;
    Block<Count, true, true>(row, column, rest < width ? rest : width).run(chain);
  }
}

}  // namespace

[[gnu::flatten]] void run_chain(const Chain& chain) {
  constexpr int count = 8;
  const std::int64_t whole = chain.columns - chain.columns % (count * width);
  for (std::int64_t row = 0; whole > 0 && row < chain.rows; ++row) {
    for (std::int64_t column = 0; column < whole; column += count * width)
      Block<count, false>(row, column).run(chain);
  }
  if (whole == chain.columns) return;
  std::int64_t row = 0;
  for (; row + count <= chain.rows; row += count) run_down<count>(chain, row, whole);
  for (; row + 3 <= chain.rows; row += 3) run_down<3>(chain, row, whole);
  for (; row < chain.rows; ++row) run_down<1>(chain, row, whole);
}

}  // namespace tsrun::cpu::TSRUN_ISA
