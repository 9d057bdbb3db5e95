#include "ir/primitives/host.h"

#include <algorithm>

#include "core/error.h"
#include "ir/builder.h"

namespace tsrun {
namespace prim {
namespace {

Tensor call_for_each_row(const Host::Function& run, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> results(inputs[0].shape()[0]);
  std::vector<Tensor> row(inputs.size());
  for (std::int64_t index = 0; index < std::ssize(results); ++index) {
    for (std::size_t i = 0; i < inputs.size(); ++i) row[i] = row_of(inputs[i], index);
    results[index] = run(row);
  }
  Tensor all({results[0].dtype(), joined({std::ssize(results)}, results[0].shape())});
  std::byte* next = all.data();
  for (const Tensor& result : results) next = std::copy_n(result.data(), result.bytes(), next);
  return all.dtype() == DType::String ? all.clone() : all;  // Its strings belong to the results.
}

}  // namespace

Vmapped Host::vmap(const Vmap& at) const {
  // Failing is the one effect that can be repeated, to find the row that causes it.
  if (effect == Effect::Other) return {};
  Host batched = *this;
  if (effect == Effect::Fails) {
    batched.run = std::make_shared<Function>([](const std::vector<Tensor>&) -> Tensor {
      throw Error("a row fails").as(Error::Kind::Runtime);
    });
    return Batched{at.builder.emit(std::move(batched), at.values()), false};
  }
  batched.type.shape = at.with_rows(type.shape);
  if (takes_rows) return at.result(at.builder.emit(std::move(batched), at.all_lifted()));
  batched.run = std::make_shared<Function>(
      [one = run](const std::vector<Tensor>& inputs) { return call_for_each_row(*one, inputs); });
  return at.result(at.builder.emit(std::move(batched), at.all_lifted()));
}

}  // namespace prim

Value host_call(std::string name, const std::vector<Value>& inputs, ValueType result,
                prim::Host::Function run) {
  const auto shared = std::make_shared<prim::Host::Function>(std::move(run));
  return inputs[0].builder().emit(prim::Host{std::move(name), std::move(result), shared}, inputs);
}

Value host_call_on_rows(std::string name, const std::vector<Value>& inputs, ValueType result,
                        prim::Host::Function run) {
  const auto shared = std::make_shared<prim::Host::Function>(std::move(run));
  return inputs[0].builder().emit(
      prim::Host{std::move(name), std::move(result), shared, prim::Host::Effect::None, true},
      inputs);
}

}  // namespace tsrun
