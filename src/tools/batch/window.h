#pragma once

#include <future>

#include "backends/catalog.h"
#include "kernels/cpu/thread_pool.h"
#include "tools/batch/group.h"
#include "tools/batch/preparation.h"
#include "tools/batch/writer.h"

namespace tsrun::batch {

/// Rows that were read together, sorted into groups so that those of one form can be stacked.
struct RowWindow {
  struct Entry {
    std::int64_t line;
    std::optional<std::size_t> group;  ///< None if the row has the next of the errors.
    std::size_t kept_end;
    int rank = 0;           ///< Unless it is 0, that rank has the row and sends its line.
    std::int64_t rows = 1;  ///< More for a run.
  };

  std::vector<Entry> entries;
  std::vector<Group> groups;

  std::shared_future<std::vector<std::shared_ptr<void>>>
      uploads;  ///< The early ones of their columns.
  std::vector<Error> errors;
  std::string kept;                           ///< The start of each row's line.
  std::map<std::int64_t, std::string> files;  ///< For the lines of rows that are files.

  bool is_last = false;
  bool must_wait = false;      ///< For the next row.
  std::optional<Error> fault;  ///< What ended the stream after these rows.
  double progress_before = 0;
  std::optional<double> progress_after;

  /// How much of the source lies before one of the entries, if that is known.
  std::optional<double> progress_at(const Entry& entry) const;
};

struct WindowOptions {
  std::int64_t batch_size = 0;
  std::int64_t shard = 0;  ///< From 0.
  std::int64_t shards = 1;
  bool keeps_going = false;
  /// The rows of the shard are dealt out to the ranks in turn. Rank 0 has an entry for every one.
  int rank = 0;
  int ranks = 1;
  Preparation* preparation = nullptr;
  int threads = 1;                         ///< For that, and for reading files.
  const DeviceCatalog* devices = nullptr;  ///< For early uploads.
};

class WindowReader {
 public:
  WindowReader(RowSource& source, const RowWriter& writer, WindowOptions options)
      : source_(source), writer_(writer), options_(options) {}

  /// Waits only for the first row.
  RowWindow read();
  /// Has another thread send its columns to the device that will compute them.
  void upload_early(RowWindow& window) const;

 private:
  /// A row that has yet to be loaded or prepared.
  struct Unfinished {
    std::size_t entry;
    std::int64_t number;
    std::function<Field()> load;
    std::vector<Field> fields;
    std::optional<Error> error;
  };

  std::size_t deal_row(RowWindow& window);
  std::size_t add_row(RowWindow& window);
  std::size_t postpone_row(RowWindow& window, std::optional<Error> error);
  void finish(Unfinished& row, int thread) const;
  std::size_t finish_rows(RowWindow& window);
  std::size_t add_run(RowWindow& window, const RowRun& run);
  bool is_full(const RowWindow& window, std::size_t bytes) const;

  RowSource& source_;
  const RowWriter& writer_;
  WindowOptions options_;
  std::size_t passed_bytes_ = source_.passed_bytes();
  Row row_;
  std::vector<Unfinished> unfinished_;
  std::size_t unfinished_bytes_ = 0;
  cpu::ThreadPool pool_{options_.threads};
  double progress_ = 0;
  std::int64_t number_ = -1;  ///< Of the current row, among those of all shards.
  std::int64_t rows_to_pass_ = options_.shard;
  int turn_ = 0;              ///< The rank that takes the next row.
  std::size_t own_rows_ = 0;  ///< In this window.
};

}  // namespace tsrun::batch
