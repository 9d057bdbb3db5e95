#pragma once

#include <bit>
#include <cmath>
#include <optional>

#include "backends/cpu/bound_kernel.h"

namespace tsrun::cpu {

/// A float32 sum whose terms are scaled down by a power of two, as a mean's are. Here it is added
/// up in double, so the factor can wait until the end and cost nothing.
struct ScaledSum {
  int terms;  ///< Their place in the region, before they are scaled.
  double factor;

  /// For a reduction of the region's term `operand`.
  static std::optional<ScaledSum> match(const Region& region, Reduction reduction, int operand) {
    const Term& product = region.terms[operand];
    if (reduction != Reduction::Sum || product.kind != Term::Kind::Apply ||
        (product.function != Scalar::Multiply && product.function != Scalar::Divide) ||
        product.dtype != DType::Float32)
      return std::nullopt;
    const Term& literal = region.terms[product.arguments[1]];
    const auto number = std::bit_cast<float>(static_cast<std::uint32_t>(literal.bits));
    const float factor = product.function == Scalar::Divide ? 1 / number : number;
    int exponent = 0;
    if (literal.kind != Term::Kind::Literal || std::frexp(factor, &exponent) != 0.5F ||
        exponent > 0)
      return std::nullopt;
    return ScaledSum{product.arguments[0], factor};
  }

  /// Takes the states of ReduceLoops.
  void scale(std::byte* states, std::int64_t count) const {
    for (double& total : std::span(reinterpret_cast<double*>(states), count)) total *= factor;
  }
};

}  // namespace tsrun::cpu
