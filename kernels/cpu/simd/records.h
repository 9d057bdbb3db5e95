#pragma once

#include "kernels/cpu/panels.h"
#include "kernels/cpu/simd/narrow.h"

// The parts of a record of codes with scales: see PanelFormat.

namespace tsrun::cpu::TSRUN_ISA {

inline Floats scales_of(const std::byte* record) { return load_as<Floats>(record); }

inline Floats zeros_of(const std::byte* record, const PanelFormat& format) {
  const std::byte* zeros = record + format.zeros_offset();
  if (format.zero_bytes == 0) return splat(format.zero);
  return format.zero_bytes == 1 ? load_floats(reinterpret_cast<const std::uint8_t*>(zeros))
                                : load_as<Floats>(zeros);
}

/// How far ahead a loop that reads each weight once must ask for it, to keep memory busy.
inline constexpr std::int64_t fetch_distance = 4096;

template <int Bytes>
[[gnu::always_inline]] inline void prefetch(const std::byte* from) {
#pragma GCC unroll 16
  for (int line = 0; line < Bytes; line += 64) __builtin_prefetch(from + line, 0, 2);
}

}  // namespace tsrun::cpu::TSRUN_ISA
