// Which nodes get an entry, and under what name.

#include "formats/native/spelling.h"
#include "frontend/analysis.h"
#include "frontend/input_shapes.h"
#include "frontend/owned_variables.h"
#include "grammar/declarations.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

constexpr std::int64_t most_inline_elements = 16;
/// What a person can follow, for the formulas that readers make.
constexpr int deepest_formula = 12;
/// An author's own expression stays whole, within what the reader allows.
constexpr int deepest_expression = 64;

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

int home_of(const Graph& graph, NodeId id) {
  const int function = graph[id].function;
  return function >= 0 && graph.functions[function].is_initial ? graph.functions[function].parent
                                                               : function;
}

bool holds_tensor(const Node& node) {
  const auto* define = node.as<Node::Define>();
  return define != nullptr && define->value.literal && define->value.literal->has_dtype;
}

Spelling::Spelling(Graph& graph, std::vector<bool> kept) : graph_(graph), kept_(std::move(kept)) {
  drop_unreachable_nodes();
  replace_invalid_nodes();
  move_out_large_tensors();
  keep_all_results();
  names_.resize(graph_.size());
  name_functions();
  const std::vector<bool> entries = find_entries();
  name_nodes(entries);
  name_locals(entries);
  join_results();
  value_names_.insert(names_.begin(), names_.end());
  owning_ = find_owning_functions(graph_, kept_);
}

/// Of the nodes that stand for one variable, the one that declares it.
NodeId Spelling::representative(NodeId id) const {
  const auto* variable = graph_[id].as<Node::Variable>();
  return variable != nullptr ? graph_.variables[variable->index].node : id;
}

/// Readers leave parts and locals behind that nothing uses, and nothing can fetch.
void Spelling::drop_unreachable_nodes() {
  std::vector<Port> roots;
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const Node& node = graph_[id];
    const bool is_named = node.role != Node::Role::Part;
    const bool stays =
        node.function < 0
            ? (is_named || node.as<Node::Variable>() != nullptr) &&
                  (!graph_.is_implied(id) || std::ranges::count(graph_.outputs, node.name) > 0)
            : is_authors(node) && (is_named || graph_.functions[node.function].result == id);
    if (kept_[id] && stays) roots.insert(roots.end(), {{id}, {representative(id)}});
  }
  kept_ = find_needed_nodes(graph_, roots);
}

/// An op that tsrun lacks is written as it is, since a later tsrun may have it. Any other fault
/// keeps its message.
void Spelling::replace_invalid_nodes() {
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const auto* invalid = graph_[id].as<Node::Invalid>();
    if (invalid == nullptr || (!invalid->op.empty() && registry().find(invalid->op) == nullptr))
      continue;
    const Error error = invalid->error.value_or(Error("this node cannot run"));
    graph_[id].body =
        Node::Apply{&registry().at("unavailable"),
                    {Operand::text(error.message()), Operand::text(join(error.hints())),
                     invalid->arguments.empty() ? Operand() : Operand::list(invalid->arguments)}};
  }
}

/// `best, index` stays one key, even if only one of them is needed.
void Spelling::keep_all_results() {
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (const auto* unpack = graph_[id].as<Node::Unpack>())
      kept_[id] = kept_[unpack->list.port.node];
  }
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
    for (const Operand* operand : operands_of(graph_[id], Operands::Written)) {
      for_each_part(*operand, [&](const Operand& part) {
        if (part.kind == Operand::Kind::Port && part.port.result != Port::whole)
          entries[part.port.node] = true;
      });
    }
    if (const auto* unpack = graph_[id].as<Node::Unpack>()) entries[unpack->list.port.node] = true;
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
    const bool is_phrase = (node.as<Node::Define>() != nullptr && !holds_tensor(node)) ||
                           node.as<Node::Apply>() != nullptr || node.as<Node::Invoke>() != nullptr;
    for (const NodeId used : dependencies_of(graph_, id))
      depth[id] = std::max(depth[id], entries[used] ? 0 : depth[used] + 1);
    entries[id] = entries[id] || node.role != Node::Role::Part || !is_phrase || uses[id] > 1 ||
                  depth[id] >= (is_authors(node) ? deepest_expression : deepest_formula) ||
                  !share_setting(node, graph_[user[id]]);
  }
  return entries;
}

void Spelling::name_functions() {
  // A function hides the op of its name, which the graph may use too.
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (const auto* apply = graph_[id].as<Node::Apply>()) callable_.emplace(apply->op->name);
    if (const auto* invalid = graph_[id].as<Node::Invalid>()) callable_.insert(invalid->op);
  }
  callable_.insert({"constant", "zeros", "tuple", "tuple_item"});
  for (const Function& function : graph_.functions)
    function_names_.push_back(function.is_initial || !kept_[function.result]
                                  ? ""
                                  : claim(callable_, as_identifier(function.name)));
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
    if (const auto* variable = node.as<Node::Variable>()) {
      names_[id] = claim(taken, graph_.variables[variable->index].name);
    } else {
      const bool is_free = holds_tensor(node) && !taken.contains(node.name);
      names_[id] = claim(taken, is_free ? node.name : cat(node.name, "/", label_of(id)));
    }
  }
  for (const std::string& name : dimension_names(graph_))
    dimension_names_[name] = claim(taken, as_identifier(name));
}

/// What a part does, in a word.
std::string Spelling::label_of(NodeId part) const {
  const Node& node = graph_[part];
  if (const auto* apply = node.as<Node::Apply>()) return std::string(apply->op->name);
  if (const auto* invoke = node.as<Node::Invoke>())
    return function_names_[invoke->function] + "_result";
  if (const auto* invalid = node.as<Node::Invalid>()) return as_identifier(invalid->op);
  return holds_tensor(node) ? "constant" : "value";
}

/// For each function, the nodes outside it that it uses.
std::vector<std::set<NodeId>> Spelling::find_captures() const {
  std::vector<std::set<NodeId>> captures(graph_.functions.size());
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (!kept_[id] || graph_[id].function < 0) continue;
    for (const NodeId dependency : dependencies_of(graph_, id)) {
      const NodeId used = representative(dependency);
      for (int function = graph_[id].function; function >= 0 && function != graph_[used].function;
           function = graph_.functions[function].parent) {
        captures[function].insert(used);
      }
    }
  }
  return captures;
}

/// Nothing can fetch a local, so it does without the path that a reader gave it. That of an import
/// keeps it, for `diff` to pair it by.
std::string Spelling::local_name(NodeId id) const {
  const Node& node = graph_[id];
  if (node.role == Node::Role::Part) return label_of(id);
  if (node.as<Node::Own>() != nullptr) return node.name;
  if (!is_authors(node) && !node.is_imported)
    return as_identifier(node.name.substr(node.name.rfind('/') + 1));
  return node.as<Node::Parameter>() != nullptr ? as_identifier(node.name) : node.name;
}

/// A local name must not hide anything that its function uses.
void Spelling::name_locals(const std::vector<bool>& entries) {
  std::vector<std::vector<NodeId>> members(graph_.functions.size());
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (entries[id] && graph_[id].function >= 0) members[home_of(graph_, id)].push_back(id);
  }
  const std::vector<std::set<NodeId>> captures = find_captures();
  // A function comes after the one that it stands in.
  for (std::size_t function = 0; function < members.size(); ++function) {
    std::set<std::string> taken;
    for (const NodeId used : captures[function]) taken.insert(names_[used]);
    std::stable_partition(members[function].begin(), members[function].end(),
                          [&](NodeId id) { return graph_[id].role != Node::Role::Part; });
    // A variable's name is in checkpoints, so it has the first claim.
    std::stable_partition(members[function].begin(), members[function].end(),
                          [&](NodeId id) { return graph_[id].as<Node::Own>() != nullptr; });
    auto& parameters = parameter_names_.emplace_back(graph_.functions[function].parameters.size());
    auto& nodes = parameters_.emplace_back(parameters.size());
    for (const NodeId id : members[function]) {
      names_[id] = claim(taken, local_name(id));
      if (const auto* parameter = graph_[id].as<Node::Parameter>()) {
        parameters[parameter->index] = names_[id];
        nodes[parameter->index] = id;
      }
    }
  }
}

/// Gives `best, index: top_k(x)` its key back, if the results have kept their names.
void Spelling::join_results() {
  std::map<NodeId, std::vector<std::string>> results;
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const auto* unpack = graph_[id].as<Node::Unpack>();
    if (unpack != nullptr && kept_[id]) results[unpack->list.port.node].push_back(names_[id]);
  }
  for (const auto& [list, names] : results) {
    if (!std::ranges::equal(grammar::parse_name_list(graph_[list].name), names)) continue;
    names_[list] = graph_[list].name;
    with_named_results_.insert(list);
  }
}

std::vector<NodeId> Spelling::entries_in_order() const {
  std::map<std::pair<int, std::string>, NodeId> owners;
  std::vector<NodeId> entries;
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const Node& node = graph_[id];
    if (node.role != Node::Role::Part) owners.emplace(std::pair(node.function, node.name), id);
    const auto* unpack = node.as<Node::Unpack>();
    if (has_entry(id) && (unpack == nullptr || !names_its_results(unpack->list.port.node)))
      entries.push_back(id);
  }
  std::vector<std::pair<NodeId, bool>> places(graph_.size());
  for (const NodeId id : entries) {
    const auto owner = owners.find({graph_[id].function, graph_[id].name});
    const bool is_owned = graph_[id].role == Node::Role::Part && owner != owners.end();
    places[id] = {is_owned ? owner->second : id, !is_owned};
  }
  std::ranges::stable_sort(entries, {}, [&](NodeId id) { return places[id]; });
  return entries;
}

}  // namespace tsrun
