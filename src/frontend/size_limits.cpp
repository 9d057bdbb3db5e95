#include "frontend/size_limits.h"

namespace tsrun {
namespace {

constexpr int deepest_call = 1000;

class CallCounter {
 public:
  explicit CallCounter(const Graph& graph) : bodies_(graph.functions.size() + 1) {
    for (NodeId id = 0; id < graph.size(); ++id) add(graph[id]);
  }

  void check() { measure(bodies_[0], 0); }

 private:
  struct Call {
    int function;
    const Node* node;
  };
  /// The nodes of a function, or at 0 those outside any.
  struct Body {
    std::vector<Call> calls;
    std::int64_t nodes = 0;
    int levels = 0;  ///< Of calls below it.
    bool is_seen = false;
  };

  void add(const Node& node) {
    Body& body = bodies_[node.function + 1];
    ++body.nodes;
    if (const auto* invoke = node.as<Node::Invoke>())
      body.calls.push_back({invoke->function, &node});
    for (const Operand* operand : operands_of(node)) {
      for_each_part(*operand, [&](const Operand& part) {
        if (part.kind == Operand::Kind::Function) body.calls.push_back({part.function, &node});
      });
    }
  }

  /// Recursion in the model is reported elsewhere, and only counts once here.
  void measure(Body& body, int depth) {
    body.is_seen = true;
    for (const auto& [function, node] : body.calls) {
      Body& callee = bodies_[function + 1];
      if (!callee.is_seen && depth < deepest_call) measure(callee, depth + 1);
      body.levels = std::max(body.levels, callee.levels + 1);
      body.nodes += callee.nodes;
      if (depth + body.levels > deepest_call) {
        throw Abort(Abort::Cause::Size,
                    Error("calls are nested more than ", deepest_call, " deep").at(node->span));
      }
      if (body.nodes > most_nodes) throw too_many_nodes(node->span);
    }
  }

  std::vector<Body> bodies_;
};

}  // namespace

Abort too_many_nodes(const Span& span) {
  return {
      Abort::Cause::Size,
      Error("the model comes to more than ", most_nodes, " nodes, which is the limit")
          .at(span)
          .hint("each call counts in full, and so does each trip of a loop whose shapes change")};
}

void check_calls(const Graph& graph) {
  if (!graph.functions.empty()) CallCounter(graph).check();
}

}  // namespace tsrun
