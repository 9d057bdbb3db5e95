#pragma once

#include <string_view>
#include <vector>

namespace tsrun::cpu {

/// The instruction sets that are built in and that this processor runs, best last. From
/// "baseline", "avx2" and "avx512" on x86-64; "neon" on 64-bit Arm.
std::vector<std::string_view> available_isas();

/// The one that kernels are looked up in: the best, unless use_isa chose another.
std::string_view current_isa();

/// False, and no change, if `name` is not available.
bool use_isa(std::string_view name);

// The same for products of 8-bit integers, which also have "avx-vnni", "avx512-vnni" and "amx" on
// x86-64, and "dotprod" on Arm.
std::vector<std::string_view> available_dot_isas();
std::string_view current_dot_isa();
bool use_dot_isa(std::string_view name);

}  // namespace tsrun::cpu
