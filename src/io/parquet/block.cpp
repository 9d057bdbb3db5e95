#include "io/parquet/block.h"

#include <cfloat>
#include <cmath>

#include "core/element_cast.h"
#include "core/small_types.h"
#include "core/unicode.h"
#include "io/csv/spelling.h"
#include "io/csv/splitter.h"
#include "io/tables/selection.h"
#include "kernels/cpu/loops.h"

namespace tsrun::parquet {
namespace {

constexpr std::int64_t tile_rows = 128;

/// Returns whether it fits.
template <class To, class From>
bool convert_cell(From from, To& to) {
  if (!cast_element(from, to, true)) return false;
  if constexpr (FloatElement<To> && FloatElement<From> && sizeof(To) < sizeof(From))
    return !std::isinf(as_builtin(to)) || std::isinf(from);
  return true;
}

template <class From>
bool convert_cell(From from, DType dtype, std::byte* out) {
  if (is_small(dtype)) {
    const std::optional<std::byte> element = small_element(static_cast<double>(from), dtype);
    *out = element.value_or(std::byte{});
    return element.has_value();
  }
  return with_element_type(dtype, [&]<class To>(To) {
    if constexpr (std::is_same_v<To, StringRef>) {
      return false;
    } else {
      return convert_cell(from, *reinterpret_cast<To*>(out));
    }
  });
}

template <class Use>
void with_number_type(DType dtype, const Use& use) {
  switch (dtype) {
    case DType::Bool: return use(std::uint8_t{});
    case DType::Int64: return use(std::int64_t{});
    case DType::UInt64: return use(std::uint64_t{});
    case DType::Float32: return use(float{});
    default: return use(double{});
  }
}

std::string why_missing(DType dtype) { return cat("has no value, which ", dtype, " cannot hold"); }

}  // namespace

void check_columns(const Reader& reader, const tables::Columns& columns, DType dtype) {
  for (const std::size_t column : columns) {
    const ColumnInfo& info = reader.info(column);
    if (dtype == DType::String || info.dtype != DType::String || info.is_string) continue;
    throw Error("column '", info.name, "' is ", info.type, ", which cannot be read as ", dtype)
        .in_file(reader.header().file)
        .hint("pick the columns without it, as '!", info.name, "' does");
  }
}

Block::Block(Reader& reader, const tables::Columns& columns, DType dtype)
    : reader_(reader), dtype_(dtype) {
  const bool is_text = dtype == DType::String;
  for (const std::size_t column : columns)
    parts_.push_back({column, reader.cells(column, is_text ? Form::Texts : Form::Elements)});
  if (has_lists(reader.header(), columns)) {
    for (Part& part : parts_) {
      part.elements = is_text ? texts({&part, 1}) : Tensor({dtype, {part.cells.count, 1}});
      if (!is_text) fill(part, 0, part.cells.count, part.elements.data());
    }
    return;
  }
  matrix_ = is_text ? texts(parts_) : Tensor({dtype, {reader.rows(), std::ssize(parts_)}});
  if (!is_text) fill_matrix();
}

/// A tile of each column is converted, and then the tiles are transposed while they are in the
/// cache.
void Block::fill_matrix() {
  const std::int64_t width = std::ssize(parts_);
  const std::size_t size = size_of(dtype_);
  Tensor tiles({dtype_, {width, tile_rows}});
  for (std::int64_t begin = 0; begin < reader_.rows(); begin += tile_rows) {
    const std::int64_t end = std::min(begin + tile_rows, reader_.rows());
    for (std::int64_t i = 0; i < width; ++i)
      fill(parts_[i], begin, end, tiles.data() + i * tile_rows * size);
    const std::array<std::int64_t, 2> extents = {end - begin, width};
    const std::array<std::int64_t, 2> by_rows = {width, 1};
    const std::array<std::int64_t, 2> by_columns = {1, tile_rows};
    cpu::copy_box(matrix_.data() + begin * width * size, by_rows.data(), tiles.data(),
                  by_columns.data(), extents, size);
  }
}

Tensor Block::texts(std::span<const Part> parts) {
  std::vector<std::string> all;
  all.reserve(parts[0].cells.count * parts.size());
  for (std::int64_t i = 0; i < parts[0].cells.count; ++i) {
    for (const Part& part : parts)
      all.emplace_back(is_null(part.cells.nulls, i) ? "" : text_at(part.cells, i));
  }
  return Tensor::of_strings({parts[0].cells.count, std::ssize(parts)}, std::move(all));
}

void Block::fill(const Part& part, std::int64_t begin, std::int64_t end, std::byte* out) {
  const auto place = [&](std::int64_t i) { return out + (i - begin) * size_of(dtype_); };
  if (part.cells.dtype == DType::String) {
    for (std::int64_t i = begin; i < end; ++i) fill_from_text(part, i, place(i));
  } else if (dtype_ == DType::Float32) {
    fill_floats(part, begin, end, reinterpret_cast<float*>(out));
  } else {
    with_number_type(part.cells.dtype, [&]<class From>(From) {
      for (std::int64_t i = begin; i < end; ++i) fill_number<From>(part, i, place(i));
    });
  }
}

/// The usual case, in loops without branches.
void Block::fill_floats(const Part& part, std::int64_t begin, std::int64_t end, float* out) {
  const std::int64_t count = end - begin;
  bool overflows = false;
  with_number_type(part.cells.dtype, [&]<class From>(From) {
    const From* values = static_cast<const From*>(part.cells.values) + begin;
    std::copy_n(values, count, out);
    for (std::int64_t i = 0; std::is_same_v<From, double> && i < count; ++i)
      overflows |= std::abs(out[i]) > FLT_MAX;
  });
  for (std::int64_t i = 0; part.cells.nulls != nullptr && i < count; ++i)
    out[i] = part.cells.nulls[begin + i] != 0 ? NAN : out[i];
  for (std::int64_t i = 0; overflows && i < count; ++i)
    fill_number<double>(part, begin + i, reinterpret_cast<std::byte*>(out + i));
}

template <class From>
void Block::fill_number(const Part& part, std::int64_t index, std::byte* out) {
  const From value = static_cast<const From*>(part.cells.values)[index];
  if (is_null(part.cells.nulls, index) || std::isnan(value)) {
    if (!convert_cell(NAN, dtype_, out)) note_fault(part, index, why_missing(dtype_));
  } else if (!convert_cell(value, dtype_, out)) {
    note_fault(part, index, cat("has ", +value, ", which does not fit ", dtype_));
  }
}

void Block::fill_from_text(const Part& part, std::int64_t index, std::byte* out) {
  const std::string_view text =
      is_null(part.cells.nulls, index) ? "" : csv::trimmed(text_at(part.cells, index));
  if (csv::is_missing(text)) {
    if (!convert_cell(NAN, dtype_, out)) note_fault(part, index, why_missing(dtype_));
    return;
  }
  std::int64_t whole = csv::truth_of(text).value_or(false) ? 1 : 0;
  double number = 0;
  const bool fits = csv::truth_of(text) || csv::read_plain(text, whole)
                        ? convert_cell(whole, dtype_, out)
                        : csv::read_plain(text, number) && convert_cell(number, dtype_, out);
  if (!fits)
    note_fault(part, index, cat("has the text '", abridged(text), "', which is no ", dtype_));
}

void Block::note_fault(const Part& part, std::int64_t index, const std::string& problem) {
  const std::span<const Level> levels = part.cells.levels;
  Ints counts = {reader_.rows()};
  for (const Level& level : levels) counts.push_back(level.starts[counts.back()]);
  for (std::size_t depth = levels.size(); depth-- > 0;) {
    const std::int64_t* starts = levels[depth].starts;
    index = std::upper_bound(starts, starts + counts[depth], index) - starts - 1;
  }
  faults_.try_emplace(index, "column '", reader_.info(part.column).name, "' ", problem);
}

Tensor Block::row_of_part(const Part& part, std::int64_t row) const {
  const std::string_view name = reader_.info(part.column).name;
  std::int64_t begin = row;
  std::int64_t end = row + 1;
  Shape shape;
  for (const auto& [starts, nulls] : part.cells.levels) {
    shape.push_back(begin < end ? starts[begin + 1] - starts[begin] : 0);
    for (std::int64_t i = begin; i < end; ++i) {
      if (is_null(nulls, i)) throw Error("column '", name, "' has a null in place of a list");
      if (starts[i + 1] - starts[i] != shape.back())
        throw Error("column '", name, "' has lists of ", shape.back(), " and of ",
                    starts[i + 1] - starts[i], " side by side");
    }
    begin = starts[begin];
    end = starts[end];
  }
  const std::shared_ptr<std::byte>& all = part.elements.storage();
  return {{dtype_, std::move(shape)}, {all, all.get() + begin * size_of(dtype_)}};
}

Tensor Block::row(std::int64_t row) const {
  if (parts_.size() == 1) return row_of_part(parts_[0], row);
  std::vector<std::byte> bytes;
  for (const Part& part : parts_) {
    const Tensor own = row_of_part(part, row);
    bytes.insert(bytes.end(), own.raw().begin(), own.raw().end());
  }
  Tensor all({dtype_, {static_cast<std::int64_t>(bytes.size() / size_of(dtype_))}});
  std::ranges::copy(bytes, all.data());
  return dtype_ == DType::String ? all.clone() : all;  // Its strings belong to the parts.
}

}  // namespace tsrun::parquet
