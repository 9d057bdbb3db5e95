#pragma once

#include "ir/program.h"

// Turns the program for one row into one for many. Each value that depends on the row gets a new
// first axis, which no primitive of the original can see, so rows cannot affect one another.

namespace tsrun {

/// The step, the feeds from `first_feed` on, and all outputs get a first axis of size `rows`.
/// Nothing is assigned. The result fails if any row would, though not with that row's message.
///
/// Empty if the rows would take different ways through the program, or have different sizes in it,
/// or if it prints or writes.
std::optional<Program> vmap(const Program& program, std::size_t first_feed, Dim rows);

/// The bytes of the values that depend on the step or those feeds: each different size once.
Dims row_value_bytes(const Program& program, std::size_t first_feed);

}  // namespace tsrun
