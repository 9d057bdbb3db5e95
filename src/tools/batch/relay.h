#pragma once

#include "tools/batch/stream.h"
#include "tools/ranks/ranks.h"

// Every rank goes through all the rows, but parses, computes and spells only its own. Rank 0 puts
// the lines in order, and decides what depends on earlier ones, such as a table's header.

namespace tsrun::batch {

/// An error that another rank met, and has worded in full.
class RelayedError : public Error {
 public:
  RelayedError(std::string_view message, Kind kind, std::string_view report)
      : Error(message), report_(report) {
    as(kind);
  }
  const std::string& report() const { return report_; }

 private:
  std::string report_;
};

/// What to print for an error, which may be a RelayedError.
std::string report_of(const Error& error, bool colour);

/// The work of a rank other than the first. An error that ends the stream is sent on too, since a
/// row of another rank may fail before it.
void relay_rows(Ranks& ranks, RowSource& source, Runner& runner, RowWriter& writer,
                StreamOptions options);

/// A message is a run of records. Each starts with one of these.
enum class Record : std::uint8_t {
  Shapes,   ///< How many results the next rows have, and all but the elements of each.
  Written,  ///< A row's kept cells and its line.
  Skipped,  ///< A row's kept cells and an error.
  Fault,    ///< An error that ends the stream.
  End,
};

struct RelayedRow {
  std::string_view kept;
  std::optional<RelayedError> error;  ///< If the row is skipped.
  std::string_view text;              ///< Its whole line.
  Results shapes;                     ///< Its results, without their elements.
};

/// What rank 0 gets from the others.
class RelayedRows {
 public:
  RelayedRows(Ranks& ranks, std::string source_name)
      : ranks_(ranks), source_name_(std::move(source_name)), senders_(ranks.count()) {}

  /// Waits for a rank's next row, which lasts until the next call. Throws what ended its stream.
  const RelayedRow& next(int rank);
  /// After the last row: waits for each rank to say that it has no more either.
  void finish();

 private:
  struct Sender {
    std::string message;
    std::string_view unread;
    RelayedRow row;
  };

  Record next_record(int rank);
  Error disagreement(int rank, std::string_view how_many) const;

  Ranks& ranks_;
  std::string source_name_;
  std::vector<Sender> senders_;
};

}  // namespace tsrun::batch
