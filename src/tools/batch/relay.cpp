#include "tools/batch/relay.h"

#include "io/tensors/tensor_text.h"
#include "tools/ranks/packing.h"

namespace tsrun::batch {
namespace {

/// A rank runs no further ahead of the output than this, which bounds its memory.
constexpr std::size_t most_backlog_bytes = std::size_t{16} << 20;

void put_record(std::string& out, Record record) {
  put_number(out, static_cast<std::int64_t>(record));
}

void put_error(std::string& out, std::string_view message, Error::Kind kind,
               std::string_view report) {
  put_text(out, message);
  put_number(out, static_cast<std::int64_t>(kind));
  put_text(out, report);
}

RelayedError take_error(std::string_view& rest) {
  const std::string_view message = take_text(rest);
  const auto kind = static_cast<Error::Kind>(take_number(rest));
  return {message, kind, take_text(rest)};
}

void put_shapes(std::string& out, const Results& results) {
  put_number(out, std::ssize(results));
  for (const Result& result : results) {
    put_text(out, result.name);
    put_number(out, std::ssize(result.row_shape));
    for (const std::int64_t size : result.row_shape) put_number(out, size);
    put_number(out, static_cast<std::int64_t>(result.tensor.dtype()));
    put_number(out, result.labels ? result.labels->count() : 0);
    for (std::int64_t i = 0; result.labels && i < result.labels->count(); ++i)
      put_text(out, element_text(*result.labels, i));
  }
}

Results take_shapes(std::string_view& rest) {
  Results results(take_number(rest));
  for (Result& result : results) {
    result.name = take_text(rest);
    result.row_shape.resize(take_number(rest));
    for (std::int64_t& size : result.row_shape) size = take_number(rest);
    result.row_size = element_count(result.row_shape);
    result.tensor = Tensor({static_cast<DType>(take_number(rest)), {0}}, nullptr);
    std::vector<std::string> labels(take_number(rest));
    for (std::string& label : labels) label = take_text(rest);
    if (!labels.empty())
      result.labels =
          std::make_shared<const Tensor>(Tensor::of_strings({std::ssize(labels)}, labels));
  }
  return results;
}

/// Writes records that hold the lines of another writer.
class RecordWriter : public RowWriter {
 public:
  explicit RecordWriter(RowWriter& lines) : lines_(lines) {}

  void spell_kept(std::string& out, const std::vector<KeptValue>& values) const override {
    lines_.spell_kept(out, values);
  }

  void accept(std::string& out, const Results& results) override {
    put_record(out, Record::Shapes);
    put_shapes(out, results);
    try {
      lines_.accept(line_, results);
    } catch (const Error&) {
      return;  // Only rank 0 knows which shapes came first.
    }
  }

  void write(std::string& out, std::string_view kept, const Results& results,
             std::int64_t row) const override {
    line_.clear();
    lines_.write(line_, kept, results, row);
    put_record(out, Record::Written);
    put_text(out, kept);
    put_text(out, line_);
  }

  /// Comes before write_error().
  void note(const Error& error, const Totals& totals) {
    report_ = totals.skipped <= most_reported_rows ? error.render() : "";
  }

  void write_error(std::string& out, std::string_view kept, const std::string& message,
                   std::int64_t /*line*/) override {
    put_record(out, Record::Skipped);
    put_text(out, kept);
    put_error(out, message, Error::Kind::BadInput, report_);
  }

 private:
  RowWriter& lines_;
  mutable std::string line_;
  std::string report_;
};

}  // namespace

std::string report_of(const Error& error, bool colour) {
  const auto* relayed = dynamic_cast<const RelayedError*>(&error);
  return relayed != nullptr ? relayed->report() : error.render(colour);
}

void relay_rows(Ranks& ranks, RowSource& source, Runner& runner, RowWriter& writer,
                StreamOptions options) {
  RecordWriter records(writer);
  options.write = [&](std::string_view text) {
    wait_until([&] { return ranks.backlog_bytes() < most_backlog_bytes; });
    ranks.send(0, std::string(text));
  };
  options.on_skip = std::bind_front(&RecordWriter::note, &records);
  options.on_progress = [](const Totals&, std::optional<double>) {};
  std::string last;
  try {
    stream_rows(source, runner, records, options);
    put_record(last, Record::End);
  } catch (const Error& error) {
    put_record(last, Record::Fault);
    put_error(last, error.message(), error.kind(), error.render());
  }
  ranks.send(0, std::move(last));
}

const RelayedRow& RelayedRows::next(int rank) {
  RelayedRow& row = senders_[rank].row;
  std::string_view& rest = senders_[rank].unread;
  Record record = next_record(rank);
  for (; record == Record::Shapes; record = next_record(rank)) row.shapes = take_shapes(rest);
  if (record == Record::Fault) throw take_error(rest);
  if (record == Record::End) throw disagreement(rank, "fewer");
  row.kept = take_text(rest);
  row.error.reset();
  if (record == Record::Skipped) {
    row.error = take_error(rest);
  } else {
    row.text = take_text(rest);
  }
  return row;
}

void RelayedRows::finish() {
  for (int rank = 1; rank < ranks_.count(); ++rank) {
    const Record record = next_record(rank);
    if (record == Record::Fault) throw take_error(senders_[rank].unread);
    if (record != Record::End) throw disagreement(rank, "more");
  }
}

Record RelayedRows::next_record(int rank) {
  Sender& sender = senders_[rank];
  if (sender.unread.empty()) {
    std::optional<std::string> message;
    wait_until([&] { return (message = ranks_.receive(rank)).has_value(); });
    sender.unread = sender.message = std::move(*message);
  }
  return static_cast<Record>(take_number(sender.unread));
}

Error RelayedRows::disagreement(int rank, std::string_view how_many) const {
  return Error("rank ", rank, " found ", how_many, " rows than rank 0")
      .in_file(source_name_)
      .as(Error::Kind::Runtime)
      .hint("the file must be the same on all hosts, and must not change meanwhile");
}

}  // namespace tsrun::batch
