// Which nodes get an entry, and under what name.

#include "formats/native/spelling.h"
#include "graph/analysis.h"
#include "graph/input_shapes.h"

namespace tsrun {
namespace {

constexpr std::int64_t most_inline_elements = 16;
/// Well within what the reader allows, and what a person can follow.
constexpr int most_inline_depth = 12;

bool is_name_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

std::string as_identifier(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return !is_name_character(c); }, '_');
  return is_identifier(name) ? name : "_" + name;
}

/// `wanted`, or else the first of wanted_2, wanted_3, ... that is free. It is then taken.
std::string claim(std::set<std::string>& taken, const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; name.empty() || !taken.insert(name).second; ++number)
    name = cat(wanted, "_", number);
  return name;
}

bool share_setting(const Node& a, const Node& b) {
  const auto after = [](const Node& node) { return nodes_in(Operand::list(node.after)); };
  return a.function == b.function && a.device.spec == b.device.spec &&
         (a.after.empty() || after(a) == after(b));
}

}  // namespace

bool is_identifier(std::string_view name) {
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::ranges::all_of(name, is_name_character);
}

Spelling::Spelling(Graph& graph, std::vector<bool> kept) : graph_(graph), kept_(std::move(kept)) {
  move_out_large_tensors();
  names_.resize(graph_.size());
  name_functions();
  const std::vector<bool> entries = find_entries();
  name_nodes(entries);
  name_locals(entries);
}

void Spelling::move_out_large_tensors() {
  std::vector<Node> constants;
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (!kept_[id] || graph_[id].as<Node::Define>() != nullptr ||
        graph_[id].as<Node::Input>() != nullptr)
      continue;
    change_operands(graph_[id], [&](Operand& operand) {
      if (!operand.literal || !operand.literal->has_dtype ||
          operand.literal->tensor.count() <= most_inline_elements)
        return;
      constants.push_back(
          {.body = Node::Define{operand}, .name = graph_[id].name, .role = Node::Role::Part});
      operand = Operand::of(Port{graph_.size() + static_cast<NodeId>(constants.size()) - 1});
    });
  }
  for (Node& node : constants) graph_.add(std::move(node));
  kept_.resize(graph_.size(), true);
}

/// A part stands inside its one user, if that shares its function, device and order.
std::vector<bool> Spelling::find_entries() const {
  std::vector<int> uses(graph_.size());
  std::vector<NodeId> user(graph_.size(), -1);
  std::vector<bool> entries(graph_.size());
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (!kept_[id]) continue;
    for (const Operand* operand : operands_of(graph_[id])) {
      for_each_part(*operand, [&](const Operand& part) {
        if (part.kind == Operand::Kind::Port && part.port.result != Port::whole)
          entries[part.port.node] = true;
      });
    }
    for (const NodeId used : dependencies_of(graph_, id)) {
      ++uses[used];
      user[used] = id;
    }
  }
  std::vector<int> depth(graph_.size());
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const Node& node = graph_[id];
    if (!kept_[id] || (node.function >= 0 && graph_.functions[node.function].result == id)) {
      entries[id] = false;
      continue;
    }
    const auto* define = node.as<Node::Define>();
    const bool is_tensor =
        define != nullptr && define->value.literal && define->value.literal->has_dtype;
    const bool is_phrase = (define != nullptr && !is_tensor) || node.as<Node::Apply>() != nullptr ||
                           node.as<Node::Invoke>() != nullptr;
    for (const NodeId used : dependencies_of(graph_, id))
      depth[id] = std::max(depth[id], entries[used] ? 0 : depth[used] + 1);
    if (node.role == Node::Role::Part && uses[id] == 0 && node.as<Node::Variable>() == nullptr)
      continue;
    entries[id] = entries[id] || node.role != Node::Role::Part || !is_phrase || uses[id] > 1 ||
                  depth[id] >= most_inline_depth || !share_setting(node, graph_[user[id]]);
  }
  return entries;
}

void Spelling::name_functions() {
  // A function hides the op of its name, which the graph may use too.
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (const auto* apply = graph_[id].as<Node::Apply>()) callable_.emplace(apply->op->name);
  }
  callable_.insert({"constant", "zeros", "tuple", "tuple_item"});
  for (const Function& function : graph_.functions)
    function_names_.push_back(claim(callable_, as_identifier(function.name)));
  callable_ = {function_names_.begin(), function_names_.end()};
}

void Spelling::name_nodes(const std::vector<bool>& entries) {
  std::set<std::string> taken;
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (entries[id] && graph_[id].function < 0 && graph_[id].role != Node::Role::Part)
      names_[id] = claim(taken, graph_[id].name);
  }
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const Node& node = graph_[id];
    if (!entries[id] || node.function >= 0 || node.role != Node::Role::Part) continue;
    const auto* variable = node.as<Node::Variable>();
    names_[id] = claim(taken, variable != nullptr ? graph_.variables[variable->index].name
                                                  : cat(node.name, "/", node.part));
  }
  for (const std::string& name : dimension_names(graph_))
    dimension_names_[name] = claim(taken, as_identifier(name));
}

/// A local name is changed only if it would hide something that its function uses.
void Spelling::name_locals(const std::vector<bool>& entries) {
  std::vector<std::vector<NodeId>> members(graph_.functions.size());
  std::vector<std::set<NodeId>> from_outside(graph_.functions.size());
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (!kept_[id] || graph_[id].function < 0) continue;
    if (entries[id]) members[graph_[id].function].push_back(id);
    for (const NodeId used : dependencies_of(graph_, id)) {
      for (int function = graph_[id].function; function >= 0 && function != graph_[used].function;
           function = graph_.functions[function].parent) {
        from_outside[function].insert(used);
      }
    }
  }
  // A function comes after the one that it stands in.
  for (std::size_t function = 0; function < members.size(); ++function) {
    std::set<std::string> taken;
    for (const NodeId used : from_outside[function]) taken.insert(names_[used]);
    for (const NodeId id : members[function]) {
      const Node& node = graph_[id];
      const bool is_parameter = node.as<Node::Parameter>() != nullptr;
      names_[id] = claim(taken, is_parameter                    ? as_identifier(node.name)
                                : node.role == Node::Role::Part ? cat(node.name, "/", node.part)
                                                                : node.name);
    }
  }
}

}  // namespace tsrun
