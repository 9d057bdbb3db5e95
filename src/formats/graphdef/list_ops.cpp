// The lists, arrays and stacks that loops fill. A list is its elements, stacked, and an array's
// flow is the same. While the elements' shape is unknown, each is an empty vector.

#include "formats/graphdef/schema.h"
#include "formats/graphdef/tensor.h"
#include "formats/graphdef/translations.h"

namespace tsrun::graphdef {
namespace {

/// All that the handle of an array holds.
enum ArrayKind : std::int32_t { Fixed, Growing, Gradient };

Expr zero_rows(N n, const Expr& count, const Expr& shape, const Expr& like) {
  const Expr rows = n.reshape(n.cast(count, DType::Int64), Ints{1});
  return n.cast_like(n.op("zeros", {n.concat({rows, shape})}), like);
}

/// `list`, whose elements get that shape if they have none. It has -1 for an unknown size, or is
/// -1.
Expr with_shape(N n, const Expr& list, const Expr& element_shape) {
  const Expr sizes = n.reshape(n.cast(element_shape, DType::Int64), Ints{-1});
  const Expr zeros = zero_rows(n, n.size(list, 0), sizes, list);
  const Expr known = n.op("cond", {n.op("any", {sizes < 0}), list, zeros});
  return n.op("cond", {equal(n.op("size", {list}), 0), known, list});
}

/// The elements of a list of lists get their dtype from the first that is put there.
Expr reserve(N n, const Expr& count, const Expr& element_shape, std::string_view dtype) {
  const Tensor like = Tensor::zeros(
      {known_dtype(n.attribute(dtype).integer(AttrValue::type)).value_or(DType::Float32), {}});
  return with_shape(n, zero_rows(n, count, Ints{0}, like), element_shape);
}

/// `list`, ready to hold elements like the rows of `rows`.
Expr shaped_for(N n, const Expr& list, const Expr& rows) {
  const Expr zeros = zero_rows(n, n.size(list, 0), n.shape(rows)[Expr::slice(1)], rows);
  return n.op("cond", {equal(n.op("size", {list}), 0), zeros, list});
}

Expr as_row(N n, const Expr& element) { return n.op("expand_dims", {element}, {{"axis", 0}}); }

Expr length(N n, const Expr& list) { return n.op("shape", {list})[0]; }

Expr resized(N n, const Expr& list, const Expr& count) {
  const Expr added = Expr::list({Expr::list({0, count - length(n, list)})});
  return n.op("pad", {list, added}, {{"axis", 0}, {"crop", true}});
}

/// `list`, long enough to have those positions.
Expr grown(N n, const Expr& list, const Expr& positions) {
  return resized(n, list, n.op("maximum", {length(n, list), n.op("max", {positions}) + 1}));
}

Expr put(N n, const Expr& list, const Expr& positions, const Expr& rows) {
  return n.op("tensor_scatter_nd_update",
              {shaped_for(n, list, rows), n.reshape(positions, Ints{-1, 1}), rows});
}

Expr pushed(N n, const Expr& list, const Expr& element) {
  const Expr row = as_row(n, element);
  return n.concat({shaped_for(n, list, row), row});
}

/// The elements joined along their first axis, and the length of each.
Exprs joined_elements(N n, const Expr& list) {
  const Expr s = n.shape(list);
  return {n.reshape(list, n.concat({Expr::list({s[0] * s[1]}), s[Expr::slice(2)]})),
          n.op("fill", {Expr::list({s[0]}), s[1]})};
}

Expr pieces(N n, const Expr& x, const Expr& lengths) {
  n.run_after(n.op("assert", {equal(lengths, lengths[0])},
                   {{"message", "the elements of a list must have one shape"}}));
  return n.reshape(
      x, n.concat({n.shape(lengths), lengths[Expr::slice({}, 1)], n.shape(x)[Expr::slice(1)]}));
}

void add_lists(Translations& table) {
  table.add({"TensorListReserve"},
            [](N n) { return reserve(n, n.input(1), n.input(0), "element_dtype"); });
  table.add({"EmptyTensorList"}, [](N n) { return reserve(n, 0, n.input(0), "element_dtype"); });
  table.add({"TensorListFromTensor"}, [](N n) { return n.input(0); });
  table.add({"TensorListStack"}, [](N n) { return with_shape(n, n.input(0), n.input(1)); });
  table.add({"TensorListLength"}, [](N n) { return length(n, n.input(0)); });
  table.add({"TensorListElementShape"}, [](N n) {
    return n.op("shape", {n.input(0), n.dtype("shape_type")})[Expr::slice(1)];
  });
  table.add({"TensorListResize"}, [](N n) { return resized(n, n.input(0), n.input(1)); });
  table.add({"TensorListGetItem", "TensorListGather"}, [](N n) {
    return n.op("gather", {with_shape(n, n.input(0), n.input(2)), n.input(1)});
  });
  table.add({"TensorListSetItem"}, [](N n) {
    const bool grows = n.flag("resize_if_index_out_of_bounds");
    return put(n, grows ? grown(n, n.input(0), n.input(1)) : n.input(0), n.input(1),
               as_row(n, n.input(2)));
  });
  table.add({"TensorListScatterIntoExistingList"},
            [](N n) { return put(n, grown(n, n.input(0), n.input(2)), n.input(2), n.input(1)); });
  table.add({"TensorListPushBack"}, [](N n) { return pushed(n, n.input(0), n.input(1)); });
  table.add_several({"TensorListPopBack"},
                    [](N n) {
                      return Exprs{n.input(0)[Expr::slice({}, -1)], n.input(0)[-1]};
                    },
                    {"output_handle", "tensor"});
  table.add_several({"TensorListConcat", "TensorListConcatV2"},
                    [](N n) { return joined_elements(n, n.input(0)); }, {"tensor", "lengths"});
  table.add({"TensorListSplit"}, [](N n) { return pieces(n, n.input(0), n.input(2)); });
}

/// The handle and the flow.
Exprs new_array(N n) {
  const Ints shape = n.declared_shape("element_shape").value_or(Ints{-1});
  return {Tensor::scalar<std::int32_t>(n.flag("dynamic_size") ? Growing : Fixed),
          reserve(n, n.input(0), shape, "dtype")};
}

/// A write to a gradient array gives only what it adds, since the graph sums their flows.
Expr write_array(N n, const Expr& positions, const Expr& rows) {
  const Expr flow = n.input(3);
  const Expr kinds = Expr::list({flow, grown(n, flow, positions), n.op("zeros_like", {flow})});
  return put(n, n.op("switch_case", {n.input(0), kinds}), positions, rows);
}

void add_arrays(Translations& table) {
  table.add_several({"TensorArrayV3"}, new_array, {"handle", "flow"});
  table.add_several({"TensorArrayGradV3"},
                    [](N n) {
                      return Exprs{Tensor::scalar<std::int32_t>(Gradient), n.input(1)};
                    },
                    {"grad_handle", "flow_out"});
  table.add({"TensorArraySizeV3"}, [](N n) { return length(n, n.input(1)); });
  table.add({"TensorArrayReadV3", "TensorArrayGatherV3"}, [](N n) {
    const Ints shape = n.declared_shape("element_shape").value_or(Ints{-1});
    return n.op("gather", {with_shape(n, n.input(2), shape), n.input(1)});
  });
  table.add({"TensorArrayWriteV3"},
            [](N n) { return write_array(n, n.input(1), as_row(n, n.input(2))); });
  table.add({"TensorArrayScatterV3"}, [](N n) { return write_array(n, n.input(1), n.input(2)); });
  table.add_several({"TensorArrayConcatV3"}, [](N n) { return joined_elements(n, n.input(1)); },
                    {"value", "lengths"});
  table.add({"TensorArraySplitV3"}, [](N n) { return pieces(n, n.input(1), n.input(2)); });
  table.add({"TensorArrayCloseV3", "StackCloseV2"}, [](N n) { return n.op("group", {}); });
}

Expr replace(N n, const Expr& stack, const Expr& list) {
  return n.op("assign", {stack, list, false});
}

/// No edge leads from a push to its pop, so a stack is a variable, which each run empties first.
Outputs new_stack(N n) {
  Graph& graph = n.graph();
  const DType dtype = n.dtype("elem_type");
  const Span span = graph[n.node()].span;
  const Operand stack =
      graph.add_part(n.node(), Node::Variable{static_cast<int>(graph.variables.size())}, span);
  graph.variables.push_back({graph[n.node()].name, stack.port.node, {}, false, true, dtype});
  const Expr emptied = replace(n, n.use(stack), Tensor::zeros({dtype, {0}}));
  return {{n.op("group", {emptied}).operand(), stack, true}};
}

Expr push(N n) {
  const Expr stack = n.variable(0);
  n.run_after(replace(n, stack, pushed(n, stack, n.input(1))));
  return n.op("identity", {n.input(1)});
}

Expr pop(N n) {
  const Expr stack = n.variable(0);
  const Expr top = stack[-1];
  n.run_after(replace(n, stack, stack[Expr::slice({}, -1)]));
  return n.op("identity", {top});
}

}  // namespace

void add_list_translations(Translations& table) {
  add_lists(table);
  add_arrays(table);
  table.add_flow({"StackV2"}, new_stack);
  table.add({"StackPushV2"}, push);
  table.add({"StackPopV2"}, pop);
}

}  // namespace tsrun::graphdef
