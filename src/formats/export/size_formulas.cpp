#include "formats/export/size_formulas.h"

#include <cmath>
#include <numeric>

namespace tsrun::exporting {
namespace {

constexpr std::size_t most_factors = 4;
constexpr std::size_t most_axes = 32;
constexpr std::int64_t largest_divisor = 8;
/// Below this, the arithmetic of a fit cannot overflow.
constexpr double largest_product = 1e17;

double largest(const Size& size) {
  double most = 0;
  for (std::size_t i = 0; i < size.trials(); ++i)
    most = std::max(most, std::abs(static_cast<double>(size[i])));
  return most;
}

/// With fewer, some line would pass through them anyway.
bool has_three_values(const Size& size) {
  std::set<std::int64_t> values;
  for (std::size_t i = 0; i < size.trials(); ++i) values.insert(size[i]);
  return values.size() >= 3;
}

}  // namespace

void SizeFormulas::learn(Ref value, const Sizes& shape) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Size& size = shape[axis];
    if (size.is_fixed()) continue;
    if (!known_.contains(size))
      known_[size] = target_.size_of(value, static_cast<std::int64_t>(axis));
    if (std::ranges::count(axes_, size) > 0) continue;
    // The inputs' axes stay, and of the others the latest.
    if (axes_.size() == most_axes) axes_.erase(axes_.begin() + most_axes / 2);
    axes_.push_back(size);
  }
}

void SizeFormulas::learn_quotient(const Size& size, const Size& from, std::int64_t offset,
                                  std::int64_t divisor) {
  if (!size.is_fixed() && !known_.contains(size))
    known_.emplace(size, affine(element(from), 1, offset, divisor));
}

Size SizeFormulas::count(const Sizes& factors) {
  Size all = 1;
  for (const Size& factor : factors) {
    const Size next = all * factor;
    if (all != 1 && !next.is_fixed() && !known_.contains(next))
      known_.emplace(next, target_.map(Scalar::Multiply, {element(all), element(factor)}));
    all = next;
  }
  return all;
}

Ref SizeFormulas::vector(const Sizes& sizes) {
  if (are_fixed(sizes)) return target_.integers(in_trial(sizes));
  std::vector<Ref> elements;
  for (const Size& size : sizes) elements.push_back(element(size));
  return elements.size() == 1 ? elements[0] : target_.concat(elements, 0);
}

Ref SizeFormulas::scalar(const Size& size) {
  return target_.reshape(element(size), target_.integers({}));
}

Ref SizeFormulas::element(const Size& size) {
  if (size.is_fixed()) return target_.integers({size[0]});
  if (const auto found = known_.find(size); found != known_.end()) return found->second;
  const std::optional<Ref> fitted = fit(size);
  if (!fitted) throw NoFormula();
  return known_[size] = *fitted;
}

Ref SizeFormulas::affine(Ref x, std::int64_t factor, std::int64_t offset, std::int64_t divisor) {
  if (factor != 1) x = target_.map(Scalar::Multiply, {x, target_.integer(factor)});
  if (offset != 0) x = target_.map(Scalar::Add, {x, target_.integer(offset)});
  return divisor == 1 ? x : target_.map(Scalar::Divide, {x, target_.integer(divisor)});
}

std::optional<Ref> SizeFormulas::fit(const Size& size) {
  if (!has_three_values(size) || largest(size) > largest_product) return std::nullopt;
  for (std::size_t degree = 1; degree <= most_factors; ++degree) {
    Sizes factors;
    if (const auto found = fit_product(size, factors, 0, degree)) return found;
  }
  for (const auto& [term, value] : known_) {
    if (const auto found = fit_multiple(size, {term})) return found;
  }
  if (const auto found = fit_sum(size)) return found;
  return fit_quotient(size);
}

/// Tries each way to extend `factors` to `degree` of them.
std::optional<Ref> SizeFormulas::fit_product(const Size& size, Sizes& factors, std::size_t first,
                                             std::size_t degree) {
  if (factors.size() == degree) return fit_multiple(size, factors);
  for (std::size_t i = first; i < axes_.size(); ++i) {
    if (largest(product(factors)) * largest(axes_[i]) > largest_product) continue;
    factors.push_back(axes_[i]);
    if (const auto found = fit_product(size, factors, i, degree)) return found;
    factors.pop_back();
  }
  return std::nullopt;
}

/// (c * product + d) / q, with no remainder in any trial.
std::optional<Ref> SizeFormulas::fit_multiple(const Size& size, const Sizes& factors) {
  const Size base = product(factors);
  if (base.is_fixed()) return std::nullopt;
  std::size_t other = 1;
  while (base[other] == base[0]) ++other;
  const std::int64_t rise = size[other] - size[0];
  const std::int64_t run = base[other] - base[0];
  const std::int64_t common = std::gcd(rise, run) * (run < 0 ? -1 : 1);
  const std::int64_t factor = rise / common;
  const std::int64_t divisor = run / common;
  if (largest(factor) * largest(base) + largest(divisor) * largest(size) > 10 * largest_product)
    return std::nullopt;
  const Size offset = size * divisor - base * factor;
  if (!offset.is_fixed()) return std::nullopt;
  Ref x = element(factors[0]);
  for (std::size_t i = 1; i < factors.size(); ++i)
    x = target_.map(Scalar::Multiply, {x, element(factors[i])});
  return affine(x, factor, offset[0], divisor);
}

/// A known size, more or less a multiple of an axis: the length of a concatenation, say.
std::optional<Ref> SizeFormulas::fit_sum(const Size& size) {
  for (const auto& [term, value] : known_) {
    for (const std::int64_t sign : {1, -1}) {
      const Size rest = size - term * sign;
      Sizes factors;
      if (!has_three_values(rest)) continue;
      if (const auto found = fit_product(rest, factors, 0, 1))
        return target_.map(sign > 0 ? Scalar::Add : Scalar::Subtract, {*found, value});
    }
  }
  return std::nullopt;
}

/// (axis + d) / q rounded down, if the trials leave only one d: the length of a strided slice.
std::optional<Ref> SizeFormulas::fit_quotient(const Size& size) {
  for (const Size& axis : axes_) {
    for (std::int64_t divisor = 2; divisor <= largest_divisor; ++divisor) {
      const Size gap = size * divisor - axis;
      Ints gaps;
      for (std::size_t i = 0; i < gap.trials(); ++i) gaps.push_back(gap[i]);
      const auto [least, most] = std::ranges::minmax(gaps);
      if (most - least == divisor - 1) return affine(element(axis), 1, most, divisor);
    }
  }
  return std::nullopt;
}

}  // namespace tsrun::exporting
