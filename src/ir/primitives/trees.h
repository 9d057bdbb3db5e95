#pragma once

#include "ir/rules.h"
#include "ir/scalar_info.h"

namespace tsrun::prim {

/// For each row of a matrix of features, the Sum, Max or Min of the leaves that it reaches in some
/// decision trees. The other inputs are constants that hold what kernels/forest.h describes.
struct Trees {
  static constexpr std::string_view name = "trees";
  enum Input : std::uint8_t { Features, Splits, Roots, Leaves };

  Reduction reduction;
  std::int64_t targets;

  ValueType infer(InputTypes in) const { return {in[0]->dtype, {in[0]->shape[0], targets}}; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward&) const { return {}; }
  Vmapped vmap(const Vmap& at) const {
    std::vector<Value> inputs = at.values();
    inputs[Features] = reshape(inputs[Features], {at.rows * at.type.shape[0], inputs[0].size(-1)});
    return at.result(emit(at.builder, *this, inputs));
  }
  Cost cost(const Sized& at) const {
    constexpr double usual_depth = 8;
    const double tests = at(at.type.shape[0]) * at(at.inputs[Roots]->shape[0]) * usual_depth;
    return {.flops = tests, .additions = 2 * tests, .launches = 1};
  }
  std::string print() const { return cat(name_of(reduction)); }
  bool operator==(const Trees&) const = default;
};

}  // namespace tsrun::prim
