#pragma once

#include "batch/runner.h"
#include "batch/writer.h"

namespace tsrun::batch {

struct Totals {
  std::int64_t rows = 0;  ///< With those that were skipped.
  std::int64_t skipped = 0;
};

struct StreamOptions {
  std::int64_t batch_size = 0;
  std::int64_t shard = 0;  ///< From 0.
  std::int64_t shards = 1;
  bool keeps_going = false;

  std::function<void(std::string_view)> write;
  /// Whether an error in computing a row would be that of any row. It then ends the stream.
  std::function<bool(const Error&)> is_model_error;
  std::function<void(const Error&, const Totals&)> on_skip;
  std::function<void(const Totals&)> on_progress;
};

/// Writes a line for each row, in order, and all that it has before it waits for more rows.
/// Whatever it throws, the rows before the fault are written.
Totals stream_rows(RowSource& source, Runner& runner, RowWriter& writer,
                   const StreamOptions& options);

}  // namespace tsrun::batch
