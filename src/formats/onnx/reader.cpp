#include "formats/onnx/reader.h"

#include "core/scoped_value.h"
#include "formats/onnx/half_floats.h"
#include "formats/onnx/signatures.h"
#include "formats/onnx/translations.h"
#include "frontend/analysis.h"
#include "frontend/binding.h"
#include "frontend/cycles.h"
#include "io/protobuf/onnx_schema.h"
#include "io/tensors/onnx_tensor.h"

namespace tsrun {
namespace {

using namespace onnx;
using protobuf::Message;

constexpr int deepest_nesting = 64;

bool is_default_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string advice_for(const std::string& domain) {
  if (domain != "com.microsoft.nchwc") return "";
  return "ONNX Runtime laid this model out for one processor; save it with ORT_ENABLE_EXTENDED "
         "instead";
}

/// Of several imports of the default domain, the highest counts.
std::int64_t default_opset(const std::vector<Message>& imports, std::int64_t otherwise) {
  std::optional<std::int64_t> highest;
  for (const Message& import : imports) {
    if (is_default_domain(import.text(OperatorSetId::domain)))
      highest = std::max(highest, std::optional(import.integer(OperatorSetId::version)));
  }
  const std::int64_t opset = highest.value_or(otherwise);
  if (opset < 1 || opset > newest_opset) {
    throw Error("it imports opset ", opset, ", and tsrun knows the opsets 1 to ", newest_opset)
        .hint("export the model with an opset in that range");
  }
  return opset;
}

/// The names of one graph, subgraph or call of a local function.
struct Scope {
  const Scope* outer = nullptr;
  std::string prefix;
  int function = -1;
  std::int64_t opset = 1;
  const Attributes* given = nullptr;  ///< In a local function: the attributes of the call.
  std::map<std::string, Operand> values;

  Operand find(const std::string& name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->values.find(name); found != scope->values.end())
        return found->second;
    }
    throw Error("nothing makes the tensor '", name, "'");
  }
};

class OnnxReader {
 public:
  OnnxReader(Graph& graph, std::string path, bool may_be_half)
      : graph_(graph), path_(std::move(path)), may_be_half_(may_be_half) {}

  void read(const Message& proto) {
    for (const Message& function : proto.messages(ModelProto::functions)) {
      functions_.emplace(
          std::tuple(function.text(FunctionProto::domain), function.text(FunctionProto::name),
                     function.text(FunctionProto::overload)),
          function);
    }
    if (!proto.has(ModelProto::graph))
      throw Error("the file is truncated, or no ONNX model: it holds no graph");
    if (!proto.has(ModelProto::opset_import) && proto.integer(ModelProto::ir_version) >= 3)
      throw Error("the file is truncated: it names no opset");
    const Message body = proto.message(ModelProto::graph);
    graph_.name = body.text(GraphProto::name);
    // The first files named no opset. Later ones may name only those of other domains.
    Scope scope{.opset = default_opset(proto.messages(ModelProto::opset_import),
                                       proto.has(ModelProto::opset_import) ? newest_opset : 1)};
    for (const Message& input : body.messages(GraphProto::input)) declare_input(input, scope);
    read_body(body, scope);
    for (const Message& output : body.messages(GraphProto::output))
      graph_.outputs.push_back(
          graph_[scope.find(output.text(ValueInfoProto::name)).port.node].name);
  }

 private:
  NodeId declare(const std::string& name, Scope& scope, Node::Role role = Node::Role::Named) {
    std::string full = scope.prefix + name;
    while (!scope.prefix.empty() && graph_.find(full)) full += "_";
    if (scope.values.contains(name)) throw Error("two nodes make the tensor '", name, "'");
    const NodeId id = graph_.add({.name = full, .role = role, .function = scope.function});
    scope.values[name] = Operand::of(Port{id});
    return id;
  }

  void declare_input(const Message& info, Scope& scope) {
    const NodeId id = graph_.add({Node::Input{}, info.text(ValueInfoProto::name)});
    try {
      graph_[id].body = Node::Input{read_type(info)};
      if (const std::optional<DType> dtype = read_map_dtype(info)) map_dtypes_[id] = *dtype;
    } catch (const Error& error) {
      graph_[id].body = Node::Invalid{error};
    }
    scope.values[graph_[id].name] = Operand::of(Port{id});
  }

  /// One that is also an input of the model is that input's default.
  void add_initializer(const std::string& name, const std::function<Tensor()>& read_value,
                       Scope& scope) {
    if (scope.outer != nullptr && scope.values.contains(name)) return;
    const NodeId id = scope.values.contains(name) ? scope.values[name].port.node
                                                  : declare(name, scope, Node::Role::Constant);
    try {
      Operand value = Operand::of(Literal{read_value()});
      if (auto* input = std::get_if<Node::Input>(&graph_[id].body)) {
        input->fallback = std::move(value);
      } else {
        graph_[id].body = Node::Define{std::move(value)};
      }
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::UnsupportedOp) throw;
      graph_[id].body = Node::Invalid{error};
    }
  }

  /// Weights of fewer than 8 bits stay packed. False for any other tensor.
  bool add_packed_initializer(const Message& tensor, Scope& scope) {
    const std::string name = tensor.text(TensorProto::name);
    const std::int64_t code = tensor.integer(TensorProto::data_type);
    const Ints shape = tensor.integers(TensorProto::dims);
    const std::optional<DType> dtype =
        code >= 0 && code < std::ssize(dtype_codes) ? dtype_codes[code] : std::nullopt;
    if (!dtype || bit_width_of(*dtype) >= 8 || shape.size() < 2 || scope.values.contains(name))
      return false;
    const Tensor bytes = read_packed_bytes(tensor, path_);
    const NodeWriter n(graph_, declare(name, scope));
    const Expr elements =
        n.op("unpack_bits", {bytes, *dtype})[Expr::slice({}, element_count(shape))];
    graph_.define(n.node(), n.reshape(elements, shape).operand());
    return true;
  }

  void read_body(const Message& body, Scope& scope) {
    for (const Message& tensor : body.messages(GraphProto::initializer)) {
      if (add_packed_initializer(tensor, scope)) continue;
      add_initializer(
          tensor.text(TensorProto::name), [&] { return onnx::read_tensor(tensor, path_); }, scope);
    }
    for (const Message& sparse : body.messages(GraphProto::sparse_initializer)) {
      add_initializer(
          sparse.message(SparseTensorProto::values).text(TensorProto::name),
          [&] { return read_sparse_tensor(sparse, path_); }, scope);
    }
    read_nodes(body.messages(GraphProto::node), scope);
  }

  /// All names are declared first, since not every file keeps its nodes in order.
  void read_nodes(const std::vector<Message>& nodes, Scope& scope) {
    if (depth_ == deepest_nesting)
      throw Error("subgraphs and functions are nested more than ", deepest_nesting, " deep");
    const ScopedValue deeper(depth_, depth_ + 1);
    std::vector<std::vector<NodeId>> outputs;
    for (const Message& node : nodes) {
      const Node::Role role =
          node.text(NodeProto::op_type) == "Constant" ? Node::Role::Constant : Node::Role::Named;
      outputs.emplace_back();
      for (const std::string& name : node.texts(NodeProto::output))
        outputs.back().push_back(name.empty() ? -1 : declare(name, scope, role));
    }
    for (std::size_t i = 0; i < nodes.size(); ++i) read_node(nodes[i], outputs[i], scope);
  }

  /// A node that cannot be translated is an error only if something needs it.
  void read_node(const Message& proto, const std::vector<NodeId>& outputs, const Scope& scope) {
    const auto owner = std::ranges::find_if(outputs, [](NodeId id) { return id >= 0; });
    if (owner == outputs.end()) return;
    OnnxNode::Facts facts{{}, outputs.size(), attributes_of(proto, scope), scope.opset, path_};
    for (const std::string& name : proto.texts(NodeProto::input))
      facts.inputs.push_back(name.empty() ? Operand() : scope.find(name));
    if (!facts.inputs.empty() && map_dtypes_.contains(facts.inputs[0].port.node))
      facts.map_dtype = map_dtypes_[facts.inputs[0].port.node];
    const std::string prefix = graph_[*owner].name + "/";
    facts.read_subgraph = [&](const Message& body, const std::string& label,
                              const NodeWriter& inside, const Exprs& inputs) {
      return read_subgraph(
          body,
          {&scope, prefix + label + "/", graph_[inside.node()].function, scope.opset, scope.given},
          inside, inputs);
    };

    OnnxNode node(graph_, *owner, facts);
    const std::string domain = proto.text(NodeProto::domain);
    const std::string op = proto.text(NodeProto::op_type);
    graph_[*owner].foreign_op = op;
    const auto local = functions_.find({domain, op, proto.text(NodeProto::overload)});
    const std::string name = is_default_domain(domain) ? op : cat(domain, ".", op);
    const auto* translation = translations().find(name);
    Exprs results;
    Node::Invalid invalid{.arguments = facts.inputs};
    try {
      if (local != functions_.end()) {
        results = read_call(local->second, node, facts.attributes, scope);
      } else if (translation != nullptr) {
        check_signature(name, facts);
        results = translation->apply(node, may_be_half_);
      } else {
        invalid.op = name;
        throw unsupported_op(name, {}, {}).hint(advice_for(domain));
      }
      if (results.size() < outputs.size())
        throw Error("it has ", outputs.size(), " outputs, but ", op, " gives ", results.size());
    } catch (const Error& error) {
      invalid.error = error;
      results.assign(outputs.size(), node.use(graph_.add_part(*owner, std::move(invalid), {})));
    }
    if (outputs.size() == 1) return graph_.define(*owner, results[0].operand());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] >= 0) graph_[outputs[i]].body = Node::Define{results[i].operand()};
    }
  }

  static Attributes attributes_of(const Message& proto, const Scope& scope) {
    Attributes attributes;
    for (Message& attribute : proto.messages(NodeProto::attribute)) {
      const std::string reference = attribute.text(AttributeProto::ref_attr_name);
      const std::string name = attribute.text(AttributeProto::name);
      if (reference.empty()) {
        attributes[name] = std::move(attribute);
      } else if (scope.given != nullptr && scope.given->contains(reference)) {
        attributes[name] = scope.given->at(reference);
      }
    }
    return attributes;
  }

  Exprs read_subgraph(const Message& body, Scope scope, const NodeWriter& inside,
                      const Exprs& inputs) {
    const std::vector<Message> declared = body.messages(GraphProto::input);
    if (declared.size() < inputs.size())
      throw Error("its subgraph has ", counted(std::ssize(declared), "input"), ", but needs ",
                  inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i)
      scope.values[declared[i].text(ValueInfoProto::name)] = inputs[i].operand();
    read_body(body, scope);
    Exprs outputs;
    for (const Message& output : body.messages(GraphProto::output))
      outputs.push_back(inside.use(scope.find(output.text(ValueInfoProto::name))));
    return outputs;
  }

  /// A local function is read anew for each call, whose attributes may change its meaning.
  Exprs read_call(const Message& function, const OnnxNode& node, Attributes given,
                  const Scope& caller) {
    if (std::ranges::count(calling_, &function) > 0)
      throw Error("the function ", function.text(FunctionProto::name), " calls itself");
    std::vector<const Message*> calls = calling_;
    calls.push_back(&function);
    const ScopedValue inside(calling_, std::move(calls));
    for (Message& fallback : function.messages(FunctionProto::attribute_proto))
      given.emplace(fallback.text(AttributeProto::name), fallback);
    Scope scope{nullptr, graph_[node.node()].name + "/", caller.function,
                default_opset(function.messages(FunctionProto::opset_import), caller.opset),
                &given};
    for (std::size_t i = 0; const std::string& name : function.texts(FunctionProto::input))
      scope.values[name] = node.optional(i++).operand();
    read_nodes(function.messages(FunctionProto::node), scope);
    Exprs outputs;
    for (const std::string& name : function.texts(FunctionProto::output))
      outputs.push_back(node.use(scope.find(name)));
    return outputs;
  }

  Graph& graph_;
  std::string path_;
  bool may_be_half_;
  std::map<std::tuple<std::string, std::string, std::string>, Message> functions_;
  std::map<NodeId, DType> map_dtypes_;  ///< Of the inputs that are maps.
  std::vector<const Message*> calling_;
  int depth_ = 0;
};

}  // namespace

bool is_onnx_model(std::string_view bytes) {
  // The tag of the version. On most other files protozero throws, which would slow their start.
  if (!bytes.starts_with('\x08')) return false;
  // A small version number, and then text or the graph. A tensor would go on with a number.
  const auto fields = protobuf::leading_fields(bytes, 2);
  return fields.size() == 2 && fields[0] == std::pair(ModelProto::ir_version, protobuf::varint) &&
         (fields[1].second == protobuf::length_delimited ||
          fields[1].first > TensorProto::data_type);
}

Model read_onnx_model(const Bytes& bytes, const std::string& path) {
  Model model;
  try {
    const Message proto(bytes);
    OnnxReader(model.graph, path, may_have_half_floats(proto)).read(proto);
  } catch (Error& error) {
    error.in_file(display_name(path));
    throw;
  }
  model.graph.format = "ONNX";
  model.graph.binary_file = display_name(path);
  break_cycles(model.graph, model.problems);
  watch_gradient_sources(model.graph);
  return model;
}

}  // namespace tsrun
