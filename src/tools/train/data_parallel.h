#pragma once

#include <set>

#include "runtime/session.h"
#include "tools/ranks/ranks.h"

// Turns the program for a whole batch into one rank's part of it. The rows are followed through the
// primitives, and wherever they are summed, as in the gradient of a weight, an all-reduce is put
// in. Nothing here knows of losses or optimizers, so the ranks compute what one process would,
// whatever the model.

namespace tsrun {

/// Hears of an op that mixes the rows in some other way, so that each rank must compute all of it.
using MixingListener = std::function<void(const Origin&)>;

/// Makes a session with these options run this rank's part of each program. Every rank is fed the
/// whole batch in the `columns`, and ends with all the outputs and variables. With fewer rows than
/// ranks, each simply runs the whole program.
void share_rows(SessionOptions& options, std::set<Port> columns, Ranks& ranks,
                MixingListener on_mixing);

}  // namespace tsrun
