#pragma once

#include <unordered_map>

#include "core/tensor.h"

namespace tsrun {

/// Finds the elements of a tensor of strings, int64 or float64 by their values. NaN equals NaN,
/// and of equal ones the last is found.
class KeyIndex {
 public:
  explicit KeyIndex(Tensor keys);

  /// Where an element of a tensor of the same dtype stands among the keys; or else missing().
  std::int64_t find(const Tensor& tensor, std::int64_t index) const;
  std::int64_t find(std::string_view text) const;
  std::int64_t missing() const { return count_; }

 private:
  Tensor keys_;
  std::int64_t count_;
  std::unordered_map<std::string_view, std::int64_t> texts_;
  std::unordered_map<std::int64_t, std::int64_t> numbers_;
};

/// The dtype in which a KeyIndex holds elements of `dtype`.
constexpr DType key_dtype(DType dtype) {
  return dtype == DType::String ? dtype : is_float(dtype) ? DType::Float64 : DType::Int64;
}

}  // namespace tsrun
