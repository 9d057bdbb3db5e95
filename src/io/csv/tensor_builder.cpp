#include "io/csv/tensor_builder.h"

#include <cstring>
#include <utility>

namespace tsrun::csv {
namespace {

DType first_dtype(const Layout& layout, const tables::Columns& columns) {
  const auto count = [&](ColumnKind kind) {
    return std::ranges::count(columns, kind,
                              [&](std::size_t column) { return layout.kinds[column]; });
  };
  const std::int64_t filled = std::ssize(columns) - count(ColumnKind::Empty);
  if (filled > 0 && count(ColumnKind::Text) == filled) return DType::String;
  return count(ColumnKind::Truths) == std::ssize(columns) ? DType::Bool : DType::Int64;
}

}  // namespace

TensorBuilder::TensorBuilder(const Reader& reader, tables::Columns columns,
                             std::optional<DType> dtype)
    : reader_(reader),
      columns_(std::move(columns)),
      has_dtype_(dtype.has_value()),
      dtype_(dtype.value_or(first_dtype(reader.layout(), columns_))) {}

void TensorBuilder::add_row(Values& values) {
  for (const std::size_t column : columns_) {
    if (dtype_ == DType::String) {
      reader_.require_cell(column);
      text_bytes_ += sizeof(std::string) + strings_.emplace_back(reader_.cells()[column]).size();
    } else if (has_dtype_ || dtype_ == DType::Bool) {
      values.store({&column, 1}, dtype_, add_element());
    } else {
      add_open_number(values, column);
    }
  }
  ++rows_;
}

Literal TensorBuilder::finish() {
  const Shape shape = {std::exchange(rows_, 0), std::ssize(columns_)};
  const bool is_empty = std::exchange(used_, 0) == 0;
  text_bytes_ = 0;
  if (dtype_ == DType::String)
    return {Tensor::of_strings(shape, std::exchange(strings_, {})), has_dtype_};
  if (is_empty && !has_dtype_) dtype_ = DType::Float64;
  const auto owner = std::make_shared<std::vector<std::byte>>(std::exchange(bytes_, {}));
  const TensorType type{dtype_, shape};
  return {.tensor = is_empty ? Tensor(type) : Tensor(type, {owner, owner->data()}),
          .has_dtype = has_dtype_,
          .is_wide = !has_dtype_ && is_number(dtype_)};
}

std::byte* TensorBuilder::add_element() {
  if (used_ == bytes_.size()) bytes_.resize(used_ + 4096);
  used_ += size_of(dtype_);
  return &bytes_[used_ - size_of(dtype_)];
}

void TensorBuilder::add_open_number(Values& values, std::size_t column) {
  if (dtype_ != DType::Float64 && add_whole(values.plain(column))) return;
  if (dtype_ != DType::Float64) become_floats();
  values.store({&column, 1}, dtype_, add_element());
}

bool TensorBuilder::add_whole(std::string_view plain) {
  std::int64_t small = 0;
  std::uint64_t bits = 0;
  if (read_plain(plain, small) && (small >= 0 || dtype_ == DType::Int64)) {
    has_negative_ = has_negative_ || small < 0;
    bits = small;
  } else if (!has_negative_ && read_plain(plain, bits)) {
    dtype_ = DType::UInt64;
  } else {
    return false;
  }
  std::memcpy(add_element(), &bits, sizeof bits);
  return true;
}

void TensorBuilder::become_floats() {
  for (std::size_t at = 0; at < used_; at += sizeof(double)) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes_[at], sizeof bits);
    const double value = has_negative_ ? static_cast<double>(static_cast<std::int64_t>(bits))
                                       : static_cast<double>(bits);
    std::memcpy(&bytes_[at], &value, sizeof value);
  }
  dtype_ = DType::Float64;
}

}  // namespace tsrun::csv
