#pragma once

#include "kernels/cpu/panels.h"
#include "kernels/cpu/simd/narrow.h"

// Exact dot products within each 32-bit lane.

namespace tsrun::cpu::TSRUN_ISA {

using Shorts = Vector<std::int16_t>;

/// Wraps.
inline Ints plus(Ints a, Ints b) { return bits_as<Ints>(bits_as<Words>(a) + bits_as<Words>(b)); }

/// Four bytes, in every lane.
inline Ints splat_word(const void* from) {
  std::int32_t word = 0;
  __builtin_memcpy(&word, from, sizeof word);
  return splat(word);
}

/// Of two 16-bit integers.
inline Ints dot_pairs(Shorts a, Shorts b) {
#if TSRUN_VECTOR_BYTES == 64 && defined(__AVX512F__)
  return bits_as<Ints>(_mm512_madd_epi16(bits_as<__m512i>(a), bits_as<__m512i>(b)));
#elif TSRUN_VECTOR_BYTES == 32
  return bits_as<Ints>(_mm256_madd_epi16(bits_as<__m256i>(a), bits_as<__m256i>(b)));
#elif TSRUN_VECTOR_BYTES == 16 && defined(__x86_64__)
  return bits_as<Ints>(_mm_madd_epi16(bits_as<__m128i>(a), bits_as<__m128i>(b)));
#elif defined(__aarch64__)
  return vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
#else
  Ints sums{};
  for (int i = 0; i < lanes<std::int16_t>; ++i) sums[i / 2] += a[i] * b[i];
  return sums;
#endif
}

/// Of two unsigned bytes and two signed ones, in each 16-bit lane. It must fit.
inline Shorts dot_byte_pairs(Ints unsigned_bytes, Ints signed_bytes) {
#if TSRUN_VECTOR_BYTES == 64 && defined(__AVX512F__)
  return bits_as<Shorts>(
      _mm512_maddubs_epi16(bits_as<__m512i>(unsigned_bytes), bits_as<__m512i>(signed_bytes)));
#elif TSRUN_VECTOR_BYTES == 32
  return bits_as<Shorts>(
      _mm256_maddubs_epi16(bits_as<__m256i>(unsigned_bytes), bits_as<__m256i>(signed_bytes)));
#else
  const auto a = bits_as<Shorts>(unsigned_bytes);
  const auto b = bits_as<Vector<std::uint16_t> >(signed_bytes);
  return (a & 0xff) * (bits_as<Shorts>(b << 8) >> 8) + (a >> 8 & 0xff) * (bits_as<Shorts>(b) >> 8);
#endif
}

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
inline constexpr bool has_byte_dot = true;
#else
inline constexpr bool has_byte_dot = false;
#endif

/// What must be taken from an unsigned byte for dot_bytes(): Arm's takes only signed ones.
#if defined(__ARM_FEATURE_DOTPROD)
inline constexpr int unsigned_offset = 128;
#else
inline constexpr int unsigned_offset = 0;
#endif

/// Adds that of four unsigned bytes and four signed ones. Only if `has_byte_dot`.
[[gnu::always_inline]] inline Ints dot_bytes(Ints sums, [[maybe_unused]] Ints unsigned_bytes,
                                             [[maybe_unused]] Ints signed_bytes) {
  // With the intrinsics, GCC 12 copies each sum to another register and back.
#if defined(__AVX512VNNI__)
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
#elif defined(__AVXVNNI__)
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(unsigned_bytes), "x"(signed_bytes));
#elif defined(__ARM_FEATURE_DOTPROD)
  sums = vdotq_s32(sums, bits_as<int8x16_t>(unsigned_bytes), bits_as<int8x16_t>(signed_bytes));
#endif
  return sums;
}

/// Keeps the compiler from putting off an addition to `sums`, which would take more registers than
/// there are.
template <class V>
[[gnu::always_inline]] inline void settle([[maybe_unused]] V& sums) {
#if (TSRUN_VECTOR_BYTES == 64 && defined(__AVX512F__)) || TSRUN_VECTOR_BYTES == 32
  asm("" : "+v"(sums));
#endif
}

// See DotKernels.
void multiply_in_registers(const PanelProduct& product, std::int32_t left_zero);
void multiply_in_amx(const PanelProduct& product, std::int32_t left_zero);
void round_left(RoundedGroup* out, std::int64_t stride, const float* in, std::int64_t groups);
void multiply_rounded(const PanelProduct& product);
extern const IntegerWinogradKernels integer_winograd_kernels;

/// Asks for the results of some rows of some panels.
inline void fetch_results(const PanelProduct& product, std::int64_t row, std::int64_t rows,
                          std::int64_t panel, std::int64_t panels) {
  const std::int64_t panel_bytes = lanes<float> * product.result_bytes;
  const std::byte* first = product.results + row * product.results_stride + panel * panel_bytes;
  for (std::int64_t line = 0; line < panels * panel_bytes; line += 64) {
    for (std::int64_t r = 0; r < rows; ++r)
      __builtin_prefetch(first + r * product.results_stride + line, 0, 2);
  }
}

/// Where the sums of a panel of integers start from.
inline Ints initial_sums(const std::byte* panel, std::int32_t left_zero) {
  return bits_as<Ints>(load_as<Words>(panel) * static_cast<std::uint32_t>(-left_zero));
}

}  // namespace tsrun::cpu::TSRUN_ISA
