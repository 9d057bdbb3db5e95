#include "formats/tensor_stream/reader.h"

#include <unordered_set>
#include <utility>

#include "formats/tensor_stream/translations.h"
#include "frontend/analysis.h"
#include "frontend/binding.h"
#include "ops/registry.h"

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

/// Stands for a node that threw LeftOver. Unlike an invalid node, it passes a check.
Node::Apply left_over(const Error& error, const std::vector<Item>& inputs) {
  return {&registry().at("unavailable"),
          {Operand::text(error.message()), Operand::text(join(error.hints())),
           Operand::list(operands(inputs))}};
}

std::string name_in(const Doc& name) {
  return name.is(Doc::Kind::String) ? symbol(name, "") : std::string(name.spelling());
}

bool is_step(std::string_view op) { return op.starts_with("apply_"); }

class GemReader {
 public:
  explicit GemReader(Graph& graph) : graph_(graph), variables_(graph) {}

  /// A variable's own node knows its dtype best, and may stand after an assignment to it.
  void declare_variable(const Doc& doc) {
    const Doc* op = field(doc, "op");
    if (op == nullptr || !op->is(Doc::Kind::String) || symbol(*op, "") != "variable_v2") return;
    const GemNode node(graph_, variables_, -1, doc, {});
    const Doc* stated = node.attribute("var_name");
    if (stated == nullptr || !stated->is(Doc::Kind::String)) return;
    Variable& variable = variables_[symbol(*stated, "")];
    if (!variable.dtype) variable.dtype = node.declared_dtype();
  }

  void declare(const Doc& doc) {
    const Doc& op = required(doc, "op");
    Entry entry{.doc = &doc, .op = symbol(op, "':op'")};
    Node declared{
        .name = name_in(required(doc, "name")), .span = op.span(), .foreign_op = entry.op};
    if (entry.op == "const") declared.role = Node::Role::Constant;
    if (entry.op == "placeholder")
      declared.body = Node::Input{placeholder_type(GemNode(graph_, variables_, -1, doc, {}))};
    if (const Doc* names = field(doc, "inputs")) entry.inputs = names->as_list("':inputs'");
    entry.id = graph_.add(std::move(declared));
    places_.emplace(graph_[entry.id].name, entries_.size());
    entries_.push_back(std::move(entry));
  }

  /// Each node after its inputs. The gem's add_check_numerics_ops puts those later in the file.
  void read_all() {
    std::vector<std::size_t> stack;
    for (std::size_t place = entries_.size(); place-- > 0;) stack.push_back(place);
    while (!stack.empty()) {
      Entry& entry = entries_[stack.back()];
      if (std::exchange(entry.is_started, true)) {
        if (!entry.is_read) read(entry);
        stack.pop_back();
        continue;
      }
      for (const Doc& name : entry.inputs) {
        const auto found = places_.find(name_in(name));
        if (found != places_.end() && !entries_[found->second].is_started)
          stack.push_back(found->second);
      }
    }
  }

  /// A model that trains leaves stray gradients unused, so its forward part gives the outputs.
  std::vector<std::string> outputs() const {
    std::vector<std::string> names;
    if (std::ranges::any_of(entries_, is_step, &Entry::op)) names = forward_results();
    if (!names.empty()) return names;
    names = default_outputs(graph_);
    std::erase_if(names, [&](const std::string& name) { return item_of(name).is_left_over; });
    return names;
  }

 private:
  struct Entry {
    const Doc* doc;
    std::string op;
    std::span<const Doc> inputs;
    NodeId id = -1;
    bool is_started = false;
    bool is_read = false;
    Item item;
  };

  const Item& item_of(const std::string& name) const { return entries_[places_.at(name)].item; }

  std::vector<std::string> forward_results() const {
    const std::vector<bool> assigns = find_assigning_nodes(graph_);
    std::vector<std::string> names;
    std::unordered_set<std::string> used;
    for (const Entry& entry : entries_) {
      const Item& item = entry.item;
      if (!item.is_fed || item.trains || !item.has_value || assigns[entry.id]) continue;
      if (entry.op != "placeholder") names.push_back(graph_[entry.id].name);
      for (const Doc& name : entry.inputs) used.insert(name_in(name));
    }
    std::erase_if(names, [&](const std::string& name) { return used.contains(name); });
    return names;
  }

  void read(Entry& entry) {
    // Files hold nodes that can never run, so a fault in one is an error only if it is needed.
    Item item{.has_value = false};
    std::vector<Item> inputs;
    try {
      inputs = read_inputs(entry);
      item = translate(entry.op, GemNode(graph_, variables_, entry.id, *entry.doc, inputs));
    } catch (const LeftOver& error) {
      graph_[entry.id].body = left_over(error, inputs);
      item.is_left_over = true;
    } catch (Error& error) {
      graph_[entry.id].body = Node::Invalid{error.at(graph_[entry.id].span), operands(inputs)};
    }
    item.operand = Operand::of(Port{entry.id});
    if (entry.op != "variable_v2" && entry.op != "identity") item.variable.reset();
    item.is_fixed = entry.op != "placeholder" && entry.op != "variable_v2" &&
                    std::ranges::all_of(inputs, &Item::is_fixed);
    const auto any = [&](bool Item::*flag) { return std::ranges::any_of(inputs, flag); };
    item.is_left_over = item.is_left_over || any(&Item::is_left_over);
    item.is_fed = entry.op == "placeholder" || any(&Item::is_fed);
    item.trains = is_step(entry.op) || any(&Item::trains) ||
                  graph_[entry.id].name.find("gradient_wrt_") != std::string::npos;
    entry.item = std::move(item);
    entry.is_read = true;
  }

  std::vector<Item> read_inputs(const Entry& entry) const {
    std::vector<Item> inputs;
    for (const Doc& name : entry.inputs)
      inputs.push_back(name.is(Doc::Kind::Null) ? Item() : read_input(name));
    return inputs;
  }

  Item read_input(const Doc& name) const {
    const std::string text = name_in(name);
    const auto found = places_.find(text);
    if (found == places_.end()) {
      throw Error("its input '", text, "' is not defined")
          .at(name.span())
          .hint(suggestion(text, graph_.names()));
    }
    if (!entries_[found->second].is_read)
      throw Error("its input '", text, "' depends on it in turn").at(name.span());
    Item item = entries_[found->second].item;
    item.operand.span = name.span();
    return item;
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
  GemVariables variables_;
  std::vector<Entry> entries_;
  std::unordered_map<std::string, std::size_t> places_;
};

}  // namespace

bool is_tensor_stream_model(const Doc& doc) {
  if (!doc.is(Doc::Kind::List)) return false;
  const std::span<const Doc> nodes = doc.as_list("a model");
  return !nodes.empty() && (nodes[0].find(":op") != nullptr || nodes[0].find(":name") != nullptr);
}

Model read_tensor_stream_model(const Doc& doc) {
  Model model;
  GemReader reader(model.graph);
  for (const Doc& node : doc.as_list("a model")) reader.declare_variable(node);
  for (const Doc& node : doc.as_list("a model")) {
    try {
      reader.declare(node);
    } catch (const Error& error) {
      model.problems.push_back(error);
    }
  }
  reader.read_all();
  model.graph.runs_in_sequence = true;
  model.graph.is_from_gem = true;
  model.graph.outputs = reader.outputs();
  watch_gradient_sources(model.graph);
  return model;
}

}  // namespace tsrun
