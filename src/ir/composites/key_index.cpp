#include "ir/composites/key_index.h"

#include <bit>
#include <cmath>

namespace tsrun {
namespace {

std::int64_t key_bits(const Tensor& tensor, std::int64_t index) {
  if (tensor.dtype() == DType::Int64)
    return reinterpret_cast<const std::int64_t*>(tensor.data())[index];
  const double number = reinterpret_cast<const double*>(tensor.data())[index];
  return std::isnan(number) ? -1 : std::bit_cast<std::int64_t>(number + 0.0);  // -0 becomes 0.
}

}  // namespace

KeyIndex::KeyIndex(Tensor keys) : keys_(std::move(keys)), count_(keys_.count()) {
  for (std::int64_t i = 0; i < count_; ++i)
    (keys_.dtype() == DType::String ? texts_[keys_.string_at(i)] : numbers_[key_bits(keys_, i)]) =
        i;
}

std::int64_t KeyIndex::find(const Tensor& tensor, std::int64_t index) const {
  if (tensor.dtype() == DType::String) return find(tensor.string_at(index));
  const auto found = numbers_.find(key_bits(tensor, index));
  return found != numbers_.end() ? found->second : count_;
}

std::int64_t KeyIndex::find(std::string_view text) const {
  const auto found = texts_.find(text);
  return found != texts_.end() ? found->second : count_;
}

}  // namespace tsrun
