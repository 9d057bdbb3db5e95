#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/shape.h"

namespace tsrun {

/// A row-major array in host memory. Copies share the elements, so only the code that creates a
/// tensor writes to it. Elements are aligned to their size, and a bool is the byte 0 or 1.
class Tensor {
 public:
  /// float32[0].
  Tensor() = default;
  /// Uninitialised elements.
  explicit Tensor(TensorType type);
  /// Elements that something else holds, such as a mapped file; `data` keeps it alive.
  Tensor(TensorType type, std::shared_ptr<std::byte> data)
      : type_(std::move(type)), data_(std::move(data)) {}

  /// Lets go of the memory of some bytes of a mapped file, which will be read again if need be.
  using Evict = std::function<void(std::size_t offset, std::size_t bytes)>;
  /// Elements in a mapped file. If they are not aligned, they are copied once something reads them.
  static Tensor in_file(TensorType type, std::shared_ptr<std::byte> data, Evict evict);
  /// Stands for the tensor of that type which `load` gives, once something reads the elements. That
  /// reader gets any Error of `load`.
  static Tensor deferred(TensorType type, std::function<Tensor()> load);

  static Tensor zeros(TensorType type);
  static Tensor of_strings(Shape shape, std::vector<std::string> strings);

  template <class T>
  static Tensor of(Shape shape, const std::vector<T>& elements) {
    Tensor tensor({dtype_of<T>, std::move(shape)});
    std::copy_n(elements.begin(), tensor.count(), tensor.elements<T>().begin());
    return tensor;
  }

  template <class T>
  static Tensor scalar(T value) {
    Tensor tensor({dtype_of<T>, {}});
    tensor.elements<T>()[0] = value;
    return tensor;
  }

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  std::int64_t rank() const { return type_.rank(); }
  std::int64_t count() const { return type_.count(); }
  std::size_t bytes() const { return type_.bytes(); }

  std::byte* data() { return storage().get(); }
  const std::byte* data() const { return storage().get(); }
  const std::shared_ptr<std::byte>& storage() const { return mapping_ ? aligned() : data_; }
  /// The elements wherever they lie, for comparing or copying as bytes.
  std::span<const std::byte> raw() const {
    return {is_deferred() ? loaded().data_.get() : data_.get(), bytes()};
  }
  /// For a last use, such as packing a weight: afterwards those of a mapped file take no memory.
  void lend(const std::function<void(const std::shared_ptr<std::byte>&)>& use) const;

  template <class T>
  std::span<T> elements() {
    return {reinterpret_cast<T*>(data()), static_cast<std::size_t>(count())};
  }
  template <class T>
  std::span<const T> elements() const {
    return {reinterpret_cast<const T*>(data()), static_cast<std::size_t>(count())};
  }

  /// An element of any dtype but string.
  double number_at(std::int64_t index) const;
  std::string_view string_at(std::int64_t index) const;

  /// The same elements, shared, under a shape with the same count.
  Tensor reshaped(Shape shape) const;
  /// A copy that shares nothing, not even the text of its strings.
  Tensor clone() const;

 private:
  struct Mapping;

  bool is_deferred() const { return mapping_ && !data_; }
  const Tensor& loaded() const;
  const std::shared_ptr<std::byte>& aligned() const;
  std::shared_ptr<std::byte> aligned_copy() const;

  TensorType type_{DType::Float32, {0}};
  std::shared_ptr<std::byte> data_;
  std::shared_ptr<Mapping> mapping_;
};

/// One position along the first axis, which shares the elements.
Tensor row_of(const Tensor& tensor, std::int64_t row);

/// Whether two tensors have the same type and the same bits.
bool identical(const Tensor& a, const Tensor& b);

/// A vector that says what each place along a tensor's last axis stands for. Null if nothing does.
using Labels = std::shared_ptr<const Tensor>;

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

}  // namespace tsrun
