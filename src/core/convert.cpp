#include "core/convert.h"

#include <charconv>

#include "core/element_cast.h"
#include "core/error.h"
#include "core/non_finite.h"
#include "core/small_types.h"
#include "core/unicode.h"

namespace tsrun {
namespace {

/// Whether no value of `From` can be refused by the built-in type `To`.
template <class To, class From>
constexpr bool always_converts() {
  using Source = std::numeric_limits<From>;
  using Target = std::numeric_limits<To>;
  if (HalfElement<To> || HalfElement<From>) return false;
  if (FloatElement<From>) return FloatElement<To>;
  return Source::digits <= Target::digits && (Target::is_signed || !Source::is_signed);
}

/// Returns how many elements were converted before the first that is refused.
template <class To, class From>
std::int64_t convert_elements(const From* __restrict from, To* __restrict to, std::int64_t count,
                              bool integers_round) {
  std::int64_t done = 0;
  if constexpr (always_converts<To, From>()) {
    // At -O2 only loops of a known length are vectorised.
    constexpr std::int64_t block = 16;
    for (; done + block <= count; done += block) {
      for (std::int64_t i = 0; i < block; ++i) to[done + i] = static_cast<To>(+from[done + i]);
    }
  }
  while (done < count && cast_element(from[done], to[done], integers_round)) ++done;
  return done;
}

template <class T>
std::string shortest(T number) {
  std::array<char, 32> buffer{};
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), number).ptr};
}

std::string describe_element(const Tensor& tensor, std::int64_t index) {
  if (is_small(tensor.dtype())) return describe_element(widened(tensor), index);
  const std::string value = with_element_type(tensor.dtype(), [&]<class T>(T) {
    if constexpr (std::is_same_v<T, StringRef>) {
      return cat("the string '", abridged(tensor.string_at(index)), "'");
    } else {
      return cat("the value ", shortest(as_builtin(tensor.elements<T>()[index])));
    }
  });
  return tensor.rank() == 0 ? value : cat(value, " at ", unravel(index, tensor.shape()));
}

Error refusal(const Tensor& tensor, std::int64_t index, DType dtype) {
  const std::string element = describe_element(tensor, index);
  if (tensor.dtype() == DType::String || dtype == DType::String) {
    return Error(element, " cannot be converted to ", dtype);
  }
  return Error(element, " does not fit ", dtype, " exactly");
}

std::int64_t convert_to_small(Tensor& result, const Tensor& tensor) {
  std::int64_t done = 0;
  for (const std::int64_t count = tensor.dtype() != DType::String ? tensor.count() : 0;
       done < count; ++done) {
    const std::optional<std::byte> element = small_element(tensor.number_at(done), result.dtype());
    if (!element) break;
    result.data()[done] = *element;
  }
  return done;
}

/// Fills `result`, up to the first element that is refused. Gives how many it took.
std::int64_t convert_into(Tensor& result, const Tensor& tensor, bool integers_round) {
  if (is_small(result.dtype())) return convert_to_small(result, tensor);
  return with_element_type(tensor.dtype(), [&]<class From>(From) {
    return with_element_type(result.dtype(), [&]<class To>(To) -> std::int64_t {
      if constexpr (std::is_pointer_v<From> || std::is_pointer_v<To> || std::is_same_v<From, To>) {
        return 0;
      } else {
        return convert_elements(reinterpret_cast<const From*>(tensor.data()),
                                reinterpret_cast<To*>(result.data()), tensor.count(),
                                integers_round);
      }
    });
  });
}

Tensor convert_values(const Tensor& tensor, DType dtype, bool integers_round) {
  if (tensor.dtype() == dtype) return tensor;
  if (is_small(tensor.dtype())) return convert_values(widened(tensor), dtype, integers_round);
  Tensor result({dtype, tensor.shape()});
  const std::int64_t done = convert_into(result, tensor, integers_round);
  if (done < tensor.count()) throw refusal(tensor, done, dtype);
  return result;
}

Tensor floats_named_by(const Tensor& strings, DType wanted) {
  Tensor floats({DType::Float64, strings.shape()});
  const std::span<double> values = floats.elements<double>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto value = non_finite_named(strings.string_at(i));
    if (!value) throw refusal(strings, i, wanted);
    values[i] = *value;
  }
  return floats;
}

template <class Narrow, class Wide>
bool all_fit(const Tensor& tensor) {
  return std::ranges::all_of(tensor.elements<Wide>(), holds_exactly<Narrow, Wide>);
}

template <class Wide>
DType narrowest_integer(const Tensor& tensor) {
  if (all_fit<std::int32_t, Wide>(tensor)) return DType::Int32;
  return all_fit<std::int64_t, Wide>(tensor) ? DType::Int64 : DType::UInt64;
}

}  // namespace

Tensor convert(const Tensor& tensor, DType dtype) { return convert_values(tensor, dtype, false); }

Tensor convert(const Literal& literal, DType dtype) {
  if (literal.encoded && dtype == DType::String) return *literal.encoded;
  if (!literal.has_dtype && literal.tensor.dtype() == DType::String && is_float(widened(dtype))) {
    return convert(floats_named_by(literal.tensor, dtype), dtype);
  }
  try {
    return convert_values(literal.tensor, dtype, !literal.has_dtype);
  } catch (Error& error) {
    if (literal.encoded && literal.tensor.dtype() == DType::UInt16)
      error.hint("this image has 16 bits a sample; declare uint16, or save it with 8 bits");
    throw;
  }
}

bool takes_dtype(const Literal& literal, DType dtype) {
  const Tensor& tensor = literal.tensor;
  if (literal.has_dtype || tensor.dtype() == dtype) return tensor.dtype() == dtype;
  if (tensor.dtype() == DType::String && is_float(dtype)) {
    return std::ranges::all_of(tensor.elements<StringRef>(),
                               [](StringRef text) { return non_finite_named(*text).has_value(); });
  }
  Tensor result({dtype, tensor.shape()});
  return convert_into(result, tensor, true) == tensor.count();
}

DType default_dtype(const Literal& literal) {
  const DType held = literal.tensor.dtype();
  if (literal.has_dtype || literal.is_wide) return held;
  if (held == DType::Int64) return narrowest_integer<std::int64_t>(literal.tensor);
  if (held == DType::UInt64) return narrowest_integer<std::uint64_t>(literal.tensor);
  return is_float(held) ? DType::Float32 : held;
}

}  // namespace tsrun
