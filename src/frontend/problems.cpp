#include "frontend/problems.h"

#include <map>
#include <set>
#include <utility>

namespace tsrun {
namespace {

/// Null unless the node is of another program's model, and of an op that tsrun lacks.
const Node::Invalid* lacking_op(const Graph& graph, NodeId node) {
  const auto* invalid = graph[node].as<Node::Invalid>();
  return graph.format.empty() || invalid == nullptr || invalid->op.empty() ? nullptr : invalid;
}

}  // namespace

void add_hidden_ops(const Graph& graph, std::vector<NodeId> fetched, const std::vector<NodeId>& fed,
                    std::vector<NodeError>& found) {
  const auto is_lacking = [&](const NodeError& each) {
    return lacking_op(graph, each.node) != nullptr;
  };
  if (std::ranges::none_of(found, is_lacking)) return;
  std::set<NodeId> seen(fed.begin(), fed.end());
  while (!fetched.empty()) {
    const NodeId node = fetched.back();
    fetched.pop_back();
    if (!seen.insert(node).second) continue;
    if (const auto* invalid = lacking_op(graph, node); invalid != nullptr && invalid->error)
      found.push_back({node, *invalid->error});
    for (const NodeId next : dependencies_of(graph, node)) fetched.push_back(next);
  }
}

void hint_at_long_text(const Graph& graph, Error& error) {
  if (!error.is_misfit()) return;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* apply = graph[id].as<Node::Apply>();
    if (apply == nullptr || apply->op->name != "tokenize") continue;
    const auto limit = std::ranges::find(apply->op->params, "max_length", &Param::name);
    const bool cuts =
        apply->arguments[limit - apply->op->params.begin()].kind != Operand::Kind::None;
    error.hint(
        "if the text has more tokens than the model has positions, split it, or give tokenize a ",
        cuts ? "smaller " : "", "max_length to cut it short");
    return;
  }
}

std::vector<Error> errors_for(const Graph& graph, const std::vector<NodeError>& found) {
  std::vector<Error> errors;
  std::map<std::string, std::set<NodeId>> lacking;
  // A wrong feed is met again for each variable that takes its shape from it.
  std::set<std::tuple<SourcePtr, std::uint32_t, std::string>> seen;
  for (const auto& [node, error] : found) {
    if (const auto* invalid = lacking_op(graph, node)) {
      lacking[invalid->op].insert(node);
    } else if (seen.emplace(error.span().source, error.span().begin, error.message()).second) {
      errors.push_back(Error(error).of_node(node).in_file(graph.binary_file));
    }
  }
  if (lacking.empty()) return errors;

  std::string message = cat("this ", graph.format, " model needs ",
                            counted(std::ssize(lacking), "op"), " that tsrun lacks");
  for (const char* separator = ": "; const auto& [op, nodes] : lacking) {
    message += cat(std::exchange(separator, "; "), "unsupported op '", op, "' (",
                   counted(std::ssize(nodes), "node"), nodes.size() > 1 ? ", first '" : ": '",
                   graph[*nodes.begin()].name, "')");
  }
  errors.insert(errors.begin(), Error(message)
                                    .as(Error::Kind::UnsupportedOp)
                                    .at(graph[*lacking.begin()->second.begin()].span)
                                    .in_file(graph.binary_file)
                                    .hint("only what the fetches need must be supported: fetch an "
                                          "earlier node with -f, or feed these with -i"));
  return errors;
}

}  // namespace tsrun
