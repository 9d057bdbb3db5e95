// The TensorArray and TensorList ops of recurrent networks. A list is its elements, stacked, and
// an array's flow is the same. While the elements' shape is unknown, each is an empty vector.

#include "formats/graphdef/translations.h"

namespace tsrun::graphdef {
namespace {

Expr zero_rows(N n, const Expr& count, const Expr& shape, const Expr& like) {
  const Expr rows = n.reshape(n.cast(count, DType::Int64), Dims{1});
  return n.cast_like(n.op("zeros", {n.concat({rows, shape})}), like);
}

/// `element_shape` has -1 for an unknown size, or is -1.
Expr reserve(N n, const Expr& count, const Expr& element_shape, DType dtype) {
  const Expr sizes = n.reshape(n.cast(element_shape, DType::Int64), Dims{-1});
  const Expr shape =
      n.op("cond", {n.op("any", {sizes < 0}), n.op("zeros", {Dims{1}, DType::Int64}), sizes});
  return zero_rows(n, count, shape, Tensor::zeros({dtype, {}}));
}

/// `list`, ready to hold elements like the rows of `rows`.
Expr shaped_for(N n, const Expr& list, const Expr& rows) {
  const Expr zeros = zero_rows(n, n.size(list, 0), n.shape(rows)[Expr::slice(1)], rows);
  return n.op("cond", {equal(n.op("size", {list}), 0), zeros, list});
}

Expr as_row(N n, const Expr& element) { return n.op("expand_dims", {element}, {{"axis", 0}}); }

Expr put(N n, const Expr& list, const Expr& positions, const Expr& rows) {
  return n.op("tensor_scatter_nd_update",
              {shaped_for(n, list, rows), n.reshape(positions, Dims{-1, 1}), rows});
}

Expr length(N n, const Expr& list) { return n.op("shape", {list})[0]; }

/// A handle, which nothing looks at, and the flow.
Exprs new_array(N n) {
  if (n.flag("dynamic_size")) throw TfNode::unsupported("dynamic_size");
  const Dims shape = n.declared_shape("element_shape").value_or(Dims{-1});
  return {Tensor::scalar(0), reserve(n, n.input(0), shape, n.dtype("dtype"))};
}

}  // namespace

void add_list_translations(Translations& table) {
  table.add({"TensorListReserve"},
            [](N n) { return reserve(n, n.input(1), n.input(0), n.dtype("element_dtype")); });
  table.add({"EmptyTensorList"},
            [](N n) { return reserve(n, 0, n.input(0), n.dtype("element_dtype")); });
  table.add({"TensorListFromTensor", "TensorListStack"}, [](N n) { return n.input(0); });
  table.add({"TensorListLength"}, [](N n) { return length(n, n.input(0)); });
  table.add({"TensorListGetItem", "TensorListGather"}, [](N n) {
    return n.op("gather", {n.input(0), n.input(1)});
  });
  table.add({"TensorListSetItem"}, [](N n) {
    if (n.flag("resize_if_index_out_of_bounds"))
      throw TfNode::unsupported("resize_if_index_out_of_bounds");
    return put(n, n.input(0), n.input(1), as_row(n, n.input(2)));
  });
  table.add({"TensorListScatterIntoExistingList"},
            [](N n) { return put(n, n.input(0), n.input(2), n.input(1)); });
  table.add({"TensorListPushBack"}, [](N n) {
    const Expr row = as_row(n, n.input(1));
    return n.concat({shaped_for(n, n.input(0), row), row});
  });
  table.add_several({"TensorListPopBack"},
                    [](N n) {
                      return Exprs{n.input(0)[Expr::slice({}, -1)], n.input(0)[-1]};
                    },
                    {"output_handle", "tensor"});

  table.add_several({"TensorArrayV3"}, new_array, {"handle", "flow"});
  table.add({"TensorArraySizeV3"}, [](N n) { return length(n, n.input(1)); });
  table.add({"TensorArrayReadV3", "TensorArrayGatherV3"}, [](N n) {
    return n.op("gather", {n.input(2), n.input(1)});
  });
  table.add({"TensorArrayWriteV3"},
            [](N n) { return put(n, n.input(3), n.input(1), as_row(n, n.input(2))); });
  table.add({"TensorArrayScatterV3"},
            [](N n) { return put(n, n.input(3), n.input(1), n.input(2)); });
  table.add({"TensorArrayCloseV3"}, [](N n) { return n.op("group", {}); });
}

}  // namespace tsrun::graphdef
