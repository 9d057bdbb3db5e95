#include "io/csv/values.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cstring>

#include "core/element_cast.h"
#include "core/small_types.h"
#include "core/unicode.h"

namespace tsrun::csv {
namespace {

std::string_view mark_name(char mark) { return mark == '.' ? "point" : "comma"; }

/// Whether rounding a number that was read as a double to `T` is as good as reading it as a `T`. It
/// may not be if the double lies halfway between two floats.
template <class T>
bool narrows_safely(double number) {
  if constexpr (std::is_same_v<T, double>) return !std::isnan(number);
  constexpr std::uint64_t dropped_bits = (std::uint64_t{1} << (DBL_MANT_DIG - FLT_MANT_DIG)) - 1;
  const bool is_halfway =
      (std::bit_cast<std::uint64_t>(number) & dropped_bits) == dropped_bits / 2 + 1;
  return number == 0 || (std::abs(number) >= FLT_MIN && std::abs(number) <= FLT_MAX && !is_halfway);
}

/// Returns whether the number fits.
template <class T>
bool convert_plain(std::string_view plain, T& out) {
  if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) {
    if (read_plain(plain, out)) return true;
  }
  // It has the range to tell a number that is too small for a double from one too large.
  long double wide = 0;
  double value = 0;
  if (!read_plain(plain, value)) {
    if (!FloatElement<T> || !read_plain(plain, wide) || std::abs(wide) > 1) return false;
    value = static_cast<double>(wide);
  }
  if constexpr (FloatElement<T>) {
    out = round_to<T>(value);
    return std::isfinite(as_builtin(out)) || !std::isfinite(value);
  } else {
    // From there on, the double may already have been rounded.
    return std::abs(value) < 0x1p53 && cast_element(value, out, true);
  }
}

}  // namespace

Values::Values(const Reader& reader) : reader_(reader), decimal_marks_(reader.width()) {
  bool has_points = false;
  bool has_commas = false;
  for (const Row& row : reader.layout().sample) {
    for (std::size_t i = 0; i < std::min(row.cells.size(), reader.width()); ++i) {
      const std::optional<Marks> marks = respell_number(row.cells[i], plain_);
      if (!marks || marks->decimal == 0 || marks->is_doubtful) continue;
      (marks->decimal == '.' ? has_points : has_commas) = true;
      if (decimal_marks_[i] == 0) decimal_marks_[i] = marks->decimal;
    }
  }
  const char separator = reader.layout().separator;
  if (has_points && !has_commas) shown_mark_ = '.';
  // Between commas, "1,2" may well be a list, which says nothing about other columns.
  if (has_commas && !has_points && separator != ',') shown_mark_ = ',';
  if (separator == ';' && !has_points) usual_mark_ = ',';
  if (separator != ';' && (has_points || !has_commas)) usual_mark_ = '.';
}

void Values::store(std::span<const std::size_t> columns, DType dtype, std::byte* out) {
  if (is_small(dtype)) {
    for (const std::size_t column : columns) {
      const std::optional<std::byte> element = small_element(read<double>(column), dtype);
      if (!element) throw failure(column, cat("does not fit ", dtype));
      *out++ = *element;
    }
    return;
  }
  with_element_type(dtype, [&]<class T>(T) {
    if constexpr (!std::is_same_v<T, StringRef>) {
      for (const std::size_t column : columns) {
        const T element = read<T>(column);
        std::memcpy(out, &element, sizeof element);
        out += sizeof element;
      }
    }
  });
}

/// Most numbers have been read already, for the sums.
template <class T>
T Values::read(std::size_t column) {
  if constexpr (std::is_floating_point_v<T>) {
    const double number = reader_.totals().plain_number(column);
    const char mark = reader_.totals().decimal_mark();
    const std::string_view cell = reader_.cells()[column];
    if (narrows_safely<T>(number) &&
        (decimal_marks_[column] == mark || std::ranges::find(cell, mark) == cell.end()))
      return static_cast<T>(number);
  }
  return read_text<T>(column);
}

template <class T>
T Values::read_text(std::size_t column) {
  const std::string_view cell = reader_.cells()[column];
  T element{};
  if constexpr (std::is_floating_point_v<T>) {
    if (read_plain(quick_plain(column), element)) return element;
  } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    if (read_plain(cell, element)) return element;
  }
  if (!FloatElement<T> && is_missing(cell)) throw missing_value(column, dtype_of<T>);
  if constexpr (std::is_same_v<T, bool>) {
    if (is_text(cell)) throw failure(column, "is not true, false, 1 or 0");
  }
  if (convert_plain(plain(column), element)) return element;
  throw failure(column, cat("does not fit ", dtype_of<T>));
}

/// Like plain() for the usual spellings. Any other gives text that read_plain() refuses.
std::string_view Values::quick_plain(std::size_t column) {
  const std::string_view cell = reader_.cells()[column];
  const char mark = decimal_marks_[column];
  if (mark == '.') return cell;
  if (std::ranges::find(cell, '.') != cell.end()) return {};
  if (mark == 0 || cell.ends_with(',')) return cell;
  plain_ = cell;
  std::ranges::replace(plain_, ',', '.');
  return plain_;
}

std::string_view Values::plain(std::size_t column) {
  const std::string_view cell = reader_.cells()[column];
  const std::optional<Marks> marks = respell_number(cell, plain_);
  if (!marks) {
    if (const std::optional<bool> truth = truth_of(cell)) return *truth ? "1" : "0";
    if (!is_missing(cell)) throw no_number(column);
    reader_.require_cell(column);
    check_is_data();
    return "nan";
  }
  char& mark = decimal_marks_[column];
  if (marks->is_doubtful) {
    if (mark == 0) settle_doubt(column, marks->decimal);
    if (mark != marks->decimal) std::erase(plain_, '.');
  } else if (mark == 0) {
    mark = marks->decimal;
  } else if (marks->decimal != 0 && marks->decimal != mark) {
    throw failure(column, cat("goes with a decimal ", mark_name(marks->decimal),
                              ", but the numbers above it with a decimal ", mark_name(mark)))
        .hint("write the whole column in one way, without separators of thousands");
  }
  return plain_;
}

/// The choice binds the column, so a later number that contradicts it is an error.
void Values::settle_doubt(std::size_t column, char mark) {
  decimal_marks_[column] = mark == usual_mark_ ? mark : shown_mark_;
  if (decimal_marks_[column] != 0) return;
  std::string whole = plain_;
  std::erase(whole, '.');
  throw failure(column, cat("could be ", plain_, " or ", whole))
      .hint("write it as ", plain_, "0 or as ", whole, ", and the rest of the column likewise");
}

Error Values::failure(std::size_t column, std::string_view problem) const {
  return Error(reader_.column_label(column), ": '", abridged(reader_.cells()[column]), "' ",
               problem)
      .in_file(reader_.place());
}

Error Values::no_number(std::size_t column) const {
  return failure(column, "is not a number")
      .hint(is_placeholder(reader_.cells()[column]) ? "write a number, or NA if it is missing"
                                                    : "");
}

Error Values::missing_value(std::size_t column, DType dtype) const {
  reader_.require_cell(column);
  const std::string problem = cat("a missing value, which ", dtype, " cannot hold");
  const bool is_empty = reader_.cells()[column].empty();
  Error error = is_empty ? Error(reader_.column_label(column), " is empty: ", problem)
                         : failure(column, cat("is ", problem));
  return error.in_file(reader_.place()).hint("fill it in, or read the column as a float, for NaN");
}

/// The empty cells in a row of units, or beside a note, are no missing values.
void Values::check_is_data() const {
  const std::span<const std::string_view> cells = reader_.cells();
  if (std::ranges::any_of(cells, is_value)) return;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    if (reader_.layout().kinds[column] == ColumnKind::Numbers && !is_missing(cells[column]))
      throw no_number(column).hint("if this row holds units or a note, delete it");
  }
  if (reader_.stands_apart() && reader_.line() > reader_.layout().first_line &&
      used_width(cells) == 1 && is_text(cells[0])) {
    throw Error("'", abridged(cells[0]), "' could be a note, or start a row of missing values")
        .in_file(reader_.place())
        .hint("delete the note, or write NA in the empty cells");
  }
}

}  // namespace tsrun::csv
