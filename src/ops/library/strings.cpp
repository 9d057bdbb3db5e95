#include "ops/library/strings.h"

#include <utf8proc.h>

#include <charconv>

#include "core/memory.h"
#include "core/small_types.h"
#include "core/unicode.h"
#include "ops/library/elementwise.h"
#include "ops/library/host_calls.h"

namespace tsrun {
namespace {

using namespace params;

/// One string for each position in inputs of one shape.
Value make_strings(std::string name, const std::vector<Value>& inputs,
                   std::function<std::string(const std::vector<Tensor>&, std::int64_t)> make) {
  return host_call(std::move(name), inputs, {DType::String, inputs[0].shape()},
                   [make = std::move(make)](const std::vector<Tensor>& given) {
                     std::size_t bytes = given[0].count() * sizeof(std::string);
                     check_room_for(bytes);
                     std::vector<std::string> texts(given[0].count());
                     for (std::int64_t i = 0; i < std::ssize(texts); ++i) {
                       texts[i] = make(given, i);
                       check_room_for(bytes += texts[i].size());
                     }
                     return Tensor::of_strings(given[0].shape(), std::move(texts));
                   });
}

/// The shortest text that reads back.
std::string number_text(const std::vector<Tensor>& given, std::int64_t index) {
  return with_element_type(given[0].dtype(), [&]<class T>(T) -> std::string {
    if constexpr (std::is_arithmetic_v<T>) {
      std::array<char, 32> buffer{};
      return {buffer.data(),
              std::to_chars(buffer.begin(), buffer.end(), +given[0].elements<T>()[index]).ptr};
    }
    return {};
  });
}

template <class T>
Tensor parse_all(const std::vector<Tensor>& given) {
  Tensor numbers({dtype_of<T>, given[0].shape()});
  for (std::int64_t i = 0; T & number : numbers.elements<T>()) {
    std::string_view text = given[0].string_at(i++);
    if (text.starts_with('+')) text.remove_prefix(1);
    const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (status != std::errc() || end != text.data() + text.size())
      throw Error("the string '", text, "' is no ", dtype_of<T>).as(Error::Kind::Runtime);
  }
  return numbers;
}

std::u32string in_lower_case(utf8proc_int32_t letter) {
  return {static_cast<char32_t>(utf8proc_tolower(letter))};
}

/// Folding spells out the letters whose capital is several, such as the German sharp s.
std::u32string in_upper_case(utf8proc_int32_t letter) {
  if (utf8proc_category(letter) != UTF8PROC_CATEGORY_LL)
    return {static_cast<char32_t>(utf8proc_toupper(letter))};
  std::array<utf8proc_int32_t, 4> folded{};
  const auto count =
      utf8proc_decompose_char(letter, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
  std::u32string capitals;
  for (const utf8proc_int32_t part : std::span(folded).first(count))
    capitals += static_cast<char32_t>(utf8proc_toupper(part));
  return capitals;
}

/// Bytes that are no UTF-8 stay as they are.
Op letter_case(std::string_view name, std::string_view doc,
               std::u32string (*change_letter)(utf8proc_int32_t)) {
  const auto change = [=](const std::vector<Tensor>& given, std::int64_t index) {
    std::string changed;
    for (std::string_view rest = given[0].string_at(index); !rest.empty();) {
      utf8proc_int32_t letter = 0;
      const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(rest.data()),
                                           std::ssize(rest), &letter);
      if (length > 0) {
        for (const char32_t code : change_letter(letter)) append_utf8(changed, code);
      } else {
        changed += rest[0];
      }
      rest.remove_prefix(std::max<utf8proc_ssize_t>(length, 1));
    }
    return changed;
  };
  return {name, {}, doc, {tensor("input", dtypes::strings)}, [=](Call& call) {
            return make_strings(std::string(name), {call.tensor("input")}, change);
          }};
}

Datum string_join(Call& call) {
  std::vector<Value> inputs = call.tensors("inputs");
  Dims shape;
  for (const Value input : inputs) shape = broadcast_shapes(call.builder(), shape, input.shape());
  for (Value& input : inputs) input = broadcast_to(input, shape);
  return make_strings(
      "join", inputs,
      [separator = call.text("separator")](const std::vector<Tensor>& given, std::int64_t index) {
        std::vector<std::string> pieces;
        pieces.reserve(given.size());
        for (const Tensor& tensor : given) pieces.emplace_back(tensor.string_at(index));
        return join(pieces, separator);
      });
}

}  // namespace

Value cast_any(Value x, DType dtype) {
  if (x.dtype() == dtype || (x.dtype() != DType::String && dtype != DType::String))
    return cast(x, dtype);
  if (dtype == DType::String)
    return make_strings("as_string", {widen(cast(x, widened(x.dtype())))}, number_text);
  const DType wide = is_float(dtype)          ? DType::Float64
                     : dtype == DType::UInt64 ? dtype
                                              : DType::Int64;
  return cast(host_call("to_number", {x}, {wide, x.shape()},
                        wide == DType::Float64 ? parse_all<double>
                        : wide == DType::Int64 ? parse_all<std::int64_t>
                                               : parse_all<std::uint64_t>),
              dtype);
}

void add_string_ops(Registry& ops) {
  ops.add(
      letter_case("lower", "The strings in lower case, by the rules of Unicode.", in_lower_case));
  ops.add(
      letter_case("upper", "The strings in upper case, by the rules of Unicode.", in_upper_case));
  ops.add(
      {.name = "string_join",
       .aliases = {"join"},
       .doc = "Joins strings element by element. They broadcast.",
       .params = {tensors("inputs", dtypes::strings), text("separator").keyword().otherwise("")},
       .lower = string_join});
}

}  // namespace tsrun
