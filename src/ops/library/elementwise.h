#pragma once

#include "ops/call.h"
#include "ops/registry.h"

// Shorthand for ops whose arguments are one or two tensors of one dtype.

namespace tsrun {

/// An op's name, then its aliases.
using Names = std::vector<std::string_view>;

Op unary(Names names, std::string_view doc, DTypeSet accepts, Scalar function);
Op binary(Names names, std::string_view doc, DTypeSet accepts, Scalar function);

/// These compute a 16-bit float formula in float32, and round once at its end.
Op unary(Names names, std::string_view doc, DTypeSet accepts, Value (*formula)(Value x),
         std::string_view parameter = "x");
Op binary(Names names, std::string_view doc, DTypeSet accepts, Value (*formula)(Value x, Value y));

/// `result`, computed from widen(x), back in the dtype of `x`.
inline Value narrow_like(Value result, Value x) {
  return is_half(x.dtype()) && is_float(result.dtype()) ? cast(result, x.dtype()) : result;
}

}  // namespace tsrun
