#include <array>
#include <charconv>

#include "core/element_cast.h"
#include "core/text.h"
#include "formats/tensors/tensor_text.h"

namespace tsrun {
namespace {

/// A positive number as d.ddd times ten to the `exponent`.
struct Decimal {
  std::string digits;
  int exponent = 0;
};

/// With `precision` digits after the first, or else with the fewest that read back.
template <class T, class... Precision>
Decimal to_decimal(T magnitude, Precision... precision) {
  std::array<char, 32> buffer{};
  const char* end = std::to_chars(buffer.begin(), buffer.end(), magnitude,
                                  std::chars_format::scientific, precision...)
                        .ptr;
  const std::string_view text(buffer.data(), end);
  const std::size_t mark = text.find('e');
  Decimal decimal{std::string(1, text[0])};
  if (mark > 1) decimal.digits += text.substr(2, mark - 2);
  std::from_chars(&text[mark + (text[mark + 1] == '+' ? 2 : 1)], end, decimal.exponent);
  return decimal;
}

/// The double with the fewest digits that rounds to the 16-bit float of this magnitude.
template <HalfElement T>
double shortest_stand_in(float magnitude) {
  for (int precision = 0;; ++precision) {
    const Decimal nearest = to_decimal(magnitude, precision);
    // At a power of two more numbers round down than up, so the next one may do when this doesn't.
    for (const int step : {0, 1}) {
      const std::string text =
          cat(std::stoll(nearest.digits) + step, "e", nearest.exponent - precision);
      double candidate = 0;
      std::from_chars(text.data(), text.data() + text.size(), candidate);
      if (to_float(round_to<T>(candidate)) == magnitude) return candidate;
    }
  }
}

/// Lays the digits out as Python does: with an exponent only below 1e-4 and from 1e16 on.
void append_decimal(std::string& out, const Decimal& decimal) {
  const std::string_view digits = decimal.digits;
  const int exponent = decimal.exponent;
  if (exponent < -4 || exponent >= 16) {
    out += cat(digits[0], digits.size() > 1 ? "." : "", digits.substr(1),
               exponent < 0 ? "e-" : "e+", std::abs(exponent) < 10 ? "0" : "", std::abs(exponent));
  } else if (exponent < 0) {
    out.append("0.").append(-exponent - 1, '0').append(digits);
  } else if (const std::size_t whole = exponent + 1; whole < digits.size()) {
    out.append(digits.substr(0, whole)).append(".").append(digits.substr(whole));
  } else {
    out.append(digits).append(whole - digits.size(), '0').append(".0");
  }
}

template <FloatElement T>
std::string float_text(T element) {
  const auto value = as_builtin(element);
  if (std::isnan(value)) return "nan";
  std::string text = std::signbit(value) ? "-" : "";
  if (std::isinf(value)) return text + "inf";
  if constexpr (HalfElement<T>) {
    append_decimal(text, to_decimal(shortest_stand_in<T>(std::abs(value))));
  } else {
    append_decimal(text, to_decimal(std::abs(value)));
  }
  return text;
}

}  // namespace

std::string element_text(const Tensor& tensor, std::int64_t index) {
  return with_element_type(tensor.dtype(), [&]<class T>(T) -> std::string {
    const T element = reinterpret_cast<const T*>(tensor.data())[index];
    if constexpr (std::is_same_v<T, StringRef>) {
      return std::string(tensor.string_at(index));
    } else if constexpr (std::is_same_v<T, bool>) {
      return element ? "true" : "false";
    } else if constexpr (FloatElement<T>) {
      return float_text(element);
    } else {
      return std::to_string(element);
    }
  });
}

}  // namespace tsrun
