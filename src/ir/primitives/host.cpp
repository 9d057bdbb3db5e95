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
                        prim::Host::Function run, Gradient (*derive)(const Backward&)) {
  const auto shared = std::make_shared<prim::Host::Function>(std::move(run));
  return inputs[0].builder().emit(prim::Host{std::move(name), std::move(result), shared,
                                             prim::Host::Effect::None, true, derive},
                                  inputs);
}

/// It runs once, and hands its sizes and elements on as one string.
Value host_call_with_late_sizes(const std::string& name, const std::vector<Value>& inputs,
                                DType dtype, const std::vector<std::optional<Dim>>& shape,
                                prim::Host::Function run) {
  using Tensors = std::vector<Tensor>;
  const std::size_t header = shape.size() * sizeof(std::int64_t);
  const Value packed =
      host_call(name, inputs, {DType::String, {}}, [=, run = std::move(run)](const Tensors& given) {
        const Tensor result = run(given);
        std::vector<std::string> bytes(1);
        bytes[0]
            .append(reinterpret_cast<const char*>(result.shape().data()), header)
            .append(reinterpret_cast<const char*>(result.data()), result.bytes());
        return Tensor::of_strings({}, std::move(bytes));
      });
  const auto unpack = [](const Tensor& from, std::size_t offset, TensorType type) {
    Tensor part(std::move(type));
    from.string_at(0).copy(reinterpret_cast<char*>(part.data()), part.bytes(), offset);
    return part;
  };
  Dims sizes;
  for (const std::optional<Dim>& known : shape) {
    const auto read = [=, offset = sizes.size() * sizeof(std::int64_t)](const Tensors& given) {
      return unpack(given[0], offset, {DType::Int64, {}});
    };
    sizes.push_back(
        known ? *known
              : packed.builder().read_count(host_call(name, {packed}, {DType::Int64, {}}, read)));
  }
  return host_call(
      name, {packed}, {dtype, sizes}, [=, rank = std::ssize(shape)](const Tensors& given) {
        const Tensor stored = unpack(given[0], 0, {DType::Int64, {rank}});
        const std::span numbers = stored.elements<std::int64_t>();
        return unpack(given[0], header, {dtype, Shape(numbers.begin(), numbers.end())});
      });
}

}  // namespace tsrun
