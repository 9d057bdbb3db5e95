#pragma once

#include "ops/context.h"

namespace tsrun {

using HostFunction = std::function<Tensor(const std::vector<Tensor>& inputs)>;

/// A pure function that runs on the host.
inline Value host_call(std::string name, const std::vector<Value>& inputs, TensorType result,
                       HostFunction run) {
  auto call = std::make_shared<HostCall>(
      HostCall{std::move(name), std::move(result), false, std::move(run)});
  return inputs[0].builder().emit(prim::Host{std::move(call)}, inputs);
}

/// The token of a function that runs on the host for what it does. It may be given more inputs.
inline Value host_effect(Context& context, Builder& builder, std::string name,
                         std::vector<Value> inputs,
                         std::function<void(const std::vector<Tensor>&)> act) {
  if (const std::optional<Value> trip = context.trip()) inputs.push_back(*trip);
  const auto run = [act = std::move(act)](const std::vector<Tensor>& given) {
    act(given);
    return Tensor::scalar(true);
  };
  return builder.emit(prim::Host{std::make_shared<HostCall>(
                          HostCall{std::move(name), {DType::Bool, {}}, true, run})},
                      inputs);
}

}  // namespace tsrun
