#include <limits>

#include "kernels/cpu/simd/elements.h"
#include "kernels/cpu/simd/kernel_set.h"
#include "kernels/cpu/simd/vector.h"

// A rule describes a reduction: its Element, State and `identity`, how to `combine` a state with
// one more value, and for floats the `total` of a row of at least `vector_row` elements. The
// compiler vectorises integer rows by itself, since their order is free.

namespace tsrun::cpu::TSRUN_ISA {
namespace {

Doubles load_doubles(const float* from) { return widen(load<vector_bytes / 2>(from)); }
Doubles load_doubles(const double* from) { return load(from); }

/// Sum or Product.
template <class T, bool IsSum>
struct Arithmetic {
  using Element = T;
  using State = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  static constexpr State identity = IsSum ? 0 : 1;
  static constexpr std::size_t vector_row = 2 * lanes<double>;

  static State combine(State a, State b) { return IsSum ? add(a, b) : multiply(a, b); }

  static State total(const T* row, std::size_t count) {
    constexpr std::size_t step = lanes<double>;
    const auto merge = [](auto a, auto b) { return IsSum ? a + b : a * b; };
    Doubles parts[4] = {splat(identity), splat(identity), splat(identity), splat(identity)};
    std::size_t i = 0;
    for (; i + 4 * step <= count; i += 4 * step) {
      for (int p = 0; p < 4; ++p) parts[p] = merge(parts[p], load_doubles(row + i + p * step));
    }
    Doubles all = merge(merge(parts[0], parts[1]), merge(parts[2], parts[3]));
    for (; i + step <= count; i += step) all = merge(all, load_doubles(row + i));
    State result = across_lanes(all, merge);
    for (; i < count; ++i) result = combine(result, row[i]);
    return result;
  }
};

/// Max or Min. `Operand` may be bool.
template <class Operand, bool IsMax>
struct Extreme {
  using Element = Stored<Operand>;
  using State = Element;
  using Limits = std::numeric_limits<Operand>;
  static constexpr State highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr State lowest = Limits::has_infinity ? -highest : Limits::lowest();
  static constexpr State identity = IsMax ? lowest : highest;
  static constexpr std::size_t vector_row = lanes<Element>;

  static State combine(State a, State b) { return IsMax ? maximum(a, b) : minimum(a, b); }

  /// Whether `later` takes the place of `best` in ArgMax or ArgMin.
  static bool beats(Element later, Element best) {
    return !(IsMax ? later <= best : later >= best) && !is_nan(best);
  }

  static Ints beats_in_lanes(Floats later, Floats best) {
    return ~(IsMax ? later <= best : later >= best) & ~is_nan_lane(best);
  }

  /// NaNs are tracked on the side, to keep the chain of dependent instructions short.
  static State total(const Element* row, std::size_t count) {
    using V = Vector<Element>;
    constexpr std::size_t step = lanes<Element>;
    const auto better = [](auto a, auto b) { return IsMax ? (a > b ? a : b) : (a < b ? a : b); };
    const V last = load(row + count - step);  // It may overlap the others, which does no harm.
    V parts[4] = {last, last, last, last};
    auto nans = is_nan_lane(last);
    const auto absorb = [&](V& part, V x) {
      part = better(part, x);
      nans |= is_nan_lane(x);
    };
    std::size_t i = 0;
    for (; i + 4 * step <= count; i += 4 * step) {
      for (int p = 0; p < 4; ++p) absorb(parts[p], load(row + i + p * step));
    }
    V all = better(better(parts[0], parts[1]), better(parts[2], parts[3]));
    for (; i + step < count; i += step) absorb(all, load(row + i));
    return any(nans) ? not_a_number : across_lanes(all, better);
  }
};

template <class Rule>
typename Rule::State absorb_in_order(typename Rule::State state, const typename Rule::Element* from,
                                     std::size_t count, std::size_t stride = 1) {
  for (std::size_t i = 0; i < count; ++i) state = Rule::combine(state, from[i * stride]);
  return state;
}

template <class Rule>
typename Rule::State absorb_row(typename Rule::State state, const typename Rule::Element* row,
                                std::size_t count) {
  if constexpr (std::is_floating_point_v<typename Rule::Element>) {
    if (count >= Rule::vector_row) return Rule::combine(state, Rule::total(row, count));
  }
  return absorb_in_order<Rule>(state, row, count);
}

/// The loops of a reduction whose result is a value.
template <class Rule>
struct Fold {
  using T = typename Rule::Element;
  using State = typename Rule::State;

  static void start(void* states, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) static_cast<State*>(states)[i] = Rule::identity;
  }

  /// With the length known, the compiler vectorises across rows.
  template <std::size_t Columns>
  static void absorb_short_rows(State* __restrict states, const T* tile, std::size_t rows) {
    for (std::size_t r = 0; r < rows; ++r) {
      states[r] = absorb_in_order<Rule>(states[r], tile + r * Columns, Columns);
    }
  }

  static void absorb_rows(void* raw_states, const void* raw_tile, std::size_t rows,
                          std::size_t columns, std::int64_t) {
    auto* states = static_cast<State*>(raw_states);
    const auto* tile = static_cast<const T*>(raw_tile);
    if constexpr (std::is_same_v<T, float>) {
      if (columns == 2) return absorb_short_rows<2>(states, tile, rows);
      if (columns == 3) return absorb_short_rows<3>(states, tile, rows);
      if (columns == 4) return absorb_short_rows<4>(states, tile, rows);
    }
    for (std::size_t r = 0; r < rows; ++r) {
      states[r] = absorb_row<Rule>(states[r], tile + r * columns, columns);
    }
  }

  template <std::size_t Rows, class Value>
  static void absorb_band(State* __restrict states, const Value* band, std::size_t columns,
                          std::size_t row_stride) {
    for (std::size_t c = 0; c < columns; ++c) {
      State state = states[c];
      for (std::size_t r = 0; r < Rows; ++r) state = Rule::combine(state, band[r * row_stride + c]);
      states[c] = state;
    }
  }

  static void absorb_columns(void* raw_states, const void* raw_tile, std::size_t rows,
                             std::size_t columns, std::size_t row_stride, std::int64_t) {
    auto* states = static_cast<State*>(raw_states);
    const auto* tile = static_cast<const T*>(raw_tile);
    std::size_t r = 0;
    if constexpr (std::is_floating_point_v<T>) {
      // Several rows at a time save most of the loads and stores of states.
      for (; r + 4 <= rows; r += 4)
        absorb_band<4>(states, tile + r * row_stride, columns, row_stride);
    }
    for (; r < rows; ++r) absorb_band<1>(states, tile + r * row_stride, columns, 0);
  }

  static void merge(void* states, const void* later, std::size_t count) {
    absorb_band<1>(static_cast<State*>(states), static_cast<const State*>(later), count, 0);
  }

  static void finish(void* __restrict out, const void* states, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      static_cast<T*>(out)[i] = static_cast<T>(static_cast<const State*>(states)[i]);
    }
  }
};

/// The position of the first element that equals `wanted` or is NaN. There must be one.
template <class T>
std::size_t position_of(T wanted, const T* row, std::size_t count) {
  std::size_t i = 0;
  if constexpr (std::is_floating_point_v<T>) {
    for (; i + lanes<T> <= count; i += lanes<T>) {
      const Vector<T> x = load(row + i);
      if (any((x == wanted) | is_nan_lane(x))) break;
    }
  }
  while (row[i] != wanted && !is_nan(row[i])) ++i;
  return i;
}

/// The loops of ArgMax or ArgMin, given the rule of Max or Min.
template <class Rule>
struct Search {
  using T = typename Rule::Element;

  struct State {
    T best;
    std::int64_t position;  ///< Negative until there is an element.

    bool yields_to(T later) const { return Rule::beats(later, best) || position < 0; }
  };

  static void start(void* states, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) static_cast<State*>(states)[i] = {Rule::identity, -1};
  }

  /// Without branches, which in a short row would be guessed wrong half the time.
  static State best_of_short_row(const T* row, std::size_t count) {
    T best = row[0];
    std::int64_t position = 0;
    for (std::size_t i = 1; i < count; ++i) {
      position += (i - position) * Rule::beats(row[i], best);
      best = Rule::combine(best, row[i]);
    }
    return {best, position};
  }

  /// A long row's extreme is quick to find, and few rows need a second pass to locate it.
  static void absorb_rows(void* states, const void* tile, std::size_t rows, std::size_t columns,
                          std::int64_t first) {
    if (columns == 0) return;
    for (std::size_t r = 0; r < rows; ++r) {
      State& state = static_cast<State*>(states)[r];
      const T* row = static_cast<const T*>(tile) + r * columns;
      if (columns <= 16) {
        const State found = best_of_short_row(row, columns);
        if (state.yields_to(found.best)) state = {found.best, first + found.position};
      } else if (const T best = absorb_row<Rule>(Rule::identity, row, columns);
                 state.yields_to(best)) {
        state = {best, first + static_cast<std::int64_t>(position_of(best, row, columns))};
      }
    }
  }

  /// Searches a vector of columns without branches, before it turns to their states.
  static void absorb_lanes(State* states, const float* tile, std::size_t rows,
                           std::size_t row_stride, int count, std::int64_t first) {
    const FirstLanes<float> used(count);
    Floats best = used.load(tile);
    Ints position{};
    for (std::size_t r = 1; r < rows; ++r) {
      const Floats x = used.load(tile + r * row_stride);
      const Ints wins = Rule::beats_in_lanes(x, best);
      best = wins ? x : best;
      position = wins ? splat(static_cast<std::int32_t>(r)) : position;
    }
    for (int i = 0; i < count; ++i) {
      if (states[i].position < 0 || Rule::beats(best[i], states[i].best))
        states[i] = {best[i], first + position[i]};
    }
  }

  static void absorb_columns(void* raw_states, const void* raw_tile, std::size_t rows,
                             std::size_t columns, std::size_t row_stride, std::int64_t first) {
    auto* states = static_cast<State*>(raw_states);
    const auto* tile = static_cast<const T*>(raw_tile);
    if constexpr (std::is_same_v<T, float>) {
      for (std::size_t c = 0; c < columns && rows > 0; c += lanes<T>)
        absorb_lanes(states + c, tile + c, rows, row_stride,
                     minimum<std::size_t>(columns - c, lanes<T>), first);
    } else {
      for (std::size_t r = 0; r < rows; ++r) {
        for (std::size_t c = 0; c < columns; ++c) {
          const T x = tile[r * row_stride + c];
          if (states[c].yields_to(x)) states[c] = {x, first + static_cast<std::int64_t>(r)};
        }
      }
    }
  }

  static void merge(void* states, const void* later, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      State& state = static_cast<State*>(states)[i];
      const State& other = static_cast<const State*>(later)[i];
      if (state.yields_to(other.best)) state = other;
    }
  }

  static void finish(void* out, const void* states, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::int64_t position = static_cast<const State*>(states)[i].position;
      static_cast<std::int64_t*>(out)[i] = maximum<std::int64_t>(position, 0);
    }
  }
};

template <class Loops>
constexpr ReduceLoops table = {sizeof(typename Loops::State), Loops::start, Loops::absorb_rows,
                               Loops::absorb_columns,         Loops::merge, Loops::finish};

template <class T>
const ReduceLoops* reduce_loops(Reduction reduction) {
  if constexpr (!std::is_same_v<T, bool>) {
    if (reduction == Reduction::Sum) return &table<Fold<Arithmetic<Signless<T>, true>>>;
    if (reduction == Reduction::Product) return &table<Fold<Arithmetic<Signless<T>, false>>>;
  }
  switch (reduction) {
    case Reduction::Max: return &table<Fold<Extreme<T, true>>>;
    case Reduction::Min: return &table<Fold<Extreme<T, false>>>;
    case Reduction::ArgMax: return &table<Search<Extreme<Stored<T>, true>>>;
    case Reduction::ArgMin: return &table<Search<Extreme<Stored<T>, false>>>;
    default: return nullptr;
  }
}

}  // namespace

const ReduceLoops* find_reduce_loops(Reduction reduction, DType operand) {
  return with_element_type(operand, [reduction]<class T>(T) -> const ReduceLoops* {
    if constexpr (std::is_arithmetic_v<T>) return reduce_loops<T>(reduction);
    return nullptr;
  });
}

}  // namespace tsrun::cpu::TSRUN_ISA
