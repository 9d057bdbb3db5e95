#pragma once

#include <doctest/doctest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include "kernels/cpu/isa.h"
#include "kernels/cpu/loops.h"

namespace tsrun::cpu::testing {

/// Runs `test` in each instruction set that this processor has.
template <class Test>
void on_every_isa(const Test& test) {
  struct Restore {
    std::string_view name = current_isa();
    ~Restore() { use_isa(name); }
  } const restore;
  for (const std::string_view name : available_isas()) {
    INFO("instruction set ", std::string(name));
    REQUIRE(use_isa(name));
    test();
  }
}

/// The same for those that multiply 8-bit integers.
template <class Test>
void on_every_dot_isa(const Test& test) {
  struct Restore {
    std::string_view name = current_dot_isa();
    ~Restore() { use_dot_isa(name); }
  } const restore;
  for (const std::string_view name : available_dot_isas()) {
    INFO("instruction set ", std::string(name));
    REQUIRE(use_dot_isa(name));
    test();
  }
}

/// Calls `test` with a zero of each of the types, in every instruction set.
template <class... Types, class Test>
void for_types(const Test& test) {
  const auto one = [&]<class T>(T zero) {
    INFO("dtype ", std::string(name_of(dtype_of<T>)));
    test(zero);
  };
  on_every_isa([&] { (one(Types{}), ...); });
}

template <class Test>
void for_integer_types(const Test& test) {
  for_types<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t,
            std::uint32_t, std::uint64_t>(test);
}

template <class T>
bool same_bits(const std::vector<T>& a, const std::vector<T>& b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(T)) == 0;
}

/// Tells the two zeros apart, and takes all NaNs as one.
template <class T>
bool same_value(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
    if (std::signbit(a) != std::signbit(b)) return false;
  }
  return a == b;
}

/// The results of `loop`, which must not fault.
template <class Result, class T>
std::vector<Result> mapped(MapLoop loop, const std::vector<T>& a, const std::vector<T>& b = {}) {
  REQUIRE(static_cast<bool>(loop));
  std::vector<Result> results(a.size());
  REQUIRE(loop(results.data(), a.data(), b.data(), nullptr, a.size()) == Fault::None);
  return results;
}

template <class T, class Result = T>
std::vector<Result> mapped(Scalar function, const std::vector<T>& a, const std::vector<T>& b = {}) {
  return mapped<Result>(find_map_loop(function, dtype_of<T>, dtype_of<Result>), a, b);
}

/// The operands of a binary function.
template <class T>
struct Pairs {
  std::vector<T> a;
  std::vector<T> b;

  void add(T first, T second) {
    a.push_back(first);
    b.push_back(second);
  }
};

template <class T>
Pairs<T> all_pairs(const std::vector<T>& firsts, const std::vector<T>& seconds) {
  Pairs<T> pairs;
  for (const T first : firsts) {
    for (const T second : seconds) pairs.add(first, second);
  }
  return pairs;
}

/// Small numbers, limits, and numbers near the limits of other types.
template <class T>
std::vector<T> edge_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {0, Limits::lowest(), Limits::max()};
  const auto add_both_signs = [&](auto x) {
    values.insert(values.end(), {static_cast<T>(x), static_cast<T>(-x)});
  };
  for (const long long x : {1LL, 2LL, 3LL, 7LL, 33LL, 127LL, 256LL, 65537LL, 1LL << 31, 1LL << 32})
    add_both_signs(x);
  if constexpr (std::is_floating_point_v<T>) {
    for (const double x : {0.0, 0.3, 0.5, 1.5, 2.5, 255.9, 0x1p23 - 0.5, 0x1p63, 1e19, 0x1p64})
      add_both_signs(x);
    for (const T x : {Limits::denorm_min(), Limits::infinity(), Limits::quiet_NaN()})
      add_both_signs(x);
  }
  return values;
}

/// Memory that ends at a page which crashes the test when touched.
class FencedMemory {
 public:
  explicit FencedMemory(std::size_t bytes)
      : page_(getpagesize()), bytes_((bytes / page_ + 1) * page_) {
    start_ = static_cast<char*>(
        mmap(nullptr, bytes_ + page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    REQUIRE(mprotect(start_, bytes_, PROT_READ | PROT_WRITE) == 0);
  }
  ~FencedMemory() { munmap(start_, bytes_ + page_); }
  FencedMemory(const FencedMemory&) = delete;
  FencedMemory& operator=(const FencedMemory&) = delete;

  template <class T>
  T* last(std::size_t count) const {
    return reinterpret_cast<T*>(start_ + bytes_) - count;
  }

  /// A copy of `values` that ends at the fence.
  template <class T>
  T* holding(const std::vector<T>& values) const {
    return std::copy_backward(values.begin(), values.end(), last<T>(0));
  }

 private:
  std::size_t page_;
  std::size_t bytes_;
  char* start_;
};

}  // namespace tsrun::cpu::testing
