// Each optimizer is one rule. minimize() applies it to slots of its own, and the apply_* ops of
// tensor_stream and TensorFlow to the variables that they are given.

#include <set>

#include "core/pattern.h"
#include "ops/library/gradients.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;

/// One variable's step. Its arithmetic is in float32 or float64.
struct Step {
  Value weights;
  Value gradient;
  std::vector<Value> slots;  ///< The rule replaces them.
  std::function<Value(std::string_view name)> setting;
  bool is_nesterov = false;
};

/// Gives what to subtract from the weights.
using Rule = Value (*)(Step&);

Value moved_towards(Value average, Value sample, Value decay) {
  return average + (sample - average) * (1 - decay);
}

Value gradient_descent(Step& step) { return step.setting("learning_rate") * step.gradient; }

Value momentum(Step& step) {
  const Value decay = step.setting("momentum");
  const Value velocity = step.slots[0] = step.slots[0] * decay + step.gradient;
  return step.setting("learning_rate") *
         (step.is_nesterov ? step.gradient + velocity * decay : velocity);
}

Value adagrad(Step& step) {
  const Value total = step.slots[0] = step.slots[0] + step.gradient * step.gradient;
  return step.setting("learning_rate") * step.gradient / (sqrt(total) + step.setting("epsilon"));
}

Value adadelta(Step& step) {
  const Value rho = step.setting("rho");
  const Value epsilon = step.setting("epsilon");
  step.slots[0] = moved_towards(step.slots[0], step.gradient * step.gradient, rho);
  const Value change =
      step.gradient * sqrt(step.slots[1] + epsilon) / sqrt(step.slots[0] + epsilon);
  step.slots[1] = moved_towards(step.slots[1], change * change, rho);
  return step.setting("learning_rate") * change;
}

/// Gives the new averages of the gradient and of its square.
std::pair<Value, Value> advance_moments(Step& step) {
  step.slots[0] = moved_towards(step.slots[0], step.gradient, step.setting("beta1"));
  step.slots[1] =
      moved_towards(step.slots[1], step.gradient * step.gradient, step.setting("beta2"));
  return {step.slots[0], step.slots[1]};
}

/// As in PyTorch, epsilon counts after the correction of the bias.
Value adamw(Step& step) {
  const auto [m, v] = advance_moments(step);
  const Value spread = sqrt(v) / sqrt(1 - step.setting("beta2_power")) + step.setting("epsilon");
  const Value change = m / (1 - step.setting("beta1_power")) / spread;
  return step.setting("learning_rate") * (change + step.setting("weight_decay") * step.weights);
}

Value adam(Step& step) {
  const auto [m, v] = advance_moments(step);
  const Value rate = step.setting("learning_rate") * sqrt(1 - step.setting("beta2_power")) /
                     (1 - step.setting("beta1_power"));
  return rate * m / (sqrt(v) + step.setting("epsilon"));
}

/// The slots are the mean gradient if it is centred, the mean square, and the momentum.
Value rmsprop(Step& step) {
  const Value rho = step.setting("rho");
  Value& mean_square = *(step.slots.end() - 2);
  Value spread = mean_square = moved_towards(mean_square, step.gradient * step.gradient, rho);
  if (step.slots.size() == 3) {
    const Value mean = step.slots[0] = moved_towards(step.slots[0], step.gradient, rho);
    spread = spread - mean * mean;
  }
  const Value change =
      step.setting("learning_rate") * step.gradient / sqrt(spread + step.setting("epsilon"));
  return step.slots.back() = step.slots.back() * step.setting("momentum") + change;
}

/// Applies `rule` to the variable and its slots, and gives its new value.
Value take_step(OpContext& context, Rule rule, int variable, const std::vector<int>& slots,
                Step step) {
  State& state = context.state();
  Effects& effects = context.effects();
  const auto store = [&](int into, Value value) {
    const ValueType type = state.read(into, effects).type();
    if (!require_equal(value.builder(),
                       broadcast_shapes(value.builder(), type.shape, value.shape()), type.shape)) {
      throw Error("a step would give the variable '", state.variables()[into].name, "' the shape ",
                  value.shape(), " in place of ", type.shape, ": ",
                  difference(value.shape(), type.shape))
          .as_misfit();
    }
    return state.write(into, broadcast_to(cast(value, type.dtype), type.shape), effects);
  };
  for (const int slot : slots)
    step.slots.push_back(cast(state.read(slot, effects), step.weights.dtype()));
  const Value change = rule(step);
  for (std::size_t i = 0; i < slots.size(); ++i) store(slots[i], step.slots[i]);
  return store(variable, step.weights - change);
}

struct Optimizer {
  struct Slot {
    std::string name;
    double fill = 0;
  };

  Rule rule;
  std::vector<Slot> slots;
  std::map<std::string_view, double> settings;  ///< All that it has, with tensor_stream's defaults.
};

Optimizer chosen_optimizer(Call& call) {
  switch (call.choice("optimizer", {"gradient_descent", "sgd", "momentum", "nesterov", "adam",
                                    "adadelta", "adagrad", "adamw", "rmsprop"})) {
    case 0:
    case 1: return {gradient_descent, {}, {{"learning_rate", 0.01}}};
    case 2:
    case 3:
      return {momentum,
              {{"momentum"}},
              {{"learning_rate", 0.01}, {"momentum", 0.9}, {"use_nesterov", 0}}};
    case 4:
      return {adam,
              {{"m"}, {"v"}},
              {{"learning_rate", 0.001}, {"beta1", 0.9}, {"beta2", 0.999}, {"epsilon", 1e-8}}};
    case 5:
      return {adadelta,
              {{"accum"}, {"accum_update"}},
              {{"learning_rate", 0.001}, {"rho", 0.95}, {"epsilon", 1e-8}}};
    case 6: {
      const double start =
          call.has("initial_accumulator_value") ? call.number("initial_accumulator_value") : 0.1;
      return {adagrad,
              {{"accum", start}},
              {{"learning_rate", 0.01}, {"epsilon", 0}, {"initial_accumulator_value", start}}};
    }
    case 7:
      return {adamw,
              {{"m"}, {"v"}},
              {{"learning_rate", 0.001},
               {"beta1", 0.9},
               {"beta2", 0.999},
               {"epsilon", 1e-8},
               {"weight_decay", 0.01}}};
    default: break;
  }
  Optimizer chosen{rmsprop,
                   {{"ms", 1}, {"mom"}},
                   {{"learning_rate", 0.001},
                    {"rho", 0.9},
                    {"momentum", 0},
                    {"epsilon", 1e-10},
                    {"centered", 0}}};
  if (call.has("centered") && call.flag("centered"))
    chosen.slots.insert(chosen.slots.begin(), {"mg"});
  return chosen;
}

constexpr std::array setting_names = {
    "momentum",    "use_nesterov", "beta1",    "beta2",
    "rho",         "epsilon",      "centered", "initial_accumulator_value",
    "weight_decay"};

void refuse_foreign_settings(Call& call, const Optimizer& optimizer) {
  for (const std::string_view name : setting_names) {
    if (!call.has(name) || optimizer.settings.contains(name)) continue;
    std::vector<std::string> known;
    for (const auto& entry : optimizer.settings) known.emplace_back(entry.first);
    throw call.error(name, "is no setting of the optimizer ", call.text("optimizer"))
        .hint("it has ", join(known));
  }
}

/// The trainable float variables whose names match one of the patterns.
std::vector<Datum> trainable_variables(Call& call, const Tensor& patterns) {
  const State& state = call.context().state();
  const Effects& effects = call.context().effects();
  std::set<int> numbers;
  for (std::int64_t i = 0; i < patterns.count(); ++i) {
    bool has_match = false;
    for (int number = 0; number < std::ssize(state.variables()); ++number) {
      const State::Variable& variable = state.variables()[number];
      if (!variable.is_trainable || !matches_pattern(patterns.string_at(i), variable.name) ||
          !state.is_set(number, effects) || !is_float(state.read(number, effects).dtype()))
        continue;
      numbers.insert(number);
      has_match = true;
    }
    if (!has_match && call.has("var_list"))
      throw call.error("var_list", "has the pattern '", patterns.string_at(i),
                       "', which matches no trainable variable of the loss");
  }
  std::vector<Datum> variables(numbers.size());
  std::ranges::transform(numbers, variables.begin(), Datum::of_variable);
  return variables;
}

std::vector<Datum> variables_to_train(Call& call) {
  if (!call.has("var_list")) return trainable_variables(call, Tensor::of_strings({}, {"*"}));
  const std::optional<Literal> patterns = as_literal(call.datum("var_list"));
  if (patterns && patterns->tensor.dtype() == DType::String)
    return trainable_variables(call, patterns->tensor);
  call.variables("var_list");  // Throws unless they are variables.
  const std::span<const Datum> listed = items_of(call.datum("var_list"));
  return {listed.begin(), listed.end()};
}

/// The variables to train, each with its gradient.
std::vector<std::pair<int, Value>> find_gradients(Call& call, Value loss) {
  OpContext& context = call.context();
  const std::vector<Datum> sources = variables_to_train(call);
  std::map<int, Value> found;
  for (std::size_t i = 0; const auto& gradient : gradients_for(
                              context, {seed_of(loss, call.datum("loss").span)}, sources)) {
    if (gradient) found.emplace(sources[i].number, widen(*gradient));
    ++i;
  }
  if (found.empty()) {
    throw call.error("loss", "depends on none of the variables to train")
        .hint(
            "those are the trainable float variables, or the ones in var_list; a variable that is "
            "fed does not count");
  }
  return {found.begin(), found.end()};
}

void clip_together(std::vector<std::pair<int, Value>>& gradients, Value limit) {
  Value squared = scalar_like(limit, 0);
  for (const auto& [variable, g] : gradients)
    squared = squared + cast(sum(g * g, axis_range(0, g.rank())), limit.dtype());
  const Value factor = select(limit < sqrt(squared), limit / sqrt(squared), scalar_like(limit, 1));
  for (auto& [variable, g] : gradients) g = g * cast(factor, g.dtype());
}

Value count_up(OpContext& context, int counter) {
  return context.state().write(counter, context.state().read(counter, context.effects()) + 1,
                               context.effects());
}

Datum minimize(Call& call) {
  OpContext& context = call.context();
  const Optimizer optimizer = chosen_optimizer(call);
  refuse_foreign_settings(call, optimizer);
  const Value loss = call.tensor("loss");
  auto gradients = find_gradients(call, loss);
  for (const auto& [variable, gradient] : gradients)
    context.offer("gradient/" + context.state().variables()[variable].name, gradient);
  if (call.has("clip_norm"))
    clip_together(gradients, call.number_as("clip_norm", widen(loss).dtype()));
  const Value steps =
      optimizer.settings.contains("beta1")

          ? count_up(context, context.own_variable("steps", {DType::Int64, {}}, 0, {}))
          : Value();
  const bool is_nesterov = lower_case(call.text("optimizer")) == "nesterov" ||
                           (call.has("use_nesterov") && call.flag("use_nesterov"));

  for (const auto& [variable, gradient] : gradients) {
    const Value weights = widen(context.state().read(variable, context.effects()));
    const auto given = [&](std::string_view name) {
      return call.has(name) ? call.number_as(name, weights.dtype())
                            : scalar_like(weights, optimizer.settings.at(name));
    };
    const auto setting = [&](std::string_view name) {
      if (!name.ends_with("_power")) return given(name);
      return map(Scalar::Power,
                 {given(name.substr(0, name.find('_'))), cast(steps, weights.dtype())});
    };
    std::vector<int> slots;
    for (const auto& [name, fill] : optimizer.slots) {
      slots.push_back(context.own_variable(
          cat(context.state().variables()[variable].name, "/", name),
          {weights.dtype(), weights.builder().fix(weights.shape())}, fill, variable));
    }
    take_step(context, optimizer.rule, variable, slots,
              {weights, gradient, {}, setting, is_nesterov});
  }
  if (call.has("global_step")) {
    const int counter = call.variable("global_step");
    if (!is_number(context.state().read(counter, context.effects()).dtype()))
      throw call.error("global_step", "must hold a number");
    count_up(context, counter);
  }

  return {};
}

/// `operands` come after the variable and its slots.
Op applier(std::string_view name, std::string_view doc, Rule rule,
           const std::vector<std::string_view>& slots,
           const std::vector<std::string_view>& operands) {
  Op op{.name = name, .doc = doc, .params = {variable("var")}, .assigns = true};
  for (const std::string_view slot : slots) op.params.push_back(variable(slot));
  for (const std::string_view operand : operands) {
    op.params.push_back(tensor(operand, dtypes::numbers).apart());
    if (operand == "learning_rate") op.params.back().alias = "lr";
  }
  if (rule == momentum) op.params.push_back(flag("use_nesterov"));
  if (rule == adagrad)
    op.params.push_back(tensor("epsilon", dtypes::numbers).apart().otherwise(0.0));
  op.lower = [=](Call& call) {
    const int trained = call.variable("var");
    const Value stored = widen(call.context().state().read(trained, call.context().effects()));
    const Value weights = is_float(stored.dtype()) ? stored : cast(stored, DType::Float32);
    const auto setting = [&](std::string_view operand) {
      return call.number_as(operand, weights.dtype());
    };
    std::vector<int> numbers;
    numbers.reserve(slots.size());
    for (const std::string_view slot : slots) numbers.push_back(call.variable(slot));
    return take_step(
        call.context(), rule, trained, numbers,
        {weights, setting("grad"), {}, setting, rule == momentum && call.flag("use_nesterov")});
  };
  return op;
}

}  // namespace

void add_optimizer_ops(Registry& ops) {
  const auto setting = [](std::string_view name) {
    return tensor(name, dtypes::numbers).apart().keyword().or_none();
  };
  ops.add(
      {.name = "minimize",
       .doc = "Takes one step that lowers the sum of the loss, on the trainable variables or those "
              "of var_list, and counts it in global_step. It has no value. tsrun-training(7) has "
              "the optimizers and their settings.",
       .params = {tensor("loss"), text("optimizer").otherwise("gradient_descent"),
                  setting("learning_rate"), variable("var_list").keyword().or_none(),
                  variable("global_step").keyword().or_none(), setting("clip_norm"),
                  setting("momentum"), flag("use_nesterov").also("nesterov").keyword().or_none(),
                  setting("beta1").also("beta_1"), setting("beta2").also("beta_2"),
                  setting("rho").also("decay"), setting("epsilon"), setting("weight_decay"),
                  flag("centered").keyword().or_none(),
                  number("initial_accumulator_value").keyword().or_none()},
       .lower = minimize,
       .assigns = true},
      {"new_w", "2.4",
       "variables: {w: 3.0}\n"
       "nodes:\n"
       "  step: minimize(w * w, learning_rate=0.1)\n"
       "  new_w: {expr: w, after: [step]}"});

  ops.add(
      applier(
          "apply_gradient_descent",
          "One step of gradient descent with a given gradient. Each apply op gives the new var.",
          gradient_descent, {}, {"learning_rate", "grad"}),
      {"apply_gradient_descent(w, lr=0.1, grad=2)", "0.8", "variables: {w: 1.0}"});
  ops.add(applier("apply_momentum", "One step with momentum.", momentum, {"accum"},
                  {"learning_rate", "grad", "momentum"}),
          {"apply_momentum(w, accum, lr=0.1, grad=2, momentum=0.9)", "0.71",
           "variables: {w: 1.0, accum: 1.0}"});
  ops.add(applier("apply_adagrad", "One step of Adagrad.", adagrad, {"accum"},
                  {"learning_rate", "grad"}),
          {"apply_adagrad(w, accum, lr=0.1, grad=2)", "0.9", "variables: {w: 1.0, accum: 0.0}"});
  ops.add(applier("apply_adadelta", "One step of Adadelta.", adadelta, {"accum", "accum_update"},
                  {"learning_rate", "rho", "epsilon", "grad"}),
          {"apply_adadelta(w, accum, update, lr=1, rho=0.9, epsilon=0.01, grad=2)", "0.6877",
           "variables: {w: 1.0, accum: 0.0, update: 0.0}"});
  ops.add(
      applier("apply_adam",
              "One step of Adam. beta1_power and beta2_power are the betas to the power of the "
              "step's number, and the caller must keep them up to date.",
              adam, {"m", "v"},
              {"beta1_power", "beta2_power", "learning_rate", "beta1", "beta2", "epsilon", "grad"}),
      {"apply_adam(w, m, v, 0.9, 0.99, lr=0.1, beta1=0.9, beta2=0.99, epsilon=0, grad=2)", "0.9",
       "variables: {w: 1.0, m: 0.0, v: 0.0}"});
  const std::vector<std::string_view> rms_operands = {"learning_rate", "rho", "momentum", "epsilon",
                                                      "grad"};
  ops.add(applier("apply_rms_prop", "One step of RMSProp.", rmsprop, {"ms", "mom"}, rms_operands),
          {"apply_rms_prop(w, ms, mom, lr=0.1, rho=0.9, momentum=0, epsilon=0, grad=2)", "0.6838",
           "variables: {w: 1.0, ms: 0.0, mom: 0.0}"});
  ops.add(
      applier("apply_centered_rms_prop", "One step of centred RMSProp.", rmsprop,
              {"mg", "ms", "mom"}, rms_operands),
      {"apply_centered_rms_prop(w, mg, ms, mom, lr=0.1, rho=0.9, momentum=0, epsilon=0, grad=2)",
       "0.6667", "variables: {w: 1.0, mg: 0.0, ms: 0.0, mom: 0.0}"});
}

}  // namespace tsrun
