#pragma once

#include "ops/call.h"
#include "ops/op_context.h"

namespace tsrun {

using HostFunction = prim::Host::Function;

/// The argument `contents`: the bytes of one file.
inline Value file_contents(Call& call) {
  const Value contents = call.tensor("contents");
  if (!call.builder().require(equals(contents.count(), 1)))
    throw call.error("contents", "must be one string, not ", contents.shape());
  return contents;
}

/// For host_call_with_late_sizes(): these sizes, and a last one that is not known.
inline std::vector<std::optional<Dim>> with_late_axis(const Dims& known) {
  std::vector<std::optional<Dim>> shape(known.begin(), known.end());
  shape.emplace_back();
  return shape;
}

/// The token of a function that runs on the host for what it does. It may be given more inputs.
inline Value host_effect(OpContext& context, Builder& builder, std::string name,
                         std::vector<Value> inputs,
                         std::function<void(const std::vector<Tensor>&)> act,
                         prim::Host::Effect effect = prim::Host::Effect::Other) {
  if (const std::optional<Value> trip = context.trip()) inputs.push_back(*trip);
  const auto run = [act = std::move(act)](const std::vector<Tensor>& given) {
    act(given);
    return Tensor::scalar(true);
  };
  return builder.emit(
      prim::Host{std::move(name), {DType::Bool, {}}, std::make_shared<HostFunction>(run), effect},
      inputs);
}

}  // namespace tsrun
