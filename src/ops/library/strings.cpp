#include "ops/library/strings.h"

#include <charconv>

#include "core/small_types.h"
#include "ir/composites.h"
#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using namespace params;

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

Op letter_case(std::string_view name, std::string_view doc, bool is_upper) {
  return {name,
          {},
          doc,
          {tensor("input", dtypes::strings), text("locale").keyword().otherwise("")},
          [=](Call& call) {
            return emit_composite({composite::LetterCase{is_upper, call.text("locale")}},
                                  {call.tensor("input")})[0];
          }};
}

Datum regex_full_match(Call& call) {
  return emit_composite({composite::FullMatch{call.text("pattern")}}, {call.tensor("input")})[0];
}

Datum string_split(Call& call) {
  DelimiterRule rule{call.text("delimiter")};
  if (call.has("maxsplit") && call.integer("maxsplit") >= 0)
    rule.most_splits = call.integer("maxsplit");
  return part_of(emit_composite({composite::TextPieces{rule}}, {call.tensor("input")}), 0, 2);
}

Datum regex_tokens(Call& call) {
  if (call.has("pattern") == call.has("separators"))
    throw call.error("pattern", "or else 'separators' must be given");
  PatternRule rule{.fewest_characters = std::max<std::int64_t>(call.integer("min_length"), 1),
                   .has_marks = call.flag("marks")};
  if (call.has("pattern")) {
    rule.pattern = call.text("pattern");
  } else {
    const Tensor separators = call.table("separators", DType::String);
    if (separators.count() == 0) throw call.error("separators", "must not be empty");
    for (std::int64_t i = 0; i < separators.count(); ++i)
      rule.separators.emplace_back(separators.string_at(i));
  }
  return emit_composite({composite::TextPieces{rule, call.text("padding")}},
                        {call.tensor("input")})[0];
}

Value joined_strings(Call& call, std::vector<Value> inputs, const std::string& separator) {
  Dims shape;
  for (const Value input : inputs) shape = broadcast_shapes(call.builder(), shape, input.shape());
  for (Value& input : inputs) input = broadcast_to(input, shape);
  return make_strings("join", inputs,
                      [separator](const std::vector<Tensor>& given, std::int64_t index) {
                        std::vector<std::string> pieces;
                        pieces.reserve(given.size());
                        for (const Tensor& tensor : given)
                          pieces.emplace_back(tensor.string_at(index));
                        return join(pieces, separator);
                      });
}

Datum string_join(Call& call) {
  return joined_strings(call, call.tensors("inputs"), call.text("separator"));
}

/// What is known before the run is joined now, so that it can be the key of an archive.
Datum format_string(Call& call) {
  Builder& builder = call.builder();
  std::vector<Value> pieces;
  for (const Datum& item : items_of(call.datum("pieces"))) {
    const Value piece = pieces.emplace_back(to_value(builder, item));
    if (piece.dtype() == DType::String || is_integer(piece.dtype())) continue;
    throw Error("an f-string takes strings and integers, not ", piece.dtype())
        .at(item.span)
        .hint(is_float(piece.dtype()) ? "// divides integers, and cast(x, string) writes any number"
                                      : "");
  }
  if (!std::ranges::all_of(
          pieces, [&](Value piece) { return piece.rank() == 0 && builder.is_constant(piece); })) {
    for (Value& piece : pieces) piece = cast_any(piece, DType::String);
    return joined_strings(call, pieces, "");
  }
  std::string text;
  for (const Value piece : pieces) {
    const Tensor known = builder.read(piece);
    text +=
        known.dtype() == DType::String ? std::string(known.string_at(0)) : number_text({known}, 0);
  }
  return Datum(Literal{Tensor::of_strings({}, {text}), false});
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
  return cast(host_call_on_rows("to_number", {x}, {wide, x.shape()},
                                wide == DType::Float64 ? parse_all<double>
                                : wide == DType::Int64 ? parse_all<std::int64_t>
                                                       : parse_all<std::uint64_t>),
              dtype);
}

void add_string_ops(Registry& ops) {
  ops.add(letter_case("lower",
                      "The strings in lower case, by the rules of Unicode. Only an export to ONNX "
                      "uses `locale`.",
                      false),
          {R"(lower(["Hello", "WORLD"]))", R"(["hello", "world"])"});
  ops.add(letter_case("upper",
                      "The strings in upper case, by the rules of Unicode. Only an export to ONNX "
                      "uses `locale`.",
                      true),
          {R"(upper(["Hello", "world"]))", R"(["HELLO", "WORLD"])"});
  ops.add(
      {.name = "string_join",
       .aliases = {"join"},
       .doc = "Joins strings element by element. They broadcast.",
       .params = {tensors("inputs", dtypes::strings), text("separator").keyword().otherwise("")},
       .lower = string_join},
      {R"(string_join([["a", "b"], "txt"], separator="."))", R"(["a.txt", "b.txt"])"});
  ops.add(
      {.name = "format_string",
       .doc = "Joins strings and integers, element by element. It is what an f-string stands for.",
       .params = {tensors("pieces").apart()},
       .lower = format_string},
      {R"(format_string(["layer.", [0, 1]]))", R"(["layer.0", "layer.1"])"});
  ops.add({.name = "string_split",
           .doc = "Two results: the pieces of each string along a new axis, padded with \"\", and "
                  "how many each has. Without a delimiter it splits at runs of white space.",
           .params = {tensor("input", dtypes::strings), text("delimiter").otherwise(""),
                      integer("maxsplit").or_none()},
           .lower = string_split},
          {R"(string_split(["a b", "c"]))", R"([["a", "b"], ["c", ""]], [2, 1])"});
  ops.add({.name = "regex_full_match",
           .doc = "Whether the whole of each string matches a pattern in the syntax of RE2.",
           .params = {tensor("input", dtypes::strings), text("pattern")},
           .lower = regex_full_match},
          {R"(regex_full_match(["42", "42a"], "[0-9]+"))", "[true, false]"});
  ops.add({.name = "regex_tokens",
           .doc = "Splits each string into tokens along a new axis. The tokens are the longest "
                  "matches of `pattern`, or else the pieces between the matches of `separators`. "
                  "Tokens of fewer than `min_length` characters are left out. With `marks`, the "
                  "control characters 2 and 3 are added as the first and the last token.",
           .params = {tensor("input", dtypes::strings), text("pattern").or_none(),
                      table("separators", dtypes::strings).keyword().or_none(),
                      integer("min_length").keyword().otherwise(1),
                      text("padding").keyword().otherwise(""), flag("marks").keyword()},
           .lower = regex_tokens},
          {R"(regex_tokens(["to be, or"], "[a-z]+"))", R"([["to", "be", "or"]])"});
}

}  // namespace tsrun
