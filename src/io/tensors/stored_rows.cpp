#include "io/tensors/stored_rows.h"

#include <numeric>

#include "core/memory.h"
#include "io/tensors/binary.h"

namespace tsrun {
namespace {

struct TextPlace {
  std::uint64_t start;
  std::uint64_t length;
};

Tensor strings_in(const Bytes& text, const Shape& shape, const Bytes& places) {
  std::vector<std::string> strings(element_count(shape));
  ByteReader reader(places, 0, "the places of strings");
  for (std::string& string : strings) {
    const auto [start, length] = reader.little_endian<TextPlace>();
    string.resize(length);
    copy_all(text.slice(start, length), reinterpret_cast<std::byte*>(string.data()));
  }
  return Tensor::of_strings(shape, std::move(strings));
}

}  // namespace

StoredRows::StoredRows(Literal whole)
    : type_(whole.tensor.type()),
      data_{whole.tensor.storage(), whole.tensor.bytes()},
      item_size_(size_of(type_.dtype)),
      whole_(std::move(whole)) {}

StoredRows::StoredRows(TensorType type, Bytes data, std::size_t item_size, Decode decode)
    : type_(std::move(type)),
      data_(std::move(data)),
      item_size_(item_size),
      decode_(std::move(decode)) {
  check_data_size(type_, item_size_, data_.size);
}

StoredRows StoredRows::over(const TensorType& type, Bytes data, std::endian order) {
  return {type, std::move(data), size_of(type.dtype),
          [dtype = type.dtype, order](const Shape& shape, const Bytes& bytes) {
            return tensor_over({dtype, shape}, bytes, order);
          }};
}

std::int64_t StoredRows::rows_in_piece() const {
  // The text of a string may be a whole document.
  constexpr std::size_t most_rows_of_text = 256;
  const std::size_t row_bytes =
      std::max<std::size_t>(data_.size / std::max<std::int64_t>(count(), 1), 1);
  const std::size_t most = type_.dtype == DType::String ? most_rows_of_text : data_piece_bytes / 8;
  return static_cast<std::int64_t>(std::clamp<std::size_t>(data_piece_bytes / row_bytes, 1, most));
}

Literal StoredRows::take(std::span<const std::int64_t> rows) const {
  const std::size_t row_bytes = data_.size / count();
  const Bytes taken{allocate_bytes(rows.size() * row_bytes), rows.size() * row_bytes};
  copy_runs(data_, rows, row_bytes, taken.data.get());
  TensorType type = type_;
  type.shape[0] = std::ssize(rows);
  if (decode_) return {decode_(type.shape, taken)};
  return {Tensor(std::move(type), taken.data), whole_.has_dtype, nullptr, whole_.is_wide};
}

Literal StoredRows::take_run(std::int64_t first, std::int64_t rows) const {
  std::vector<std::int64_t> numbers(std::min(rows, count() - first));
  std::iota(numbers.begin(), numbers.end(), first);
  return take(numbers);
}

Literal StoredRows::whole() const {
  return decode_ ? Literal{decode_(type_.shape, data_)} : whole_;
}

void StoredRows::reshape(Shape shape) {
  if (!decode_) whole_.tensor = whole_.tensor.reshaped(shape);
  type_.shape = std::move(shape);
}

void RowSpool::add(const Tensor& rows) {
  const std::int64_t before = empty() ? 0 : type_.shape[0];
  type_ = rows.type();
  type_.shape[0] += before;
  if (rows.dtype() != DType::String)
    return elements_.add({reinterpret_cast<const char*>(rows.raw().data()), rows.bytes()});
  for (std::int64_t i = 0, count = rows.count(); i < count; ++i) {
    const TextPlace place{text_.size(), rows.string_at(i).size()};
    elements_.add({reinterpret_cast<const char*>(&place), sizeof place});
    text_.add(rows.string_at(i));
  }
}

StoredRows RowSpool::finish() {
  if (type_.dtype != DType::String)
    return StoredRows::over(type_, elements_.finish(), std::endian::little);
  return {type_, elements_.finish(), sizeof(TextPlace),
          [text = text_.finish()](const Shape& shape, const Bytes& places) {
            return strings_in(text, shape, places);
          }};
}

}  // namespace tsrun
