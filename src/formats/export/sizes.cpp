#include "formats/export/sizes.h"

namespace tsrun::exporting {

void Sizes::bind(std::span<const Symbol* const> symbols, Ref x, const Dims& shape) {
  for (std::int64_t axis = std::ssize(shape); axis-- > 0;) {
    if (std::ranges::count(symbols, shape[axis].symbol()) > 0)
      bind(shape[axis].symbol(), target_.size_of(x, axis));
  }
}

Ref Sizes::vector(const Dims& sizes) {
  if (sizes.is_fixed()) return target_.integers(sizes.fixed());
  std::vector<Ref> pieces;
  for (auto first = sizes.begin(); first != sizes.end();) {
    const auto open = std::find_if_not(first, sizes.end(), std::mem_fn(&Dim::is_fixed));
    pieces.push_back(open == first ? element(*first) : vector(Dims(first, open)));
    first = open == first ? first + 1 : open;
  }
  return pieces.size() == 1 ? pieces[0] : target_.concat(pieces, 0);
}

Ref Sizes::scalar(Dim size) { return target_.reshape(element(size), target_.integers({})); }

Ref Sizes::element(Dim size) {
  std::optional<Ref> sum;
  const auto take = [&](std::optional<Ref>& total, Scalar function, Ref next) {
    total = total ? target_.map(function, {*total, next}) : next;
  };
  for (const Dim::Term& term : size.terms()) {
    std::optional<Ref> product;
    for (const Dim::Factor* factor : term.factors)
      take(product, Scalar::Multiply, element(*factor));
    if (term.coefficient != 1) take(product, Scalar::Multiply, element(term.coefficient));
    take(sum, Scalar::Add, *product);
  }
  if (!sum || size.constant() != 0) take(sum, Scalar::Add, target_.integers({size.constant()}));
  return *sum;
}

Ref Sizes::element(const Dim::Factor& factor) {
  using Kind = Dim::Factor::Kind;
  if (factor.kind == Kind::Symbol) return symbols_.at(factor.symbol);
  const Ref a = element(factor.a);
  const Ref b = element(factor.b);
  const auto is = [&](Ref x, Dim number) {
    return target_.map(Scalar::Equal, {x, element(number)});
  };
  switch (factor.kind) {
    case Kind::Min: return target_.map(Scalar::Minimum, {a, b});
    case Kind::Max: return target_.map(Scalar::Maximum, {a, b});
    case Kind::Product: return target_.map(Scalar::Multiply, {a, b});
    case Kind::Broadcast: return target_.select(is(a, 1), b, a);
    case Kind::Quotient: {
      const bool is_natural = surely(factor.a >= 0) && surely(factor.b >= 0);
      // Sizes are divided by 0 only where a tensor is empty, and that must not stop the run.
      const Ref divisor =
          surely(!equals(factor.b, 0)) ? b : target_.select(is(b, 0), element(1), b);
      return is_natural ? target_.divide_naturals(a, divisor)
                        : target_.map(Scalar::FloorDivide, {a, divisor});
    }
    case Kind::Symbol:
    case Kind::BitCeil: break;
  }
  throw Unsupported{cat("the format has no op for the size ", Dim::of(&factor)), true};
}

}  // namespace tsrun::exporting
