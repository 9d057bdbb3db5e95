#pragma once

#include <set>

#include "frontend/lowering.h"
#include "tools/ranks/ranks.h"

// Turns the program for a whole batch into one rank's part of it. The rows are followed through the
// primitives, and wherever they are summed, as in the gradient of a weight, an all-reduce is put
// in. Nothing here knows of losses or optimizers, so the ranks compute what one process would,
// whatever the model.

namespace tsrun {

/// The feeds that have a batch's rows along their first axis.
struct BatchFeeds {
  std::set<std::size_t> indices;
  std::int64_t rows = 0;
};

/// Those for the `columns`, which come last if there are any.
BatchFeeds find_batch(const std::vector<FeedType>& feeds, const std::set<Port>& columns);

/// Hears of an op that mixes the rows in some other way, so that each rank must compute all of it.
using MixingListener = std::function<void(const Origin&)>;

/// Every rank is fed the whole batch, and ends with all the outputs and variables. With fewer rows
/// than ranks, each simply runs the whole program.
Program share_rows(const Program& program, const BatchFeeds& batch, Ranks& ranks,
                   const MixingListener& on_mixing);

}  // namespace tsrun
