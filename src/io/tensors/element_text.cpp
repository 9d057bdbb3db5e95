#include <array>
#include <charconv>

#include "core/element_cast.h"
#include "core/text.h"
#include "io/tensors/tensor_text.h"

namespace tsrun {
namespace {

/// A positive number as d.ddd times ten to the `exponent`.
class Decimal {
 public:
  /// With `precision` digits after the first, or else with the fewest that read back.
  template <class T, class... Precision>
  explicit Decimal(T magnitude, Precision... precision) {
    const char* end = std::to_chars(text_.begin(), text_.end(), magnitude,
                                    std::chars_format::scientific, precision...)
                          .ptr;
    const char* mark = end[-4] == 'e' ? end - 4 : end - 5;
    for (const char* digit = mark + 2; digit != end; ++digit)
      exponent_ = exponent_ * 10 + (*digit - '0');
    if (mark[1] == '-') exponent_ = -exponent_;
    size_ = end - text_.data();
    decimals_ = std::max<std::ptrdiff_t>(mark - text_.data() - 2, 0);
  }

  std::string_view scientific() const { return {text_.data(), size_}; }
  char first() const { return text_[0]; }
  std::string_view rest() const { return {&text_[2], decimals_}; }
  int exponent() const { return exponent_; }

 private:
  std::array<char, 32> text_{};
  std::size_t size_;
  std::size_t decimals_;
  int exponent_ = 0;
};

/// The double with the fewest digits that rounds to the 16-bit float of this magnitude.
template <HalfElement T>
double shortest_stand_in(float magnitude) {
  for (int precision = 0;; ++precision) {
    const Decimal nearest(magnitude, precision);
    const std::int64_t digits = std::stoll(cat(nearest.first(), nearest.rest()));
    // At a power of two more numbers round down than up, so the next one may do when this doesn't.
    for (const int step : {0, 1}) {
      const std::string text = cat(digits + step, "e", nearest.exponent() - precision);
      double candidate = 0;
      std::from_chars(text.data(), text.data() + text.size(), candidate);
      if (to_float(round_to<T>(candidate)) == magnitude) return candidate;
    }
  }
}

/// Lays the digits out as Python does: with an exponent only below 1e-4 and from 1e16 on.
void append_decimal(std::string& out, const Decimal& decimal) {
  const std::string_view rest = decimal.rest();
  const int exponent = decimal.exponent();
  if (exponent < -4 || exponent >= 16) {
    out += decimal.scientific();
  } else if (exponent < 0) {
    out.append("0.000", 1 - exponent) += decimal.first();
    out += rest;
  } else if (const std::size_t whole = exponent; whole < rest.size()) {
    (out += decimal.first()).append(rest.substr(0, whole)) += '.';
    out += rest.substr(whole);
  } else {
    (out += decimal.first()).append(rest).append(whole - rest.size(), '0') += ".0";
  }
}

/// The same, but faster, for a float32 of a usual size.
void append_without_exponent(std::string& out, float magnitude) {
  std::array<char, 24> text{};
  char* end = std::to_chars(text.begin(), text.end(), magnitude, std::chars_format::fixed).ptr;
  if (magnitude == static_cast<float>(static_cast<int>(magnitude))) end = std::copy_n(".0", 2, end);
  out.append(text.data(), end - text.data());
}

template <FloatElement T>
void append_float(std::string& out, T element) {
  const auto value = as_builtin(element);
  if (std::signbit(value) && !std::isnan(value)) out += '-';
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "nan" : "inf";
  } else if constexpr (HalfElement<T>) {
    append_decimal(out, Decimal(shortest_stand_in<T>(std::abs(value))));
  } else if (std::is_same_v<T, float> && std::abs(value) >= 1e-3 && std::abs(value) < 1e6) {
    append_without_exponent(out, static_cast<float>(std::abs(value)));
  } else {
    append_decimal(out, Decimal(std::abs(value)));
  }
}

}  // namespace

void append_element_text(std::string& out, const Tensor& tensor, std::int64_t index) {
  if (is_small_float(tensor.dtype()))
    return append_float(out, static_cast<float>(tensor.number_at(index)));
  with_element_type(tensor.dtype(), [&]<class T>(T) {
    const T element = reinterpret_cast<const T*>(tensor.data())[index];
    if constexpr (std::is_same_v<T, StringRef>) {
      out += tensor.string_at(index);
    } else if constexpr (std::is_same_v<T, bool>) {
      out += element ? "true" : "false";
    } else if constexpr (FloatElement<T>) {
      append_float(out, element);
    } else {
      std::array<char, 24> digits{};
      out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), element).ptr);
    }
  });
}

std::string element_text(const Tensor& tensor, std::int64_t index) {
  std::string text;
  append_element_text(text, tensor, index);
  return text;
}

}  // namespace tsrun
