#include "formats/graphdef/writer.h"

#include "formats/graphdef/target.h"
#include "io/tensors/tensor_text.h"

namespace tsrun {
namespace exporting {
namespace {

/// TensorFlow reads shapes in older graphs differently: an empty one is of any rank.
constexpr int producer_version = 27;

std::string dtype_text(DType dtype) {
  if (is_small(dtype))
    throw Error("cannot export ", dtype, " as a GraphDef").hint("write .onnx instead");
  static constexpr std::array<std::string_view, all_dtypes.size()> names = {
      "BOOL",   "INT8",   "INT16", "INT32",    "INT64", "UINT8",  "UINT16",
      "UINT32", "UINT64", "HALF",  "BFLOAT16", "FLOAT", "DOUBLE", "STRING"};
  return cat("DT_", names[static_cast<int>(dtype)]);
}

/// TensorFlow takes only some characters in a name, and fewer at its start.
std::string node_name(const std::string& wanted) {
  const auto may_start = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.';
  };
  std::string name = wanted;
  std::ranges::replace_if(
      name, [&](char c) { return !may_start(c) && c != '/' && c != '-'; }, '_');
  return !name.empty() && may_start(name[0]) ? name : "n" + name;
}

std::string in_quotes(std::string_view bytes) {
  std::string text = "\"";
  for (const unsigned char c : bytes) {
    if (c >= ' ' && c <= '~' && c != '"' && c != '\\') {
      text += static_cast<char>(c);
    } else {
      text += '\\';
      for (const int shift : {6, 3, 0}) text += static_cast<char>('0' + ((c >> shift) & 7));
    }
  }
  return text + '"';
}

std::string shape_text(const Shape& shape) {
  std::string text = "{ ";
  for (const std::int64_t size : shape) text += cat("dim { size: ", size, " } ");
  return text + "}";
}

/// A few numbers are written to be read by people, and many as their bytes.
std::string elements_text(const Tensor& tensor) {
  constexpr std::int64_t most_listed = 16;
  std::string text;
  const auto list = [&](std::string_view field, const auto& element) {
    for (std::int64_t i = 0; i < tensor.count(); ++i) text += cat(field, ": ", element(i), " ");
    return text;
  };
  const DType dtype = tensor.dtype();
  if (dtype == DType::String)
    return list("string_val", [&](std::int64_t i) { return in_quotes(tensor.string_at(i)); });
  if (tensor.count() <= most_listed) {
    const auto number = [&](std::int64_t i) { return element_text(tensor, i); };
    if (dtype == DType::Float32) return list("float_val", number);
    if (dtype == DType::Float64) return list("double_val", number);
    if (dtype == DType::Int32) return list("int_val", number);
    if (dtype == DType::Int64) return list("int64_val", number);
  }
  return cat("tensor_content: ",
             in_quotes({reinterpret_cast<const char*>(tensor.data()), tensor.bytes()}), " ");
}

std::string attribute_text(std::string_view name, std::string_view value) {
  return cat("  attr { key: \"", name, "\" value { ", value, " } }\n");
}

std::string type_attribute(std::string_view name, DType dtype) {
  return attribute_text(name, cat("type: ", dtype_text(dtype)));
}

std::string value_text(const Attribute& value) {
  return std::visit(
      Overloaded{[](std::int64_t number) { return cat("i: ", number); },
                 [](bool flag) { return cat("b: ", flag ? "true" : "false"); },
                 [](DType dtype) { return cat("type: ", dtype_text(dtype)); },
                 [](const std::string& text) { return cat("s: ", in_quotes(text)); },
                 [](const Ints& numbers) {
                   std::string text = "list { ";
                   for (const std::int64_t number : numbers) text += cat("i: ", number, " ");
                   return text + "}";
                 },
                 [](const auto&) -> std::string {
                   throw std::logic_error("no GraphDef op is written with such an attribute");
                 }},
      value);
}

std::string node_text(std::string_view name, std::string_view op, std::string_view fields) {
  return cat("node {\n  name: \"", name, "\"\n  op: \"", op, "\"\n", fields, "}\n");
}

std::string constant_text(std::string_view name, const Tensor& value) {
  const std::string tensor = cat("tensor { dtype: ", dtype_text(value.dtype()), " tensor_shape ",
                                 shape_text(value.shape()), " ", elements_text(value), "}");
  return node_text(name, "Const",
                   type_attribute("dtype", value.dtype()) + attribute_text("value", tensor));
}

std::string placeholder_text(const std::string& name, const Net::Node& node,
                             const Net::Names& names) {
  Shape shape;
  for (const Dimension& axis : *node.declared->shape) shape.push_back(axis.size.value_or(-1));
  const std::string fields =
      type_attribute("dtype", node.dtype) + attribute_text("shape", "shape " + shape_text(shape));
  if (!node.value) return node_text(name, "Placeholder", fields);
  std::string fallback = name + "/default";
  while (std::ranges::count(names.nodes, fallback) + std::ranges::count(names.outputs, fallback) >
         0)
    fallback += '_';
  return constant_text(fallback, *node.value) +
         node_text(name, "PlaceholderWithDefault", cat("  input: \"", fallback, "\"\n", fields));
}

std::string op_text(const std::string& name, const Net::Node& node, const Net::Names& names) {
  std::string fields;
  for (const Ref input : node.inputs) fields += cat("  input: \"", names.nodes[input], "\"\n");
  if (node.after != absent) fields += cat("  input: \"^", names.nodes[node.after], "\"\n");
  for (const auto& [key, value] : node.attributes) fields += attribute_text(key, value_text(value));
  return node_text(name, node.op, fields);
}

std::string graphdef_text(const Net& net) {
  const Net::Names names = net.names(node_name);
  std::string text;
  for (Ref ref = 0; ref < net.size(); ++ref) {
    const Net::Node& node = net[ref];
    const std::string& name = names.nodes[ref];
    if (name.empty() || node.result > 0) continue;
    text += node.declared ? placeholder_text(name, node, names)
            : node.value  ? constant_text(name, *node.value)
                          : op_text(name, node, names);
  }
  for (std::size_t i = 0; const Net::Output& output : net.outputs) {
    const std::string& name = names.outputs[i++];
    if (name != names.nodes[output.value])
      text += op_text(name, {"Identity", {output.value}, {{"T", output.type.dtype}}}, names);
  }
  text += cat("versions { producer: ", producer_version, " }\n");
  return text;
}

}  // namespace
}  // namespace exporting

Exported to_graphdef_text(const Graph& graph, const ExportOptions& options) {
  return exporting::export_as({exporting::graphdef_target, exporting::graphdef_text}, graph,
                              options);
}

}  // namespace tsrun
