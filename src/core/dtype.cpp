#include "core/dtype.h"

#include <algorithm>

namespace tsrun {
namespace {

constexpr auto names = std::to_array<std::string_view>({"bool",
                                                        "int8",
                                                        "int16",
                                                        "int32",
                                                        "int64",
                                                        "uint8",
                                                        "uint16",
                                                        "uint32",
                                                        "uint64",
                                                        "float16",
                                                        "bfloat16",
                                                        "float32",
                                                        "float64",
                                                        "string",
                                                        "int2",
                                                        "int4",
                                                        "uint2",
                                                        "uint4",
                                                        "float4_e2m1fn",
                                                        "float8_e4m3fn",
                                                        "float8_e4m3fnuz",
                                                        "float8_e5m2",
                                                        "float8_e5m2fnuz",
                                                        "float8_e8m0fnu"});

}  // namespace

std::string_view name_of(DType dtype) { return names[static_cast<std::size_t>(dtype)]; }

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<DType>(found - names.begin());
  return std::nullopt;
}

std::vector<std::string> dtype_names() { return {names.begin(), names.end()}; }

}  // namespace tsrun
