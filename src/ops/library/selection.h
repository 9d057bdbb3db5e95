#pragma once

#include "ops/call.h"

namespace tsrun {

/// The int64 coordinates [count, rank] of the true elements of `mask`, in row-major order.
Value true_coordinates(Value mask);

/// An argument that is one integer, and not negative.
inline std::int64_t read_size(Call& call, std::string_view name) {
  const std::int64_t size = call.integer(name);
  if (size < 0) throw call.error(name, "must not be negative, but is ", size);
  return size;
}

}  // namespace tsrun
