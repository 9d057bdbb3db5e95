#include <limits>

#include "kernels/cpu/simd/elements.h"
#include "kernels/cpu/simd/kernel_set.h"
#include "kernels/cpu/simd/vector.h"

namespace tsrun::cpu::TSRUN_ISA {
namespace {

template <class T>
constexpr bool is_half_type = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <class From, class To>
constexpr bool keeps_low_bits() {
  return std::is_integral_v<From> && is_integer(dtype_of<To>) && sizeof(To) <= sizeof(From);
}

template <class From, class To>
To convert(From x) {
  return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): int8 is a number
}

template <class From>
Flag is_nonzero(From x) {
  return x != 0;
}

template <class From, class To>
To saturate(From x) {
  constexpr To highest = std::numeric_limits<To>::max();
  constexpr auto lowest = static_cast<From>(std::numeric_limits<To>::min());
  constexpr From too_high = static_cast<From>((highest >> 1) + 1) * 2;  // A power of two, so exact.
  const From raised = x < lowest ? lowest : x;
  const auto truncated = static_cast<To>(raised < too_high ? raised : From{0});
  return x >= too_high ? highest : truncated;
}

template <class Half>
float from_half_bits(std::uint16_t bits) {
  return to_float(Half{bits});
}

template <class Half>
std::uint16_t to_half_bits(float x) {
  return std::is_same_v<Half, Float16> ? to_float16(x).bits : to_bfloat16(x).bits;
}

#if defined(__F16C__)
Fault float16_to_float(void* out, const void* a, const void*, const void*, std::size_t count) {
  auto* to = static_cast<float*>(out);
  const auto* from = static_cast<const std::uint16_t*>(a);
  std::size_t i = 0;
  for (; i + 8 <= count; i += 8)
    store(to + i, _mm256_cvtph_ps(bits_as<__m128i>(load<16>(from + i))));
  for (; i < count; ++i) to[i] = _cvtsh_ss(from[i]);
  return Fault::None;
}

Fault float_to_float16(void* out, const void* a, const void*, const void*, std::size_t count) {
  auto* to = static_cast<std::uint16_t*>(out);
  const auto* from = static_cast<const float*>(a);
  std::size_t i = 0;
  for (; i + 8 <= count; i += 8) {
    store(to + i, _mm256_cvtps_ph(load<32>(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
  for (; i < count; ++i) to[i] = _cvtss_sh(from[i], _MM_FROUND_TO_NEAREST_INT);
  return Fault::None;
}
#else
constexpr MapLoop float16_to_float = unary_loop<std::uint16_t, from_half_bits<Float16>>;
constexpr MapLoop float_to_float16 = unary_loop<float, to_half_bits<Float16>>;
#endif

template <class From, class To>
constexpr MapLoop cast_loop();

/// Out of line, so that the two loops are not compiled again for every pair of types.
[[gnu::noinline]] void chain_through_float(void* out, std::size_t out_bytes, const void* in,
                                           std::size_t in_bytes, std::size_t count, MapLoop first,
                                           MapLoop second) {
  constexpr std::size_t chunk = 512;
  float between[chunk];
  for (std::size_t i = 0; i < count; i += chunk) {
    const std::size_t part = minimum(chunk, count - i);
    first(between, static_cast<const char*>(in) + i * in_bytes, nullptr, nullptr, part);
    second(static_cast<char*>(out) + i * out_bytes, between, nullptr, nullptr, part);
  }
}

template <class From, class To>
Fault cast_through_float(void* out, const void* a, const void*, const void*, std::size_t count) {
  chain_through_float(out, sizeof(To), a, sizeof(From), count, cast_loop<From, float>(),
                      cast_loop<float, To>());
  return Fault::None;
}

template <class From, class To>
constexpr MapLoop half_cast_loop() {
  if constexpr (std::is_same_v<From, float>) {
    return std::is_same_v<To, Float16> ? float_to_float16
                                       : unary_loop<float, to_half_bits<BFloat16>>;
  } else if constexpr (std::is_same_v<To, float>) {
    return std::is_same_v<From, Float16> ? float16_to_float
                                         : unary_loop<std::uint16_t, from_half_bits<BFloat16>>;
  } else {
    return cast_through_float<From, To>;
  }
}

template <class From, class To>
constexpr MapLoop cast_loop() {
  if constexpr (std::is_same_v<From, StringRef> || std::is_same_v<To, StringRef>) {
    return nullptr;
  } else if constexpr (std::is_same_v<From, To> || keeps_low_bits<From, To>()) {
    return unary_loop<BitsOf<From>, convert<BitsOf<From>, BitsOf<To>>>;
  } else if constexpr (is_half_type<From> || is_half_type<To>) {
    return half_cast_loop<From, To>();
  } else if constexpr (std::is_same_v<To, bool>) {
    return unary_loop<Signless<From>, is_nonzero<Signless<From>>>;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return unary_loop<From, saturate<From, To>>;
  } else {
    return unary_loop<Stored<From>, convert<Stored<From>, Signless<To>>>;
  }
}

}  // namespace

MapLoop find_cast_loop(DType from, DType to) {
  return with_element_type(from, [to]<class From>(From) {
    return with_element_type(to, []<class To>(To) { return cast_loop<From, To>(); });
  });
}

}  // namespace tsrun::cpu::TSRUN_ISA
