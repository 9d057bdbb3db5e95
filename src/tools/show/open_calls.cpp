#include "tools/show/open_calls.h"

#include <deque>
#include <utility>

#include "tools/show/opened_functions.h"

namespace tsrun {
namespace {

/// The trips of a chain may differ in their types.
std::string one_of(const std::set<std::string>& types) {
  return cat(*types.begin(),
             types.size() > 1 ? " or " + counted(std::ssize(types) - 1, "other") : "");
}

std::vector<Port> ports_of(const Graph& graph, const Overview& overview) {
  std::vector<Port> ports;
  ports.reserve(overview.entries.size());
  for (const Overview::Entry& entry : overview.entries) ports.push_back(*graph.find(entry.name));
  return ports;
}

/// Walks the expression of each entry that calls an opened function. Each call on the way gets
/// entries of its own, whose expressions are walked in turn.
class CallOpener {
  using Entry = Overview::Entry;
  using Kind = Overview::Kind;

  /// One that is opened. The first stands for the graph itself.
  struct Call {
    int caller = -1;
    int function = -1;
    NodeFacts::CallPath path;
    std::string scope;
    std::map<NodeId, int> entries;
  };
  /// A node within one call.
  using Site = std::pair<int, NodeId>;
  /// An entry that still has to learn what it is made of.
  struct Task {
    int entry;
    int call;
    std::vector<NodeId> nodes;
    NodeId own = -1;  ///< The node that the entry stands for.
  };

 public:
  CallOpener(const Graph& graph, const NodeFacts& facts, const std::vector<std::string>& patterns,
             Overview& overview)
      : graph_(graph),
        facts_(facts),
        overview_(overview),
        entries_(overview.entries),
        opened_(graph, patterns, ports_of(graph, overview)) {
    for (int i = 0; const Port port : ports_of(graph, overview)) calls_[0].entries[port.node] = i++;
  }

  void run() {
    std::map<int, std::vector<int>> old_inputs;
    for (const auto& [node, entry] : calls_[0].entries) {
      if (entries_[entry].kind != Kind::Op || !opened_.are_called_by(node)) continue;
      old_inputs[entry] = std::exchange(entries_[entry].inputs, {});
      entries_[entry].ops.clear();
      entries_[entry].flops = 0;
      tasks_.push_back({entry, 0, {node}, node});
    }
    for (; !tasks_.empty(); tasks_.pop_front()) fill(tasks_.front());
    // Without types, it is not known which node uses which of a call's variables.
    for (const auto& [entry, inputs] : old_inputs) {
      for (const int input : inputs) {
        if (!used_.contains(input)) entries_[entry].inputs.push_back(input);
      }
    }
  }

 private:
  /// A node of a surrounding function belongs to the call of that function which led here.
  int call_with(NodeId node, int call) const {
    while (call > 0 && calls_[call].function != graph_[node].function) call = calls_[call].caller;
    return call;
  }

  const NodeFacts::Call& facts_of(const NodeFacts::CallPath& path) const {
    static const NodeFacts::Call unknown;
    const auto found = facts_.calls.find(path);
    return found != facts_.calls.end() ? found->second : unknown;
  }

  void add_input(int entry, int input) {
    used_.insert(input);
    if (std::ranges::count(entries_[entry].inputs, input) == 0)
      entries_[entry].inputs.push_back(input);
  }

  void add_variable(int entry, const std::string& name) {
    const auto found = calls_[0].entries.find(graph_.find(name).value_or(Port()).node);
    if (found != calls_[0].entries.end()) add_input(entry, found->second);
  }

  void add_op(int entry, const std::string& name) {
    std::vector<std::string>& ops = entries_[entry].ops;
    if (std::ranges::count(ops, name) == 0) ops.insert(ops.begin(), name);
  }

  int add_entry(Entry entry) {
    constexpr std::size_t most_added = 100'000;
    if (++added_ > most_added)
      throw Error("--open leads to more than ", most_added, " nodes, which is the limit")
          .hint("open fewer functions, or draw a part of the model with --fetch");
    entries_.push_back(std::move(entry));
    return static_cast<int>(entries_.size()) - 1;
  }

  /// Goes through the parts of an expression, up to other entries.
  void fill(const Task& task) {
    std::set<Site> seen;
    std::vector<Site> stack;
    const auto push = [&](const std::vector<NodeId>& nodes, int call) {
      for (auto node = nodes.rbegin(); node != nodes.rend(); ++node)
        stack.emplace_back(call_with(*node, call), *node);
    };
    for (push(task.nodes, task.call); !stack.empty();) {
      const auto [call, id] = stack.back();
      stack.pop_back();
      if (!seen.emplace(call, id).second) continue;
      const auto known = calls_[call].entries.find(id);
      if (id != task.own && known != calls_[call].entries.end()) {
        add_input(task.entry, known->second);
      } else {
        push(take_in({call, id}, task.entry), call);
      }
    }
    if (task.own >= 0 && !graph_[task.own].foreign_op.empty())
      entries_[task.entry].ops = {graph_[task.own].foreign_op};
  }

  /// Makes one node a part of `entry`. Gives the nodes that it needs there.
  std::vector<NodeId> take_in(Site site, int entry) {
    const auto [call, id] = site;
    const Node& node = graph_[id];
    const std::map<NodeId, double>& flops = facts_of(calls_[call].path).flops;
    // The results of one op share its parts, which count towards the first of them.
    const bool is_first = counted_.insert(site).second;
    if (is_first && flops.contains(id)) entries_[entry].flops += flops.at(id);
    add_variables_of(site, entry);

    bool is_opened = false;
    for (const int function : functions_called_by(node)) {
      if (opened_.contains(function)) {
        add_input(entry, result_of(site, function, entry));
        is_opened = true;
      } else if (is_first) {
        add_closed_call(path_to(site, function), entry);
      }
    }
    const auto* invoke = node.as<Node::Invoke>();
    if (is_opened && (invoke != nullptr || starts_.contains(site))) return {};
    if (invoke != nullptr) add_op(entry, graph_.functions[invoke->function].name);
    if (const auto* apply = node.as<Node::Apply>()) add_op(entry, cat(apply->op->name));
    return needs_of(site);
  }

  void add_variables_of(Site site, int entry) {
    const auto [call, id] = site;
    if (const auto& owned = facts_of(calls_[call].path).variables; owned.contains(id)) {
      for (const std::string& name : owned.at(id)) add_variable(entry, name);
    }
    if (const auto* variable = graph_[id].as<Node::Variable>())
      add_variable(entry, graph_.variables[variable->index].name);
  }

  /// Its operands, and what its closed functions take from around them.
  std::vector<NodeId> needs_of(Site site) {
    std::vector<NodeId> needs = operand_nodes(graph_[site.second]);
    for (const int function : functions_called_by(graph_[site.second])) {
      if (!opened_.contains(function))
        std::ranges::copy(outer_nodes(function, site.first), back_inserter(needs));
    }
    return needs;
  }

  NodeFacts::CallPath path_to(Site site, int function) const {
    NodeFacts::CallPath path = calls_[site.first].path;
    path.emplace_back(site.second, function);
    return path;
  }

  /// The work and the variables of all that a call leads to.
  void add_closed_call(const NodeFacts::CallPath& path, int entry) {
    for (auto call = facts_.calls.lower_bound(path);
         call != facts_.calls.end() && std::ranges::mismatch(path, call->first).in1 == path.end();
         ++call) {
      for (const auto& [node, flops] : call->second.flops) entries_[entry].flops += flops;
      for (const auto& [node, names] : call->second.variables) {
        for (const std::string& name : names) add_variable(entry, name);
      }
    }
  }

  /// What a function that stays closed takes from around it, other than through its arguments.
  std::vector<NodeId> outer_nodes(int function, int call) const {
    std::vector<NodeId> found;
    std::set<NodeId> seen;
    for (std::vector<NodeId> stack = {graph_.functions[function].result}; !stack.empty();) {
      const NodeId id = stack.back();
      stack.pop_back();
      if (!seen.insert(id).second) continue;
      if (calls_[call_with(id, call)].function == graph_[id].function) {
        found.push_back(id);
      } else {
        std::ranges::copy(dependencies_of(graph_, id), back_inserter(stack));
      }
    }
    return found;
  }

  std::string new_scope(const std::string& caller, int function) const {
    const std::string first = cat(caller, "/", graph_.functions[function].name, "()");
    std::string scope = first;
    for (int number = 2; overview_.calls.contains(scope); ++number) scope = cat(first, "#", number);
    return scope;
  }

  /// Opens a call, unless that is done. Gives the entry of its result.
  int result_of(Site site, int function, int user) {
    const NodeId result = graph_.functions[function].result;
    const NodeFacts::CallPath path = path_to(site, function);
    const auto [known, is_new] = by_path_.try_emplace(path, calls_.size());
    if (!is_new) return calls_[known->second].entries.at(result);

    // A call in an argument stands beside the call that takes it.
    const std::string caller = hosts_.contains(user) ? hosts_.at(user) : entries_[user].name;
    Call& call = calls_.emplace_back(Call{site.first, function, path, new_scope(caller, function)});
    const auto* apply = graph_[site.second].as<Node::Apply>();
    const std::int64_t outer = std::max<std::int64_t>(facts_of(calls_[site.first].path).times, 1);
    const bool is_chain = apply != nullptr && apply->op->name == "chain";
    overview_.calls[call.scope] = is_chain ? facts_of(path).times / outer : 1;
    for (const NodeId id : opened_.shown_nodes(function))
      add_member(known->second, id, site, caller);
    return call.entries.at(result);
  }

  void add_member(int number, NodeId id, Site site, const std::string& caller) {
    Call& call = calls_[number];
    const Node& node = graph_[id];
    const auto* parameter = node.as<Node::Parameter>();
    const std::string name = id == graph_.functions[call.function].result ? "returns" : node.name;
    Entry made{.name = cat(call.scope, name.starts_with('/') ? "" : "/", name),
               .kind = parameter != nullptr                ? Kind::Argument
                       : node.role == Node::Role::Constant ? Kind::Constant
                                                           : Kind::Op,
               .device = node.device.spec};
    if (const auto& types = facts_of(call.path).types; types.contains(id))
      made.type = one_of(types.at(id));
    const int entry = call.entries[id] = add_entry(std::move(made));
    if (parameter == nullptr) return tasks_.push_back({entry, number, {id}, id});
    if (const auto* invoke = graph_[site.second].as<Node::Invoke>()) {
      hosts_[entry] = caller;
      const std::vector<NodeId> given = nodes_in(invoke->arguments[parameter->index]);
      if (given.empty()) entries_[entry].kind = Kind::Constant;
      tasks_.push_back({entry, site.first, given});
    } else {
      add_input(entry, start_of(site, caller));
    }
  }

  /// An op such as `chain` makes the arguments of the functions that it calls from its own. It gets
  /// an entry before them.
  int start_of(Site site, const std::string& caller) {
    if (const auto known = starts_.find(site); known != starts_.end()) return known->second;
    const std::string op(graph_[site.second].as<Node::Apply>()->op->name);
    const int entry = add_entry({.name = cat(caller, "/", op), .ops = {op}, .type = ""});
    hosts_[entry] = caller;
    tasks_.push_back({entry, site.first, needs_of(site)});
    return starts_[site] = entry;
  }

  const Graph& graph_;
  const NodeFacts& facts_;
  Overview& overview_;
  std::vector<Entry>& entries_;
  OpenedFunctions opened_;
  std::deque<Call> calls_ = {Call()};
  std::map<NodeFacts::CallPath, int> by_path_;
  std::map<Site, int> starts_;        ///< The entries that start_of() made.
  std::map<int, std::string> hosts_;  ///< For an entry of arguments, the name of the caller.
  std::deque<Task> tasks_;
  std::set<Site> counted_;
  std::set<int> used_;  ///< Entries that have become an input.
  std::size_t added_ = 0;
};

}  // namespace

void open_calls(const Graph& graph, const NodeFacts& facts,
                const std::vector<std::string>& patterns, Overview& overview) {
  CallOpener(graph, facts, patterns, overview).run();
}

}  // namespace tsrun
