// Variables of both kinds, printing and assertions.

#include "formats/graphdef/library.h"
#include "formats/graphdef/translations.h"

namespace tsrun::graphdef {
namespace {

/// The `shared_name` by which eager TensorFlow asks for a variable that is shared with no other.
constexpr std::string_view anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

/// Nodes with one `shared_name` in one `container` are one variable. The container is part of its
/// name only if another has the plain name already.
Outputs declare_variable(N n, bool is_handle) {
  Graph& graph = n.graph();
  const DType dtype = n.dtype("dtype");
  std::string name = n.text("shared_name", "");
  if (name.empty() || name == anonymous) name = graph[n.node()].name;
  std::string container = n.text("container", "");
  if (container.empty()) container = "localhost";
  Library& library = n.library();
  const auto [entry, is_new] =
      library.variables.try_emplace({container, name}, graph.variables.size());
  if (is_new) {
    while (!library.variable_names.insert(name).second) name = cat(container, "/", name);
    const std::optional<Ints> shape = n.declared_shape("shape");
    const bool is_known = shape && std::ranges::count(*shape, -1) == 0 && dtype != DType::String;
    const Expr usual = is_known ? n.op("zeros", {*shape, dtype}) : Expr();
    graph.variables.push_back({name, n.node(), usual.operand(), is_float(dtype), true, dtype});
  }
  graph[n.node()].body = Node::Variable{entry->second};
  const Operand self = Operand::of(Port{n.node()});
  return {{self, self, is_handle}};
}

Expr assign(N n) {
  // Only a reference is checked by default.
  const bool checks = n.flag("validate_shape", !n.source(0).is_handle);
  return n.op("assign", {n.variable(0), n.input(1), checks});
}

/// Changes the rows that the second input names. A single update serves for all of them.
void add_scatter(Translations& table, std::string_view how, std::string_view as) {
  table.add_update(cat("Scatter", how), cat("ResourceScatter", how), [=](N n) {
    const Expr variable = n.variable(0);
    const Expr rows = n.op("expand_dims", {n.input(1)}, {{"axis", -1}});
    const Expr shape = n.concat({n.shape(n.input(1)), n.shape(variable)[Expr::slice(1)]});
    return n.op("assign",
                {variable, n.op(as, {variable, rows, n.op("broadcast_to", {n.input(2), shape})})});
  });
  table.add_update(cat("ScatterNd", how), cat("ResourceScatterNd", how), [=](N n) {
    const Expr variable = n.variable(0);
    return n.op("assign", {variable, scatter_points(n, as, variable, n.input(1), n.input(2))});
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
  table.add_update("Assign", "AssignVariableOp", assign);
  table.add_update("AssignAdd", "AssignAddVariableOp", [](N n) {
    return n.op("assign_add", {n.variable(0), n.input(1)});
  });
  table.add_update("AssignSub", "AssignSubVariableOp", [](N n) {
    return n.op("assign_sub", {n.variable(0), n.input(1)});
  });
  add_scatter(table, "Update", "tensor_scatter_nd_update");
  add_scatter(table, "Add", "tensor_scatter_nd_add");
  add_scatter(table, "Sub", "tensor_scatter_nd_sub");
  add_scatter(table, "Max", "tensor_scatter_nd_max");
  add_scatter(table, "Min", "tensor_scatter_nd_min");

  table.add({"Assert"}, [](N n) { return n.op("assert", {n.input(0), data_of(n)}); });
  table.add({"Print"}, [](N n) {
    return n.op("print", {n.input(0), data_of(n), n.text("message", "")});
  });
  table.add({"CheckNumerics", "CheckNumericsV2"}, [](N n) {
    return n.op("check_numerics", {n.input(0), n.text("message", "")});
  });
}

}  // namespace tsrun::graphdef
