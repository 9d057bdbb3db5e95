#include "core/tensor.h"

#include "core/memory.h"

namespace tsrun {

Tensor::Tensor(TensorType type) : type_(std::move(type)), data_(allocate_bytes(type_.bytes())) {}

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
  std::copy_n(data(), bytes(), copy.data());
  return copy;
}

bool identical(const Tensor& a, const Tensor& b) {
  if (a.type() != b.type()) return false;
  if (a.dtype() != DType::String) return std::equal(a.data(), a.data() + a.bytes(), b.data());
  for (std::int64_t i = 0, count = a.count(); i < count; ++i) {
    if (a.string_at(i) != b.string_at(i)) return false;
  }
  return true;
}

}  // namespace tsrun
