#include "kernels/cpu/loops.h"

#include <string_view>

#include "kernels/cpu/kernel_set.h"

namespace tsrun::cpu {
namespace {

std::string_view text_at(const void* strings, std::size_t index) {
  const StringRef text = static_cast<const StringRef*>(strings)[index];
  return text == nullptr ? std::string_view() : *text;
}

template <bool WantsEqual>
Fault compare_strings(void* out, const void* a, const void* b, const void*, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    static_cast<bool*>(out)[i] = (text_at(a, i) == text_at(b, i)) == WantsEqual;
  }
  return Fault::None;
}

}  // namespace

MapLoop find_map_loop(Scalar function, DType operand, DType result) {
  if (operand == DType::String && function == Scalar::Equal) return compare_strings<true>;
  if (operand == DType::String && function == Scalar::NotEqual) return compare_strings<false>;
  return current_kernels().find_map_loop(function, operand, result);
}

const ReduceLoops* find_reduce_loops(Reduction reduction, DType operand) {
  return current_kernels().find_reduce_loops(reduction, operand);
}

const FloatLoops& float_loops() { return current_kernels().float_loops; }

void copy_box(void* to, const std::int64_t* to_strides, const void* from,
              const std::int64_t* from_strides, std::span<const std::int64_t> extents,
              std::size_t element_bytes) {
  current_kernels().copy_box(to, to_strides, from, from_strides, extents, element_bytes);
}

}  // namespace tsrun::cpu
