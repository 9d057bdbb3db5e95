#include "core/condition.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/text.h"

namespace tsrun {
namespace {

using Relation = Condition::Relation;

/// The values that an expression can take lie between these.
struct Bounds {
  long double low;
  long double high;
};

Bounds operator*(Bounds a, Bounds b) {
  const auto [least, most] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {least, most};
}

Bounds bounds_of(Dim size);

Bounds bounds_of(const Dim::Factor& factor) {
  using Kind = Dim::Factor::Kind;
  if (factor.kind == Kind::Symbol)
    return factor.symbol->kind == Symbol::Kind::Signed ? Bounds{INT64_MIN, INT64_MAX}
                                                       : Bounds{0, most_elements};
  const Bounds a = bounds_of(factor.a);
  const Bounds b = bounds_of(factor.b);
  if (factor.kind == Kind::Min) return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (factor.kind == Kind::Max) return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (factor.kind == Kind::Broadcast) return {std::min(a.low, b.low), std::max(a.high, b.high)};
  if (factor.kind == Kind::BitCeil) return {1, std::max(2 * a.high, 1.0L)};
  if (factor.kind == Kind::Product) return a * b;
  if (factor.b.is_fixed()) return {std::floor(a.low / b.low), std::floor(a.high / b.low)};
  const long double largest = std::max(-a.low, a.high);
  return {a.low >= 0 && b.low >= 0 ? 0 : -largest, largest};
}

Bounds bounds_of(const Dim::Term& term) {
  const auto coefficient = static_cast<long double>(term.coefficient);
  Bounds product{coefficient, coefficient};
  for (const Dim::Factor* factor : term.factors) product = product * bounds_of(*factor);
  return product;
}

Bounds bounds_of(Dim size) {
  const auto constant = static_cast<long double>(size.constant());
  Bounds sum{constant, constant};
  for (const Dim::Term& term : size.terms()) {
    const auto [low, high] = bounds_of(term);
    sum = {sum.low + low, sum.high + high};
  }
  return sum;
}

/// Takes apart the first function among the factors, by what is known of it, `depth` times at most.
bool is_never_negative(Dim size, int depth) {
  using Kind = Dim::Factor::Kind;
  const Bounds bounds = bounds_of(size);
  if (bounds.low >= 0 || bounds.high < 0 || depth == 0) return bounds.low >= 0;
  for (const Dim::Term& term : size.terms()) {
    // Functions sort after symbols.
    const Dim::Factor& factor = *term.factors.back();
    if (factor.kind == Kind::Symbol || factor.kind == Kind::BitCeil || factor.kind == Kind::Product)
      continue;
    const Dim times =
        Dim::of({{term.coefficient, {term.factors.begin(), term.factors.end() - 1}}}, 0);
    const Dim rest = size - Dim::of({term}, 0);
    const bool adds = bounds_of(times).low >= 0;
    const bool subtracts = bounds_of(times).high <= 0;
    if (factor.kind == Kind::Quotient) {
      if (!factor.b.is_fixed() || (!adds && !subtracts)) continue;
      const Dim lost = factor.b - 1;  // By rounding down, at most.
      return is_never_negative(rest * factor.b + times * (adds ? factor.a - lost : factor.a) + lost,
                               depth - 1);
    }
    const bool one_will_do =
        (factor.kind == Kind::Max && adds) || (factor.kind == Kind::Min && subtracts);
    const bool with_first = is_never_negative(rest + times * factor.a, depth - 1);
    return with_first == one_will_do ? with_first
                                     : is_never_negative(rest + times * factor.b, depth - 1);
  }
  return false;
}

bool is_never_negative(Dim size) {
  constexpr int deepest = 5;
  constexpr int heaviest = 64;
  return size.is_fixed() ? size.fixed() >= 0
                         : is_never_negative(size, size.weight() <= heaviest ? deepest : 0);
}

/// As 2*N + 1 is never even.
bool misses_zero(Dim size) {
  std::int64_t step = 0;
  for (const Dim::Term& term : size.terms())
    step = std::gcd(step, std::max(term.coefficient, -INT64_MAX));
  return step == 0 ? size != 0 : size.constant() % step != 0;
}

}  // namespace

Condition operator!(const Condition& condition) {
  if (condition.relation == Relation::IsNotNegative) return condition.value <= -1;
  return {condition.value,
          condition.relation == Relation::IsZero ? Relation::IsNotZero : Relation::IsZero};
}

bool surely(const Condition& condition) {
  const Dim value = condition.value;
  if (condition.relation == Relation::IsNotNegative) return is_never_negative(value);
  if (condition.relation == Relation::IsZero)
    return is_never_negative(value) && is_never_negative(-value);
  return misses_zero(value) || is_never_negative(value - 1) || is_never_negative(-value - 1);
}

Dim indicator(const Condition& condition) {
  if (surely(condition)) return 1;
  if (surely(!condition)) return 0;
  if (condition.relation == Relation::IsNotNegative) return clamp(condition.value, -1, 0) + 1;
  const Dim differs = min(max(condition.value, -condition.value), 1);
  return condition.relation == Relation::IsZero ? 1 - differs : differs;
}

void append(std::string& out, const Condition& condition) {
  constexpr std::array relations = {" == 0", " != 0", " >= 0"};
  out += cat(condition.value, relations[static_cast<std::size_t>(condition.relation)]);
}

}  // namespace tsrun
