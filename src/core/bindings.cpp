#include "core/bindings.h"

#include <algorithm>
#include <stdexcept>

#include "core/text.h"

namespace tsrun {

void Bindings::bind(const Symbol* symbol, std::int64_t value) {
  if (values_.size() <= symbol->number) values_.resize(symbol->number + 1);
  values_[symbol->number] = value;
}

void Bindings::bind(const Symbols& symbols, const Dims& open, const Shape& shape) {
  for (std::size_t axis = 0; axis < open.size(); ++axis) {
    const Symbol* symbol = open[axis].symbol();
    if (symbol != nullptr && std::ranges::count(symbols, symbol) > 0) bind(symbol, shape[axis]);
  }
}

bool Bindings::has_all(std::span<const Symbol* const> symbols) const {
  return std::ranges::all_of(symbols, [&](const Symbol* symbol) { return has(symbol); });
}

std::int64_t Bindings::operator()(const Symbol* symbol) const {
  if (!has(symbol)) throw std::logic_error(cat("the size ", symbol->name, " has no value"));
  return *values_[symbol->number];
}

Shape Bindings::operator()(const Dims& shape) const {
  Shape sizes(shape.size());
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = (*this)(shape[axis]);
  return sizes;
}

bool Bindings::operator()(const Condition& condition) const {
  return surely({(*this)(condition.value), condition.relation});
}

TensorType Bindings::estimate(const ValueType& type) const {
  TensorType usual{type.dtype, {}};
  for (const Dim size : type.shape)
    usual.shape.push_back(std::max<std::int64_t>(estimate(size), 0));
  return usual;
}

// Fixed Dims do the arithmetic, so that it has one meaning.
std::int64_t Bindings::evaluate(Dim size, bool estimates) const {
  Dim sum = size.constant();
  for (const Dim::Term& term : size.terms()) {
    Dim product = term.coefficient;
    for (const Dim::Factor* factor : term.factors) product *= evaluate(*factor, estimates);
    sum += product;
  }
  return sum.constant();
}

std::int64_t Bindings::evaluate(const Dim::Factor& factor, bool estimates) const {
  using Kind = Dim::Factor::Kind;
  constexpr std::int64_t usual_size = 64;
  if (factor.kind == Kind::Symbol)
    return estimates && !has(factor.symbol) ? usual_size : (*this)(factor.symbol);
  const std::int64_t a = evaluate(factor.a, estimates);
  const std::int64_t b = evaluate(factor.b, estimates);
  switch (factor.kind) {
    case Kind::Quotient: return (Dim(a) / b).constant();
    case Kind::Min: return std::min(a, b);
    case Kind::Max: return std::max(a, b);
    case Kind::Broadcast: return a == 1 ? b : a;
    case Kind::Product: return (Dim(a) * b).constant();
    case Kind::Symbol:
    case Kind::BitCeil: break;
  }
  return bit_ceil(a).constant();
}

}  // namespace tsrun
