#include "core/small_types.h"
#include "kernels/cpu/simd/elements.h"
#include "kernels/cpu/simd/kernel_set.h"
#include "kernels/cpu/simd/records.h"

// Panels of codes or 16-bit floats as float32, eight depths at a time.

namespace tsrun::cpu::TSRUN_ISA {
namespace {

constexpr int run = 8;

template <int Bits>
struct Scaled {
  static constexpr int run_bytes = Bits * lanes<float>;
  Floats scales;
  Floats zeros;

  void begin(const std::byte* record, const PanelFormat& format) {
    scales = scales_of(record);
    zeros = zeros_of(record, format);
  }
  [[gnu::always_inline]] static Ints code_at(const std::byte* codes, int depth) {
    const auto words =
        bits_as<Words>(load_as<Ints>(codes + (Bits == 8 ? depth / 4 * vector_bytes : 0)));
    const int shift = depth % 4 * 8 + (Bits == 4 ? depth / 4 * 4 : 0);
    return bits_as<Ints>(words >> shift & ((1 << Bits) - 1));
  }
  [[gnu::always_inline]] Floats at(const std::byte* codes, int depth) const {
    return (to_floats(code_at(codes, depth)) - zeros) * scales;
  }
};

/// See SmallFloat::value().
struct ScaledFloats {
  static constexpr int run_bytes = Scaled<8>::run_bytes;
  Scaled<8> block;
  SmallFloat type;

  void begin(const std::byte* record, const PanelFormat& format) {
    block.begin(record, format);
    type = small_float(format.dtype);
  }
  [[gnu::noinline]] Floats at(const std::byte* codes, int depth) const {
    const Ints code = Scaled<8>::code_at(codes, depth);
    const Ints size = code & ~type.sign_bit;
    const auto normal =
        bits_as<Floats>((size << (23 - type.mantissa_bits)) + ((127 - type.bias) << 23));
    const auto least_normal = bits_as<float>((128 - type.bias) << 23);
    Floats value = normal < least_normal ? normal + normal - least_normal : normal;
    value = size > type.largest ? splat(infinity) : value;
    const Ints is_nan =
        (size > type.largest + (type.has_infinity ? 1 : 0)) | ((code == type.nan) & (code != 0));
    return ((is_nan         ? splat(not_a_number)
             : size == code ? value
                            : -value) -
            block.zeros) *
           block.scales;
  }
};

template <class Half>
struct Halves {
  static constexpr int run_bytes = 16 * lanes<float>;

  void begin(const std::byte* /*record*/, const PanelFormat& /*format*/) {}
  [[gnu::always_inline]] Floats at(const std::byte* codes, int depth) const {
    return load_floats(reinterpret_cast<const Half*>(codes) + depth * lanes<float>);
  }
};

/// Calls visit(depth, panel, weights) for each of `Panels` at each depth of a range.
template <class Decoder, int Panels, class Visit>
[[gnu::always_inline]] inline void for_each_depth(const PanelFormat& format,
                                                  const std::byte* panels, std::int64_t depth,
                                                  std::int64_t end, const Visit& visit) {
  const std::int64_t panel_bytes = format.panel_bytes();
  for (std::int64_t r = depth / format.block; depth < end; ++r) {
    const std::byte* record = panels + r * format.record_bytes();
    Decoder decoders[Panels];
    for (int p = 0; p < Panels; ++p) decoders[p].begin(record + p * panel_bytes, format);
    const std::byte* codes =
        record + format.codes_offset() + (depth - r * format.block) / run * Decoder::run_bytes;
    for (const std::int64_t stop = minimum(end, (r + 1) * format.block); depth < stop;
         depth += run, codes += Decoder::run_bytes) {
#pragma GCC unroll 4
      for (int p = 0; p < Panels; ++p)
        prefetch<Decoder::run_bytes>(codes + (Panels + p) * panel_bytes);
#pragma GCC unroll 32
      for (int i = 0; i < run * Panels; ++i)
        visit(depth + i / Panels, i % Panels,
              decoders[i % Panels].at(codes + i % Panels * panel_bytes, i / Panels));
    }
  }
}

template <class Decoder>
[[gnu::flatten]] void decode_panels(float* __restrict out, const PanelProduct& product,
                                    std::int64_t first, std::int64_t depth) {
  constexpr int together = vector_registers / 8;
  const PanelFormat format = product.format;
  const std::int64_t padded = (depth + run - 1) / run * run;
  for (std::int64_t panel = 0; panel < product.panel_count; ++panel) {
    float* to = out + (panel / together * together * padded + panel % together) * lanes<float>;
    for_each_depth<Decoder, 1>(format, product.panels + panel * format.panel_bytes(), first,
                               first + depth, [&](std::int64_t d, int, Floats weights) {
                                 store(to + (d - first) * together * lanes<float>, weights);
                               });
  }
}

template <class Decoder, int Panels>
[[gnu::flatten]] void multiply_row_by(const PanelProduct& product, std::int64_t panel,
                                      std::int64_t depth, std::int64_t chain_depth) {
  const PanelFormat format = product.format;
  const auto* left = reinterpret_cast<const float*>(product.left);
  float* totals = static_cast<float*>(product.sums) + panel * lanes<float>;
  for (std::int64_t first = 0; first < depth; first += chain_depth) {
    Floats sums[Panels] = {};
    for_each_depth<Decoder, Panels>(format, product.panels + panel * format.panel_bytes(), first,
                                    minimum(first + chain_depth, depth),
                                    [&](std::int64_t d, int p, Floats weights) {
                                      sums[p] = multiply_add(splat(left[d]), weights, sums[p]);
                                    });
    for (int p = 0; p < Panels; ++p) {
      float* total = totals + p * lanes<float>;
      store(total, first > 0 ? load(total) + sums[p] : sums[p]);
    }
  }
}

template <class Use>
void with_decoder(const PanelFormat& format, const Use& use) {
  if (format.dtype == DType::Float16) return use(Halves<Float16>());
  if (format.dtype == DType::BFloat16) return use(Halves<BFloat16>());
  if (format.dtype != DType::UInt8) return use(ScaledFloats());
  format.bits == 4 ? use(Scaled<4>()) : use(Scaled<8>());
}

}  // namespace

void decode(float* out, const PanelProduct& product, std::int64_t first, std::int64_t depth) {
  with_decoder(product.format,
               [&]<class Decoder>(Decoder) { decode_panels<Decoder>(out, product, first, depth); });
}

void multiply_row(const PanelProduct& product, std::int64_t depth, std::int64_t chain_depth) {
  with_decoder(product.format, [&]<class Decoder>(Decoder) {
    // One chain alone would wait for itself.
    std::int64_t panel = 0;
    for (; panel + 4 <= product.panel_count; panel += 4)
      multiply_row_by<Decoder, 4>(product, panel, depth, chain_depth);
    for (; panel < product.panel_count; ++panel)
      multiply_row_by<Decoder, 1>(product, panel, depth, chain_depth);
  });
}

}  // namespace tsrun::cpu::TSRUN_ISA
