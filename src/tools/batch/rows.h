#pragma once

#include "io/csv/line_stream.h"
#include "io/csv/table_options.h"
#include "tools/batch/inputs.h"

// Where rows come from.

namespace tsrun::batch {

/// A value that is passed through.
struct KeptValue {
  std::string text;
  bool is_json = false;  ///< It is a number, a list or the like, and not a string.
};

struct Row {
  std::vector<Field> fields;
  std::vector<KeptValue> kept;  ///< One for each kept name; fewer if the row is bad.
};

class RowSource {
 public:
  virtual ~RowSource() = default;

  /// Moves to the next row, if there is one. An Error here ends the stream.
  virtual bool next() = 0;
  /// The row. It is given the same Row each time. An Error here concerns only this row.
  virtual void read(Row& row) = 0;
  /// Stands in place of read() for a row that another rank takes. Later rows read the same.
  virtual void pass() {}

  /// The file, as messages name it.
  virtual const std::string& name() const = 0;
  /// Where the row starts, or in a tensor file its number, from 1.
  virtual std::int64_t line() const = 0;
  /// Whether next() would return without waiting.
  virtual bool is_ready() = 0;
  /// From 0 to 1, if the length is known.
  virtual std::optional<double> progress() const = 0;
};

/// The columns, or the keys, that the user picked for an input.
struct Pick {
  const RowInput* input;
  std::string selection;
};

struct SourceOptions {
  std::string path = "-";
  bool is_relayed = false;  ///< The bytes of `path` arrive on standard input.
  std::string format;       ///< "json" or "csv". If it is empty, the name or the content tells.
  csv::TableOptions table;
  std::vector<Pick> picks;
  Checkpoint::Columns trained_on;
  std::vector<std::string> kept;
  DimensionSizes sizes;
  std::function<void(const std::string& place, const std::string& message)> warn;
};

// The inputs and the options must outlive the source.

std::unique_ptr<RowSource> open_rows(const RowInputs& inputs, const SourceOptions& options);

std::unique_ptr<RowSource> table_rows(const RowInputs& inputs, const SourceOptions& options,
                                      std::unique_ptr<csv::LineStream> stream);
std::unique_ptr<RowSource> json_rows(const RowInputs& inputs, const SourceOptions& options,
                                     std::unique_ptr<csv::LineStream> stream);
/// Cuts tensors along their first axis. It may spoil the rows that it has passed.
std::unique_ptr<RowSource> tensor_rows(const RowInputs& inputs, const SourceOptions& options,
                                       const std::vector<NamedLiteral>& tensors);

/// Whether open_rows() takes the rows from a file of tensors, and not from lines.
bool names_tensor_file(const SourceOptions& options);

}  // namespace tsrun::batch
