// The loops of TensorFlow 1. The nodes of a frame become the two functions of a while_loop, whose
// parameters stand in for the frame's Merge nodes.

#include "formats/graphdef/scope.h"

namespace tsrun::graphdef {
namespace {

/// What an Exit takes its value from. Optimizers put an Identity in between.
const Definition& source_of(const Definition& exit, const Wiring& wiring) {
  const Definition* node = &exit;
  for (int steps = wiring.size(); steps > 0 && !node->inputs.empty(); --steps) {
    node = &wiring[node->inputs[0].node];
    if (!node->is("Identity")) break;
  }
  return *node;
}

}  // namespace

Expr Scope::leave_loop(const Definition& exit, const TfNode& writer) {
  const Definition& gate = source_of(exit, wiring_);
  if (!wiring_.is_loop_switch(gate))
    throw Error("its input must be a Switch on the LoopCond of a loop");
  const std::vector<Loop::Carried>& carried = wiring_.loop(gate.loop).carried;
  const auto own = std::ranges::find(carried, gate.inputs[0].node, &Loop::Carried::merge);
  if (own == carried.end()) throw Error("its Switch must take a Merge with a NextIteration");
  if (!loop_results_.contains(gate.loop)) {
    std::vector<Operand> results;
    for (const Expr& result : read_loop(gate.loop, writer)) results.push_back(result.operand());
    loop_results_[gate.loop] = std::move(results);
  }
  // The other Exit nodes need the results too, so none may be taken over by this node.
  return writer.op("identity", {writer.use(loop_results_[gate.loop][own - carried.begin()])});
}

Output Scope::entering(int enter) const {
  const Definition& node = wiring_[enter];
  if (!node.is("Enter") || node.inputs.size() != 1)
    throw node.error("it must be an Enter with one input");
  return known_output(node.inputs[0]);
}

void Scope::enter_loop(Scope& inner, int number, const Exprs& carried) const {
  const Loop& loop = wiring_.loop(number);
  inner.loop_ = number;
  for (const int enter : loop.enters) inner.bind(enter, entering(enter));
  for (std::size_t i = 0; i < carried.size(); ++i)
    inner.bind(loop.carried[i].merge, {carried[i].operand()});
}

Exprs Scope::read_loop(int number, const TfNode& writer) {
  const Loop& loop = wiring_.loop(number);
  Exprs initial;
  std::vector<std::string> parameters;
  for (const Loop::Carried& carried : loop.carried) {
    initial.push_back(writer.use(entering(carried.first.node).value));
    parameters.push_back(cat("value", writer.node(), "_", parameters.size()));
  }
  const Expr test =
      writer.function("goes_on", parameters, [&](const NodeWriter& inside, const Exprs& given) {
        Scope scope(library_, wiring_, inside, given_);
        enter_loop(scope, number, given);
        return inside.use(scope.output({loop.condition}).value);
      });
  const Expr body =
      writer.function("trip", parameters, [&](const NodeWriter& inside, const Exprs& given) {
        Scope scope(library_, wiring_, inside, given_);
        enter_loop(scope, number, given);
        Exprs next;
        for (const Loop::Carried& carried : loop.carried)
          next.push_back(inside.use(scope.output(carried.next).value));
        return next.size() == 1 ? next[0] : Expr::list(next);
      });
  const Expr last = writer.op("while_loop", {test, body, Expr::list(initial)});
  return initial.size() == 1 ? Exprs{last} : results_of(last, std::ssize(initial));
}

}  // namespace tsrun::graphdef
