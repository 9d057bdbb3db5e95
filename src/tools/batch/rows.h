#pragma once

#include "io/csv/line_stream.h"
#include "io/csv/table_options.h"
#include "tools/batch/inputs.h"

// Where rows come from.

namespace tsrun::parquet {
class FileWriter;
}

namespace tsrun::batch {

/// A value that is passed through.
struct KeptValue {
  std::string text;
  bool is_json = false;  ///< It is a number, a list or the like, and not a string.
};

struct Row {
  std::vector<Field> fields;
  std::vector<KeptValue> kept;  ///< One for each kept name; fewer if the row is bad.
  /// For a row that is a file: its path, and what reads its one field, on any thread.
  std::string file;
  std::function<Field()> load;
};

/// Good rows of one form that follow one another, and keep no text.
struct RowRun {
  std::int64_t rows;
  std::vector<Field> fields;     ///< With the types of one row.
  std::vector<Tensor> elements;  ///< For each field, those of all rows.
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

  /// Stands in place of read() if this row starts a run, and moves on to the run's last row.
  virtual std::optional<RowRun> read_run() { return std::nullopt; }

  /// The names of the values that a row keeps.
  virtual const std::vector<std::string>& kept_names() const = 0;
  /// If it passes the kept columns to a Parquet writer as they are, so that no Row has their text:
  /// about how much memory they take for each row. Otherwise 0.
  virtual std::size_t passed_bytes() const { return 0; }
  virtual void pass_kept_to(parquet::FileWriter& /*writer*/) const {}

  /// Whether only its kept values, and not its line, tell the user which row is meant.
  virtual bool names_rows() const { return false; }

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

/// Each is NAME=COLUMNS, or only COLUMNS if there is one input.
std::vector<Pick> read_picks(const std::vector<std::string>& arguments, const RowInputs& inputs);

struct SourceOptions {
  std::string path = "-";
  bool is_relayed = false;  ///< The bytes of `path` arrive on standard input.
  std::string format;  ///< json, csv, parquet or lines; or empty, if the name or content tells.
  csv::TableOptions table;
  std::vector<Pick> picks;
  const RowInput* path_input = nullptr;  ///< In a folder, it takes each file's relative path.
  Checkpoint::Columns trained_on;
  std::vector<std::string> kept;  ///< These feed only an input that needs them.
  /// If given, all columns but these are kept, and they feed as if they were not.
  std::optional<std::vector<std::string>> keeps_all_but;
  /// If the output is Parquet: the number of the first row that it takes, and the step to the next.
  std::optional<std::pair<std::int64_t, std::int64_t>> parquet_shard;
  bool writes_output = true;  ///< Of several ranks, only the first does.
  int threads = 1;
  DimensionSizes sizes;
  std::function<void(const std::string& place, const std::string& message)> warn;
};

// The inputs and the options must outlive the source.

std::unique_ptr<RowSource> open_rows(const RowInputs& inputs, const SourceOptions& options);

std::unique_ptr<RowSource> table_rows(const RowInputs& inputs, const SourceOptions& options,
                                      std::unique_ptr<csv::LineStream> stream);
std::unique_ptr<RowSource> json_rows(const RowInputs& inputs, const SourceOptions& options,
                                     std::unique_ptr<csv::LineStream> stream);
std::unique_ptr<RowSource> text_rows(const RowInputs& inputs, const SourceOptions& options,
                                     std::unique_ptr<csv::LineStream> stream);
std::unique_ptr<RowSource> folder_rows(const RowInputs& inputs, const SourceOptions& options);
std::unique_ptr<RowSource> parquet_rows(const RowInputs& inputs, const SourceOptions& options);
/// Cuts tensors along their first axis. It may spoil the rows that it has passed.
std::unique_ptr<RowSource> tensor_rows(const RowInputs& inputs, const SourceOptions& options,
                                       const std::vector<NamedLiteral>& tensors);

bool names_folder(const SourceOptions& options);
/// Whether open_rows() takes the rows from a folder, or a file of tensors or of Parquet, and not
/// from lines.
bool names_binary_file(const SourceOptions& options);

/// The names of the values in the rows, as far as the first tells. For a folder that is `path`.
std::vector<std::string> column_names(const Graph& graph, SourceOptions options);

/// For rows that are one value each, such as `what`. Throws unless just one input could take it.
const RowInput& only_input(const RowInputs& inputs, const SourceOptions& options,
                           std::string_view what);

/// For a source with these names: those that the options keep, in the source's order if all are.
std::vector<std::string> kept_among(const std::vector<std::string>& names,
                                    const SourceOptions& options);

}  // namespace tsrun::batch
