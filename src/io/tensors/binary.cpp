#include "io/tensors/binary.h"

namespace tsrun {
namespace {

template <std::size_t Size>
void reverse_each(std::byte* data, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += Size) std::reverse(data + at, data + at + Size);
}

}  // namespace

Error too_many_axes(std::size_t rank) {
  return Error("a tensor has ", rank, " axes (the limit is ", most_tensor_axes, ")");
}

void check_shape(const Shape& shape) {
  if (std::ssize(shape) > most_tensor_axes) throw too_many_axes(shape.size());
  element_count(shape);
}

Error truncated(std::string_view what, std::uint64_t needed, std::uint64_t size) {
  return Error("the file is truncated: ", what, " needs ", needed, " bytes, but there are ", size)
      .hint("was a download or a copy cut short?");
}

Bytes ByteReader::take(std::uint64_t length) {
  if (at_ > bytes_.size || length > left()) {
    throw truncated(what_, at_ + std::min(length, UINT64_MAX - at_), bytes_.size);
  }
  at_ += length;
  return bytes_.slice(at_ - length, length);
}

void check_data_size(const TensorType& type, std::size_t item_size, std::size_t found) {
  check_shape(type.shape);
  std::uint64_t needed = 0;
  if (__builtin_mul_overflow(type.count(), item_size, &needed)) {
    throw Error("the file is corrupt: ", type, " is too large for any memory");
  }
  if (needed > found) throw truncated(cat("the data of ", type), needed, found);
  if (needed < found) {
    throw Error("the file has too much data: ", type, " needs ", needed, " bytes, but there are ",
                found);
  }
}

Tensor tensor_over(const TensorType& type, const Bytes& data, std::endian order) {
  const std::size_t item_size = size_of(type.dtype);
  check_data_size(type, item_size, data.size);
  const std::span<const std::byte> from(data.data.get(), data.size);
  const bool swaps = order == std::endian::big && item_size > 1;
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(from.data()) % item_size == 0;
  const auto above_one = [](std::byte b) { return b > std::byte{1}; };
  const bool has_odd_bools = type.dtype == DType::Bool && std::ranges::any_of(from, above_one);
  constexpr std::size_t fewest_lent_bytes = 64 << 10;
  if (!swaps && !has_odd_bools && data.size >= fewest_lent_bytes && data.is_mapped()) {
    return Tensor::in_file(type, data.data, [data](std::size_t offset, std::size_t bytes) {
      data.slice(offset, bytes).evict();
    });
  }
  if (is_aligned && !swaps && !has_odd_bools) return {type, data.data};

  Tensor tensor(type);
  constexpr std::size_t piece_bytes = 4 << 20;
  for (std::size_t done = 0; done < data.size; done += piece_bytes) {
    const Bytes piece = data.slice(done, std::min(piece_bytes, data.size - done));
    std::copy_n(piece.data.get(), piece.size, tensor.data() + done);
    piece.evict();
  }
  if (has_odd_bools)
    std::replace_if(tensor.data(), tensor.data() + data.size, above_one, std::byte{1});
  if (swaps && item_size == 2) reverse_each<2>(tensor.data(), data.size);
  if (swaps && item_size == 4) reverse_each<4>(tensor.data(), data.size);
  if (swaps && item_size == 8) reverse_each<8>(tensor.data(), data.size);
  return tensor;
}

void Pieces::add(std::string text) {
  const auto owner = std::make_shared<std::string>(std::move(text));
  add(Bytes{{owner, reinterpret_cast<std::byte*>(owner->data())}, owner->size()});
}

void Pieces::add(const Pieces& other) {
  for (const Bytes& piece : other.pieces_) add(piece);
}

void Pieces::add(Bytes bytes) {
  if (bytes.size == 0) return;
  size_ += bytes.size;
  pieces_.push_back(std::move(bytes));
}

std::vector<std::string_view> Pieces::views() const {
  std::vector<std::string_view> views;
  views.reserve(pieces_.size());
  for (const Bytes& piece : pieces_) views.push_back(piece.view());
  return views;
}

}  // namespace tsrun
