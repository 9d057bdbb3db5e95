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
#pragma GCC unroll 16
    for (int i = 0; i < Count; ++i)
      IsRagged ? ragged_.store(to + i * step, values_[i]) : store(to + i * step, values_[i]);
  }

 private:
  Floats fetch(const float* from) const { return IsRagged ? ragged_.load(from) : load(from); }

  template <class F>
  [[gnu::always_inline]] void combine(const BlockOperand& operand, const F& function) {
    const float* from =
        operand.values + row_ * operand.row_stride + (operand.is_repeated ? 0 : column_);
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
    const std::int64_t step = GoesDown ? operand.row_stride : width;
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
      case Scalar::Negate: return each([](Floats a) { return -a; });
      default: return each([](Floats a) { return magnitude(a); });
    }
  }

  std::int64_t row_;
  std::int64_t column_;
  FirstLanes<float> ragged_;
  Floats values_[Count] = {};
};

/// `Count` rows, from the column `first` on.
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

/// Going down, an operand such as a bias is loaded once for all the rows of a block.
bool should_go_down(const Chain& chain) {
  int shared = 0;
  for (const Link *link = chain.links, *end = link + chain.link_count; link != end; ++link) {
    const BlockOperand& operand = link->operand;
    if (operand.values != nullptr && !operand.is_repeated && operand.row_stride == 0) ++shared;
  }
  return chain.rows >= 8 && shared >= 2;
}

}  // namespace

[[gnu::flatten]] void run_chain(const Chain& chain) {
  constexpr int count = 8;
  const std::int64_t whole =
      should_go_down(chain) ? 0 : chain.columns - chain.columns % (count * width);
  for (std::int64_t row = 0; whole > 0 && row < chain.rows; ++row) {
    for (std::int64_t column = 0; column < whole; column += count * width)
      Block<count, false>(row, column).run(chain);
  }
  if (whole == chain.columns) return;
  std::int64_t row = 0;
  if constexpr (vector_bytes == 64) {
    // More rows than the cache has ways must not fall into one set.
    const bool is_spread = chain.result_row_stride % 256 != 0;
    for (; is_spread && row + 16 <= chain.rows; row += 16) run_down<16>(chain, row, whole);
  }
  for (; row + count <= chain.rows; row += count) run_down<count>(chain, row, whole);
  for (; row + 3 <= chain.rows; row += 3) run_down<3>(chain, row, whole);
  for (; row < chain.rows; ++row) run_down<1>(chain, row, whole);
}

}  // namespace tsrun::cpu::TSRUN_ISA
