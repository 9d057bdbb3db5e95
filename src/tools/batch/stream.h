#pragma once

#include "tools/batch/runner.h"
#include "tools/batch/window.h"

namespace tsrun::batch {

class RelayedRows;

/// The rows that are skipped after these are only counted.
inline constexpr std::int64_t most_reported_rows = 10;

struct Totals {
  std::int64_t rows = 0;  ///< With those that were skipped.
  std::int64_t skipped = 0;
};

struct StreamOptions {
  WindowOptions window;
  /// Whether a second thread may read the next rows while these are computed and written.
  bool reads_ahead = false;
  Profiler* profiler = nullptr;
  /// On the first of several ranks: the lines of the others.
  RelayedRows* relayed = nullptr;

  std::function<void(std::string_view)> write;
  /// Whether an error in computing a row would be that of any row. It then ends the stream.
  std::function<bool(const Error&)> is_model_error;
  std::function<void(const Error&, const Totals&)> on_skip;
  std::function<void(const Totals&, std::optional<double> fraction)> on_progress;
};

/// The error, with the row as its place and the model in a note.
Error at_row(Error error, const std::string& place);

/// Writes a line for each row, in order, and all that it has before it waits for more rows.
/// Whatever it throws, the rows before the fault are written.
Totals stream_rows(RowSource& source, Runner& runner, RowWriter& writer,
                   const StreamOptions& options);

}  // namespace tsrun::batch
