#include "tools/batch/row_walk.h"

#include "tools/batch/read_ahead.h"
#include "tools/batch/stream.h"

namespace tsrun::batch {
namespace {

/// How far one runner has come in one group.
class Cursor {
 public:
  /// Throws the error of the row, if it has one.
  RowResults next(Runner& runner, const Group& group) {
    if (!outcomes_.empty() && visited_ == outcomes_.front().rows) {
      outcomes_.pop_front();
      visited_ = 0;
    }
    if (outcomes_.empty()) computed_ += runner.run(group, computed_, outcomes_);
    if (const std::optional<Error>& error = outcomes_.front().error) throw Error(*error);
    return {&outcomes_.front().results, visited_++, &group, row_++};
  }

 private:
  std::deque<Outcome> outcomes_;
  std::int64_t computed_ = 0;
  std::int64_t row_ = 0;
  std::int64_t visited_ = 0;  ///< Of the first outcome's rows.
};

std::int64_t walk_window(const RowWindow& window, const std::string& source,
                         std::span<Runner* const> runners, const RowVisitor& visit) {
  std::vector<Cursor> cursors(window.groups.size() * runners.size());
  std::vector<RowResults> results(runners.size());
  std::int64_t rows = 0;
  for (const RowWindow::Entry& entry : window.entries) {
    const auto file = window.files.find(entry.line);
    RowPlace place{entry.line, file != window.files.end() ? file->second : ""};
    try {
      if (!entry.group) throw Error(window.errors.front());
      for (; place.line < entry.line + entry.rows; ++place.line) {
        for (std::size_t i = 0; i < runners.size(); ++i)
          results[i] = cursors[*entry.group * runners.size() + i].next(*runners[i],
                                                                       window.groups[*entry.group]);
        visit(place, results);
      }
    } catch (const Error& error) {
      throw at_row(error, place.text(source));
    }
    rows += entry.rows;
  }
  if (window.fault) throw Error(*window.fault);
  return rows;
}

}  // namespace

void LowestRows::add(double value, const RowPlace& place) {
  constexpr std::size_t most = 5;
  if (rows_.size() == most && !is_lower(value, rows_.back().first)) return;
  rows_.insert(std::ranges::upper_bound(rows_, value, is_lower, &Entry::first), {value, place});
  if (rows_.size() > most) rows_.pop_back();
}

Tensor RowResults::view(std::size_t result) const {
  const Tensor& whole = tensor(result);
  return {{whole.dtype(), (*all)[result].row_shape},
          {whole.storage(), whole.storage().get() + start(result) * size_of(whole.dtype())}};
}

std::vector<Feed> RowResults::feeds() const {
  std::vector<Feed> fed;
  for (const Form::Part& part : group->form().parts)
    fed.push_back(
        {part.input->name,
         {group->column(fed.size()).take(row_in_group, 1, 1).reshaped(part.type.shape).clone()}});
  return fed;
}

std::int64_t walk_rows(RowSource& source, std::span<Runner* const> runners,
                       const WindowOptions& options, const RowVisitor& visit) {
  const std::unique_ptr<RowWriter> unused = json_writer(source.kept_names());
  WindowReader reader(source, *unused, options);
  ReadAhead windows(reader, options.threads > 1);
  for (std::int64_t rows = 0;;) {
    const RowWindow window = windows.next();
    rows += walk_window(window, source.name(), runners, visit);
    if (window.is_last) return rows;
  }
}

std::optional<Group> first_row(RowSource& source) {
  if (!source.next()) return std::nullopt;
  Row row;
  try {
    source.read(row);
    if (row.load) row.fields.push_back(row.load());
  } catch (const Error& error) {
    throw at_row(error, RowPlace{source.line(), row.file}.text(source.name()));
  }
  Group group(row.fields);
  group.add(row.fields, 0);
  return group;
}

}  // namespace tsrun::batch
