#include "ir/composites.h"

namespace tsrun {

std::vector<Value> emit_composite(CompositeOp op, const composite::Inputs& inputs) {
  std::vector<Value> results =
      std::visit([&](const auto& own) { return own.decompose(inputs); }, op.attributes);
  Composite composite{std::make_shared<CompositeOp>(std::move(op))};
  for (const std::optional<Value>& input : inputs) {
    composite.operands.emplace_back();
    if (input) composite.operands.back() = {input->id(), input->shape()};
  }
  for (const Value result : results) {
    composite.shape = result.shape();
    result.builder().program().add_composite(result.id(), composite);
    ++composite.output;
  }
  return results;
}

}  // namespace tsrun
