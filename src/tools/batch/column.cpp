#include "tools/batch/column.h"

namespace tsrun::batch {

std::size_t bytes_with_text(const Tensor& tensor) {
  std::size_t bytes = tensor.bytes();
  for (std::int64_t i = tensor.dtype() == DType::String ? tensor.count() : 0; i-- > 0;)
    bytes += tensor.string_at(i).size();
  return bytes;
}

std::size_t Column::add(const Tensor& tensor) {
  bytes_->insert(bytes_->end(), tensor.data(), tensor.data() + row_bytes_);
  if (type_.dtype != DType::String) return row_bytes_;
  if (texts_.empty() || texts_.back() != tensor.storage()) texts_.push_back(tensor.storage());
  return bytes_with_text(tensor);
}

Tensor Column::take(std::int64_t first, std::int64_t count, std::int64_t size) const {
  TensorType type = type_;
  type.shape.insert(type.shape.begin(), size);
  if (shared_ && count == size)
    return {std::move(type), {shared_, shared_.get() + first * row_bytes_}};
  if (count == size && row_bytes_ > 0)
    return {std::move(type), {bytes_, bytes_->data() + first * row_bytes_}};
  Tensor stacked(std::move(type));
  const std::byte* from = (shared_ ? shared_.get() : bytes_->data()) + first * row_bytes_;
  std::byte* next = std::copy_n(from, count * row_bytes_, stacked.data());
  for (std::int64_t row = count; row < size; ++row)
    next = std::copy_n(from + (count - 1) * row_bytes_, row_bytes_, next);
  return stacked;
}

}  // namespace tsrun::batch
