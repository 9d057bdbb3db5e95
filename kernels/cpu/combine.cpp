#include "kernels/cpu/combine.h"

#include <stdexcept>
#include <type_traits>

namespace tsrun::cpu {
namespace {

template <Reduction kind, class T>
T combine(T a, T b) {
  // Integers wrap, which only unsigned arithmetic may.
  using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  if constexpr (kind == Reduction::Sum) {
    return static_cast<T>(static_cast<Wide>(a) + static_cast<Wide>(b));
  } else if constexpr (kind == Reduction::Product) {
    return static_cast<T>(static_cast<Wide>(a) * static_cast<Wide>(b));
  } else {
    const bool stays = kind == Reduction::Max ? a > b : a < b;
    return stays || a != a ? a : b;  // NOLINT(misc-redundant-expression): true of NaN
  }
}

template <Reduction kind, class T>
void into(void* __restrict totals, const void* values, std::int64_t count) {
  auto* to = static_cast<T*>(totals);
  const auto* from = static_cast<const T*>(values);
  for (std::int64_t i = 0; i < count; ++i) to[i] = combine<kind>(to[i], from[i]);
}

template <Reduction kind, class T>
void running(void* __restrict out, const void* values, std::int64_t count) {
  auto* to = static_cast<T*>(out);
  const auto* from = static_cast<const T*>(values);
  T total = to[0] = from[0];
  for (std::int64_t i = 1; i < count; ++i) to[i] = total = combine<kind>(total, from[i]);
}

template <Reduction kind>
CombineLoops loops_for(DType dtype) {
  return with_element_type(dtype, []<class T>(T) -> CombineLoops {
    using Element = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    if constexpr (std::is_arithmetic_v<T>) return {into<kind, Element>, running<kind, Element>};
    throw std::logic_error("no loop combines this dtype");
  });
}

}  // namespace

CombineLoops find_combine_loops(Reduction reduction, DType dtype) {
  switch (reduction) {
    case Reduction::Sum: return loops_for<Reduction::Sum>(dtype);
    case Reduction::Product: return loops_for<Reduction::Product>(dtype);
    case Reduction::Max: return loops_for<Reduction::Max>(dtype);
    default: return loops_for<Reduction::Min>(dtype);
  }
}

}  // namespace tsrun::cpu
