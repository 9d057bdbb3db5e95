#include <random>

#include "tests/kernels/support.h"

namespace tsrun::cpu::testing {
namespace {

constexpr Reduction all_reductions[] = {Reduction::Sum, Reduction::Product, Reduction::Max,
                                        Reduction::Min, Reduction::ArgMax,  Reduction::ArgMin};

/// Holds every value of every dtype exactly.
using Exact = long double;

/// The states of `count` results of a reduction of `T`.
template <class T>
struct States {
  States(Reduction kind, std::size_t results, DType dtype = dtype_of<T>)
      : reduction(kind),
        loops(*find_reduce_loops(kind, dtype)),
        count(results),
        memory(count * loops.state_bytes) {
    loops.start(memory.data(), count);
  }

  void absorb_rows(const std::vector<T>& tile, std::int64_t first = 0) {
    const FencedMemory fenced(tile.size() * sizeof(T));
    loops.absorb_rows(memory.data(), fenced.holding(tile), count, tile.size() / count, first);
  }

  void absorb_columns(const std::vector<T>& tile, std::int64_t first = 0) {
    loops.absorb_columns(memory.data(), tile.data(), tile.size() / count, count, count, first);
  }

  void merge(const States& later) { loops.merge(memory.data(), later.memory.data(), count); }

  std::vector<Exact> results() const {
    if (gives_position(reduction)) return finish<std::int64_t>();
    return finish<T>();
  }

  template <class Result>
  std::vector<Exact> finish() const {
    std::vector<Result> out(count);
    loops.finish(out.data(), memory.data(), count);
    return {out.begin(), out.end()};
  }

  Reduction reduction;
  const ReduceLoops& loops;
  std::size_t count;
  std::vector<std::byte> memory;
};

template <class T>
Exact expected_result(Reduction reduction, const std::vector<T>& line) {
  using Total = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;
  if (reduction == Reduction::Sum || reduction == Reduction::Product) {
    Total total = reduction == Reduction::Sum ? 0 : 1;
    for (const T x : line) total = reduction == Reduction::Sum ? total + x : total * x;
    return static_cast<T>(total);
  }
  auto best = std::find_if(line.begin(), line.end(), [](T x) { return std::isnan(x); });
  if (best == line.end()) {
    const bool is_max = reduction == Reduction::Max || reduction == Reduction::ArgMax;
    best = is_max ? std::max_element(line.begin(), line.end())
                  : std::min_element(line.begin(), line.end());
  }
  return gives_position(reduction) ? static_cast<Exact>(best - line.begin()) : *best;
}

/// Positions `begin` to `end` of all lines, with a line to a row or to a column.
template <class T>
std::vector<T> tile_of(const std::vector<std::vector<T>>& lines, std::size_t begin, std::size_t end,
                       bool as_rows) {
  std::vector<T> tile(lines.size() * (end - begin));
  for (std::size_t line = 0; line < lines.size(); ++line) {
    for (std::size_t i = 0; i < end - begin; ++i) {
      tile[as_rows ? line * (end - begin) + i : i * lines.size() + line] = lines[line][begin + i];
    }
  }
  return tile;
}

/// Reduces the lines as rows and as columns: whole, in two calls, and in two merged parts.
template <class T>
void check_lines(Reduction reduction, const std::vector<std::vector<T>>& lines) {
  const std::size_t length = lines[0].size();
  INFO("reduction ", reduction, " of length ", length);
  std::vector<Exact> expected(lines.size());
  for (std::size_t i = 0; i < lines.size(); ++i) expected[i] = expected_result(reduction, lines[i]);
  for (const bool as_rows : {true, false}) {
    const auto absorbed = [&](States<T> states, std::size_t begin, std::size_t end) {
      const std::vector<T> tile = tile_of(lines, begin, end, as_rows);
      as_rows ? states.absorb_rows(tile, begin) : states.absorb_columns(tile, begin);
      return states;
    };
    const auto is_right = [&](const States<T>& states) {
      return std::equal(expected.begin(), expected.end(), states.results().begin(),
                        same_value<Exact>);
    };
    const States<T> empty(reduction, lines.size());
    CHECK(is_right(absorbed(empty, 0, length)));
    States<T> front = absorbed(empty, 0, length / 3);
    CHECK(is_right(absorbed(front, length / 3, length)));
    front.merge(absorbed(empty, length / 3, length));
    front.merge(empty);
    CHECK(is_right(front));
  }
}

/// Odd integers, whose products do not wrap to zero, or floats whose sums and products are exact.
template <class T>
std::vector<std::vector<T>> random_lines(std::size_t count, std::size_t length) {
  std::mt19937_64 random(length);
  std::vector<std::vector<T>> lines(count, std::vector<T>(length));
  for (std::vector<T>& line : lines) {
    for (T& x : line) {
      const int exponent = static_cast<int>(random() % 15) - 7;
      x = std::is_integral_v<T> ? static_cast<T>(random() | 1)
                                : static_cast<T>(std::ldexp(random() % 2 == 0 ? 1 : -1, exponent));
    }
  }
  return lines;
}

TEST_CASE("reductions agree with a plain loop, however they are cut") {
  const auto test = []<class T>(T) {
    for (const std::size_t length : {1, 2, 3, 4, 7, 16, 17, 45, 203}) {
      const auto lines = random_lines<T>(19, length);
      for (const Reduction reduction : all_reductions) check_lines(reduction, lines);
    }
  };
  for_integer_types(test);
  for_types<float, double>(test);
}

TEST_CASE("extremes, NaNs and ties are found wherever they stand") {
  for_types<float, double>([]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    for (const std::size_t length : {2, 3, 4, 9, 83}) {
      std::vector<std::vector<T>> lines;
      for (const T special : {Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity()}) {
        lines.emplace_back(length, special);
        for (std::size_t place = 0; place < length; ++place) {
          std::vector<T>& line = lines.emplace_back(length, T{2});
          line[place] = special;
          if (place % 2 == 1) line.back() = special;
        }
      }
      for (const Reduction reduction : all_reductions) check_lines(reduction, lines);
    }
  });
}

TEST_CASE("a long float32 sum stays accurate") {
  on_every_isa([] {
    const std::vector<float> tile(1 << 16, 0.1F);
    States<float> by_rows(Reduction::Sum, 1);
    States<float> by_columns(Reduction::Sum, 1);
    for (int i = 0; i < 1 << 8; ++i) {
      by_rows.absorb_rows(tile);
      by_columns.absorb_columns(tile);
    }
    CHECK(by_rows.results()[0] == 1677721.6F);
    CHECK(by_columns.results()[0] == 1677721.6F);
  });
}

TEST_CASE("a sum has the same bits alone as beside others") {
  for_types<float, double>([]<class T>(T) {
    for (const std::size_t length : {3, 13, 101}) {
      auto lines = random_lines<T>(37, length);
      for (std::vector<T>& line : lines) {
        for (T& x : line) x = std::pow(x, T{7}) / 3;
      }
      States<T> together(Reduction::Sum, lines.size());
      together.absorb_rows(tile_of(lines, 0, length, true));
      std::vector<std::byte> separately;
      for (const std::vector<T>& line : lines) {
        States<T> alone(Reduction::Sum, 1);
        alone.absorb_rows(line);
        separately.insert(separately.end(), alone.memory.begin(), alone.memory.end());
      }
      CHECK(same_bits(together.memory, separately));
    }
  });
}

TEST_CASE("a reduction of nothing gives its identity") {
  on_every_isa([] {
    CHECK(States<float>(Reduction::Sum, 1).results()[0] == 0);
    CHECK(States<float>(Reduction::Product, 1).results()[0] == 1);
    CHECK(States<float>(Reduction::Max, 1).results()[0] == -INFINITY);
    CHECK(States<double>(Reduction::Min, 1).results()[0] == INFINITY);
    CHECK(States<std::int8_t>(Reduction::Max, 1).results()[0] == -128);
    CHECK(States<std::uint8_t>(Reduction::Min, 1).results()[0] == 255);
    CHECK(States<std::uint8_t>(Reduction::Max, 1, DType::Bool).results()[0] == 0);
    CHECK(States<std::uint8_t>(Reduction::Min, 1, DType::Bool).results()[0] == 1);
  });
}

TEST_CASE("bools have extremes but no sum, and storage types have neither") {
  const auto reduced = [](Reduction reduction) {
    States<std::uint8_t> states(reduction, 3, DType::Bool);
    states.absorb_rows({0, 0, 0, 1, 1, 1});
    return states.results();
  };
  on_every_isa([&] {
    CHECK(reduced(Reduction::Max) == std::vector<Exact>{0, 1, 1});
    CHECK(reduced(Reduction::Min) == std::vector<Exact>{0, 0, 1});
    CHECK(reduced(Reduction::ArgMax) == std::vector<Exact>{0, 1, 0});
    CHECK(find_reduce_loops(Reduction::Sum, DType::Bool) == nullptr);
    CHECK(find_reduce_loops(Reduction::Max, DType::Float16) == nullptr);
    CHECK(find_reduce_loops(Reduction::Max, DType::String) == nullptr);
  });
}

}  // namespace
}  // namespace tsrun::cpu::testing
