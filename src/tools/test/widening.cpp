#include "tools/test/widening.h"

#include "frontend/analysis.h"
#include "ops/call.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

Datum lower_widen(Call& call) {
  const Datum& x = call.datum("x");
  const std::optional<DType> dtype = x.is(Datum::Kind::List) ? std::nullopt : stated_dtype(x);
  if (!dtype || !(is_half(*dtype) || (is_integer(*dtype) && size_of(*dtype) < 8))) return x;
  return cast(call.tensor("x"), is_float(*dtype) ? DType::Float32 : DType::Int64);
}

}  // namespace

void widen_what_meets(Graph& graph, const std::vector<NodeId>& columns) {
  static const Op widen{.name = "widen", .params = {params::tensor("x")}, .lower = lower_widen};
  const std::vector<bool> depends = find_dependents(graph, columns);
  for (NodeId id = 0; id < std::ssize(depends); ++id) {
    if (!depends[id] || graph[id].as<Node::Apply>() == nullptr) continue;
    Node::Apply apply = *graph[id].as<Node::Apply>();
    for (std::size_t i = 0; i < apply.arguments.size(); ++i) {
      Operand& argument = apply.arguments[i];
      if (apply.op->params[i].kind != Param::Kind::Tensor || argument.kind != Operand::Kind::Port)
        continue;
      argument.port = {graph.add(
          {Node::Apply{&widen, {argument}}, graph[id].name, Node::Role::Part, graph[id].span})};
    }
    graph[id].body = std::move(apply);
  }
}

}  // namespace tsrun
