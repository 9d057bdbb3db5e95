#pragma once

#include "ir/builder.h"

namespace tsrun {

/// Makes a program from an old one, instruction by instruction. Every pass is a rule for this.
class Rewriter {
 public:
  /// Gives what takes the place of an old value, whose inputs have become these. It emits under
  /// that value's origin. Empty to copy it.
  using Rule = std::function<std::optional<Value>(ValueId old, const std::vector<Value>& inputs)>;

  /// For a program of its own, with the same origins.
  explicit Rewriter(const Program& old);
  /// For more instructions of another, under its current origin.
  Rewriter(const Program& old, Builder& into) : old_(old), builder_(into) {}

  void run(const Rule& rule);
  /// The same without the dead values.
  void run_live(const Rule& rule);

  Builder& builder() { return builder_; }
  /// What has taken the place of an old value.
  Value operator[](ValueId old) const { return values_[old]; }

  /// With the old program's roots in their new places.
  Program finish();
  /// The same with its composites, for the values that the rule has given an equal one.
  Program finish_with_composites(const std::function<bool(ValueId old)>& is_equal = [](ValueId) {
    return true;
  });

 private:
  void rewrite(ValueId id, const Rule& rule);

  const Program& old_;
  std::optional<Builder> own_builder_;
  Builder& builder_;
  std::vector<Value> values_ = std::vector<Value>(old_.size());
};

/// Applies `rule`, which must give an equal value, to the instructions that `matches` picks. If
/// there are none, it costs nothing more.
Program rewrite(
    Program program, const std::function<bool(const Program&, const Instruction&)>& matches,
    const std::function<Value(const Instruction& old, const std::vector<Value>& inputs)>& rule);

/// Makes the users of each prim::Mark use its input.
Program remove_marks(Program program);

}  // namespace tsrun
