#pragma once

#include <functional>
#include <memory>

#include "ir/rules.h"

namespace tsrun::prim {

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

  ValueType infer(InputTypes) const { return type; }
  Dims sizes() const { return {}; }
  Gradient gradient(const Backward&) const { return {}; }
  Vmapped vmap(const Vmap& at) const;
  Cost cost(const Sized& at) const { return Cost::of_moving(at.count()); }
  std::string print() const { return label; }
  bool operator==(const Host&) const = default;
};

}  // namespace tsrun::prim
