#include <numbers>

#include "ir/composites/softmax.h"
#include "ir/formulas.h"
#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using namespace params;
using dtypes::floats;

Value hard_sigmoid(Value x) { return minimum(scalar_like(x, 1), relu(x / 6 + 0.5)); }

Datum gelu(Call& call) {
  const Value features = call.tensor("features");
  const Value x = widen(features);
  // (1 + tanh(u)) / 2 is sigmoid(2 * u), which does not cancel in the tail.
  const double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Value gate = call.flag("approximate")
                         ? map(Scalar::Sigmoid, {(x + x * x * x * 0.044715) * scale})
                         : (map(Scalar::Erf, {x * (1 / std::numbers::sqrt2)}) + 1) * 0.5;
  return narrow_like(x * gate, features);
}

template <Value (*formula)(Value, std::int64_t)>
Datum along_axis(Call& call) {
  const Value logits = call.tensor_with_axis("logits");
  return narrow_like(
      formula(widen(logits), call.has("axis") ? call.axis(logits.rank()) : logits.rank() - 1),
      logits);
}

}  // namespace

void add_activation_ops(Registry& ops) {
  ops.add(unary({"relu"}, "maximum(x, 0).", dtypes::numbers, relu, "features"),
          {"relu([-2.0, 3])", "[0.0, 3.0]"});
  ops.add(unary(
              {"relu6"}, "x, limited to the range from 0 to 6.", dtypes::numbers,
              [](Value x) { return minimum(scalar_like(x, 6), relu(x)); }, "features"),
          {"relu6([-2.0, 3, 8])", "[0.0, 3.0, 6.0]"});
  ops.add({.name = "leaky_relu",
           .doc = "x where it is positive, and alpha * x elsewhere.",
           .params = {tensor("features", floats), tensor("alpha", floats).otherwise(0.2)},
           .lower =
               [](Call& call) {
                 const Value x = call.tensor("features");
                 return select(x > 0, x, x * call.tensor("alpha"));
               }},
          {"leaky_relu([-2.0, 3], 0.1)", "[-0.2, 3.0]"});
  ops.add(unary(
              {"elu"}, "x where it is positive, and exp(x) - 1 elsewhere.", floats,
              [](Value x) { return elu(x, 1); }, "features"),
          {"elu([-1.0, 2])", "[-0.6321, 2.0]"});
  ops.add(unary(
              {"selu"}, "The scaled elu of self-normalising networks.", floats,
              [](Value x) { return elu(x, 1.6732632423543772) * 1.0507009873554805; }, "features"),
          {"selu([-1.0, 1])", "[-1.111, 1.051]"});
  ops.add({.name = "gelu",
           .doc = "x times the standard normal distribution function at x. With `approximate`, it "
                  "uses the tanh approximation.",
           .params = {tensor("features", floats), flag("approximate")},
           .lower = gelu},
          {"gelu([-1.0, 1])", "[-0.1587, 0.8413]"});
  ops.add(unary({"sigmoid"}, "1 / (1 + exp(-x)).", floats, Scalar::Sigmoid),
          {"sigmoid([0.0, 2])", "[0.5, 0.8808]"});
  ops.add(unary({"log_sigmoid"}, "log(sigmoid(x)), without underflow.", floats,
                [](Value x) { return -softplus(-x); }),
          {"log_sigmoid([0.0, -200])", "[-0.6931, -200.0]"});
  ops.add(unary(
              {"silu", "swish"}, "x * sigmoid(x).", floats,
              [](Value x) { return x * map(Scalar::Sigmoid, {x}); }, "features"),
          {"silu([-1.0, 1])", "[-0.2689, 0.7311]"});
  ops.add(unary({"hard_sigmoid"}, "x / 6 + 0.5, limited to the range from 0 to 1.", floats,
                hard_sigmoid),
          {"hard_sigmoid([-4.0, 1.5, 4])", "[0.0, 0.75, 1.0]"});
  ops.add(unary({"hard_silu", "hard_swish"}, "x * hard_sigmoid(x).", floats,
                [](Value x) { return x * hard_sigmoid(x); }),
          {"hard_silu([1.5, 4])", "[1.125, 4.0]"});
  ops.add(unary({"mish"}, "x * tanh(softplus(x)).", floats,
                [](Value x) { return x * map(Scalar::Tanh, {softplus(x)}); }),
          {"mish([-1.0, 1])", "[-0.3034, 0.8651]"});
  ops.add(unary({"softplus"}, "log(1 + exp(x)), without overflow.", floats, softplus, "features"),
          {"softplus([0.0, 100])", "[0.6931, 100.0]"});
  ops.add(unary(
              {"softsign"}, "x / (1 + abs(x)).", floats, [](Value x) { return x / (abs(x) + 1); },
              "features"),
          {"softsign([-1.0, 3])", "[-0.5, 0.75]"});
  ops.add({.name = "softmax",
           .doc = "exp(logits), scaled to sum to 1 along an axis: the last by default.",
           .params = {tensor("logits", floats), integer("axis").or_none()},
           .lower = along_axis<softmax>},
          {"softmax([1.0, 2, 3])", "[0.09003, 0.2447, 0.6652]"});
  ops.add({.name = "log_softmax",
           .doc = "log(softmax(logits)), without underflow.",
           .params = {tensor("logits", floats), integer("axis").or_none()},
           .lower = along_axis<log_softmax>},
          {"log_softmax([1.0, 2, 3])", "[-2.408, -1.408, -0.4076]"});
}

}  // namespace tsrun
