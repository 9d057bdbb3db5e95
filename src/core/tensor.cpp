#include "core/tensor.h"

#include <atomic>
#include <cstring>
#include <mutex>

#include "core/memory.h"
#include "core/small_types.h"

namespace tsrun {

Tensor::Tensor(TensorType type) : type_(std::move(type)), data_(allocate_bytes(type_.bytes())) {}

struct Tensor::Mapping {
  Evict evict;
  std::function<Tensor()> load;  ///< Of a deferred tensor.
  std::mutex mutex;
  std::atomic<bool> is_ready = false;
  Tensor ready;  ///< What `load` gave, or else the aligned elements.

  template <class Make>
  const Tensor& make_once(const Make& make) {
    if (is_ready) return ready;
    const std::lock_guard lock(mutex);
    if (!is_ready) ready = make();
    is_ready = true;
    return ready;
  }
};

Tensor Tensor::in_file(TensorType type, std::shared_ptr<std::byte> data, Evict evict) {
  Tensor tensor(std::move(type), std::move(data));
  tensor.mapping_ = std::make_shared<Mapping>();
  tensor.mapping_->evict = std::move(evict);
  return tensor;
}

Tensor Tensor::deferred(TensorType type, std::function<Tensor()> load) {
  Tensor tensor(std::move(type), nullptr);
  tensor.mapping_ = std::make_shared<Mapping>();
  tensor.mapping_->load = std::move(load);
  return tensor;
}

const Tensor& Tensor::loaded() const { return mapping_->make_once(mapping_->load); }

std::shared_ptr<std::byte> Tensor::aligned_copy() const {
  constexpr std::size_t piece_bytes = 4 << 20;
  if (reinterpret_cast<std::uintptr_t>(data_.get()) % size_of(dtype()) == 0) return data_;
  std::shared_ptr<std::byte> copy = allocate_bytes(bytes());
  for (std::size_t done = 0, all = bytes(); done < all; done += piece_bytes) {
    const std::size_t piece = std::min(piece_bytes, all - done);
    std::copy_n(data_.get() + done, piece, copy.get() + done);
    mapping_->evict(done, piece);
  }
  return copy;
}

const std::shared_ptr<std::byte>& Tensor::aligned() const {
  if (is_deferred()) return loaded().storage();
  return mapping_->make_once([&] { return Tensor(type_, aligned_copy()); }).data_;
}

void Tensor::lend(const std::function<void(const std::shared_ptr<std::byte>&)>& use) const {
  if (is_deferred()) return loaded().lend(use);
  if (!mapping_ || mapping_->is_ready) return use(storage());
  use(aligned_copy());
  mapping_->evict(0, bytes());
}

Tensor Tensor::reshaped(Shape shape) const {
  Tensor same = *this;
  same.type_.shape = std::move(shape);
  return same;
}

Tensor Tensor::zeros(TensorType type) {
  Tensor tensor(std::move(type));
  std::fill_n(tensor.data(), tensor.bytes(), std::byte{0});
  return tensor;
}

Tensor Tensor::of_strings(Shape shape, std::vector<std::string> strings) {
  struct Storage {
    std::vector<std::string> texts;
    std::vector<StringRef> elements;
  };
  const auto storage = std::make_shared<Storage>();
  storage->texts = std::move(strings);
  for (const std::string& text : storage->texts) storage->elements.push_back(&text);
  return {{DType::String, std::move(shape)},
          {storage, reinterpret_cast<std::byte*>(storage->elements.data())}};
}

double Tensor::number_at(std::int64_t index) const {
  if (is_small_float(dtype())) return small_float(dtype()).value(elements<std::uint8_t>()[index]);
  return with_element_type(dtype(), [&]<class T>(T) -> double {
    const T element = reinterpret_cast<const T*>(data())[index];
    if constexpr (std::is_arithmetic_v<T>) {
      return static_cast<double>(element);
    } else if constexpr (std::is_same_v<T, StringRef>) {
      return 0;
    } else {
      return to_float(element);
    }
  });
}

std::string_view Tensor::string_at(std::int64_t index) const {
  const std::string* text = reinterpret_cast<const StringRef*>(data())[index];
  return text != nullptr ? *text : std::string_view();
}

Tensor Tensor::clone() const {
  if (dtype() == DType::String) {
    std::vector<std::string> strings(count());
    for (std::size_t i = 0; i < strings.size(); ++i) strings[i] = string_at(i);
    return of_strings(shape(), std::move(strings));
  }
  Tensor copy(type_);
  std::ranges::copy(raw(), copy.data());
  return copy;
}

Tensor row_of(const Tensor& tensor, std::int64_t row) {
  TensorType type{tensor.dtype(), {tensor.shape().begin() + 1, tensor.shape().end()}};
  std::byte* start = tensor.storage().get() + row * type.bytes();
  return {std::move(type), {tensor.storage(), start}};
}

bool identical(const Tensor& a, const Tensor& b) {
  if (a.type() != b.type()) return false;
  if (a.count() == 0 || a.raw().data() == b.raw().data()) return true;
  if (a.dtype() != DType::String)
    return std::memcmp(a.raw().data(), b.raw().data(), a.bytes()) == 0;
  for (std::int64_t i = 0, count = a.count(); i < count; ++i) {
    if (a.string_at(i) != b.string_at(i)) return false;
  }
  return true;
}

}  // namespace tsrun
