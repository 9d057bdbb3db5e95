#pragma once

#include <bit>
#include <cstdint>

// The conversions are branch-free and always inlined: the SIMD kernels vectorise them, once for
// each instruction set, and must not share an out-of-line copy.

namespace tsrun {

/// IEEE binary16. For storage only: arithmetic goes through float.
struct Float16 {
  std::uint16_t bits = 0;
};

/// The upper half of a float. For storage only.
struct BFloat16 {
  std::uint16_t bits = 0;
};

[[gnu::always_inline]] inline float to_float(Float16 x) {
  const std::uint32_t sign = (x.bits & 0x8000U) << 16;
  const std::uint32_t magnitude = x.bits & 0x7fffU;
  const std::uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00U ? 224U << 23 : 112U << 23);
  const float subnormal = static_cast<float>(static_cast<std::int32_t>(magnitude)) * 0x1p-24F;
  const std::uint32_t bits = magnitude < 0x400U ? std::bit_cast<std::uint32_t>(subnormal) : normal;
  return std::bit_cast<float>(bits | sign);
}

[[gnu::always_inline]] inline float to_float(BFloat16 x) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(x.bits) << 16);
}

/// Rounds to nearest, ties to even.
[[gnu::always_inline]] inline Float16 to_float16(float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  const std::uint32_t magnitude = bits & 0x7fffffffU;
  // Adding a half leaves the subnormal's digits, rounded by the hardware, in the lowest bits.
  const std::uint32_t subnormal =
      std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - (126U << 23);
  const std::uint32_t normal = (magnitude - (112U << 23) + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
  const std::uint32_t beyond = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
  const std::uint32_t finite = magnitude < (113U << 23) ? subnormal : normal;
  const std::uint32_t result = magnitude >= (143U << 23) ? beyond : finite;
  return {static_cast<std::uint16_t>(result | ((bits >> 16) & 0x8000U))};
}

/// Rounds to nearest, ties to even.
[[gnu::always_inline]] inline BFloat16 to_bfloat16(float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  const std::uint32_t rounded = (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
  const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
  return {static_cast<std::uint16_t>(is_nan ? (bits >> 16) | 0x40U : rounded)};
}

}  // namespace tsrun
