#include "tools/batch/window.h"

#include <bit>
#include <cmath>

#include "core/current_error.h"

namespace tsrun::batch {
namespace {

// A window outlasts a time slice, so on a busy machine the two threads seldom wait for each other.
constexpr std::size_t window_rows = 32768;
constexpr std::size_t error_bytes = 512;
constexpr std::size_t window_bytes = std::size_t{4} << 20;

std::size_t group_for(std::vector<Group>& groups, const std::vector<Field>& fields) {
  for (std::size_t i = groups.size(); i-- > 0;) {
    if (groups[i].takes(fields)) return i;
  }
  groups.emplace_back(fields);
  return groups.size() - 1;
}

std::size_t place_row(RowWindow& window, RowWindow::Entry& entry, const std::vector<Field>& fields,
                      const std::optional<Error>& error, std::int64_t number) {
  if (error) {
    window.errors.push_back(*error);
    return error_bytes;
  }
  entry.group = group_for(window.groups, fields);
  return window.groups[*entry.group].add(fields, number);
}

}  // namespace

std::optional<double> RowWindow::progress_at(const Entry& entry) const {
  if (!progress_after) return std::nullopt;
  const auto position = static_cast<double>(&entry - entries.data());
  return std::lerp(progress_before, *progress_after,
                   position / static_cast<double>(entries.size()));
}

RowWindow WindowReader::read() {
  RowWindow window{.progress_before = progress_};
  own_rows_ = 0;
  try {
    for (std::size_t bytes = 0; !window.must_wait && !is_full(window, bytes);) {
      window.is_last = !source_.next();
      if (window.is_last) break;
      ++number_;
      if (rows_to_pass_-- == 0) {
        bytes += deal_row(window);
        rows_to_pass_ = options_.shards - 1;
      }
      window.is_last = !window.errors.empty() && !options_.keeps_going;
      if (window.is_last) break;
      window.must_wait = !source_.is_ready();
    }
  } catch (const Error& error) {
    window.fault = error;
    window.is_last = true;
  }
  finish_rows(window);
  window.is_last = window.is_last || (!window.errors.empty() && !options_.keeps_going);
  window.progress_after = source_.progress();
  progress_ = window.progress_after.value_or(0);
  return window;
}

/// These return about how many bytes the rows take.
std::size_t WindowReader::deal_row(RowWindow& window) {
  if (options_.shards == 1 && options_.ranks == 1 && options_.preparation == nullptr) {
    if (const std::optional<RowRun> run = source_.read_run()) return add_run(window, *run);
  }
  const int owner = turn_;
  if (++turn_ == options_.ranks) turn_ = 0;
  if (owner == options_.rank) return add_row(window) + passed_bytes_ * options_.ranks;
  source_.pass();
  if (options_.rank == 0)
    window.entries.push_back({source_.line(), std::nullopt, window.kept.size(), owner});
  return 0;
}

std::size_t WindowReader::add_row(RowWindow& window) {
  ++own_rows_;
  std::optional<Error> error;
  try {
    source_.read(row_);
  } catch (const Error& caught) {
    error = caught;
  }
  writer_.spell_kept(window.kept, row_.kept);
  window.entries.push_back({source_.line(), std::nullopt, window.kept.size()});
  if (row_.load || options_.preparation != nullptr) return postpone_row(window, std::move(error));
  return place_row(window, window.entries.back(), row_.fields, error, number_);
}

/// Gathers enough to keep all threads busy, and little enough that it takes no great memory.
std::size_t WindowReader::postpone_row(RowWindow& window, std::optional<Error> error) {
  std::vector<Field> fields = error ? std::vector<Field>() : row_.fields;
  for (Field& field : fields) {
    field.value = field.value.clone();  // A source may fill it in again for the next row.
    unfinished_bytes_ += bytes_with_text(field.value);
  }
  unfinished_.push_back(
      {window.entries.size() - 1, number_, row_.load, std::move(fields), std::move(error)});
  if (row_.load) window.files.emplace(source_.line(), row_.file);
  const std::size_t enough = std::bit_ceil<std::size_t>(options_.threads) * (row_.load ? 4 : 128);
  return unfinished_.size() < enough && unfinished_bytes_ < window_bytes ? 0 : finish_rows(window);
}

void WindowReader::finish(Unfinished& row, int thread) const {
  if (row.error) return;
  try {
    if (row.load) row.fields.push_back(row.load());
    if (options_.preparation != nullptr) options_.preparation->apply(row.fields, thread);
  } catch (const Abort& abort) {
    if (abort.cause() != Abort::Cause::Memory) throw;
    row.error = abort.error();
  } catch (const std::exception&) {
    row.error = current_error().all()[0];
  }
}

std::size_t WindowReader::finish_rows(RowWindow& window) {
  pool_.run(std::ssize(unfinished_),
            [&](std::int64_t index, int thread) { finish(unfinished_[index], thread); });
  std::size_t bytes = 0;
  for (Unfinished& row : unfinished_)
    bytes += place_row(window, window.entries[row.entry], std::exchange(row.fields, {}), row.error,
                       row.number);
  unfinished_.clear();
  unfinished_bytes_ = 0;
  return bytes;
}

std::size_t WindowReader::add_run(RowWindow& window, const RowRun& run) {
  window.entries.push_back(
      {source_.line() - run.rows + 1, window.groups.size(), window.kept.size(), 0, run.rows});
  window.groups.emplace_back(run, number_);
  number_ += run.rows - 1;
  own_rows_ += run.rows;
  std::size_t bytes = run.rows * passed_bytes_;
  for (const Tensor& elements : run.elements) bytes += elements.bytes();
  return bytes;
}

/// It ends with a whole batch.
void WindowReader::upload_early(RowWindow& window) const {
  std::vector<Tensor> columns;
  for (const Group& group : window.groups) {
    for (std::size_t i = 0; options_.devices != nullptr && i < group.form().parts.size(); ++i) {
      Tensor all = group.column(i).take(0, group.rows(), group.rows());
      if (options_.devices->would_upload_early(all)) columns.push_back(std::move(all));
    }
  }
  if (columns.empty()) return;
  const auto upload = [columns, devices = options_.devices] {
    std::vector<std::shared_ptr<void>> handles(columns.size());
    std::ranges::transform(columns, handles.begin(),
                           std::bind_front(&DeviceCatalog::upload_early, devices));
    return handles;
  };
  // Without a thread to spare it is done on demand.
  window.uploads = std::async(std::launch::async | std::launch::deferred, upload);
}

bool WindowReader::is_full(const RowWindow& window, std::size_t bytes) const {
  if (own_rows_ < window_rows && bytes + window.kept.size() < window_bytes) return false;
  if (own_rows_ > window.entries.size()) return true;  // A run makes its own batches.
  return options_.batch_size > 0 ? own_rows_ % options_.batch_size == 0
                                 : std::has_single_bit(own_rows_);
}

}  // namespace tsrun::batch
