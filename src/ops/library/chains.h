#pragma once

#include "ops/op_context.h"

namespace tsrun {

/// Places among the arguments of the op `chain`.
namespace chain_parameter {
inline constexpr std::size_t times = 2;
inline constexpr std::size_t args = 3;
}  // namespace chain_parameter

/// What the function of a chain is given: the states, the number of the trip if a parameter without
/// a default is left for that, and then `more`, which is the op's `args`.
class ChainLayout {
 public:
  ChainLayout(Arity arity, const Datum& more);

  /// With only one, it is all that the chain carries, even if that is a list.
  std::size_t states() const { return states_; }
  std::vector<Datum> arguments(std::vector<Datum> states, std::int64_t trip) const;

 private:
  std::span<const Datum> more_;
  std::size_t states_;
  bool has_trip_;
};

}  // namespace tsrun
