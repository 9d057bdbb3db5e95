#pragma once

#include "ir/program.h"

// Turns the program for one row into one for many. Each value that depends on the row gets a new
// first axis, which no primitive of the original can see, so rows cannot affect one another.

namespace tsrun::batch {

/// The step, the feeds from `first_feed` on, and all outputs get a first axis of size `rows`.
/// Nothing is assigned. The result fails if any row would, though not with that row's message.
///
/// Empty if the rows would take different ways through the program, or if it prints or writes.
std::optional<Program> stack_rows(const Program& program, std::size_t first_feed,
                                  std::int64_t rows);

/// The bytes of the largest value that depends on the step or those feeds; 0 if none does.
std::size_t largest_row_value(const Program& program, std::size_t first_feed);

}  // namespace tsrun::batch
