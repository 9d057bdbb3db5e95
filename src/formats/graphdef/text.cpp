#include "formats/graphdef/text.h"

#include <charconv>
#include <cmath>
#include <protozero/pbf_writer.hpp>

#include "core/error.h"
#include "formats/graphdef/schema.h"
#include "formats/graphdef/tensor.h"
#include "grammar/protobuf_text.h"
#include "grammar/syntax_error.h"

namespace tsrun::graphdef {
namespace {

using grammar::TextField;

struct Schema;
enum class Type : std::uint8_t { Skipped, Bytes, Integer, Float, Double, Bool, DataType, Message };

struct Field {
  std::string_view name;
  Type type = Type::Skipped;
  int number = 0;
  const Schema* schema = nullptr;
};

struct Schema {
  std::string_view name;
  std::vector<Field> fields;
  bool skips_others = false;
};

Field nested(std::string_view name, int number, const Schema& schema) {
  return {name, Type::Message, number, &schema};
}

/// They refer to one another, and so are members of one object.
struct Schemas {
  Schema dim{"a dim", {{"size", Type::Integer, DimProto::size}, {"name"}}};
  Schema shape{"a shape",
               {nested("dim", ShapeProto::dim, dim),
                {"unknown_rank", Type::Bool, ShapeProto::unknown_rank}}};
  Schema tensor{"a tensor",
                {{"dtype", Type::DataType, TensorProto::dtype},
                 nested("tensor_shape", TensorProto::tensor_shape, shape),
                 {"tensor_content", Type::Bytes, TensorProto::tensor_content},
                 {"float_val", Type::Float, TensorProto::float_val},
                 {"double_val", Type::Double, TensorProto::double_val},
                 {"int_val", Type::Integer, TensorProto::int_val},
                 {"string_val", Type::Bytes, TensorProto::string_val},
                 {"int64_val", Type::Integer, TensorProto::int64_val},
                 {"bool_val", Type::Bool, TensorProto::bool_val},
                 {"half_val", Type::Integer, TensorProto::half_val},
                 {"uint32_val", Type::Integer, TensorProto::uint32_val},
                 {"uint64_val", Type::Integer, TensorProto::uint64_val},
                 {"version_number"},
                 {"scomplex_val"},
                 {"dcomplex_val"},
                 {"float8_val"},
                 {"resource_handle_val"},
                 {"variant_val"}}};
  Schema list{"a list", values_and({nested("func", AttrValue::listed_func, func)})};
  Schema value{"an attribute's value",
               values_and({nested("list", AttrValue::list, list),
                           nested("func", AttrValue::func, func),
                           {"placeholder", Type::Bytes, AttrValue::placeholder}})};
  Schema attr{"an attribute",
              {{"key", Type::Bytes, MapEntry::key}, nested("value", MapEntry::value, value)}};
  Schema func{
      "a func",
      {{"name", Type::Bytes, NameAttrList::name}, nested("attr", NameAttrList::attr, attr)}};
  Schema node{"a node",
              {{"name", Type::Bytes, NodeDef::name},
               {"op", Type::Bytes, NodeDef::op},
               {"input", Type::Bytes, NodeDef::input},
               {"device", Type::Bytes, NodeDef::device},
               nested("attr", NodeDef::attr, attr),
               {"experimental_debug_info"},
               {"experimental_type"}}};
  Schema argument{"an argument", {{"name", Type::Bytes, ArgDef::name}}, true};
  Schema signature{"a signature",
                   {{"name", Type::Bytes, OpDef::name},
                    nested("input_arg", OpDef::input_arg, argument),
                    nested("output_arg", OpDef::output_arg, argument)},
                   true};
  Schema result{"a result",
                {{"key", Type::Bytes, MapEntry::key}, {"value", Type::Bytes, MapEntry::value}}};
  Schema function{
      "a function",
      {nested("signature", FunctionDef::signature, signature),
       nested("node_def", FunctionDef::node_def, node), nested("ret", FunctionDef::ret, result),
       nested("control_ret", FunctionDef::control_ret, result)},
      true};
  Schema library{"a library", {nested("function", FunctionDefLibrary::function, function)}, true};
  Schema versions{"the versions",
                  {{"producer", Type::Integer, VersionDef::producer},
                   {"min_consumer", Type::Integer, VersionDef::min_consumer}},
                  true};
  Schema graph{"a GraphDef",
               {nested("node", GraphDef::node, node),
                nested("library", GraphDef::library, library),
                nested("versions", GraphDef::versions, versions),
                {"version"},
                {"debug_info"}}};

  std::vector<Field> values_and(std::vector<Field> fields) const {
    fields.insert(fields.end(), {{"s", Type::Bytes, AttrValue::s},
                                 {"i", Type::Integer, AttrValue::i},
                                 {"f", Type::Float, AttrValue::f},
                                 {"b", Type::Bool, AttrValue::b},
                                 {"type", Type::DataType, AttrValue::type},
                                 nested("shape", AttrValue::shape, shape),
                                 nested("tensor", AttrValue::tensor, tensor)});
    return fields;
  }
};

const Schemas& schemas() {
  static const Schemas all;
  return all;
}

/// Decimal, hexadecimal or octal. A negative one is in two's complement.
std::optional<std::uint64_t> integer_in(std::string_view word) {
  const bool is_negative = word.starts_with('-');
  word.remove_prefix(is_negative ? 1 : 0);
  const bool is_hex = word.starts_with("0x") || word.starts_with("0X");
  word.remove_prefix(is_hex ? 2 : 0);
  std::uint64_t size = 0;
  const int base = is_hex ? 16 : word.starts_with('0') ? 8 : 10;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), size, base);
  if (error != std::errc() || end != word.end() || (is_negative && size > 1ULL << 63)) return {};
  return is_negative ? 0 - size : size;
}

std::optional<double> number_in(std::string_view word) {
  double number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  const std::string_view rest(end, word.end());
  if (error == std::errc::invalid_argument || (!rest.empty() && rest != "f" && rest != "F"))
    return {};
  if (error == std::errc()) return number;
  const bool is_tiny = lower_case(word).find("e-") != std::string::npos;
  return std::copysign(is_tiny ? 0 : INFINITY, word.starts_with('-') ? -1 : 1);
}

std::optional<bool> flag_in(std::string_view word) {
  if (word == "true" || word == "True" || word == "t" || word == "1") return true;
  if (word == "false" || word == "False" || word == "f" || word == "0") return false;
  return {};
}

std::optional<std::uint64_t> data_type_in(std::string_view word) {
  const std::optional<std::uint64_t> code = type_code_named(word);
  return code ? code : integer_in(word);
}

class Encoder {
 public:
  explicit Encoder(SourcePtr source) : source_(std::move(source)) {}

  std::string message(const std::vector<TextField>& fields, const Schema& schema) const {
    std::string bytes;
    protozero::pbf_writer out(bytes);
    for (const TextField& given : fields) {
      const auto field = std::ranges::find(schema.fields, given.name, &Field::name);
      if (field != schema.fields.end()) {
        write(given, *field, out);
      } else if (!schema.skips_others) {
        throw unknown_field(given, schema);
      }
      if (&schema == &schemas().node && given.name == "op") {
        const Span span = span_of(given.spelling);
        out.add_uint32(NodeDef::text_begin, span.begin);
        out.add_uint32(NodeDef::text_end, span.end);
      }
    }
    return bytes;
  }

 private:
  Span span_of(std::string_view part) const {
    const auto begin = static_cast<std::uint32_t>(part.data() - source_->text.data());
    return {source_, begin, begin + static_cast<std::uint32_t>(part.size())};
  }

  Error unknown_field(const TextField& given, const Schema& schema) const {
    std::vector<std::string> known;
    known.reserve(schema.fields.size());
    for (const Field& field : schema.fields) known.emplace_back(field.name);
    return Error(schema.name, " has no field '", given.name, "'")
        .at(span_of(given.name))
        .hint(suggestion(given.name, known, "its fields are"));
  }

  void require(bool holds, const TextField& given, std::string_view wanted) const {
    if (!holds) throw Error("'", given.name, "' must be ", wanted).at(span_of(given.spelling));
  }

  template <class T>
  T word(const TextField& given, std::optional<T> (*parse)(std::string_view),
         std::string_view wanted) const {
    const std::optional<T> value = parse(given.spelling);
    require(value.has_value(), given, wanted);
    return *value;
  }

  void write(const TextField& given, const Field& field, protozero::pbf_writer& out) const {
    const int tag = field.number;
    switch (field.type) {
      case Type::Skipped: return;
      case Type::Integer: return out.add_uint64(tag, word(given, integer_in, "a 64-bit integer"));
      case Type::Float:
        return out.add_float(tag, static_cast<float>(word(given, number_in, "a number")));
      case Type::Double: return out.add_double(tag, word(given, number_in, "a number"));
      case Type::Bool: return out.add_bool(tag, word(given, flag_in, "true or false"));
      case Type::DataType:
        return out.add_uint64(tag, word(given, data_type_in, "a type, such as DT_FLOAT"));
      case Type::Bytes:
        require(given.kind == TextField::Kind::String, given, "a string in quotes");
        return out.add_bytes(tag, given.bytes);
      case Type::Message:
        require(given.kind == TextField::Kind::Message, given, "a message in braces");
        return out.add_bytes(tag, message(given.fields, *field.schema));
    }
  }

  SourcePtr source_;
};

}  // namespace

Bytes encode_text(const SourcePtr& source) {
  std::vector<TextField> fields;
  try {
    fields = grammar::parse_protobuf_text(source->text);
  } catch (const grammar::SyntaxError& error) {
    throw Error(error.message)
        .at({source, static_cast<std::uint32_t>(error.begin),
             static_cast<std::uint32_t>(error.end)})
        .hint(error.hint);
  }
  const auto inner = std::ranges::find(fields, "graph_def", &TextField::name);
  const auto bytes = std::make_shared<std::string>(
      Encoder(source).message(inner != fields.end() ? inner->fields : fields, schemas().graph));
  return {{bytes, reinterpret_cast<std::byte*>(bytes->data())}, bytes->size()};
}

}  // namespace tsrun::graphdef
