// Constants, shapes, indexing and strings.

#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

Expr constant(N n) {
  if (n.has("value_float")) return Tensor::scalar(static_cast<float>(n.number("value_float")));
  if (n.has("value_floats"))
    return Tensor::of({std::ssize(n.numbers("value_floats"))}, n.numbers("value_floats"));
  if (n.has("value_int")) return Tensor::scalar(n.integer("value_int"));
  if (const auto values = n.integers("value_ints"))
    return Tensor::of({std::ssize(*values)}, *values);
  if (n.has("value_string")) return Tensor::of_strings({}, {n.text("value_string")});
  if (n.has("value_strings"))
    return Tensor::of_strings({std::ssize(n.texts("value_strings"))}, n.texts("value_strings"));
  return n.tensor(n.has("sparse_value") ? "sparse_value" : "value");
}

Expr shape(N n) {
  Expr whole = n.shape(n.input(0));
  if (!n.has("start") && !n.has("end")) return whole;
  return whole[Expr::slice(n.integer("start", 0), n.has("end") ? Expr(n.integer("end")) : Expr())];
}

Expr reshape(N n) {
  const Expr sizes = n.input_or_attribute(1, "shape", 5);
  const Tensor* known = n.constant(sizes);
  const bool has_no_zero = known != nullptr && known->dtype() == DType::Int64 &&
                           std::ranges::count(known->elements<std::int64_t>(), 0) == 0;
  if (n.flag("allowzero") || has_no_zero) return n.reshape(n.input(0), sizes);
  return n.op("reshape", {n.input(0), sizes}, {{"copy_zeros", true}});
}

Expr flatten(N n) {
  const Expr sizes = n.shape(n.input(0));
  const std::int64_t axis = n.integer("axis", 1);
  return n.reshape(n.input(0), Expr::list({n.op("prod", {sizes[Expr::slice({}, axis)]}),
                                           n.op("prod", {sizes[Expr::slice(axis)]})}));
}

Exprs split(N n) {
  const std::int64_t axis = n.integer("axis", 0);
  const auto count = static_cast<std::int64_t>(n.output_count());
  Expr sizes = n.input_or_attribute(1, "split", 13);
  if (!sizes && n.has("num_outputs")) {
    // The last part may be smaller.
    Exprs parts(count, floor_divide(n.size(n.input(0), axis) + (count - 1), count));
    parts.back() = -1;
    sizes = Expr::list(parts);
  }
  return results_of(n.op("split", {n.input(0), sizes ? sizes : count}, {{"axis", axis}}), count);
}

/// Going backwards, a start before the first element is that element. In NumPy it gives nothing.
Expr slice_starts(N n) {
  Expr starts = n.input_or_attribute(1, "starts", 10);
  const auto may_be_below = [&](const Expr& x, std::int64_t limit) {
    const Tensor* known = n.constant(x);
    return known == nullptr || known->dtype() != DType::Int64 ||
           std::ranges::any_of(known->elements<std::int64_t>(),
                               [&](std::int64_t value) { return value < limit; });
  };
  if (!n.optional(4) || !may_be_below(n.input(4), 0) || !may_be_below(starts, -1)) return starts;
  const Expr sizes = n.shape(n.input(0))[n.input_or(3, Expr::slice({}, n.op("size", {starts})))];
  return n.op("maximum", {n.cast(starts, DType::Int64), -sizes});
}

Expr slice(N n) {
  return n.op("slice_axes",
              {n.input(0), slice_starts(n), n.input_or_attribute(2, "ends", 10), n.optional(4)},
              {{"axis", n.input_or_attribute(3, "axes", 10)}});
}

Expr pad(N n) {
  const Expr pairs = n.op(
      "transpose",
      {n.reshape(n.input_or_attribute(1, n.opset() < 2 ? "paddings" : "pads", 11), Ints{2, -1})});
  const Expr value = n.has("value") ? Expr(n.number("value")) : n.optional(2);
  return n.op("pad",
              {n.input(0), pairs, n.choice("mode", {"constant", "reflect", "edge", "wrap"}), value},
              {{"axis", n.optional(3)}, {"crop", true}});
}

/// Indices that may count from the end of axes of those sizes.
Expr from_the_front(N n, const Expr& indices, const Expr& sizes) {
  const Expr wide = n.cast(indices, DType::Int64);
  return n.where((wide < 0) & (wide >= -sizes), wide + sizes, wide);
}

Expr coordinates(N n, std::int64_t batch_axes) {
  return from_the_front(
      n, n.input(1),
      n.shape(n.input(0))[Expr::slice(batch_axes, n.size(n.input(1), -1) + batch_axes)]);
}

std::string scatter_reduction(N n) {
  return n.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
}

Expr scatter_nd(N n) {
  const std::string reduction = scatter_reduction(n);
  return n.op("tensor_scatter_nd_" + (reduction == "none" ? "update" : reduction),
              {n.input(0), coordinates(n, 0), n.input(2)});
}

Expr scatter_elements(N n) {
  return n.op("put_along_axis", n.inputs(),
              {{"axis", n.integer("axis", 0)}, {"reduction", scatter_reduction(n)}});
}

/// Writes rows into a cache along an axis, each sample from its own position.
Expr tensor_scatter(N n) {
  const Expr& update = n.input(1);
  const std::int64_t axis = n.integer("axis", -2);
  Expr places = n.op("align", {n.op("range", {n.size(update, axis)}), update}, {{"axis", axis}});
  if (n.optional(2)) places = places + n.op("align", {n.input(2), update}, {{"axis", 0}});
  if (n.choice("mode", {"linear", "circular"}) == "circular")
    places = places % n.size(n.input(0), axis);
  return n.op("put_along_axis",
              {n.input(0), n.op("broadcast_to", {places, n.shape(update)}), update},
              {{"axis", axis}});
}

Expr one_hot(N n) {
  const Expr depth = n.reshape(n.cast(n.input(1), DType::Int64), Ints());
  return n.op("one_hot",
              {from_the_front(n, n.input(0), depth), depth, n.input(2)[1], n.input(2)[0]},
              {{"axis", n.integer("axis", -1)}});
}

Expr eye_like(N n) {
  const Expr& x = n.input(0);
  const Expr offsets =
      n.op("range", {n.size(x, 1)}) - n.op("range", {n.size(x, 0)}).at({Expr::slice(), {}});
  const Expr diagonal = equal(offsets, n.integer("k", 0));
  return n.has("dtype") ? n.cast(diagonal, n.dtype("dtype")) : n.cast_like(diagonal, x);
}

Expr compress(N n) {
  const Expr picks = n.op("nonzero", {n.input(1)}).at({Expr::slice(), 0});
  return n.op("gather", {n.has("axis") ? n.input(0) : n.reshape(n.input(0), -1), picks},
              {{"axis", n.integer("axis", 0)}});
}

Expr depth_to_space(N n) {
  const Expr sizes = n.shape(n.input(0));
  const std::int64_t block = n.integer("blocksize");
  const bool is_depth_first = n.choice("mode", {"DCR", "CRD"}) == "DCR";
  const Expr depth = floor_divide(floor_divide(sizes[1], block), block);
  const Expr cut =
      Expr::list(is_depth_first ? Exprs{sizes[0], block, block, depth, sizes[2], sizes[3]}
                                : Exprs{sizes[0], depth, block, block, sizes[2], sizes[3]});
  const Expr moved =
      n.op("transpose", {n.reshape(n.input(0), cut),
                         is_depth_first ? Ints{0, 3, 4, 1, 5, 2} : Ints{0, 1, 4, 2, 5, 3}});
  return n.reshape(moved, Expr::list({sizes[0], depth, sizes[2] * block, sizes[3] * block}));
}

Expr space_to_depth(N n) {
  const Expr sizes = n.shape(n.input(0));
  const std::int64_t block = n.integer("blocksize");
  const Expr height = floor_divide(sizes[2], block);
  const Expr width = floor_divide(sizes[3], block);
  const Expr moved =
      n.op("transpose",
           {n.reshape(n.input(0), Expr::list({sizes[0], sizes[1], height, block, width, block})),
            n.choice("mode", {"DCR", "CRD"}) == "DCR" ? Ints{0, 3, 5, 1, 2, 4}
                                                      : Ints{0, 1, 3, 5, 2, 4}});
  return n.reshape(moved, Expr::list({sizes[0], sizes[1] * block * block, height, width}));
}

Expr reverse_sequence(N n) {
  const Expr& x = n.input(0);
  const std::int64_t time = n.integer("time_axis", 0);
  const Expr steps = n.op("align", {n.op("range", {n.size(x, time)}), x}, {{"axis", time}});
  const Expr lengths =
      n.op("align", {n.cast(n.input(1), DType::Int64), x}, {{"axis", n.integer("batch_axis", 1)}});
  const Expr sources = n.where(steps < lengths, lengths - 1 - steps, steps);
  return n.op("take_along_axis", {x, n.op("broadcast_to", {sources, n.shape(x)})},
              {{"axis", time}});
}

Expr center_crop_pad(N n) {
  const Expr axes = n.integers("axes");
  const Expr sizes = n.shape(n.input(0));
  const Expr change = n.cast(n.input(1), DType::Int64) - (axes ? sizes[axes] : sizes);
  const Expr before = n.op("truncatediv", {change, 2});
  return n.op("pad",
              {n.input(0), n.op("stack", {Expr::list({before, change - before})}, {{"axis", 1}})},
              {{"axis", axes}, {"crop", true}});
}

/// For each row of a matrix, how many others are smaller in dictionary order. Equal rows tie.
Expr row_ranks(N n, const Expr& rows) {
  const Expr mine = rows.at({Expr::slice(), {}});
  const Expr first_difference =
      n.op("argmax", {~equal(mine, rows)}, {{"axis", 2}, {"keepdims", true}});
  return n.op("sum", {n.op("take_along_axis", {rows < mine, first_difference}, {{"axis", 2}})},
              {{"axis", Ints{1, 2}}});
}

Exprs unique(N n) {
  const std::int64_t axis = n.integer("axis", 0);
  const Expr x = n.has("axis") ? n.input(0) : n.reshape(n.input(0), -1);
  const Expr rows = n.op("moveaxis", {x, axis, 0});
  const Expr keys =
      n.has("axis")
          ? row_ranks(n, n.reshape(rows, Expr::list({n.size(rows, 0), size_from(n, rows, 1)})))
          : x;
  const Expr found = n.op("unique", {keys, DType::Int64});
  const Expr count = n.op("size", {found[0]});
  Expr groups = found[1];
  if (n.flag("sorted", true))
    groups =
        n.cast(n.op("invert_permutation", {n.op("argsort", {found[0]})}), DType::Int64)[groups];
  const Expr firsts =
      n.op("unsorted_segment_min", {n.op("range", {n.size(groups, 0)}), groups, count});
  return {n.op("gather", {x, firsts}, {{"axis", axis}}), firsts, groups,
          n.op("unsorted_segment_sum", {n.op("ones_like", {groups}), groups, count})};
}

}  // namespace

Expr gather_along(const Expr& x, const Expr& indices, std::int64_t axis) {
  if (std::abs(axis) > 64) throw Error("its axis ", axis, " is out of range").as_misfit();
  // As a subscript, a constant index is a view.
  Exprs keys(axis < 0 ? -axis : axis + 1, Expr::slice());
  (axis < 0 ? keys.front() : keys.back()) = indices;
  if (axis < 0) keys.insert(keys.begin(), Expr::ellipsis());
  return x.at(keys);
}

void add_array_translations(Translations& table) {
  table.add_exact("Constant", constant);
  table.add_exact("Identity", [](N n) { return n.input(0); });
  table.add_exact("ConstantOfShape", [](N n) {
    return n.op("fill",
                {n.input(0), n.has("value") ? n.reshape(n.tensor("value"), Ints()) : Expr(0.0)});
  });
  table.add_exact("Range", [](N n) {
    return n.op("range", {n.reshape(n.input(0), Ints()), n.reshape(n.input(1), Ints()),
                          n.reshape(n.input(2), Ints())});
  });
  table.add_exact("EyeLike", eye_like);
  table.add_exact("OneHot", one_hot);
  table.add_exact("Shape", shape);
  table.add_exact("Size", [](N n) { return n.op("size", {n.input(0), DType::Int64}); });
  table.add_exact("Reshape", reshape);
  table.add_exact("Flatten", flatten);
  table.add_exact("Squeeze", [](N n) {
    return n.op("squeeze", {n.input(0)}, {{"axis", n.input_or_attribute(1, "axes", 13)}});
  });
  table.add_exact("Unsqueeze", [](N n) {
    return n.op("expand_dims", {n.input(0)}, {{"axis", n.input_or_attribute(1, "axes", 13)}});
  });
  table.add_exact("Transpose", [](N n) {
    return n.op("transpose", {n.input(0), n.integers("perm")});
  });
  table.add_exact("Expand", [](N n) {
    return n.op("broadcast_to",
                {n.input(0), n.op("broadcast_dynamic_shape", {n.shape(n.input(0)), n.input(1)})});
  });
  table.rename("Tile", "tile");
  table.add_exact("Concat", [](N n) { return n.concat(n.inputs(), n.integer("axis", 1)); });
  table.add_exact("Split", split);
  table.add_exact("Slice", slice);
  table.add_exact("Pad", pad);
  table.add_exact("CenterCropPad", center_crop_pad);
  table.add_exact("Trilu",
                  [](N n) { return n.op(n.flag("upper", true) ? "triu" : "tril", n.inputs()); });
  table.add_exact("Gather",
                  [](N n) { return gather_along(n.input(0), n.input(1), n.integer("axis", 0)); });
  table.add_exact("GatherElements", [](N n) {
    return n.op("take_along_axis", n.inputs(), {{"axis", n.integer("axis", 0)}});
  });
  table.add_exact("GatherND", [](N n) {
    return n.op("gather_nd", {n.input(0), coordinates(n, n.integer("batch_dims", 0)),
                              n.integer("batch_dims", 0)});
  });
  table.add_exact("Scatter", scatter_elements);
  table.add_exact("ScatterElements", scatter_elements);
  table.add_exact("ScatterND", scatter_nd);
  table.add_exact("TensorScatter", tensor_scatter);
  table.add_exact("NonZero",
                  [](N n) { return n.op("transpose", {n.op("nonzero", {n.input(0)})}); });
  table.add_exact("Compress", compress);
  table.add_exact("Unique", unique);
  table.add_exact("DepthToSpace", depth_to_space);
  table.add_exact("SpaceToDepth", space_to_depth);
  table.add_exact("ReverseSequence", reverse_sequence);
  table.add_exact("StringConcat",
                  [](N n) { return n.op("string_join", {Expr::list(n.inputs())}); });
}

}  // namespace tsrun::onnx
