#pragma once

#include "tools/batch/results.h"
#include "tools/batch/rows.h"

namespace tsrun::batch {

/// The columns of a table come from the first results. Errors before those wait, up to this many.
inline constexpr std::size_t most_waiting = 100'000;

/// Spells rows in one format. Each function appends to `out`.
class RowWriter {
 public:
  virtual ~RowWriter() = default;

  /// The start of a row's line, which the next two take as `kept`. It is called on the thread that
  /// reads.
  virtual void spell_kept(std::string& out, const std::vector<KeptValue>& values) const = 0;
  /// Comes before the rows of `results`. Throws if the format cannot hold them beside the earlier
  /// ones; write() can spell them all the same.
  virtual void accept(std::string& out, const Results& results) = 0;
  virtual void write(std::string& out, std::string_view kept, const Results& results,
                     std::int64_t row) const = 0;
  /// Several rows that keep nothing.
  virtual void write_run(std::string& out, const Results& results, std::int64_t first,
                         std::int64_t count) const {
    for (std::int64_t row = first; row < first + count; ++row) write(out, {}, results, row);
  }
  virtual void write_error(std::string& out, std::string_view kept, const std::string& message,
                           std::int64_t line) = 0;
  virtual void finish(std::string& /*out*/) {}

  /// The next bytes of the file, for whole rows as they were spelt. They last until the next call.
  virtual std::string_view encode(std::string_view rows) { return rows; }
};

std::unique_ptr<RowWriter> json_writer(const std::vector<std::string>& kept,
                                       bool keeps_in_errors = false);

struct TableStyle {
  char separator = ',';
  bool escapes = true;      ///< Text that a spreadsheet would take for a formula.
  bool has_errors = false;  ///< Whether there are columns for them.
};

std::unique_ptr<RowWriter> table_writer(std::vector<std::string> kept, TableStyle style);

struct ParquetStyle {
  /// The columns of a file in which no row has results; or failing those, their names.
  std::function<Results()> usual_results;
  std::vector<std::string> fetched;
  bool has_errors = false;
  int threads = 1;
};

/// If `source` passes its kept columns on, it must outlive the writer.
std::unique_ptr<RowWriter> parquet_writer(const RowSource& source, ParquetStyle style);

}  // namespace tsrun::batch
