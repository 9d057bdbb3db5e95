#include "io/parquet/reader.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "io/parquet/loader.h"
#include "io/tables/workbook.h"

namespace tsrun::parquet {
namespace {

/// A batch should still be in the cache when its rows are taken.
constexpr std::int64_t batch_bytes = std::int64_t{2} << 20;
constexpr std::int64_t most_batch_rows = 32768;
/// The pages that have been read are given back, which also costs those of the coming rows.
constexpr std::int64_t batches_between_evictions = 32;
constexpr std::string_view signature = "PAR1";

void check_ends(std::string_view bytes) {
  refuse_workbook(bytes);
  if (bytes.empty()) throw Error("the file is empty");
  if (is_lfs_pointer(bytes))
    throw Error("this is a Git LFS pointer, not the file it stands for").hint("run 'git lfs pull'");
  if (bytes.starts_with("PARE"))
    throw Error("the Parquet file is encrypted, which tsrun cannot read");
  if (!bytes.starts_with(signature))
    throw Error("this is not a Parquet file: it does not start with ", signature);
  if (bytes.size() < 3 * signature.size() || !bytes.ends_with(signature)) {
    throw Error("the Parquet file is truncated: it lacks the footer that describes it")
        .hint("copy it again, or wait until the program that writes it has ended");
  }
}

nlohmann::json pandas_metadata(const FileReader& file) {
  nlohmann::json metadata = nlohmann::json::parse(
      file.pandas_metadata(), [](int depth, auto, auto&) { return depth < 16; }, false);
  return metadata.is_object() ? metadata : nlohmann::json::object();
}

/// pandas stores no column for an index that goes in even steps, as identifiers often do.
bool is_named_range(const nlohmann::json& level, std::int64_t rows) {
  const auto has_integer = [&](const char* key) {
    return level.contains(key) && level[key].is_number_integer();
  };
  if (!level.contains("name") || !level["name"].is_string() ||
      !std::ranges::all_of(std::array{"start", "stop", "step"}, has_integer))
    return false;
  // The metadata may be left over from a larger table.
  const auto number = [&](const char* key) { return level[key].get<long double>(); };
  return number("step") != 0 && std::ceil((number("stop") - number("start")) / number("step")) ==
                                    static_cast<long double>(rows);
}

}  // namespace

bool is_parquet_path(const std::string& path) {
  return has_extension(path, {".parquet", ".parq", ".pq"});
}

/// A control character tells it from text that starts so.
bool has_signature(std::string_view start) {
  return start.starts_with(signature) && start.size() > signature.size() &&
         start[signature.size()] > '\r' && start[signature.size()] < ' ';
}

Reader::Reader(Bytes bytes, const std::string& path, int threads)
    : bytes_(std::move(bytes)), header_{display_name(path)} {
  try {
    check_ends(bytes_.view());
    file_ = make_file_reader(threads);
  } catch (Error& error) {
    error.in_file(header_.file);
    throw;
  }
  check(file_->open(bytes_.view()), "its footer");
  const nlohmann::json index = pandas_metadata(*file_).value("index_columns", nlohmann::json());
  const std::size_t stored = file_->columns().size();
  for (const nlohmann::json& level : index) {
    if (is_named_range(level, file_->rows()))
      file_->add_range(level["name"].get<std::string>(), level["start"], level["step"]);
  }
  for (const ColumnInfo& column : file_->columns()) {
    const std::string& name = header_.names.emplace_back(column.name);
    const bool is_index = header_.names.size() > stored ||
                          std::find(index.begin(), index.end(), name) != index.end() ||
                          name.starts_with("__index_level_") || tables::names_unnamed_index(name);
    header_.columns.push_back(
        {.is_margin = is_index && file_->columns().size() > 1, .holds_lists = column.depth > 0});
  }
}

std::int64_t Reader::row_bytes(const tables::Columns& columns) const {
  // A dictionary makes a column smaller in the file than in memory.
  constexpr std::int64_t least = 8;
  std::int64_t bytes = 0;
  for (const std::size_t column : columns)
    bytes += std::max(least, info(column).bytes / std::max<std::int64_t>(total_rows(), 1));
  return bytes;
}

void Reader::start(const tables::Columns& columns, Passing passing) {
  const std::int64_t bytes =
      1 + row_bytes(columns) + row_bytes({passing.columns.begin(), passing.columns.end()});
  const std::uint64_t rows = std::clamp<std::int64_t>(batch_bytes / bytes, 1, most_batch_rows);
  check(file_->start(columns, passing, static_cast<std::int64_t>(std::bit_floor(rows))),
        "its columns");
  first_row_ = rows_ = 0;
}

bool Reader::next() {
  first_row_ += std::exchange(rows_, 0);
  if (++batches_ % batches_between_evictions == 0) bytes_.evict();
  check(file_->next(rows_), cat("the rows from ", first_row_ + 1, " on"));
  return rows_ > 0;
}

Cells Reader::cells(std::size_t column, Form form) {
  Cells cells{};
  if (const Failure failure = file_->cells(column, form, cells))
    check(failure, cat("column '", header_.names[column], "'"));
  return cells;
}

void Reader::pass_to(FileWriter& writer, const std::vector<std::string>& names,
                     bool keeps_index) const {
  nlohmann::json metadata = pandas_metadata(*file_);
  const auto is_gone = [&](const nlohmann::json& name) {
    return !name.is_string() || std::ranges::count(names, name.get<std::string>()) == 0;
  };
  const auto erase = [&](const char* key, const auto& is_unwanted) {
    if (!metadata.contains(key) || !metadata[key].is_array()) return;
    std::erase_if(metadata[key].get_ref<nlohmann::json::array_t&>(), is_unwanted);
  };
  if (metadata.contains("index_columns") &&
      metadata.value("columns", nlohmann::json()).is_array()) {
    for (nlohmann::json& level : metadata["index_columns"]) {
      if (!is_named_range(level, total_rows())) continue;
      level = nlohmann::json(level["name"]);
      metadata["columns"].push_back({{"name", level},
                                     {"field_name", level},
                                     {"pandas_type", "int64"},
                                     {"numpy_type", "int64"},
                                     {"metadata", nullptr}});
    }
  }
  erase("index_columns",
        [&](const auto& name) { return !keeps_index || (name.is_string() && is_gone(name)); });
  erase("columns", [&](const auto& column) {
    return !column.is_object() || is_gone(column.value("field_name", nlohmann::json()));
  });
  erase("column_indexes",
        [](const auto&) { return true; });  // They may say that all names are numbers.
  writer.take_from(*file_, std::vector<std::string_view>(names.begin(), names.end()),
                   metadata.empty() ? "" : metadata.dump());
}

void Reader::check(Failure failure, std::string_view what) const {
  if (failure == nullptr) return;
  const std::string_view reason = failure;
  throw Error("cannot read ", what, ": ", reason.substr(0, reason.find('\n')))
      .in_file(header_.file)
      .hint("the Parquet file may be damaged; write or copy it again");
}

}  // namespace tsrun::parquet
