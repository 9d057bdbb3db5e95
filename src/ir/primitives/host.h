#pragma once

#include <functional>
#include <memory>

#include "ir/rules.h"

namespace tsrun {
namespace prim {

/// Work that only the host can do: on strings and images, printing and failing.
struct Host {
  static constexpr std::string_view name = "host";

  using Function = std::function<Tensor(const std::vector<Tensor>& inputs)>;

  /// One that has an effect must run each time, even on constants.
  enum class Effect : std::uint8_t { None, Fails, Other };

  std::string label;
  ValueType type;
  std::shared_ptr<const Function> run;
  Effect effect = Effect::None;
  /// Whether the function takes further leading axes on all its inputs, and keeps them apart.
  bool takes_rows = false;
  /// Without one, the gradient is zero.
  Gradient (*derive)(const Backward&) = nullptr;

  ValueType infer(InputTypes) const { return type; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward& at) const {
    return derive != nullptr ? derive(at) : Gradient();
  }
  Vmapped vmap(const Vmap& at) const;
  Cost cost(const Sized& at) const { return Cost::of_moving(at.count()); }
  std::string print() const { return label; }
  bool operator==(const Host&) const = default;
};

}  // namespace prim

/// A pure function that runs on the host.
Value host_call(std::string name, const std::vector<Value>& inputs, ValueType result,
                prim::Host::Function run);
/// The same for one that `takes_rows`.
Value host_call_on_rows(std::string name, const std::vector<Value>& inputs, ValueType result,
                        prim::Host::Function run, Gradient (*derive)(const Backward&) = nullptr);
/// The same for one whose result has sizes that only it can tell: those that `shape` leaves out.
Value host_call_with_late_sizes(const std::string& name, const std::vector<Value>& inputs,
                                DType dtype, const std::vector<std::optional<Dim>>& shape,
                                prim::Host::Function run);

}  // namespace tsrun
