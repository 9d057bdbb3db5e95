#pragma once

#include <optional>

#include "ir/builder.h"

namespace tsrun {

/// One item of a NumPy subscript such as x[0, 1:-1:2, ..., None, rows].
struct Subscript {
  enum class Kind : std::uint8_t { Position, Range, NewAxis, Ellipsis, Indices };

  Kind kind = Kind::Range;
  std::optional<Dim> start;  ///< Also the position.
  std::optional<Dim> stop;
  std::int64_t step = 1;
  Value indices;
  Span span;
};

/// x[items], by NumPy's rules.
Value subscript(Value x, std::vector<Subscript> items);

/// The row-major positions of those coordinates in a box of `sizes`. Each is checked on its own
/// axis.
Value flat_positions(const std::vector<Value>& coordinates, const Dims& sizes);

/// Picks from the `indices.size()` axes of `table` that start at `axis`, with one tensor of
/// positions for each. Those broadcast together, and their shape replaces the axes.
Value gather_axes(Value table, const std::vector<Value>& indices, std::int64_t axis,
                  std::int64_t batch_axes = 0);

}  // namespace tsrun
