#include "tools/batch/stream.h"

#include "core/stopwatch.h"
#include "tools/batch/read_ahead.h"
#include "tools/batch/relay.h"

namespace tsrun::batch {
namespace {

/// A group is computed ahead of the output until its results take this much.
constexpr std::size_t result_bytes = std::size_t{1} << 20;
constexpr double most_milliseconds_unwritten = 100;
constexpr std::size_t most_bytes_unwritten = std::size_t{64} << 10;

/// How far a group has come.
struct Queue {
  const Group& group;
  std::int64_t computed = 0;
  std::deque<Outcome> outcomes;
  std::int64_t written = 0;  ///< Of the first outcome's rows.
};

std::size_t bytes_of(const Outcome& outcome) {
  std::size_t bytes = 0;
  for (const Result& result : outcome.results) bytes += result.tensor.bytes();
  return bytes;
}

class Stream {
 public:
  Stream(RowSource& source, Runner& runner, RowWriter& writer, const StreamOptions& options)
      : source_(source), runner_(runner), writer_(writer), options_(options) {}

  Totals run() {
    try {
      write_all();
    } catch (const std::exception&) {
      writer_.finish(text_);
      flush();
      throw;
    }
    writer_.finish(text_);
    flush();
    return totals_;
  }

 private:
  /// Whether rank 0 stands still until it has these lines.
  bool is_awaited() const { return options_.window.rank > 0; }

  void write_all() {
    WindowReader reader(source_, writer_, options_.window);
    ReadAhead windows(reader, options_.reads_ahead);
    RowWindow window = windows.next();
    for (; !window.is_last; window = windows.next()) {
      write_window(window);
      if (window.must_wait || is_awaited()) flush();
    }
    write_window(window);
    if (window.fault) throw Error(*window.fault);
    if (options_.relayed != nullptr) options_.relayed->finish();
  }

  void write_window(const RowWindow& window) {
    const Profiler::Scope writing(options_.profiler, Stage::Write);
    files_ = &window.files;
    std::vector<Queue> queues;
    queues.reserve(window.groups.size());
    for (const Group& group : window.groups) queues.push_back({group});
    auto error = window.errors.begin();
    std::size_t kept_begin = 0;
    for (const RowWindow::Entry& entry : window.entries) {
      const std::string_view kept(window.kept.data() + kept_begin, entry.kept_end - kept_begin);
      kept_begin = entry.kept_end;
      if (entry.rank > 0) {
        write_relayed(options_.relayed->next(entry.rank), entry.line);
        count_written(1);
      } else if (!entry.group) {
        skip(*error++, kept, entry.line);
        count_written(1);
      }
      for (std::int64_t done = 0; entry.group && done < entry.rows;) {
        Queue& queue = queues[*entry.group];
        if (queue.outcomes.empty()) compute(queue, window, entry);
        const std::int64_t count =
            std::min(entry.rows - done, queue.outcomes.front().rows - queue.written);
        done += write_rows(queue, kept, entry.line + done, count);
      }
    }
  }

  void count_written(std::int64_t rows) {
    totals_.rows += rows;
    if (text_.size() >= most_bytes_unwritten) flush();
  }

  /// Of the first outcome. Returns how many: a row with an error goes alone.
  std::int64_t write_rows(Queue& queue, std::string_view kept, std::int64_t line,
                          std::int64_t count) {
    Outcome& outcome = queue.outcomes.front();
    if (outcome.error && options_.is_model_error(*outcome.error)) throw Error(*outcome.error);
    try {
      if (!outcome.error && &outcome != accepted_) writer_.accept(text_, outcome.results);
    } catch (const Error& error) {
      outcome.error = error;
    }
    accepted_ = &outcome;
    if (outcome.error) {
      count = 1;
      skip(*outcome.error, kept, line);
    } else if (count > 1) {
      writer_.write_run(text_, outcome.results, queue.written, count);
    } else {
      writer_.write(text_, kept, outcome.results, queue.written);
    }
    queue.written += count;
    if (queue.written == outcome.rows) {
      queue.outcomes.pop_front();
      queue.written = 0;
      accepted_ = nullptr;
    }
    count_written(count);
    return count;
  }

  void write_relayed(const RelayedRow& row, std::int64_t line) {
    if (row.error) return mark_skipped(*row.error, row.kept, line);
    accepted_ = nullptr;
    try {
      writer_.accept(text_, row.shapes);
    } catch (const Error& error) {
      return skip(error, row.kept, line);
    }
    text_ += row.text;
  }

  /// Stays with one group for a while, which spares the plans from being made again and again.
  void compute(Queue& queue, const RowWindow& window, const RowWindow::Entry& entry) {
    if (is_awaited() || since_flush_.milliseconds() > most_milliseconds_unwritten) flush();
    options_.on_progress(totals_, window.progress_at(entry));
    const Profiler::Scope running(options_.profiler, Stage::Run);
    const bool is_mixed = window.groups.size() > 1 && !runner_.keeps_order();
    std::size_t bytes = 0;
    do {
      queue.computed += runner_.run(queue.group, queue.computed, queue.outcomes);
      bytes += bytes_of(queue.outcomes.back());
    } while (is_mixed && queue.computed < queue.group.rows() && bytes < result_bytes &&
             !queue.outcomes.back().error);
  }

  void skip(const Error& error, std::string_view kept, std::int64_t line) {
    const auto file = files_->find(line);
    const Error placed =
        at_row(error, file != files_->end() ? file->second : cat(source_.name(), ":", line));
    if (!options_.window.keeps_going) throw Error(placed);
    mark_skipped(placed, kept, line);
  }

  void mark_skipped(const Error& error, std::string_view kept, std::int64_t line) {
    ++totals_.skipped;
    options_.on_skip(error, totals_);
    writer_.write_error(text_, kept, error.message(), line);
  }

  void flush() {
    const Profiler::Scope writing(options_.profiler, Stage::Write);
    since_flush_ = {};
    if (text_.empty()) return;
    // What could not be written is not tried again.
    std::swap(text_, flushed_);
    text_.clear();
    if (const std::string_view bytes = writer_.encode(flushed_); !bytes.empty())
      options_.write(bytes);
  }

  RowSource& source_;
  Runner& runner_;
  RowWriter& writer_;
  const StreamOptions& options_;

  const std::map<std::int64_t, std::string>* files_ = nullptr;  ///< Those of the window.
  const Outcome* accepted_ = nullptr;
  std::string text_;
  std::string flushed_;
  Stopwatch since_flush_;
  Totals totals_;
};

}  // namespace

Error at_row(Error error, const std::string& place) {
  if (!error.span()) return error.in_file(place);
  Error moved = Error(error.message()).as(error.kind()).in_file(place);
  moved.note("in the model", error.span());
  for (const auto& [message, span] : error.notes()) moved.note(message, span);
  for (const std::string& hint : error.hints()) moved.hint(hint);
  return moved;
}

Totals stream_rows(RowSource& source, Runner& runner, RowWriter& writer,
                   const StreamOptions& options) {
  return Stream(source, runner, writer, options).run();
}

}  // namespace tsrun::batch
