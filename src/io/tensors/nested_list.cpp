#include "io/tensors/nested_list.h"

#include <charconv>

#include "core/element_cast.h"
#include "core/non_finite.h"
#include "core/small_types.h"
#include "core/unicode.h"
#include "io/document/base64.h"
#include "io/tensors/binary.h"

namespace tsrun {
namespace {

using Kind = Doc::Kind;
using Elements = std::vector<const Doc*>;

constexpr std::string_view an_element = "an element";

/// The first list at each level of nesting, and then the first element if there is one.
std::vector<const Doc*> first_at_each_level(const Doc& doc) {
  std::vector<const Doc*> firsts = {&doc};
  while (firsts.back()->is(Kind::List) && !firsts.back()->as_list(an_element).empty()) {
    firsts.push_back(firsts.back()->as_list(an_element).data());
  }
  return firsts;
}

std::string describe_nesting(const Doc& doc) {
  if (!doc.is(Kind::List)) return "a single value";
  return cat("a list of ", doc.as_list(an_element).size());
}

/// Gathers the elements in row-major order. Every list must be like the first of its level.
void gather(const Doc& doc, std::span<const Doc* const> firsts, Elements& elements) {
  const Doc& first = *firsts[0];
  const bool is_list = doc.is(Kind::List);
  if (is_list != first.is(Kind::List) ||
      (is_list && doc.as_list(an_element).size() != first.as_list(an_element).size())) {
    throw Error("ragged tensor: this is ", describe_nesting(doc),
                ", but the first at its level is ", describe_nesting(first))
        .at(doc.span())
        .note("the first is here", first.span())
        .hint("all rows of a tensor have the same length");
  }
  if (!is_list) return elements.push_back(&doc);
  for (const Doc& item : doc.as_list(an_element)) gather(item, firsts.subspan(1), elements);
}

std::optional<double> non_finite(const Doc& doc) {
  return doc.is(Kind::String) ? non_finite_named(doc.as_string(an_element)) : std::nullopt;
}

void check_is_element(const Doc& doc) {
  if (doc.is(Kind::Null)) {
    throw Error("a tensor cannot hold ", doc.spelling().empty() ? "an empty value" : "null")
        .at(doc.span())
        .hint(R"(write a number, or "nan" for one that is missing)");
  }
  if (doc.is(Kind::Map) && (doc.find("base64") == nullptr || doc.as_map(an_element).size() > 1)) {
    throw Error("an element of a tensor cannot be a map")
        .at(doc.span())
        .hint(R"(the one exception is {"base64": "..."}, with no other key)");
  }
}

/// The dtype that holds every element at full width. Whatever does not fit it is reported later.
DType widest_dtype(const Elements& elements) {
  bool has_integer = false;
  bool has_large = false;
  bool has_named_float = false;
  for (const Doc* element : elements) {
    if (element->is(Kind::Float)) return DType::Float64;
    has_integer = has_integer || element->is(Kind::Integer);
    has_large = has_large || element->large_integer();
    has_named_float = has_named_float || non_finite(*element);
  }
  if (elements.empty() || (has_integer && has_named_float)) return DType::Float64;
  if (has_integer) return has_large ? DType::UInt64 : DType::Int64;
  return elements[0]->is(Kind::Bool) ? DType::Bool : DType::String;
}

/// For a tensor without a dtype: its elements must all be numbers, booleans or strings.
void check_unmixed(const Elements& elements, DType widest) {
  const auto belongs = [&](const Doc* doc) {
    if (widest == DType::Bool) return doc->is(Kind::Bool);
    if (widest == DType::String) return doc->is(Kind::String) || doc->is(Kind::Map);
    return doc->is(Kind::Float) || doc->is(Kind::Integer) || non_finite(*doc);
  };
  const auto stranger = std::ranges::find_if_not(elements, belongs);
  if (stranger == elements.end()) return;
  const std::string_view others = is_number(widest)       ? "numbers"
                                  : widest == DType::Bool ? "booleans"
                                                          : "strings";
  throw Error("this is ", (*stranger)->kind_name(), ", but the tensor also holds ", others)
      .at((*stranger)->span())
      .hint(
          (*stranger)->is(Kind::String) && is_number(widest)
              ? R"(numbers go without quotes and with commas between, except "nan", "inf" and "-inf")"
              : "all elements of a tensor have one dtype");
}

std::string string_element(const Doc& doc) {
  const Doc* encoded = doc.find("base64");
  if (encoded == nullptr) return doc.as_string("an element of a string tensor");
  auto bytes = from_base64(encoded->as_string("'base64'"));
  if (!bytes) throw Error("this is not valid base64").at(encoded->span());
  return *std::move(bytes);
}

/// Reads the digits themselves: going through a double would round twice.
bool read_float32(std::string_view digits, float& out) {
  const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), out);
  return failure == std::errc() && end == digits.end();
}

template <class T>
bool store_float(const Doc& doc, T& out) {
  const double value = doc.as_number(an_element);
  if constexpr (FloatElement<T>) {
    out = round_to<T>(value);
    return std::isfinite(as_builtin(out)) || !std::isfinite(value);
  } else {
    // An integer that is too long for 64 bits arrives as a float, already rounded.
    const bool was_rounded = doc.spelling().find_first_of(".eE") == std::string_view::npos;
    return !(was_rounded && std::abs(value) >= 0x1p63) && cast_element(value, out, true);
  }
}

/// Returns whether the value fits.
template <class T>
bool store(const Doc& doc, T& out) {
  if constexpr (std::is_same_v<T, float>) {
    if (doc.is(Kind::Float) && read_float32(doc.spelling(), out)) return true;
  }
  if (doc.is(Kind::Float)) return store_float(doc, out);
  if (const auto large = doc.large_integer()) return cast_element(*large, out, true);
  if (doc.is(Kind::Integer)) return cast_element(doc.as_integer(an_element), out, true);
  if (doc.is(Kind::Bool)) return cast_element(doc.as_bool(an_element), out, true);
  const auto named = doc.is(Kind::Null) ? std::optional<double>(NAN) : non_finite(doc);
  return named && cast_element(*named, out, true);
}

Error misfit(const Doc& doc, DType dtype) {
  if (doc.is(Kind::Map) || (doc.is(Kind::String) && !non_finite(doc))) {
    return Error("a tensor of ", dtype, " cannot hold a string")
        .at(doc.span())
        .hint(R"(numbers go without quotes, except "nan", "inf" and "-inf")");
  }
  return Error("the value ", abridged(doc.spelling()), " does not fit ", dtype).at(doc.span());
}

Tensor small_tensor_from(const Elements& elements, const TensorType& type) {
  Tensor tensor(type);
  for (std::byte* out = tensor.data(); const Doc* element : elements) {
    double number = 0;
    const auto byte = store(*element, number) ? small_element(number, type.dtype) : std::nullopt;
    if (!byte) throw misfit(*element, type.dtype);
    *out++ = *byte;
  }
  return tensor;
}

Tensor tensor_from(const Elements& elements, const TensorType& type) {
  if (is_small(type.dtype)) return small_tensor_from(elements, type);
  return with_element_type(type.dtype, [&]<class T>(T) {
    if constexpr (std::is_same_v<T, StringRef>) {
      std::vector<std::string> strings;
      strings.reserve(elements.size());
      for (const Doc* element : elements) strings.push_back(string_element(*element));
      return Tensor::of_strings(type.shape, std::move(strings));
    } else {
      Tensor tensor(type);
      T* out = tensor.elements<T>().data();
      for (const Doc* element : elements) {
        if (!store(*element, *out++)) throw misfit(*element, type.dtype);
      }
      return tensor;
    }
  });
}

}  // namespace

Literal read_nested_list(const Doc& doc, std::optional<DType> dtype, bool null_is_nan) {
  const std::vector<const Doc*> firsts = first_at_each_level(doc);
  Shape shape;
  for (const Doc* first : firsts) {
    if (first->is(Kind::List)) shape.push_back(std::ssize(first->as_list(an_element)));
  }
  if (std::ssize(shape) > most_tensor_axes) throw too_many_axes(shape.size()).at(doc.span());
  Elements elements;
  gather(doc, firsts, elements);
  for (const Doc* element : elements) {
    if (!null_is_nan || !element->is(Kind::Null)) check_is_element(*element);
  }
  if (dtype) return {tensor_from(elements, {*dtype, shape}), true};
  const DType widest = widest_dtype(elements);
  check_unmixed(elements, widest);
  return {tensor_from(elements, {widest, shape}), false};
}

}  // namespace tsrun
