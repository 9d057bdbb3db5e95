#include "batch/stream.h"

#include <bit>
#include <utility>

#include "core/stopwatch.h"

namespace tsrun::batch {
namespace {

// Rows are read ahead, so that those of one form can be found among others.
constexpr std::size_t window_rows = 1024;
constexpr std::size_t window_bytes = std::size_t{8} << 20;
/// A group is computed ahead of the output until its results take this much.
constexpr std::size_t result_bytes = std::size_t{1} << 20;
constexpr double most_milliseconds_unwritten = 100;
constexpr std::size_t most_bytes_unwritten = std::size_t{64} << 10;

/// A group, and how far it has come.
struct Queue {
  Group group;
  std::int64_t computed = 0;
  std::deque<Outcome> outcomes;
  std::int64_t written = 0;  ///< Of the first outcome's rows.
};

struct Entry {
  std::int64_t line;
  Queue* queue;  ///< Null if the row could not be read.
  std::size_t kept_end;
};

std::size_t bytes_of(const Outcome& outcome) {
  std::size_t bytes = 0;
  for (const Result& result : outcome.results) bytes += result.tensor.bytes();
  return bytes;
}

/// The error, with the row as its place and the model in a note.
Error at_row(Error error, const std::string& place) {
  if (!error.span()) return error.in_file(place);
  Error moved = Error(error.message()).as(error.kind()).in_file(place);
  moved.note("in the model", error.span());
  for (const std::string& hint : error.hints()) moved.hint(hint);
  return moved;
}

class Stream {
 public:
  Stream(RowSource& source, Runner& runner, RowWriter& writer, const StreamOptions& options)
      : source_(source), runner_(runner), writer_(writer), options_(options) {}

  Totals run() {
    try {
      while (!has_ended_) {
        read_window();
        write_window();
        if (source_fault_) std::rethrow_exception(source_fault_);
        if (must_wait_) flush();
      }
    } catch (const Error&) {
      writer_.finish(text_);
      flush();
      throw;
    }
    writer_.finish(text_);
    flush();
    return totals_;
  }

 private:
  void read_window() {
    try {
      do {
        has_ended_ = !source_.next();
        if (has_ended_) return;
        if (seen_++ % options_.shards == options_.shard) read_row();
        must_wait_ = !source_.is_ready();
      } while (!must_wait_ && !is_full() && (options_.keeps_going || read_errors_.empty()));
    } catch (const Error&) {
      source_fault_ = std::current_exception();
    }
  }

  /// It ends with a whole batch.
  bool is_full() const {
    const std::size_t rows = entries_.size();
    if (rows < window_rows && bytes_ + kept_.size() < window_bytes) return false;
    return options_.batch_size > 0 ? rows % options_.batch_size == 0 : std::has_single_bit(rows);
  }

  void read_row() {
    Queue* queue = nullptr;
    try {
      source_.read(row_);
      queue = &queue_for(row_.fields);
      bytes_ += queue->group.add(row_.fields);
    } catch (const Error& error) {
      read_errors_.push_back(error);
    }
    writer_.spell_kept(kept_, row_.kept);
    entries_.push_back({source_.line(), queue, kept_.size()});
  }

  Queue& queue_for(const std::vector<Field>& fields) {
    for (Queue& queue : queues_) {
      if (queue.group.takes(fields)) return queue;
    }
    return queues_.emplace_front(Queue{Group(fields)});
  }

  void write_window() {
    std::size_t kept_begin = 0;
    for (const Entry& entry : entries_) {
      const std::string_view kept(kept_.data() + kept_begin, entry.kept_end - kept_begin);
      kept_begin = entry.kept_end;
      ++totals_.rows;
      if (entry.queue != nullptr) {
        write_row(*entry.queue, kept, entry.line);
      } else {
        skip(read_errors_.front(), kept, entry.line);
        read_errors_.pop_front();
      }
      if (text_.size() >= most_bytes_unwritten) flush();
    }
    entries_.clear();
    queues_.clear();
    kept_.clear();
    bytes_ = 0;
  }

  void write_row(Queue& queue, std::string_view kept, std::int64_t line) {
    if (queue.outcomes.empty()) compute(queue);
    Outcome& outcome = queue.outcomes.front();
    if (outcome.error && options_.is_model_error(*outcome.error)) throw Error(*outcome.error);
    try {
      if (!outcome.error && &outcome != accepted_) writer_.accept(text_, outcome.results);
    } catch (const Error& error) {
      outcome.error = error;
    }
    accepted_ = &outcome;
    if (outcome.error) {
      skip(*outcome.error, kept, line);
    } else {
      writer_.write(text_, kept, outcome.results, queue.written);
    }
    if (++queue.written < outcome.rows) return;
    queue.outcomes.pop_front();
    queue.written = 0;
    accepted_ = nullptr;
  }

  /// Stays with one group for a while, which spares the plans from being made again and again.
  void compute(Queue& queue) {
    if (since_flush_.milliseconds() > most_milliseconds_unwritten) flush();
    options_.on_progress({totals_.rows - 1, totals_.skipped});
    const bool is_mixed = queues_.size() > 1;
    std::size_t bytes = 0;
    do {
      queue.computed += runner_.run(queue.group, queue.computed, queue.outcomes);
      bytes += bytes_of(queue.outcomes.back());
    } while (is_mixed && queue.computed < queue.group.rows() && bytes < result_bytes &&
             !queue.outcomes.back().error);
  }

  void skip(const Error& error, std::string_view kept, std::int64_t line) {
    const Error placed = at_row(error, cat(source_.name(), ":", line));
    if (!options_.keeps_going) throw Error(placed);
    ++totals_.skipped;
    options_.on_skip(placed, totals_);
    writer_.write_error(text_, kept, error.message(), line);
  }

  void flush() {
    since_flush_ = {};
    if (text_.empty()) return;
    // What could not be written is not tried again.
    std::swap(text_, flushed_);
    text_.clear();
    options_.write(flushed_);
  }

  RowSource& source_;
  Runner& runner_;
  RowWriter& writer_;
  const StreamOptions& options_;

  Row row_;
  std::int64_t seen_ = 0;
  bool has_ended_ = false;
  bool must_wait_ = false;
  std::exception_ptr source_fault_;

  // The rows that are read and not yet written.
  std::vector<Entry> entries_;
  std::list<Queue> queues_;
  std::deque<Error> read_errors_;
  std::string kept_;
  std::size_t bytes_ = 0;

  const Outcome* accepted_ = nullptr;
  std::string text_;
  std::string flushed_;
  Stopwatch since_flush_;
  Totals totals_;
};

}  // namespace

Totals stream_rows(RowSource& source, Runner& runner, RowWriter& writer,
                   const StreamOptions& options) {
  return Stream(source, runner, writer, options).run();
}

}  // namespace tsrun::batch
