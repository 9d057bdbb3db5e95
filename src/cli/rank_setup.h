#pragma once

#include "cli/console.h"
#include "cli/options.h"
#include "runtime/session.h"

// What `batch` and `train` do differently as one of several ranks. For a lone process, nothing.

namespace tsrun::cli {

/// Whether this is a rank other than the first.
bool follows(const Console& console);

/// Takes this rank's share of the cores, and drops the files that only the first rank writes.
void adapt_to_rank(Options& options, const Console& console);

/// If the model, the checkpoint or a feed comes from standard input, gives that to every rank.
void share_standard_input(const Options& options, std::vector<std::vector<std::string>> more_feeds,
                          const Console& console);

/// Gives the rank a GPU of its own, and its number in what is said of devices.
void take_seat(const Console& console, Context& context, SessionOptions& settings);

}  // namespace tsrun::cli
