#pragma once

#include "ir/rules.h"

namespace tsrun {
struct Program;
}  // namespace tsrun

namespace tsrun::prim {

/// Runs `body` again and again. Its own value is the int64 number of trips.
///
/// The inputs are `carried` values to start from, `sliced` tensors of which a trip sees one row,
/// and then values that every trip sees whole. The body's outputs are the next carried values; then
/// rows to stack; then the carried values that it was given; and if it `stops`, a last bool that
/// says whether to go on.
struct Loop {
  static constexpr std::string_view name = "loop";

  std::shared_ptr<const Program> body;
  std::size_t carried = 0;
  std::size_t sliced = 0;
  Dim trips;  ///< Unless it stops.
  bool stops = false;
  bool reverse = false;  ///< The iteration counts down to 0.
  /// The sizes of carried values that change: in the body those of the trip, and then the last.
  Symbols binds;

  /// The type of a carried value within the body.
  const ValueType& carried_type(std::size_t index) const;

  /// The gradients of the inputs that are `wanted`, given those of the body's outputs. Like vmap(),
  /// this transforms the body, and so is defined with that transform.
  std::vector<std::optional<Value>> gradients(Value loop,
                                              const std::vector<std::optional<Value>>& given,
                                              const std::vector<bool>& wanted) const;

  ValueType infer(InputTypes) const { return {DType::Int64, {}}; }
  Dims sizes() const;
  Gradient gradient(const Backward&) const {
    return {};  // See gradients().
  }
  Vmapped vmap(const Vmap& at) const;
  Cost cost(const Sized& at) const;
  std::string print() const;
  bool operator==(const Loop&) const = default;
};

}  // namespace tsrun::prim
