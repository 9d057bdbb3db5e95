#include "ops/call.h"
#include "ops/library/host_calls.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;

/// The argument `value`, in the dtype of the variable.
Value value_for(Call& call, int variable, std::optional<DType> dtype) {
  const std::optional<DType> stated = stated_dtype(call.datum("value"));
  if (dtype && stated && *stated != *dtype) {
    throw Error("cannot assign ", *stated, " to the variable '",
                call.context().state().variables()[variable].name, "', which is ", *dtype)
        .at(call.datum("value").span)
        .hint("convert it, as in cast(x, ", *dtype, ")");
  }
  return dtype ? to_value(call.builder(), call.datum("value"), *dtype) : call.tensor("value");
}

Error misfit(Call& call, int variable, Value old, Value value) {
  return Error("cannot assign ", value.shape(), " to the variable '",
               call.context().state().variables()[variable].name, "', which is ", old.shape(), ": ",
               difference(value.shape(), old.shape()))
      .as_misfit()
      .at(call.datum("value").span);
}

Datum assign(Call& call) {
  State& state = call.context().state();
  Effects& effects = call.context().effects();
  const int variable = call.variable("ref");
  if (!state.is_set(variable, effects)) {
    return state.write(variable, value_for(call, variable, state.variables()[variable].dtype),
                       effects);
  }
  const Value old = state.read(variable, effects);
  const Value value = value_for(call, variable, old.dtype());
  const std::optional<Value> fitted =
      call.flag("validate_shape") ? conform(value, old.shape()) : value;
  if (!fitted) throw misfit(call, variable, old, value);
  return state.write(variable, *fitted, effects);
}

template <Scalar function>
Datum update(Call& call) {
  State& state = call.context().state();
  const int variable = call.variable("ref");
  const Value old = state.read(variable, call.context().effects());
  if (!is_number(old.dtype()))
    throw call.error("ref", "must be integer or float, not ", old.dtype());
  const Value value = value_for(call, variable, old.dtype());
  const std::optional<Value> result = conform(map(function, {old, value}), old.shape());
  if (!result) throw misfit(call, variable, old, value);
  return state.write(variable, *result, call.context().effects());
}

Datum group(Call& call) {
  require_all(call.datum("inputs"), call.context().effects());
  return {};
}

Datum save_variables(Call& call) {
  OpContext& context = call.context();
  std::vector<std::string> names;
  std::vector<Value> values;
  for (const int variable : call.variables("variables")) {
    names.push_back(context.state().variables()[variable].name);
    values.push_back(context.state().read(variable, context.effects()));
  }
  const auto save = [write = context.services().save, path = call.text("path"),
                     names](const std::vector<Tensor>& given) {
    std::vector<NamedTensor> variables;
    variables.reserve(names.size());
    for (const std::string& name : names) variables.push_back({name, given[variables.size()]});
    write(path, variables);
  };
  context.effects().require(host_effect(context, call.builder(), "save", values, save));
  return {};
}

Datum restore_variables(Call& call) {
  OpContext& context = call.context();
  State& state = context.state();
  const std::string path = call.text("path");
  if (!context.services().load) throw LeftOut();
  const std::vector<int> variables = call.variables("variables");
  bool has_match = variables.empty();
  for (const int variable : variables) {
    const std::string name = state.variables()[variable].name;
    const bool is_set = state.is_set(variable, context.effects());
    const std::optional<Value> old =
        is_set ? std::optional(state.read(variable, context.effects())) : std::nullopt;
    const std::optional<Tensor> value =
        context.services().load(path, name, old ? old->dtype() : state.variables()[variable].dtype);
    if (!value) continue;
    has_match = true;
    if (old && !require_equal(call.builder(), old->shape(), value->shape())) {
      throw Error("the variable '", name, "' has the shape ", old->shape(), " in the model, but ",
                  value->shape(), " in ", path);
    }
    state.write(variable, call.builder().constant(*value), context.effects());
  }
  if (!has_match) throw Error("none of these variables is in ", path);
  return {};
}

}  // namespace

void add_variable_ops(Registry& ops) {
  ops.add({.name = "assign",
           .doc = "Stores a value of the same dtype and shape in a variable, and gives it.",
           .params = {variable("ref"), tensor("value"), flag("validate_shape").otherwise(true)},
           .lower = assign,
           .assigns = true},
          {"assign(v, [3, 4])", "[3, 4]", "variables: {v: [1, 2]}"});
  ops.add({.name = "assign_add",
           .doc = "Adds to a variable, and gives its new value.",
           .params = {variable("ref"), tensor("value")},
           .lower = update<Scalar::Add>,
           .assigns = true},
          {"assign_add(count, 1)", "11", "variables: {count: 10}"});
  ops.add({.name = "assign_sub",
           .doc = "Subtracts from a variable, and gives its new value.",
           .params = {variable("ref"), tensor("value")},
           .lower = update<Scalar::Subtract>,
           .assigns = true},
          {"assign_sub(count, 1)", "9", "variables: {count: 10}"});
  ops.add({.name = "group",
           .aliases = {"no_op", "flow_group"},
           .doc = "Runs its inputs, if any. It has no value.",
           .params = {tensors("inputs").or_none()},
           .lower = group},
          {"total", "30",
           "variables: {a: 1, b: 2}\n"
           "nodes:\n"
           "  both: group([assign(a, 10), assign(b, 20)])\n"
           "  total: {expr: a + b, after: [both]}"});
  ops.add({.name = "save_variables",
           .doc = "Writes variables as tensor_stream does, or as .safetensors. The path must be a "
                  "feed on the command line.",
           .params = {text("path"), variable("variables")},
           .lower = save_variables,
           .assigns = true},
          {"save_variables(path, [w])", "",
           "inputs: {path: string}  # -i 'path=\"w.safetensors\"'\n"
           "variables: {w: 5.0}"});
  ops.add({.name = "restore_variables",
           .doc = "Assigns each of the variables that the checkpoint holds. It is an error if the "
                  "checkpoint holds none of them.",
           .params = {text("path"), variable("variables")},
           .lower = restore_variables,
           .assigns = true},
          {"restored", "5.0",
           "inputs: {path: string}  # a file in which w is 5.0\n"
           "variables: {w: 0.0}\n"
           "nodes:\n"
           "  load: restore_variables(path, [w])\n"
           "  restored: {expr: w, after: [load]}"});
}

}  // namespace tsrun
