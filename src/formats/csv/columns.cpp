#include "formats/csv/columns.h"

#include <bit>

#include "core/file.h"
#include "formats/csv/selection.h"
#include "formats/csv/values.h"

namespace tsrun {
namespace csv {
namespace {

/// Calls `use` with each chosen column of each row. Returns the shape of them all.
template <class Use>
Shape for_each_cell(Reader& reader, const Columns& columns, const Use& use) {
  std::int64_t rows = 0;
  for (; reader.next(); ++rows) {
    for (const std::size_t column : columns) use(column);
  }
  return {rows, std::ssize(columns)};
}

template <class T>
Tensor tensor_keeping(TensorType type, std::vector<T> elements) {
  if (elements.empty()) return Tensor(std::move(type));
  const auto owner = std::make_shared<std::vector<T>>(std::move(elements));
  return {std::move(type), {owner, reinterpret_cast<std::byte*>(owner->data())}};
}

Tensor read_strings(Reader& reader, const Columns& columns) {
  std::vector<std::string> strings;
  const Shape shape = for_each_cell(
      reader, columns, [&](std::size_t column) { strings.emplace_back(reader.cells()[column]); });
  return Tensor::of_strings(shape, std::move(strings));
}

Tensor read_as(Reader& reader, const Columns& columns, DType dtype) {
  if (dtype == DType::String) return read_strings(reader, columns);
  Values values(reader);
  const std::size_t item_size = size_of(dtype);
  std::vector<std::byte> bytes;
  std::size_t used = 0;
  const Shape shape = for_each_cell(reader, columns, [&](std::size_t column) {
    if (used == bytes.size()) bytes.resize(used + 4096);
    values.store(column, dtype, &bytes[used]);
    used += item_size;
  });
  return tensor_keeping({dtype, shape}, std::move(bytes));
}

/// Numbers, held as int64 or uint64 for as long as one of these holds them all, and then as
/// float64.
class WideNumbers {
 public:
  void add(Values& values, std::size_t column) {
    if (dtype_ != DType::Float64 && add_whole(values.plain(column))) return;
    if (dtype_ != DType::Float64) become_floats();
    values.store(column, dtype_, reinterpret_cast<std::byte*>(&bits_.emplace_back()));
  }

  Tensor finish(const Shape& shape) {
    const DType dtype = bits_.empty() ? DType::Float64 : dtype_;
    return tensor_keeping({dtype, shape}, std::move(bits_));
  }

 private:
  bool add_whole(std::string_view plain) {
    std::int64_t small = 0;
    std::uint64_t large = 0;
    if (read_plain(plain, small) && (small >= 0 || dtype_ == DType::Int64)) {
      has_negative_ = has_negative_ || small < 0;
      bits_.push_back(small);
      return true;
    }
    if (has_negative_ || !read_plain(plain, large)) return false;
    dtype_ = DType::UInt64;
    bits_.push_back(large);
    return true;
  }

  void become_floats() {
    for (std::uint64_t& bits : bits_) {
      const double value = has_negative_ ? static_cast<double>(static_cast<std::int64_t>(bits))
                                         : static_cast<double>(bits);
      bits = std::bit_cast<std::uint64_t>(value);
    }
    dtype_ = DType::Float64;
  }

  std::vector<std::uint64_t> bits_;
  DType dtype_ = DType::Int64;
  bool has_negative_ = false;
};

/// What most of a column's first cells are: float64 for any number, bool or string. Going by the
/// majority makes a mistyped number an error, and not a reason to read the column as text.
DType kind_of(const Reader& reader, std::size_t column) {
  int numbers = 0;
  int truths = 0;
  int texts = 0;
  for (const Row& row : reader.layout().sample) {
    if (column >= row.cells.size() || is_missing(row.cells[column])) continue;
    ++(is_number(row.cells[column]) ? numbers : truth_of(row.cells[column]) ? truths : texts);
  }
  if (texts > numbers + truths) return DType::String;
  return truths > 0 && numbers == 0 ? DType::Bool : DType::Float64;
}

Tensor read_untyped(Reader& reader, const Columns& columns) {
  for (const DType kind : {DType::String, DType::Bool}) {
    const auto is_kind = [&](std::size_t column) { return kind_of(reader, column) == kind; };
    if (std::ranges::all_of(columns, is_kind)) return read_as(reader, columns, kind);
  }
  Values values(reader);
  WideNumbers numbers;
  return numbers.finish(
      for_each_cell(reader, columns, [&](std::size_t column) { numbers.add(values, column); }));
}

/// For columns of text that were read along with numbers: how to leave them out.
std::string text_columns_hint(const Reader& reader, const Columns& columns) {
  std::vector<std::string> names;
  for (const std::size_t column : columns) {
    if (kind_of(reader, column) != DType::String) continue;
    const bool has_name = !reader.header().empty() && !reader.header()[column].empty();
    names.push_back(has_name ? reader.header()[column] : cat(column + 1));
  }
  if (names.empty() || names.size() == columns.size()) return {};
  return cat("to leave out the text, pick the columns '!", join(names, ","), "'");
}

}  // namespace
}  // namespace csv

bool is_csv_path(const std::string& path) { return has_unpacked_extension(path, {".csv", ".tsv"}); }

Literal read_columns(const std::string& path, const std::string& selection,
                     const std::string& default_name, std::optional<DType> dtype) {
  csv::Reader reader(path);
  // With an open quote in the first row there is no table, and this reports it.
  if (reader.width() == 0) reader.next();
  csv::Columns columns;
  if (selection.empty()) columns = csv::columns_named(reader, default_name);
  if (columns.empty()) columns = csv::select_columns(reader, selection);
  try {
    if (dtype) return {csv::read_as(reader, columns, *dtype)};
    return {csv::read_untyped(reader, columns), false};
  } catch (Error& error) {
    if (selection.empty() && dtype != DType::String) {
      error.hint(csv::text_columns_hint(reader, columns));
    }
    throw;
  }
}

}  // namespace tsrun
