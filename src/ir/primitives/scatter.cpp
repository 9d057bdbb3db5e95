#include "ir/primitives/scatter.h"

#include "ir/builder.h"

namespace tsrun::prim {
namespace {

/// The gradients of the table and of the updates, for each way to combine them.
class ScatterGradient {
 public:
  explicit ScatterGradient(const Backward& at)
      : table_(at.inputs[0]),
        indices_(at.inputs[1]),
        updates_(at.inputs[2]),
        result_(at.result),
        g_(at.gradient),
        is_of_table_(at.input == 0) {}

  Value of_sum() const { return is_of_table_ ? g_ : pick(g_); }

  Value of_product() const {
    if (is_of_table_) return put(g_, updates_, Reduction::Product);
    const Value zero = cast(equal(updates_, 0), g_.dtype());
    const Value others =
        pick(put(g_ * table_, updates_ + zero, Reduction::Product)) / (updates_ + zero);
    return masked(equal(pick(put(zeros_like(g_), zero, Reduction::Sum)), zero), others);
  }

  Value of_extreme() const {
    const Value table_wins = equal(table_, result_);
    const Value update_wins = equal(updates_, pick(result_));
    const Value share =
        g_ / put(cast(table_wins, g_.dtype()), cast(update_wins, g_.dtype()), Reduction::Sum);
    return is_of_table_ ? masked(table_wins, share) : masked(update_wins, pick(share));
  }

  /// Of several updates to one place, only the last counts.
  Value of_replacing() const {
    if (is_of_table_) return put(g_, zeros_like(updates_), std::nullopt);
    const Value turns = broadcast_to(iota(g_.builder(), indices_.size(1)), indices_.shape());
    const Value last = scatter(zeros(g_.builder(), {DType::Int64, {g_.size(0), g_.size(2)}}),
                               indices_, turns, std::nullopt, 1, 1);
    const Value counts = equal(gather(last, indices_, 1, 1), turns);
    return masked(reshape(counts, {g_.size(0), 1, indices_.size(1), 1}), pick(g_));
  }

 private:
  Value pick(Value table) const { return gather(table, indices_, 2, 1); }
  Value put(Value table, Value updates, std::optional<Reduction> combine) const {
    return scatter(table, indices_, updates, combine, 2, 1);
  }

  Value table_;
  Value indices_;
  Value updates_;
  Value result_;
  Value g_;
  bool is_of_table_;
};

}  // namespace

Gradient Scatter::gradient(const Backward& at) const {
  const ScatterGradient rules(at);
  if (combine == Reduction::Sum) return rules.of_sum();
  if (combine == Reduction::Product) return rules.of_product();
  return combine ? rules.of_extreme() : rules.of_replacing();
}

}  // namespace tsrun::prim
