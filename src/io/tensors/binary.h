#pragma once

#include <bit>
#include <cstring>

#include "core/error.h"
#include "core/tensor.h"
#include "io/file.h"

// What the binary tensor formats have in common.

namespace tsrun {

static_assert(std::endian::native == std::endian::little);

Error too_many_axes(std::size_t rank);

/// Throws unless a tensor can have this shape.
void check_shape(const Shape& shape);

/// Says that `what` needs the file to be `needed` bytes long.
Error truncated(std::string_view what, std::uint64_t needed, std::uint64_t size);

/// Reads a file's fields in order, and throws rather than pass its end.
class ByteReader {
 public:
  /// `what` names the part being read, for the message.
  ByteReader(Bytes bytes, std::uint64_t at, std::string_view what)
      : bytes_(std::move(bytes)), at_(at), what_(what) {}

  Bytes take(std::uint64_t length);
  void skip(std::uint64_t length) { take(length); }
  std::uint64_t position() const { return at_; }
  std::uint64_t left() const { return at_ < bytes_.size ? bytes_.size - at_ : 0; }

  template <class T>
  T little_endian() {
    T value;
    std::memcpy(&value, take(sizeof value).data.get(), sizeof value);
    return value;
  }

 private:
  Bytes bytes_;
  std::uint64_t at_;
  std::string_view what_;
};

template <class T>
void append_little_endian(std::string& out, std::uint64_t value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

/// Throws unless the `found` bytes of data are just what `type` needs at `item_size` bytes each.
void check_data_size(const TensorType& type, std::size_t item_size, std::size_t found);

/// A tensor of numbers or booleans over `data`, which is copied only if it has to change or move.
Tensor tensor_over(const TensorType& type, const Bytes& data, std::endian order);

/// A file to be written, as pieces, so that large tensors need no copy.
class Pieces {
 public:
  void add(std::string text);
  /// The elements of a tensor of numbers or booleans.
  void add(const Tensor& tensor) { add(Bytes{tensor.storage(), tensor.bytes()}); }
  void add(const Pieces& other);

  std::vector<std::string_view> views() const;
  std::uint64_t size() const { return size_; }

 private:
  void add(Bytes bytes);

  std::vector<Bytes> pieces_;
  std::uint64_t size_ = 0;
};

}  // namespace tsrun
