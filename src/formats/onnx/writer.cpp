#include "formats/onnx/writer.h"

#include <limits>
#include <protozero/pbf_writer.hpp>

#include "core/small_types.h"
#include "formats/onnx/target.h"
#include "io/protobuf/onnx_schema.h"

namespace tsrun {
namespace exporting {
namespace {

using onnx::AttributeProto;
using onnx::DimensionProto;
using onnx::dtype_codes;
using onnx::GraphProto;
using onnx::ModelProto;
using onnx::NodeProto;
using onnx::OperatorSetId;
using onnx::ShapeProto;
using onnx::TensorProto;
using onnx::TensorTypeProto;
using onnx::TypeProto;
using onnx::ValueInfoProto;
using Writer = protozero::pbf_writer;

struct Version {
  int opset;
  int ir;
};

/// The oldest that has the node, from opset 18 on.
Version version_for(const Net& net, const Net::Node& node) {
  if (bit_width_of(node.dtype) == 2) return {25, 13};
  if (node.dtype == DType::Float8E8M0) return {24, 12};
  if (node.dtype == DType::Float4E2M1) return {23, 11};
  const bool is_newer =
      (node.op == "QuantizeLinear" || node.op == "DequantizeLinear") &&
      (node.attributes.contains("block_size") || node.attributes.contains("output_dtype") ||
       size_of(node.dtype) == 2 || size_of(net[node.inputs[0]].dtype) == 2);
  if (is_newer || is_small(node.dtype)) return {21, 10};
  return node.op == "StringSplit" || node.op == "RegexFullMatch" ? Version{20, 9} : Version{18, 8};
}

/// The same for the version of another domain.
int domain_version_for(const Net::Node& node) {
  if (!node.op.starts_with("ai.onnx.ml.")) return 1;
  return node.op.ends_with(".TreeEnsemble") ? 5 : node.attributes.contains("keys_tensor") ? 4 : 3;
}

/// What comes before the last dot of an op's name.
std::string domain_of(const std::string& op) {
  return op.substr(0, op.find('.') == std::string::npos ? 0 : op.rfind('.'));
}

/// Protocol buffers end here.
constexpr std::size_t most_bytes = std::numeric_limits<std::int32_t>::max();

void require_fits(std::size_t bytes) {
  if (bytes > most_bytes)
    throw Error("cannot export ", byte_size(bytes), " as ONNX: a file holds at most 2 GiB");
}

std::int64_t code_of(DType dtype) {
  return std::ranges::find(dtype_codes, std::optional(dtype)) - dtype_codes.begin();
}

void write_tensor(Writer out, const std::string& name, const Tensor& tensor) {
  for (const std::int64_t size : tensor.shape()) out.add_int64(TensorProto::dims, size);
  out.add_int64(TensorProto::data_type, code_of(tensor.dtype()));
  out.add_string(TensorProto::name, name);
  if (tensor.dtype() == DType::String) {
    for (std::int64_t i = 0; i < tensor.count(); ++i)
      out.add_string(TensorProto::string_data, std::string(tensor.string_at(i)));
  } else if (tensor.count() > 0) {
    const Tensor stored =
        bit_width_of(tensor.dtype()) < 8 ? pack_bits(tensor.reshaped({tensor.count()})) : tensor;
    out.add_bytes(TensorProto::raw_data, reinterpret_cast<const char*>(stored.data()),
                  stored.bytes());
  }
}

/// The messages are built apart, since a nested writer drops one that is empty.
void write_value_info(Writer out, const std::string& name, const DeclaredType& type) {
  std::string shape;
  for (const Dimension& axis : type.shape.value_or(std::vector<Dimension>())) {
    std::string dimension;
    if (axis.size) {
      Writer(dimension).add_int64(DimensionProto::dim_value, *axis.size);
    } else if (!axis.name.empty()) {
      Writer(dimension).add_string(DimensionProto::dim_param, axis.name);
    }
    Writer(shape).add_message(ShapeProto::dim, dimension);
  }
  out.add_string(ValueInfoProto::name, name);
  Writer any_type(out, ValueInfoProto::type);
  Writer tensor_type(any_type, TypeProto::tensor_type);
  tensor_type.add_int64(TensorTypeProto::elem_type, code_of(type.dtype));
  if (type.shape) tensor_type.add_message(TensorTypeProto::shape, shape);
}

/// What ZipMap gives: a sequence of maps from labels to floats.
void write_maps_info(Writer out, const std::string& name, const Tensor& labels) {
  out.add_string(ValueInfoProto::name, name);
  Writer type(out, ValueInfoProto::type);
  Writer sequence(type, TypeProto::sequence_type);
  Writer item(sequence, onnx::SequenceTypeProto::elem_type);
  Writer map(item, TypeProto::map_type);
  map.add_int64(onnx::MapTypeProto::key_type,
                code_of(labels.dtype() == DType::String ? DType::String : DType::Int64));
  Writer value(map, onnx::MapTypeProto::value_type);
  Writer(value, TypeProto::tensor_type)
      .add_int64(TensorTypeProto::elem_type, code_of(DType::Float32));
}

class GraphWriter {
 public:
  GraphWriter(const Net& net, const Net::Names& names) : net_(net), names_(names) {
    for (Ref ref = 0; ref < net.size(); ++ref) {
      if (!names.nodes[ref].empty()) members_[net[ref].scope].push_back(ref);
    }
  }

  void write_main(Writer out) {
    out.add_string(GraphProto::name, net_.name);
    write_members(out, {});
    for (std::size_t i = 0; const Net::Output& output : net_.outputs) {
      const std::string& name = names_.outputs[i++];
      if (name != names_.nodes[output.value])
        write_node({out, GraphProto::node}, name, {"Identity", {output.value}});
      if (output.labels) {
        write_maps_info({out, GraphProto::output}, name, *output.labels);
      } else {
        write_value_info({out, GraphProto::output}, name, output.type);
      }
    }
  }

 private:
  void write_members(Writer& out, Scope scope) {
    for (const Ref ref : members_[scope]) {
      const Net::Node& node = net_[ref];
      const std::string& name = names_.nodes[ref];
      if (node.declared) write_value_info({out, GraphProto::input}, name, *node.declared);
      if (node.value && (node.declared || !write_as_copy(out, name, *node.value)))
        write_tensor({out, GraphProto::initializer}, name, *node.value);
      if (!node.op.empty()) write_node({out, GraphProto::node}, name, node);
    }
  }

  /// Tied weights may be needed in two shapes, and are stored once. False if it is the first of its
  /// bytes.
  bool write_as_copy(Writer& out, const std::string& name, const Tensor& value) {
    constexpr std::size_t fewest_bytes = 4096;  // All that are so large are in the main graph.
    if (value.bytes() < fewest_bytes || !is_number(value.dtype())) return false;
    const std::string_view bytes(reinterpret_cast<const char*>(value.raw().data()), value.bytes());
    const auto [first, is_new] = stored_[value.dtype()].try_emplace(bytes, name);
    if (is_new) return false;
    write_tensor({out, GraphProto::initializer}, name + ":shape",
                 Tensor::of({value.rank()}, value.shape()));
    Writer reshape(out, GraphProto::node);
    for (const std::string& input : {first->second, name + ":shape"})
      reshape.add_string(NodeProto::input, input);
    reshape.add_string(NodeProto::output, name);
    reshape.add_string(NodeProto::op_type, "Reshape");
    return true;
  }

  void write_subgraph(Writer out, const std::string& name, Scope scope) {
    out.add_string(GraphProto::name, name);
    write_members(out, scope);
    for (const Ref output : net_[scope].outputs)
      write_value_info({out, GraphProto::output}, names_.nodes[output], {net_[output].dtype});
  }

  void write_node(Writer out, const std::string& name, const Net::Node& node) {
    for (const Ref input : node.inputs)
      out.add_string(NodeProto::input, input == absent ? "" : names_.nodes[input]);
    out.add_string(NodeProto::output, name);
    for (int i = 1; i < node.results; ++i) out.add_string(NodeProto::output, cat(name, ":", i));
    out.add_string(NodeProto::name, name);
    const std::string domain = domain_of(node.op);
    out.add_string(NodeProto::op_type, node.op.substr(domain.empty() ? 0 : domain.size() + 1));
    if (!domain.empty()) out.add_string(NodeProto::domain, domain);
    for (const auto& [key, value] : node.attributes)
      write_attribute({out, NodeProto::attribute}, key, value);
  }

  void write_attribute(Writer out, const std::string& name, const Attribute& value) {
    using Type = AttributeProto::Type;
    const auto integer = [&](std::int64_t number) {
      out.add_int64(AttributeProto::i, number);
      return Type::Int;
    };
    const auto write =
        Overloaded{[&](std::int64_t number) { return integer(number); },
                   [&](bool flag) { return integer(flag ? 1 : 0); },
                   [&](DType dtype) { return integer(code_of(dtype)); },
                   [&](float number) {
                     out.add_float(AttributeProto::f, number);
                     return Type::Float;
                   },
                   [&](const std::string& text) {
                     out.add_string(AttributeProto::s, text);
                     return Type::String;
                   },
                   [&](const Ints& numbers) {
                     for (const std::int64_t number : numbers)
                       out.add_int64(AttributeProto::ints, number);
                     return Type::Ints;
                   },
                   [&](const Strings& texts) {
                     for (const std::string& text : texts)
                       out.add_string(AttributeProto::strings, text);
                     return Type::Strings;
                   },
                   [&](const std::vector<float>& numbers) {
                     out.add_packed_float(AttributeProto::floats, numbers.begin(), numbers.end());
                     return Type::Floats;
                   },
                   [&](const Tensor& tensor) {
                     write_tensor({out, AttributeProto::t}, name, tensor);
                     return Type::Tensor;
                   },
                   [&](Scope scope) {
                     write_subgraph({out, AttributeProto::g}, name, scope);
                     return Type::Graph;
                   }};
    out.add_string(AttributeProto::name, name);
    const Type type = std::visit(write, value);
    out.add_int64(AttributeProto::type, static_cast<std::int64_t>(type));
  }

  const Net& net_;
  const Net::Names& names_;
  std::map<Scope, std::vector<Ref>> members_;
  std::map<DType, std::unordered_map<std::string_view, std::string>>
      stored_;  ///< Names, by their bytes.
};

std::string onnx_bytes(const Net& net) {
  const Net::Names names = net.names([](const std::string& name) { return name; });
  std::size_t weights = 0;
  Version version = version_for(net, {});
  std::map<std::string, int> domains = {{"", 0}};
  for (Ref ref = 0; ref < net.size(); ++ref) {
    if (names.nodes[ref].empty()) continue;
    if (net[ref].value) weights += net[ref].value->count() * bit_width_of(net[ref].dtype) / 8;
    version = std::ranges::max(version, version_for(net, net[ref]), {}, &Version::opset);
    int& own = domains[domain_of(net[ref].op)];
    own = std::max(own, domain_version_for(net[ref]));
  }
  require_fits(weights);

  std::string bytes;
  Writer model(bytes);
  model.add_int64(ModelProto::ir_version, version.ir);
  model.add_string(ModelProto::producer_name, "tsrun");
  GraphWriter(net, names).write_main({model, ModelProto::graph});
  for (const auto& [domain, own] : domains) {
    Writer import(model, ModelProto::opset_import);
    if (!domain.empty()) import.add_string(OperatorSetId::domain, domain);
    import.add_int64(OperatorSetId::version, domain.empty() ? version.opset : own);
  }
  require_fits(bytes.size());
  return bytes;
}

std::unique_ptr<Target> onnx_target(Net& net) { return std::make_unique<OnnxTarget>(net); }

}  // namespace
}  // namespace exporting

Exported to_onnx(const Graph& graph, const ExportOptions& options) {
  return exporting::export_as({exporting::onnx_target, exporting::onnx_bytes}, graph, options);
}

}  // namespace tsrun
