#include "formats/tensor_stream/reader.h"

#include "formats/tensor_stream/translations.h"
#include "graph/analysis.h"
#include "graph/binding.h"

namespace tsrun {
namespace {

using namespace tensor_stream;

const Translations& translations() {
  static const Translations table = [] {
    Translations all;
    add_math_translations(all);
    add_array_translations(all);
    add_network_translations(all);
    add_state_translations(all);
    return all;
  }();
  return table;
}

const Doc& required(const Doc& node, std::string_view name) {
  if (const Doc* value = field(node, name)) return *value;
  throw Error("a tensor_stream node needs ':", name, "'").at(node.span());
}

DeclaredType placeholder_type(const GemNode& node) {
  DeclaredType type{node.declared_dtype()};
  const Doc* shape = node.attribute("shape");
  if (shape == nullptr) return type;
  type.shape.emplace();
  for (const Doc& size : shape->as_list("'shape'")) {
    const bool is_open = size.is(Doc::Kind::Null) || size.as_integer("a size") < 0;
    type.shape->push_back(is_open ? Dimension() : Dimension{size.as_integer("a size")});
  }
  return type;
}

/// A variable's own node knows its dtype best, and may stand after an assignment to it.
void declare_variables(Graph& graph, std::span<const Doc> nodes) {
  for (const Doc& doc : nodes) {
    const Doc* op = field(doc, "op");
    if (op == nullptr || !op->is(Doc::Kind::String) || symbol(*op, "") != "variable_v2") continue;
    const GemNode node(graph, -1, doc, {});
    const Doc* stated = node.attribute("var_name");
    if (stated == nullptr || !stated->is(Doc::Kind::String) ||
        find_variable(graph, symbol(*stated, "")) != nullptr)
      continue;
    graph.variables.push_back(
        {.name = symbol(*stated, ""), .starts_unset = true, .dtype = node.declared_dtype()});
  }
}

class GemReader {
 public:
  explicit GemReader(Graph& graph) : graph_(graph) {}

  void read(const Doc& doc) {
    const Doc& op = required(doc, "op");
    const Doc& name = required(doc, "name");
    const std::string op_name = symbol(op, "':op'");
    Node declared{
        .name = name.is(Doc::Kind::String) ? symbol(name, "") : std::string(name.spelling()),
        .span = op.span()};
    if (op_name == "const") declared.role = Node::Role::Constant;
    if (op_name == "placeholder")
      declared.body = Node::Input{placeholder_type(GemNode(graph_, -1, doc, {}))};
    const NodeId id = graph_.add(std::move(declared));

    // Files hold nodes that can never run, so a fault in one is an error only if it is needed.
    Item item;
    std::vector<Item> inputs;
    try {
      inputs = read_inputs(doc);
      item = translate(op_name, GemNode(graph_, id, doc, inputs));
    } catch (Error& error) {
      graph_[id].body = Node::Invalid{error.at(op.span()), operands(inputs)};
    }
    item.operand = Operand::of(Port{id});
    if (op_name != "variable_v2" && op_name != "identity") item.variable.reset();
    item.is_fixed = op_name != "placeholder" && op_name != "variable_v2" &&
                    std::ranges::all_of(inputs, &Item::is_fixed);
    items_.emplace(graph_[id].name, std::move(item));
  }

 private:
  std::vector<Item> read_inputs(const Doc& doc) const {
    std::vector<Item> inputs;
    const Doc* names = field(doc, "inputs");
    for (const Doc& name :
         names != nullptr ? names->as_list("':inputs'") : std::span<const Doc>()) {
      if (name.is(Doc::Kind::Null)) {
        inputs.emplace_back();
        continue;
      }
      const std::string text =
          name.is(Doc::Kind::String) ? symbol(name, "") : std::string(name.spelling());
      const auto found = items_.find(text);
      if (found == items_.end()) {
        throw Error("its input '", text, "' is not defined before it")
            .at(name.span())
            .hint(suggestion(text, graph_.names()));
      }
      inputs.push_back(found->second);
      inputs.back().operand.span = name.span();
    }
    return inputs;
  }

  Item translate(const std::string& op, const GemNode& node) {
    if (const auto* input = graph_[node.id()].as<Node::Input>())
      return {.dtype = input->type.dtype};
    const Translations::Translation* translation = translations().find(op);
    if (translation == nullptr)
      throw unsupported_op(op, translations().names(), graph_[node.id()].span);
    Item item = (*translation)(node);
    graph_.define(node.id(), item.operand);
    return item;
  }

  Graph& graph_;
  std::unordered_map<std::string, Item> items_;
};

}  // namespace

bool is_tensor_stream_model(const Doc& doc) {
  if (!doc.is(Doc::Kind::List)) return false;
  const std::span<const Doc> nodes = doc.as_list("a model");
  return !nodes.empty() && (nodes[0].find(":op") != nullptr || nodes[0].find(":name") != nullptr);
}

Model read_tensor_stream_model(const Doc& doc) {
  Model model;
  declare_variables(model.graph, doc.as_list("a model"));
  GemReader reader(model.graph);
  for (const Doc& node : doc.as_list("a model")) {
    try {
      reader.read(node);
    } catch (const Error& error) {
      model.problems.push_back(error);
    }
  }
  model.graph.runs_in_sequence = true;
  model.graph.outputs = default_outputs(model.graph);
  watch_gradient_sources(model.graph);
  return model;
}

}  // namespace tsrun
