#pragma once

#include "ops/op_context.h"

namespace tsrun {

using HostFunction = prim::Host::Function;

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
