#pragma once

#include "frontend/lowering.h"

namespace tsrun {

/// A hash of `path` and then `step`. Random streams depend on it, so it must never change.
std::uint64_t extend_path(std::uint64_t path, std::string_view step);

/// The OpContext of the op at one site.
class Lowering::SiteContext final : public OpContext {
 public:
  SiteContext(Lowering& lowering, Site site, Effects& effects)
      : lowering_(lowering), site_(site), effects_(effects) {}

  const Services& services() const override { return lowering_.environment_.services; }
  State& state() override { return lowering_.state_; }
  Effects& effects() override { return effects_; }
  int own_variable(const std::string& name, const TensorType& type, double fill,
                   std::optional<int> beside) override;
  void offer(const std::string& name, Value value) override;
  Value random_key(std::int64_t op_seed) override;
  std::optional<Value> trip() const override { return frame().trip; }
  Arity arity(const Datum& callee) const override;
  Datum invoke(const Datum& callee, std::vector<Datum> arguments, Effects& effects,
               std::optional<Value> iteration) override;
  Datum invoke_link(const Datum& callee, std::vector<Datum> arguments,
                    std::int64_t number) override;
  bool try_invoke(const Datum& callee, std::vector<Datum> arguments, Effects& effects,
                  std::optional<Value> iteration,
                  const std::function<void(const Datum&)>& take) override;
  int next_frame() const override { return static_cast<int>(lowering_.frames_.size()); }
  bool attempt(const std::function<bool()>& action) override;

 private:
  const Frame& frame() const { return lowering_.frames_[site_.frame]; }
  const Node& node() const { return lowering_.graph_[site_.node]; }
  Datum call_function(const Operand& function, std::vector<Datum> arguments, Effects& effects,
                      std::optional<Value> iteration);
  Datum lower_expression(const Callee& callee, Effects& effects);

  Lowering& lowering_;
  Site site_;
  Effects& effects_;
  bool is_attempting_ = false;
  std::optional<std::int64_t> link_;  ///< While a trip of a chain is lowered.
};

}  // namespace tsrun
