// Variables of both kinds, optimizer steps, printing and assertions.

#include "formats/graphdef/library.h"
#include "formats/graphdef/translations.h"

namespace tsrun::graphdef {
namespace {

/// Nodes with one `shared_name` are one variable.
Outputs declare_variable(N n, bool is_handle) {
  Graph& graph = n.graph();
  const DType dtype = n.dtype("dtype");
  const std::string shared = n.text("shared_name", "");
  const std::string name = shared.empty() ? graph[n.node()].name : shared;
  const auto [entry, is_new] = n.library().variables.try_emplace(name, graph.variables.size());
  if (is_new) {
    const std::optional<Dims> shape = n.declared_shape("shape");
    const bool is_known = shape && std::ranges::count(*shape, -1) == 0 && dtype != DType::String;
    const Expr usual = is_known ? n.op("zeros", {*shape, dtype}) : Expr();
    graph.variables.push_back({name, n.node(), usual.operand(), is_float(dtype), true, dtype});
  }
  graph[n.node()].body = Node::Variable{entry->second};
  const Operand self = Operand::of(Port{n.node()});
  return {{self, self, is_handle}};
}

/// Adds an op on a reference, which gives that reference, and its twin on a handle, which gives
/// nothing.
void add_update(Translations& table, std::string_view op, std::string_view twin,
                const std::function<Expr(N)>& update) {
  table.add_flow({op}, [=](N n) { return Outputs{{update(n).operand(), n.source(0).variable}}; });
  table.add({twin}, [=](N n) { return n.op("group", {update(n)}); });
}

Expr assign(N n) {
  // Only a reference is checked by default.
  const bool checks = n.flag("validate_shape", !n.source(0).is_handle);
  return n.op("assign", {n.variable(0), n.input(1), checks});
}

/// Changes the rows that the second input names. A single update serves for all of them.
void add_scatter(Translations& table, std::string_view how, std::string_view as) {
  add_update(table, cat("Scatter", how), cat("ResourceScatter", how), [=](N n) {
    const Expr variable = n.variable(0);
    const Expr rows = n.op("expand_dims", {n.input(1)}, {{"axis", -1}});
    const Expr shape = n.concat({n.shape(n.input(1)), n.shape(variable)[Expr::slice(1)]});
    return n.op("assign",
                {variable, n.op(as, {variable, rows, n.op("broadcast_to", {n.input(2), shape})})});
  });
  add_update(table, cat("ScatterNd", how), cat("ResourceScatterNd", how), [=](N n) {
    const Expr variable = n.variable(0);
    return n.op("assign", {variable, n.op(as, {variable, n.input(1), n.input(2)})});
  });
}

/// The first `targets` inputs are variables.
void add_step(Translations& table, std::string_view name, std::string_view as,
              std::size_t targets) {
  add_update(table, cat("Apply", name), cat("ResourceApply", name), [=](N n) {
    Exprs arguments = n.inputs();
    for (std::size_t i = 0; i < targets; ++i) {
      const Expr variable = n.variable(i);
      arguments[i] = variable;
    }
    if (!n.flag("update_slots", true)) throw TfNode::unsupported("update_slots");
    if (n.flag("use_nesterov")) {
      if (name != "Momentum") throw TfNode::unsupported("use_nesterov");
      arguments.emplace_back(true);
    }
    if (name == "AdagradV2" && arguments.size() == 5) std::swap(arguments[3], arguments[4]);
    return n.op(as, arguments);
  });
}

/// The inputs from the second on.
Expr data_of(N n) {
  return n.sources().size() > 1 ? n.op("tuple", {Expr::list(n.inputs(1))}) : Expr();
}

}  // namespace

void add_state_translations(Translations& table) {
  table.add_flow({"Variable", "VariableV2"}, [](N n) { return declare_variable(n, false); });
  table.add_flow({"VarHandleOp"}, [](N n) { return declare_variable(n, true); });
  table.add({"ReadVariableOp"}, [](N n) { return n.op("identity", {n.variable(0)}); });
  table.add({"VarIsInitializedOp", "IsVariableInitialized"},
            [](N n) { return n.op("is_variable_initialized", {n.variable(0)}); });
  add_update(table, "Assign", "AssignVariableOp", assign);
  add_update(table, "AssignAdd", "AssignAddVariableOp", [](N n) {
    return n.op("assign_add", {n.variable(0), n.input(1)});
  });
  add_update(table, "AssignSub", "AssignSubVariableOp", [](N n) {
    return n.op("assign_sub", {n.variable(0), n.input(1)});
  });
  add_scatter(table, "Update", "tensor_scatter_nd_update");
  add_scatter(table, "Add", "tensor_scatter_nd_add");
  add_scatter(table, "Sub", "tensor_scatter_nd_sub");
  add_scatter(table, "Max", "tensor_scatter_nd_max");
  add_scatter(table, "Min", "tensor_scatter_nd_min");

  add_step(table, "GradientDescent", "apply_gradient_descent", 1);
  add_step(table, "Momentum", "apply_momentum", 2);
  add_step(table, "Adagrad", "apply_adagrad", 2);
  add_step(table, "AdagradV2", "apply_adagrad", 2);
  add_step(table, "Adadelta", "apply_adadelta", 3);
  add_step(table, "Adam", "apply_adam", 3);
  add_step(table, "RMSProp", "apply_rms_prop", 3);
  add_step(table, "CenteredRMSProp", "apply_centered_rms_prop", 4);

  table.add({"Assert"}, [](N n) { return n.op("assert", {n.input(0), data_of(n)}); });
  table.add({"Print"}, [](N n) {
    return n.op("print", {n.input(0), data_of(n), n.text("message", "")});
  });
  table.add({"CheckNumerics", "CheckNumericsV2"}, [](N n) {
    return n.op("check_numerics", {n.input(0), n.text("message", "")});
  });
}

}  // namespace tsrun::graphdef
