#include "graph/problems.h"

#include <map>
#include <set>
#include <utility>

namespace tsrun {

std::vector<Error> errors_for(const Graph& graph, const std::vector<NodeError>& found) {
  std::vector<Error> errors;
  std::map<std::string, std::set<NodeId>> lacking;
  for (const auto& [node, error] : found) {
    const auto* invalid = graph[node].as<Node::Invalid>();
    if (graph.format.empty() || invalid == nullptr || invalid->op.empty()) {
      errors.push_back(error);
    } else {
      lacking[invalid->op].insert(node);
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
                                    .hint("only what the fetches need must be supported: fetch an "
                                          "earlier node with -f, or feed these with -i"));
  return errors;
}

}  // namespace tsrun
