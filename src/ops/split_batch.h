#pragma once

#include "core/error.h"

namespace tsrun {

/// For a model that takes statistics over its batch, when each row runs alone.
inline Error row_normalised_by_itself() {
  return Error(
             "this takes the statistics of a batch, but each row runs alone here, so it "
             "would normalise a row by itself")
      .as(Error::Kind::Unusable)
      .hint(
          "use stored statistics, as batch_norm(..., training=training) does outside "
          "`tsrun train`; export another program's model in its mode for inference")
      .hint(
          "`tsrun run` takes all rows as one batch, and a test's `assert` can combine its metrics");
}

}  // namespace tsrun
