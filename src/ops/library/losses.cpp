#include "ir/composites/softmax.h"
#include "ir/formulas.h"
#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using namespace params;
using dtypes::floats;

Value read_logits(Call& call) {
  const Value logits = call.tensor_with_axis("logits");
  return widen(logits);
}

/// Broadcasting [N] against [N, 1] would quietly give a loss for every pair.
Value labels_like(Call& call, std::string_view name, Value other) {
  const Value labels = call.number_as(name, other.dtype());
  Builder& builder = call.builder();
  if (labels.rank() > 0 &&
      !require_equal(builder, broadcast_shapes(builder, labels.shape(), other.shape()),
                     other.shape())) {
    throw call
        .error(name, "must have the shape ", other.shape(), ", not ", labels.shape(), ": ",
               difference(other.shape(), labels.shape()))
        .as_misfit();
  }
  return labels;
}

Datum softmax_cross_entropy(Call& call) {
  const Value logits = read_logits(call);
  const std::int64_t axis = call.axis(logits.rank());
  return narrow_like(-sum(labels_like(call, "labels", logits) * log_softmax(logits, axis), {axis}),
                     call.tensor("logits"));
}

Datum sparse_softmax_cross_entropy(Call& call) {
  const Value logits = read_logits(call);
  const Value labels = call.tensor("labels");
  const std::int64_t axis = logits.rank() - 1;
  if (const Dims wanted = part_of(logits.shape(), 0, axis);
      !require_equal(call.builder(), labels.shape(), wanted)) {
    throw call
        .error("labels", "must have the shape ", wanted, " for the logits ", logits.shape(),
               ", not ", labels.shape(), ": ", difference(wanted, labels.shape()))
        .as_misfit()
        .hint(labels.shape() == logits.shape() ? "for one-hot labels, use softmax_cross_entropy"
                                               : "");
  }
  const Value shifted = below_maximum(logits, axis);
  return narrow_like(log(sum(exp(shifted), {axis})) - gather(shifted, labels, axis, axis),
                     call.tensor("logits"));
}

Datum sigmoid_cross_entropy(Call& call) {
  const Value x = widen(call.tensor("logits"));
  const Value labels = labels_like(call, "labels", x);
  const Value positives =
      call.has("pos_weight") ? labels * call.number_as("pos_weight", x.dtype()) : labels;
  return narrow_like(positives * softplus(-x) + (1 - labels) * softplus(x), call.tensor("logits"));
}

/// A loss of Keras: the mean over the last axis of a formula.
Op averaged(Names names, std::string_view doc,
            std::function<Value(Call&, Value truth, Value guess)> formula,
            std::vector<Param> more = {}) {
  more.insert(more.begin(), {tensor("y_true", dtypes::ordered).apart().also("labels"),
                             tensor("y_pred", floats).also("predictions")});
  const auto lower = [formula = std::move(formula)](Call& call) {
    const Value guess = widen(call.tensor("y_pred"));
    const Value each = formula(call, labels_like(call, "y_true", guess), guess);
    const Ints last = axis_range(std::max<std::int64_t>(each.rank() - 1, 0), each.rank());
    return narrow_like(drop_axes(mean(each, last), last), call.tensor("y_pred"));
  };
  return {names[0], {names.begin() + 1, names.end()}, doc, std::move(more), lower};
}

Value huber(Call& call, Value truth, Value guess) {
  const double delta = call.number("delta");
  const Value error = guess - truth;
  return select(abs(error) > delta, (abs(error) - delta / 2) * delta, error * error * 0.5);
}

Value hinge(Call& /*call*/, Value truth, Value guess) {
  return maximum(1 - select(equal(truth, 0), scalar_like(truth, -1), truth) * guess, 0);
}

Value binary_crossentropy(Call& /*call*/, Value truth, Value guess) {
  constexpr double margin = 1e-7;
  const Value p = minimum(maximum(guess, margin), 1 - margin);
  return -(truth * log(p) + (1 - truth) * log(1 - p));
}

}  // namespace

void add_loss_ops(Registry& ops) {
  const Param logits = tensor("logits", floats).keyword();
  const Param labels = tensor("labels", dtypes::ordered).apart().keyword();
  ops.add({.name = "softmax_cross_entropy_with_logits",
           .aliases = {"softmax_cross_entropy", "softmax_cross_entropy_with_logits_v2"},
           .doc = "-sum(labels * log_softmax(logits)) along an axis.",
           .params = {labels, logits, integer("axis").otherwise(-1)},
           .lower = softmax_cross_entropy},
          {"softmax_cross_entropy(labels=[0, 1], logits=[0.0, 2])", "0.1269"});
  ops.add({.name = "sparse_softmax_cross_entropy_with_logits",
           .aliases = {"sparse_softmax_cross_entropy"},
           .doc = "-log_softmax(logits) of the class that each label names. A label out of range "
                  "is an error.",
           .params = {tensor("labels", dtypes::integers).apart().keyword(), logits},
           .lower = sparse_softmax_cross_entropy},
          {"sparse_softmax_cross_entropy(labels=[1, 0], logits=[[0.0, 2], [0, 2]])",
           "[0.1269, 2.127]"});
  ops.add({.name = "sigmoid_cross_entropy_with_logits",
           .aliases = {"sigmoid_cross_entropy", "weighted_cross_entropy_with_logits"},
           .doc = "-(pos_weight * labels * log(p) + (1 - labels) * log(1 - p)) for p = "
                  "sigmoid(logits), element by element.",
           .params = {labels, logits,
                      tensor("pos_weight", dtypes::numbers).apart().keyword().or_none()},
           .lower = sigmoid_cross_entropy},
          {"sigmoid_cross_entropy(labels=[1, 0], logits=[2.0, 2])", "[0.1269, 2.127]"});
  ops.add(averaged({"mean_squared_error", "mse"},
                   "The mean of (y_pred - y_true) ** 2 over the last axis.",
                   [](Call& /*call*/, Value truth, Value guess) {
                     return (guess - truth) * (guess - truth);
                   }),
          {"mean_squared_error([0, 0], [1.0, -3])", "5.0"});
  ops.add(averaged({"mean_absolute_error", "mae"},
                   "The mean of abs(y_pred - y_true) over the last axis.",
                   [](Call& /*call*/, Value truth, Value guess) { return abs(guess - truth); }),
          {"mean_absolute_error([0, 0], [1.0, -3])", "2.0"});
  ops.add(averaged({"huber"}, "Like half the mean squared error, but linear beyond delta.", huber,
                   {number("delta").otherwise(1.0)}),
          {"huber([[0], [0]], [[0.5], [10]])", "[0.125, 9.5]"});
  ops.add(averaged({"hinge"},
                   "The mean of maximum(1 - y_true * y_pred, 0) over the last axis. A label of 0 "
                   "counts as -1.",
                   hinge),
          {"hinge([[1], [-1]], [[0.75], [0.75]])", "[0.25, 1.75]"});
  ops.add(averaged({"binary_crossentropy"},
                   "The mean cross entropy over the last axis. y_pred holds probabilities, which "
                   "are first limited to the range from 1e-7 to 1 - 1e-7.",
                   binary_crossentropy),
          {"binary_crossentropy([1, 0], [0.9, 0.2])", "0.1643"});
  ops.add(unary(
              {"l2_loss"}, "sum(t ** 2) / 2.", floats,
              [](Value t) { return sum(t * t, axis_range(0, t.rank())) * 0.5; }, "t"),
          {"l2_loss([3.0, 4])", "12.5"});
}

}  // namespace tsrun
