#include "formats/onnx/node.h"

#include <charconv>

#include "formats/onnx/signatures.h"
#include "formats/onnx/translations.h"

namespace tsrun::onnx {

using AttributeType = AttributeProto::Type;

OnnxNode::OnnxNode(Graph& graph, NodeId node, Facts facts)
    : NodeWriter(graph, node), facts_(std::move(facts)) {
  for (const Operand& operand : facts_.inputs) inputs_.push_back(use(operand));
}

const Expr& OnnxNode::input(std::size_t index) const {
  if (!optional(index)) throw Error("its input ", index + 1, " is missing");
  return inputs_[index];
}

Expr OnnxNode::input_or_attribute(std::size_t index, std::string_view name,
                                  std::int64_t since) const {
  return opset() >= since && !has(name) ? optional(index) : Expr(integers(name));
}

Exprs OnnxNode::as_standard(std::string_view op, const Exprs& inputs,
                            std::string_view prefix) const {
  Facts facts{{}, facts_.outputs, {}, integer("opset", newest_opset), facts_.model_path};
  for (const Expr& input : inputs) facts.inputs.push_back(input.operand());
  for (const auto& [name, value] : facts_.attributes) {
    if (name.starts_with(prefix)) facts.attributes.emplace(name.substr(prefix.size()), value);
  }
  const OnnxNode standard(graph(), node(), std::move(facts));
  Exprs results = translations().find(op)->formula(standard);
  for (Expr& result : results) result = use(result.operand());
  return results;
}

void OnnxNode::widen_inputs() {
  for (Expr& input : inputs_) {
    const Tensor* known = constant(input);
    if (input && (known == nullptr || is_half(known->dtype()))) input = op("widen", {input});
  }
}

const protobuf::Message& OnnxNode::attribute(std::string_view name, AttributeType type) const {
  const auto found = facts_.attributes.find(name);
  if (found == facts_.attributes.end()) throw Error("its attribute '", name, "' is missing");
  // A field of another type would read as 0.
  const std::int64_t stated = found->second.integer(AttributeProto::type);
  if (type != AttributeType::Unstated && stated != 0 && stated != static_cast<int>(type)) {
    constexpr std::array kinds = {
        "",        "a float",          "an integer",         "a string",         "a tensor",
        "a graph", "a list of floats", "a list of integers", "a list of strings"};
    throw Error("its attribute '", name, "' must be ", kinds[static_cast<int>(type)]);
  }
  return found->second;
}

std::int64_t OnnxNode::integer(std::string_view name, std::optional<std::int64_t> otherwise) const {
  return otherwise && !has(name) ? *otherwise
                                 : attribute(name, AttributeType::Int).integer(AttributeProto::i);
}

double OnnxNode::number(std::string_view name, std::optional<double> otherwise) const {
  if (otherwise && !has(name)) return *otherwise;
  // By way of its shortest text, so that a converted model says 0.1 and not 0.10000000149011612.
  const float stored = attribute(name, AttributeType::Float).number(AttributeProto::f);
  std::array<char, 32> buffer{};
  double meant = stored;
  std::from_chars(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), stored).ptr, meant);
  return meant;
}

std::string OnnxNode::text(std::string_view name,
                           const std::optional<std::string>& otherwise) const {
  return otherwise && !has(name) ? *otherwise
                                 : attribute(name, AttributeType::String).text(AttributeProto::s);
}

std::string OnnxNode::choice(std::string_view name, const std::vector<std::string>& choices) const {
  // Some exporters write an empty text for the default.
  const std::string given = text(name, "");
  const auto found =
      given.empty() ? choices.begin() : std::ranges::find(choices, lower_case(given), lower_case);
  if (found != choices.end()) return *found;
  throw Error("its attribute '", name, "' cannot be '", given, "'")
      .hint(suggestion(given, choices, "it is one of"));
}

DType OnnxNode::dtype(std::string_view name, std::optional<DType> otherwise) const {
  return otherwise && integer(name, 0) == 0 ? *otherwise : dtype_of_code(integer(name));
}

Tensor OnnxNode::tensor(std::string_view name) const {
  const protobuf::Message& stored = attribute(name);
  if (stored.has(AttributeProto::sparse_tensor))
    return read_sparse_tensor(stored.message(AttributeProto::sparse_tensor), facts_.model_path);
  return read_tensor(stored.message(AttributeProto::t), facts_.model_path);
}

std::optional<Ints> OnnxNode::integers(std::string_view name) const {
  return has(name)
             ? std::optional(attribute(name, AttributeType::Ints).integers(AttributeProto::ints))
             : std::nullopt;
}

std::vector<float> OnnxNode::numbers(std::string_view name) const {
  return has(name) ? attribute(name, AttributeType::Floats).floats(AttributeProto::floats)
                   : std::vector<float>();
}

std::vector<std::string> OnnxNode::texts(std::string_view name) const {
  return has(name) ? attribute(name, AttributeType::Strings).texts(AttributeProto::strings)
                   : std::vector<std::string>();
}

Exprs OnnxNode::subgraph(std::string_view name, const NodeWriter& inside,
                         const Exprs& inputs) const {
  return facts_.read_subgraph(attribute(name, AttributeType::Graph).message(AttributeProto::g),
                              std::string(name), inside, inputs);
}

std::vector<protobuf::Message> OnnxNode::subgraph_outputs(std::string_view name) const {
  return attribute(name).message(AttributeProto::g).messages(GraphProto::output);
}

Error OnnxNode::unsupported(std::string_view name) const {
  const std::string value = has(name) && attribute(name).has(AttributeProto::s)
                                ? cat("'", text(name), "'")
                                : "this value";
  return Error("unsupported op: tsrun lacks ", value, " for its '", name, "'")
      .as(Error::Kind::UnsupportedOp);
}

DType OnnxNode::map_dtype() const {
  if (!facts_.map_dtype) throw Error("its input must be a map that is an input of the model");
  return *facts_.map_dtype;
}

std::optional<DType> read_map_dtype(const protobuf::Message& info) {
  const protobuf::Message type = info.message(ValueInfoProto::type);
  if (!type.has(TypeProto::map_type)) return std::nullopt;
  return dtype_of_code(type.message(TypeProto::map_type)
                           .message(MapTypeProto::value_type)
                           .message(TypeProto::tensor_type)
                           .integer(TensorTypeProto::elem_type));
}

DeclaredType read_type(const protobuf::Message& info) {
  const protobuf::Message type = info.message(ValueInfoProto::type);
  if (type.has(TypeProto::map_type)) return {DType::String, std::vector<Dimension>(1)};
  if (!type.has(TypeProto::tensor_type))
    throw Error("unsupported input: it is a sequence or an optional, not a tensor")
        .as(Error::Kind::UnsupportedOp);
  const protobuf::Message tensor = type.message(TypeProto::tensor_type);
  DeclaredType declared{dtype_of_code(tensor.integer(TensorTypeProto::elem_type))};
  if (!tensor.has(TensorTypeProto::shape)) return declared;
  declared.shape.emplace();
  for (const protobuf::Message& axis :
       tensor.message(TensorTypeProto::shape).messages(ShapeProto::dim)) {
    const std::int64_t size = axis.integer(DimensionProto::dim_value, -1);
    const std::string name = axis.text(DimensionProto::dim_param);
    // Exporters write these for sizes that have nothing to do with one another.
    const bool is_nameless = name == "?" || name == "*" || name == "None" || name == "-1";
    declared.shape->push_back(
        size >= 0 ? Dimension{size} : Dimension{.name = is_nameless ? "" : name, .is_label = true});
  }
  return declared;
}

}  // namespace tsrun::onnx
