#include <doctest/doctest.h>

#include <functional>
#include <random>

#include "core/bindings.h"

using namespace tsrun;

namespace {

const Symbol* const n_symbol = Symbol::of("N", Symbol::Kind::Named);
const Symbol* const p_symbol = Symbol::of("P", Symbol::Kind::Named);
const Symbol* const signed_symbol = Symbol::of("s", Symbol::Kind::Signed);

/// A Dim, and the same in plain arithmetic.
struct Formula {
  Dim size;
  std::function<std::int64_t(const Bindings&)> value;
};

std::int64_t rounded_down(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

Formula random_leaf(std::mt19937& random) {
  const std::array symbols = {n_symbol, p_symbol, signed_symbol};
  const Symbol* symbol = symbols[random() % symbols.size()];
  const int number = static_cast<int>(random() % 13) - 4;
  if (random() % 3 == 0) return {number, [number](const Bindings&) { return number; }};
  return {Dim::of(symbol), [symbol](const Bindings& at) { return at(symbol); }};
}

Formula random_formula(std::mt19937& random, int depth) {
  if (depth == 0) return random_leaf(random);
  const Formula a = random_formula(random, depth - 1);
  const Formula b = random_formula(random, static_cast<int>(random() % depth));
  const auto made = [&](Dim size, std::int64_t (*rule)(std::int64_t, std::int64_t)) {
    return Formula{size, [=](const Bindings& at) { return rule(a.value(at), b.value(at)); }};
  };
  const Dim divisor = max(b.size, 1);
  switch (random() % 7) {
    case 0: return made(a.size + b.size, [](auto x, auto y) { return x + y; });
    case 1: return made(a.size - b.size, [](auto x, auto y) { return x - y; });
    case 2: return made(a.size * b.size, [](auto x, auto y) { return x * y; });
    case 3: return made(min(a.size, b.size), [](auto x, auto y) { return x < y ? x : y; });
    case 4: return made(max(a.size, b.size), [](auto x, auto y) { return x < y ? y : x; });
    case 5:
      return made(a.size / divisor, [](auto x, auto y) { return rounded_down(x, y < 1 ? 1 : y); });
    default:
      return made(a.size % divisor,
                  [](auto x, auto y) { return y < 1 ? 0 : x - rounded_down(x, y) * y; });
  }
}

std::vector<Bindings> some_sizes() {
  std::vector<Bindings> all;
  for (const int n : {0, 1, 2, 7, 40}) {
    for (const auto& [p, s] : {std::pair(0, -5), {1, 0}, {3, -1}, {12, 9}}) {
      all.emplace_back().bind(n_symbol, n);
      all.back().bind(p_symbol, p);
      all.back().bind(signed_symbol, s);
    }
  }
  return all;
}

}  // namespace

TEST_CASE("sizes that are equal by algebra are one expression") {
  const Dim n = Dim::of(n_symbol);
  const Dim p = Dim::of(p_symbol);
  CHECK((n + p) * (n - p) == n * n - p * p);
  CHECK((6 * n * p + 3 * n) / (3 * n) == 2 * p + 1);
  CHECK(((n + 1) / 2 + 1) / 2 == (n + 3) / 4);
  CHECK(min(n + 2, n) == n);
  CHECK(max(n, 0) == n);
  CHECK(cat(ValueType(DType::Float32, {n + p, 2})) == "float32[N + P, 2]");
  CHECK(surely(!equals(n + 2, n + 3)));
  CHECK(surely(min(n, 4096) <= n));
  CHECK(!surely(equals(min(n, 4096), n)));
  CHECK(!surely(Dim::of(signed_symbol) >= 0));
}

TEST_CASE("a product that is too long to multiply out is still exact") {
  Bindings sizes;
  Dim product = 1;
  Dim last;
  for (int i = 0; i < 24; ++i) {
    const Symbol* symbol = Symbol::of(cat("axis", i), Symbol::Kind::Named);
    sizes.bind(symbol, i % 2);
    product *= last = Dim::of(symbol) + 2;
  }
  const std::int64_t want = 2'176'782'336;  // (2 * 3) ^ 12
  CHECK(product.is_intricate());
  CHECK(sizes(product) == want);
  CHECK(sizes(product / last) == want / 3);
  CHECK(sizes((product + 1) % product) == 1);
  CHECK(surely(product > 0));
  CHECK(!surely(product >= want));
}

TEST_CASE("simplifying changes no value, and what surely holds does hold") {
  std::mt19937 random(1);
  const std::vector<Bindings> sizes = some_sizes();
  int proofs = 0;
  for (int round = 0; round < 3000; ++round) {
    const Formula a = random_formula(random, 1 + round % 3);
    const Formula b = random_formula(random, round % 3);
    const bool is_proved = surely(a.size >= b.size);
    const bool differs = surely(!equals(a.size, b.size));
    const Dim is_less = indicator(a.size < b.size);
    proofs += is_proved ? 1 : 0;
    const auto holds = [&](const Bindings& at) {
      const std::int64_t x = a.value(at);
      const std::int64_t y = b.value(at);
      return at(a.size) == x && at(is_less) == (x < y ? 1 : 0) && (!is_proved || x >= y) &&
             (!differs || x != y);
    };
    CHECK_MESSAGE(std::ranges::all_of(sizes, holds), cat(a.size, " and ", b.size));
  }
  CHECK(proofs > 300);
}
