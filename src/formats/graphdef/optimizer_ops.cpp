// Optimizer steps, on whole variables and on some of their rows.

#include "formats/graphdef/translations.h"

namespace tsrun::graphdef {
namespace {

/// Changes the variables among the arguments, and gives the new value of the first.
using Step = std::function<Expr(N, const Exprs& arguments)>;

struct Optimizer {
  std::string_view name;
  std::size_t variables;  ///< How many of the first inputs are variables.
  std::size_t gradient;   ///< Its place among the inputs. A sparse op has the indices next.
  std::size_t inputs;
  Step step;
};

/// Gives each of the first arguments its new value.
Expr store(N n, const Exprs& arguments, const Exprs& values) {
  for (std::size_t i = 1; i < values.size(); ++i)
    n.run_after(n.op("assign", {arguments[i], values[i]}));
  return n.op("assign", {arguments[0], values[0]});
}

Step registry_step(std::string_view op) {
  return [=](N n, const Exprs& arguments) { return n.op(op, arguments); };
}

Expr momentum(N n, const Exprs& arguments) {
  return n.op("apply_momentum", arguments, {{"use_nesterov", n.flag("use_nesterov")}});
}

/// Its velocity includes the learning rate.
Expr keras_momentum(N n, const Exprs& a) {
  const Expr change = a[3] * a[2];
  const Expr velocity = a[1] * a[4] - change;
  return store(n, a,
               {a[0] + (n.flag("use_nesterov") ? velocity * a[4] - change : velocity), velocity});
}

Expr adagrad(N n, const Exprs& a) {
  const Expr epsilon = a.size() == 5 ? a[3] : Expr(0);
  if (n.flag("update_slots", true))
    return n.op("apply_adagrad", {a[0], a[1], a[2], a.back(), epsilon});
  return n.op("assign_sub", {a[0], a[2] * a.back() / (n.op("sqrt", {a[1]}) + epsilon)});
}

Expr adam(N n, const Exprs& a) {
  if (!n.flag("use_nesterov")) return n.op("apply_adam", a);
  const Expr& gradient = a[9];
  const Expr m = a[1] + (gradient - a[1]) * (1 - a[6]);
  const Expr v = a[2] + (gradient * gradient - a[2]) * (1 - a[7]);
  const Expr rate = a[5] * n.op("sqrt", {1 - a[4]}) / (1 - a[3]);
  const Expr ahead = m * a[6] + gradient * (1 - a[6]);
  return store(n, a, {a[0] - rate * ahead / (n.op("sqrt", {v}) + a[8]), m, v});
}

/// `x`, moved towards 0 by up to `amount`.
Expr shrunk(N n, const Expr& x, const Expr& amount) {
  return x - n.op("clip_by_value", {x, -amount, amount});
}

/// The last three arguments are the two penalties and the gradient.
Expr proximal_weights(N n, const Exprs& a, const Expr& rate) {
  const Expr& l1 = a[a.size() - 3];
  const Expr& l2 = a[a.size() - 2];
  return shrunk(n, a[0] - rate * a.back(), rate * l1) / (1 + rate * l2);
}

Expr proximal_descent(N n, const Exprs& a) { return store(n, a, {proximal_weights(n, a, a[1])}); }

Expr proximal_adagrad(N n, const Exprs& a) {
  const Expr total = a[1] + a.back() * a.back();
  return store(n, a, {proximal_weights(n, a, a[2] * n.op("rsqrt", {total})), total});
}

/// Version 2 has a shrinkage before its last argument, the power of the learning rate.
Expr ftrl(N n, const Exprs& a) {
  const Expr& gradient = a[3];
  const Expr& rate = a[4];
  const Expr unit = n.flag("multiply_linear_by_lr") ? rate : Expr(1);
  const auto curvature = [&](const Expr& sum) { return n.op("pow", {sum, -a.back()}) / rate; };
  const Expr total = a[1] + gradient * gradient;
  const Expr pull = a.size() == 9 ? gradient + 2 * a[7] * a[0] : gradient;
  const Expr linear = a[2] + (pull - (curvature(total) - curvature(a[1])) * a[0]) * unit;
  return store(
      n, a,
      {shrunk(n, -linear, a[5] * unit) / ((curvature(total) + 2 * a[6]) * unit), total, linear});
}

Exprs arguments_of(N n, const Optimizer& optimizer, std::size_t count) {
  if (n.sources().size() != count)
    throw Error("it has ", counted(std::ssize(n.sources()), "input"), ", but needs ", count);
  Exprs arguments = n.inputs();
  for (std::size_t i = 0; i < optimizer.variables; ++i) arguments[i] = n.variable(i);
  return arguments;
}

/// A step on all rows, of which those are kept that the indices name where `is_due`.
Expr step_on_rows(N n, const Optimizer& optimizer, Exprs arguments, const Expr& indices,
                  const Expr& is_due) {
  const Expr points = n.op("expand_dims", {indices}, {{"axis", -1}});
  const auto rows_of = [&](const Expr& mask, const Expr& x, const Expr& others) {
    return n.where(n.op("align", {mask, x}, {{"axis", 0}}), x, others);
  };
  const Expr shape = n.shape(arguments[0]);
  Expr& gradient = arguments[optimizer.gradient];
  gradient = n.op("scatter_nd", {points, rows_of(is_due, gradient, 0), shape});
  const Expr is_kept = n.op("scatter_nd", {points, is_due, shape[Expr::slice({}, 1)]});
  Exprs values;
  for (std::size_t i = 0; i < optimizer.variables; ++i)
    values.push_back(n.op("identity", {arguments[i]}));
  n.run_after(optimizer.step(n, arguments));
  for (std::size_t i = 0; i < optimizer.variables; ++i)
    values[i] = rows_of(is_kept, arguments[i], values[i]);
  return store(n, arguments, values);
}

/// For each index, how many earlier ones are equal to it.
Expr earlier_repeats(N n, const Expr& indices, const Expr& rows) {
  const Expr order = n.op("argsort", {indices});
  const Expr sorted = n.op("gather", {indices, order});
  const Expr places = n.op("range", {n.size(indices, 0)});
  const Expr firsts =
      n.op("gather", {n.op("unsorted_segment_min", {places, sorted, rows}), sorted});
  return n.op("scatter_nd", {order.at({Expr::slice(), {}}), places - firsts, n.shape(indices)});
}

/// A row that is named several times takes as many steps, so they are made in rounds.
Expr sparse_step(N n, const Optimizer& optimizer) {
  Exprs arguments = arguments_of(n, optimizer, optimizer.inputs + 1);
  const Expr indices = n.ensure_shape(arguments[optimizer.gradient + 1], Ints{-1});
  arguments.erase(arguments.begin() + static_cast<std::ptrdiff_t>(optimizer.gradient) + 1);
  const Expr rounds = earlier_repeats(n, indices, n.size(arguments[0], 0));
  const Expr goes_on = n.function(
      "goes_on", {"turn"},
      [&](const NodeWriter& w, const Exprs& given) { return w.op("any", {given[0] <= rounds}); });
  const Expr step = n.function("step", {"turn"}, [&](const NodeWriter& w, const Exprs& given) {
    const TfNode inside(n.library(), w.node(), n.attributes(), {});
    Exprs own;
    for (const Expr& argument : arguments) own.push_back(inside.use(argument.operand()));
    inside.run_after(step_on_rows(inside, optimizer, own, indices, equal(given[0], rounds)));
    return given[0] + 1;
  });
  n.run_after(n.op("while_loop", {goes_on, step, Tensor::scalar<std::int64_t>(0)}));
  return n.op("identity", {arguments[0]});
}

}  // namespace

void add_optimizer_translations(Translations& table) {
  const std::vector<Optimizer> optimizers = {
      {"GradientDescent", 1, 2, 3, registry_step("apply_gradient_descent")},
      {"Momentum", 2, 3, 5, momentum},
      {"KerasMomentum", 2, 3, 5, keras_momentum},
      {"Adagrad", 2, 3, 4, adagrad},
      {"AdagradV2", 2, 4, 5, adagrad},
      {"Adadelta", 3, 6, 7, registry_step("apply_adadelta")},
      {"Adam", 3, 9, 10, adam},
      {"RMSProp", 3, 7, 8, registry_step("apply_rms_prop")},
      {"CenteredRMSProp", 4, 8, 9, registry_step("apply_centered_rms_prop")},
      {"ProximalGradientDescent", 1, 4, 5, proximal_descent},
      {"ProximalAdagrad", 2, 5, 6, proximal_adagrad},
      {"Ftrl", 3, 3, 8, ftrl},
      {"FtrlV2", 3, 3, 9, ftrl}};
  for (const Optimizer& each : optimizers) {
    table.add_update(cat("Apply", each.name), cat("ResourceApply", each.name),
                     [=](N n) { return each.step(n, arguments_of(n, each, each.inputs)); });
    table.add_update(cat("SparseApply", each.name), cat("ResourceSparseApply", each.name),
                     [=](N n) { return sparse_step(n, each); });
  }
}

}  // namespace tsrun::graphdef
