// The gem's variables, optimizer steps, control flow and checks.

#include "formats/tensor_stream/translations.h"

namespace tsrun::tensor_stream {
namespace {

using Translation = Translations::Translation;

/// Older files have a `container` in place of `var_name`.
std::string variable_name(const GemNode& node) {
  const Doc* name = node.attribute("var_name");
  if (const Doc* container = node.attribute("container"); name == nullptr && container != nullptr)
    name = field(*container, "name");
  if (name == nullptr) return node.graph()[node.id()].name;
  return name->is(Doc::Kind::String) ? symbol(*name, "'var_name'") : std::string(name->spelling());
}

Item read_variable(const GemNode& node) {
  const std::string name = variable_name(node);
  const DType dtype = node.declared_dtype();
  const Operand reference = node.variable(name, dtype);
  return {.operand = reference, .dtype = *node.variables()[name].dtype, .variable = name};
}

const std::string& variable_input(const GemNode& node, std::size_t index) {
  if (const auto& name = node.input(index).variable) return *name;
  const Error error =
      Error("its input ", index + 1, " must be a variable").at(node.input(index).operand.span);
  if (node.constant_input(index) == nullptr) throw Error(error);
  throw LeftOver(Error(error).hint("a frozen model cannot be trained or saved"));
}

/// In older files the variable is the first of two inputs.
Translation assignment(std::string_view op) {
  return [=](const GemNode& node) {
    const bool is_old = node.attribute("var_name") == nullptr;
    const std::string name = is_old ? variable_input(node, 0) : variable_name(node);
    const Item& given = node.input(is_old ? 1 : 0);
    // A pruned file may lack the variable's own node, and then only this one knows its dtype.
    const Operand reference = node.variable(name, node.declared_dtype(given.dtype));
    Variable& variable = node.variables()[name];
    const Item value = node.cast(given, *variable.dtype);
    if (op != "assign") return Item{node.op(op, {reference, value.operand}), value.dtype};
    if (given.is_fixed && variable.initial.kind == Operand::Kind::None)
      variable.initial = value.operand;
    return Item{node.op(op, {reference, value.operand, Operand::flag(false)}), value.dtype};
  };
}

/// The first `targets` inputs are variables.
Translation optimizer_step(std::string_view op, std::size_t targets) {
  return [=](const GemNode& node) {
    std::vector<Operand> arguments = operands(node.inputs());
    for (std::size_t i = 0; i < targets; ++i) {
      const std::string& name = variable_input(node, i);
      // Whatever reads the variable later in this run must see it as it was before the step.
      node.graph()[node.id()].after.push_back(arguments[i]);
      arguments[i] = node.variable(name);
    }
    if (op == "apply_momentum") arguments.push_back(node.attribute_or("use_nesterov"));
    return Item{node.op(op, std::move(arguments)), node.input(0).dtype};
  };
}

Item without_value(Operand operand) { return {.operand = std::move(operand), .has_value = false}; }

Item save(const GemNode& node) {
  Operand variables = Operand::list({});
  for (std::size_t i = 1; i < node.inputs().size(); ++i)
    variables.items.push_back(node.variable(variable_input(node, i)));
  return without_value(node.op("save_variables", {node.input(0).operand, variables}));
}

Item restore(const GemNode& node) {
  Operand variables = Operand::list({});
  for (std::size_t i = 1; i < node.inputs().size(); ++i) {
    const Tensor* name = node.constant_input(i);
    if (name == nullptr || name->type() != TensorType{DType::String, {}})
      throw Error("its input ", i + 1, " must be the name of a variable");
    variables.items.push_back(node.variable(std::string(name->string_at(0))));
  }
  return without_value(node.op("restore_variables", {node.input(0).operand, variables}));
}

Operand predicates_of(const GemNode& node, const Item& item) {
  return node.op("reshape", {node.cast(item, DType::Bool).operand, Operand::integer(-1)});
}

/// The inputs are the predicates as one vector, the default, and a branch for each predicate.
Item choose_branch(const GemNode& node) {
  const Operand predicates = predicates_of(node, node.input(0));
  const bool has_default = node.input(1).operand.kind != Operand::Kind::None;
  const std::vector<Item> branches = node.promoted(has_default ? 1 : 2);
  Operand pairs = Operand::list({});
  for (const Item& branch : std::span(branches).subspan(has_default ? 1 : 0)) {
    const Operand position = Operand::list({Operand::integer(std::ssize(pairs.items))});
    pairs.items.push_back(
        Operand::list({node.op("index", {predicates, position}), branch.operand}));
  }
  return {.operand = node.op("case", {pairs, has_default ? branches[0].operand : Operand(),
                                      node.attribute_or("exclusive")}),
          .dtype = branches[0].dtype,
          .members = branches[0].members,
          .has_value = std::ranges::any_of(branches, &Item::has_value)};
}

/// The inputs are the branch's number (-1 for the default), the predicates, the branch and a
/// gradient.
Item branch_gradient(const GemNode& node) {
  const Operand predicates = predicates_of(node, node.input(1));
  const Operand none = node.op(
      "logical_not", {node.op("reduce_any", {predicates}, {{"keepdims", Operand::flag(true)}})});
  const Operand all = node.op("concat", {Operand::list({predicates, none})});
  const Operand is_taken = node.op("index", {all, Operand::list({node.as_indices(node.input(0))})});
  const Item& gradient = node.input(3);
  const Operand zeros =
      node.op("zeros_like", {node.input(2).operand, dtype_operand(gradient.dtype)});
  return {node.op("cond", {is_taken, gradient.operand, zeros}), gradient.dtype};
}

}  // namespace

void add_state_translations(Translations& table) {
  table.add({"variable_v2", "variable"}, read_variable);
  for (const std::string_view op : {"assign", "assign_add", "assign_sub"})
    table.add({op}, assignment(op));
  using Row = std::pair<std::string_view, std::size_t>;
  for (const auto& [op, targets] :
       {Row{"apply_gradient_descent", 1}, Row{"apply_momentum", 2}, Row{"apply_adagrad", 2},
        Row{"apply_adadelta", 3}, Row{"apply_adam", 3}, Row{"apply_rms_prop", 3},
        Row{"apply_centered_rms_prop", 4}}) {
    table.add({op}, optimizer_step(op, targets));
  }
  table.add({"save_ts"}, save);
  table.add({"restore_ts"}, restore);
  table.add({"no_op", "flow_group"}, [](const GemNode& node) {
    return without_value(node.op("group", {Operand::list(operands(node.inputs()))}));
  });
  table.add({"case"}, choose_branch);
  table.add({"case_grad"}, branch_gradient);
  table.add({"print"}, [](const GemNode& node) {
    return Item{node.op("print", {node.input(0).operand, node.optional_input(1),
                                  node.attribute_or("message")}),
                node.input(0).dtype};
  });
  table.add({"check_numerics"}, [](const GemNode& node) {
    return Item{node.op("check_numerics", {node.input(0).operand, node.attribute_or("message")}),
                node.input(0).dtype};
  });
  table.add({"assert_equal"}, [](const GemNode& node) {
    return without_value(node.op("assert_equal", operands(node.promoted(0, 2)),
                                 {{"message", node.attribute_or("message")}}));
  });
}

}  // namespace tsrun::tensor_stream
