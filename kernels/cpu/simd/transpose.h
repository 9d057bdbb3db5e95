#pragma once

#include "kernels/cpu/simd/vector.h"

// Transposes in registers. Shuffles are cheapest within 16-byte groups, so the loads do the moves
// between groups.

namespace tsrun::cpu::TSRUN_ISA {

template <class T>
inline constexpr int group_lanes = 16 / static_cast<int>(sizeof(T));

/// Alternates the elements of two vectors, taking one `Half` (0 or 1) of each group.
template <class T, int Half, int Lanes>
constexpr int interleaved(int lane) {
  const int within = lane % group_lanes<T>;
  return lane - within + Half * group_lanes<T> / 2 + within / 2 + within % 2 * Lanes;
}

/// One group from each of the rows `first`, `first + group_lanes`, and so on.
template <class T, int Bytes, class RowAt>
[[gnu::always_inline]] inline Vector<T, Bytes> load_groups(const RowAt& row_at, int first) {
  if constexpr (Bytes == 16) {
    return load<16>(row_at(first));
  } else {
    return join(load_groups<T, Bytes / 2>(row_at, first),
                load_groups<T, Bytes / 2>(row_at, first + Bytes / 2 / sizeof(T)));
  }
}

/// Sets columns[c][r] to row_at(r)[c], for as many rows as a vector has lanes.
template <class T, int Bytes = vector_bytes, class RowAt>
[[gnu::always_inline]] inline void load_transposed(Vector<T, Bytes> (&columns)[group_lanes<T>],
                                                   const RowAt& row_at) {
  constexpr int count = group_lanes<T>;
  constexpr int width = Bytes / sizeof(T);
#pragma GCC unroll 16
  for (int i = 0; i < count; ++i) columns[i] = load_groups<T, Bytes>(row_at, i);
#pragma GCC unroll 4
  for (int round = 1; round < count; round *= 2) {
    Vector<T, Bytes> mixed[count];
#pragma GCC unroll 8
    for (int i = 0; i < count / 2; ++i) {
      mixed[2 * i] = shuffle<width, interleaved<T, 0, width>>(columns[i], columns[i + count / 2]);
      mixed[2 * i + 1] =
          shuffle<width, interleaved<T, 1, width>>(columns[i], columns[i + count / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < count; ++i) columns[i] = mixed[i];
  }
}

}  // namespace tsrun::cpu::TSRUN_ISA
