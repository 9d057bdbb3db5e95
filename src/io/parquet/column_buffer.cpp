#include "io/parquet/column_buffer.h"

#include <algorithm>
#include <utility>

#include "core/error.h"

namespace tsrun::parquet {

ColumnBuffer::ColumnBuffer(std::string name, DType dtype, std::size_t rank,
                           std::vector<std::string> fields)
    : name_(std::move(name)),
      dtype_(dtype),
      fields_(std::move(fields)),
      starts_(rank - (fields_.empty() ? 0 : 1), {0}) {}

void ColumnBuffer::add_cells(std::span<const std::int64_t> shape, std::int64_t count) {
  nulls_.resize(nulls_.size() + count);
  for (std::size_t axis = 0; Ints & starts : starts_) {
    for (std::int64_t i = 0; i < count; ++i) starts.push_back(starts.back() + shape[axis]);
    count *= shape[axis++];
  }
}

void ColumnBuffer::add_text(std::string_view text) {
  has_bytes_ = has_bytes_ || !is_utf8(text);
  values_ += text;
  text_starts_.push_back(std::ssize(values_));
}

void ColumnBuffer::add_null() {
  nulls_.push_back(1);
  if (!starts_.empty()) return starts_[0].push_back(starts_[0].back());
  if (dtype_ == DType::String) return add_text("");
  values_.append(size_of(dtype()) * std::max<std::size_t>(fields_.size(), 1), '\0');
}

WrittenColumn ColumnBuffer::view() {
  if (!is_binary_) is_binary_ = has_bytes_;
  if (has_bytes_ && !*is_binary_) {
    throw Error("'", name_,
                "' has bytes that are not UTF-8, but its first rows made it a column of text")
        .as(Error::Kind::Runtime)
        .hint("JSON Lines can hold both");
  }
  const std::uint8_t* nulls = std::ranges::count(nulls_, 1) > 0 ? nulls_.data() : nullptr;
  levels_.clear();
  for (const Ints& starts : starts_)
    levels_.push_back({starts.data(), std::exchange(nulls, nullptr)});
  field_views_.assign(fields_.begin(), fields_.end());
  const std::size_t count =
      dtype_ == DType::String ? text_starts_.size() - 1 : values_.size() / size_of(dtype());
  const Cells cells = {dtype(),        static_cast<std::int64_t>(count),
                       values_.data(), text_starts_.data(),
                       nulls,          levels_};
  return {name_, has_type(), *is_binary_, cells, field_views_};
}

void ColumnBuffer::clear() {
  for (Ints& starts : starts_) starts.resize(1);
  text_starts_.resize(1);
  values_.clear();
  nulls_.clear();
}

}  // namespace tsrun::parquet
