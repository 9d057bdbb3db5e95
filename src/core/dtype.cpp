#include "core/dtype.h"

namespace tsrun {
namespace {

constexpr std::array<std::string_view, all_dtypes.size()> names = {
    "bool",   "int8",   "int16",   "int32",    "int64",   "uint8",   "uint16",
    "uint32", "uint64", "float16", "bfloat16", "float32", "float64", "string"};

}  // namespace

std::string_view name_of(DType dtype) { return names[static_cast<std::size_t>(dtype)]; }

std::optional<DType> dtype_named(std::string_view name) {
  for (const DType dtype : all_dtypes) {
    if (name_of(dtype) == name) return dtype;
  }
  return std::nullopt;
}

std::vector<std::string> dtype_names() { return {names.begin(), names.end()}; }

}  // namespace tsrun
