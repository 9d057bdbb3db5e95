// Slices, gathers, scatters and the diagonals of matrices.

#include "formats/graphdef/translations.h"

namespace tsrun::graphdef {
namespace {

/// With the inputs 1 to 3 as its bounds.
Expr strided_slice(N n, const Expr& x) {
  NodeWriter::Keywords masks;
  for (const char* name :
       {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}) {
    if (n.integer(name, 0) != 0) masks.emplace_back(name, n.integer(name));
  }
  return n.op("strided_slice", {x, n.input(1), n.input(2), n.input(3)}, masks);
}

Expr strided_slice_gradient(N n) {
  const DType dtype = is_float(n.dtype()) ? n.dtype() : DType::Float64;
  const Expr spread = n.gradient(
      n.op("zeros", {n.input(0), dtype}), [&](const Expr& x) { return strided_slice(n, x); },
      n.cast(n.input(4), dtype));
  return n.cast(spread, n.dtype());
}

/// `x`, with the fifth input in that slice.
Expr with_slice(N n, const Expr& x) {
  const Expr places = strided_slice(n, n.reshape(n.op("range", {n.op("size", {x})}), n.shape(x)));
  const Expr values = n.op("broadcast_to", {n.input(4), n.shape(places)});
  return n.reshape(
      n.op("tensor_scatter_nd_update",
           {n.reshape(x, Ints{-1}), n.reshape(places, Ints{-1, 1}), n.reshape(values, Ints{-1})}),
      n.shape(x));
}

/// From the shape [a, b] to [a, b, a, b].
Expr tensor_diagonal(N n) {
  const Expr x = n.input(0);
  const Expr count = n.op("size", {x, DType::Int64});
  const Expr places = n.reshape(n.op("range", {count}) * (count + 1), Ints{-1, 1});
  return n.reshape(
      n.op("scatter_nd", {places, n.reshape(x, Ints{-1}), Expr::list({count * count})}),
      n.concat({n.shape(x), n.shape(x)}));
}

Expr tensor_diagonal_part(N n) {
  const Expr half = n.shape(n.input(0))[Expr::slice({}, floor_divide(n.rank(n.input(0)), 2))];
  const Expr flat = n.reshape(n.ensure_shape(n.input(0), n.concat({half, half})), Ints{-1});
  return n.reshape(flat[Expr::slice({}, {}, n.op("prod", {half}) + 1)], half);
}

Expr gather(N n, const Expr& from, const Expr& axis) {
  return n.op("gather", {from, n.input(1)},
              {{"axis", axis}, {"batch_dims", n.integer("batch_dims", 0)}});
}

bool ignores_bad_indices(N n) {
  const std::string policy = n.text("bad_indices_policy", "");
  if (policy.empty() || policy == "DEFAULT" || policy == "ERROR") return false;
  if (policy != "IGNORE") throw TfNode::unsupported("bad_indices_policy");
  return true;
}

/// Whether each point, a row along the last axis, lies within `shape`.
Expr lies_within(N n, const Expr& points, const Expr& shape) {
  const Expr sizes = n.cast_like(shape[Expr::slice({}, n.size(points, -1))], points);
  return n.op("all", {(points >= 0) & (points < sizes)}, {{"axis", -1}});
}

/// A point that is ignored gives zeros.
Expr gather_points(N n, const Expr& table) {
  const Expr points = n.input(1);
  if (!ignores_bad_indices(n)) return n.op("gather_nd", {table, points});
  const Expr is_good = lies_within(n, points, n.shape(table));
  const Expr picked =
      n.op("gather_nd", {table, n.where(is_good.at({Expr::ellipsis(), {}}), points, 0)});
  return n.where(n.op("align", {is_good, picked}, {{"axis", 0}}), picked,
                 n.op("zeros_like", {picked}));
}

/// Sends the points outside `shape` to a spare row after the last. `scatter` is given those points,
/// and must make a tensor with that row.
Expr without_bad_points(N n, const Expr& points, const Expr& shape,
                        const std::function<Expr(const Expr&)>& scatter) {
  const Expr is_first = equal(n.op("range", {n.size(points, -1)}), 0);
  const Expr spare = n.cast_like(n.where(is_first, shape[0], 0), points);
  const Expr is_good = lies_within(n, points, shape).at({Expr::ellipsis(), {}});
  return scatter(n.where(is_good, points, spare))[Expr::slice({}, -1)];
}

Expr scatter_nd(N n) {
  if (!ignores_bad_indices(n)) return n.op("scatter_nd", n.inputs());
  const Expr shape = n.input(2);
  const Expr longer = n.concat({shape[Expr::slice({}, 1)] + 1, shape[Expr::slice(1)]});
  return without_bad_points(n, n.input(0), shape, [&](const Expr& points) {
    return n.op("scatter_nd", {points, n.input(1), longer});
  });
}

Expr dynamic_stitch(N n) {
  const std::size_t count = n.sources().size() / 2;
  return n.op("dynamic_stitch", {Expr::list(n.inputs(0, count)), Expr::list(n.inputs(count))});
}

/// The positions in a matrix, and the diagonals that the `k` of a version 2 or 3 op names.
struct Band {
  Band(N node, const Expr& k) : n(node) {
    const Expr limits = n.reshape(n.cast(k, DType::Int64), Ints{-1});
    low = limits[0];
    high = limits[-1];
  }

  /// Where the elements of the diagonal `d` start in a row of `longest`.
  Expr padding(const Expr& d, const Expr& rows, const Expr& columns, const Expr& longest) const {
    const std::string align = n.text("align", is_third ? "RIGHT_LEFT" : "LEFT_LEFT");
    const Expr length =
        n.op("minimum", {rows + n.op("minimum", {d, 0}), columns - n.op("maximum", {d, 0})});
    const Expr spare = longest - length;
    return n.where(d >= 0, align.starts_with("RIGHT") ? spare : spare * 0,
                   align.ends_with("RIGHT") ? spare : spare * 0);
  }

  /// Matrices with `diagonals` [..., count, longest] in the band, and `others` outside it.
  Expr fill(const Expr& diagonals, const Expr& rows, const Expr& columns,
            const Expr& others) const {
    const Expr row = n.op("range", {rows}).at({Expr::slice(), Expr()});
    const Expr column = n.op("range", {columns});
    const Expr d = column - row;
    const Expr shape = n.shape(diagonals);
    const Expr longest = shape[-1];
    const Expr is_inside = (d >= low) & (d <= high);
    const Expr place =
        (high - d) * longest + n.op("minimum", {row, column}) + padding(d, rows, columns, longest);
    const Expr batch = shape[Expr::slice({}, n.where(equal(low, high), -1, -2))];
    const Expr flat =
        n.reshape(diagonals, n.concat({batch, Expr::list({(high - low + 1) * longest})}));
    return n.where(is_inside, n.op("gather", {flat, n.where(is_inside, place, 0)}, {{"axis", -1}}),
                   others);
  }

  N n;
  Expr low;
  Expr high;
  bool is_third = false;
};

/// The first version has only the diagonal, and the third pads superdiagonals on the left.
Band band_of(N n, std::size_t input, int version) {
  Band band(n, version == 1 ? Expr(0) : n.input(input));
  band.is_third = version == 3;
  return band;
}

Expr matrix_diag(N n, int version) {
  const Band band = band_of(n, 1, version);
  const Expr longest = n.size(n.input(0), -1);
  if (version == 1) return band.fill(n.input(0), longest, longest, n.cast_like(0, n.input(0)));
  const Expr rows = n.cast(n.input(2), DType::Int64);
  const Expr columns = n.cast(n.input(3), DType::Int64);
  const Expr fewest_rows = longest - n.op("minimum", {band.high, 0});
  const Expr fewest_columns = longest + n.op("maximum", {band.low, 0});
  // With neither size given, the matrix is square.
  const Expr side =
      n.where((rows < 0) & (columns < 0), n.op("maximum", {fewest_rows, fewest_columns}), 0);
  return band.fill(n.input(0), n.where(rows < 0, n.op("maximum", {fewest_rows, side}), rows),
                   n.where(columns < 0, n.op("maximum", {fewest_columns, side}), columns),
                   n.input(4));
}

Expr matrix_set_diag(N n, int version) {
  const Expr x = n.input(0);
  return band_of(n, 2, version).fill(n.input(1), n.size(x, -2), n.size(x, -1), x);
}

Expr matrix_diag_part(N n, int version) {
  const Band band = band_of(n, 1, version);
  const Expr x = n.input(0);
  const Expr rows = n.size(x, -2);
  const Expr columns = n.size(x, -1);
  const Expr longest = n.op("minimum", {rows + n.op("minimum", {band.high, 0}),
                                        columns - n.op("maximum", {band.low, 0})});
  const Expr all = n.op("range", {band.high, band.low - 1, -1}).at({Expr::slice(), Expr()});
  const Expr d = n.op("cond", {equal(band.low, band.high), band.low, all});
  const Expr step = n.op("range", {longest}) - band.padding(d, rows, columns, longest);
  const Expr row = step - n.op("minimum", {d, 0});
  const Expr column = step + n.op("maximum", {d, 0});
  const Expr is_inside = (step >= 0) & (row < rows) & (column < columns);
  const Expr picked =
      x.at({Expr::ellipsis(), n.where(is_inside, row, 0), n.where(is_inside, column, 0)});
  return version == 1 ? picked : n.where(is_inside, picked, n.input(2));
}

/// A negative count keeps that whole triangle.
Expr band_part(N n) {
  const Expr x = n.input(0);
  const Expr d =
      n.op("range", {n.size(x, -1)}) - n.op("range", {n.size(x, -2)}).at({Expr::slice(), Expr()});
  const Expr below = n.cast(n.input(1), DType::Int64);
  const Expr above = n.cast(n.input(2), DType::Int64);
  return n.where(((below < 0) | (-d <= below)) & ((above < 0) | (d <= above)), x,
                 n.op("zeros_like", {x}));
}

}  // namespace

Expr scatter_points(N node, std::string_view op, const Expr& table, const Expr& points,
                    const Expr& updates) {
  if (!ignores_bad_indices(node)) return node.op(op, {table, points, updates});
  const Expr longer = node.op("pad", {table, Expr::list({Ints{0, 1}})}, {{"axis", 0}});
  return without_bad_points(node, points, node.shape(table), [&](const Expr& good) {
    return node.op(op, {longer, good, updates});
  });
}

void add_indexing_translations(Translations& table) {
  table.rename({{"Slice", "slice"},
                {"UnsortedSegmentSum", "unsorted_segment_sum"},
                {"UnsortedSegmentMax", "unsorted_segment_max"},
                {"UnsortedSegmentMin", "unsorted_segment_min"},
                {"InvertPermutation", "invert_permutation"},
                {"Where", "nonzero"}});
  table.add({"StridedSlice"}, [](N n) { return strided_slice(n, n.input(0)); });
  table.add({"StridedSliceGrad"}, strided_slice_gradient);
  table.add({"TensorStridedSliceUpdate"}, [](N n) { return with_slice(n, n.input(0)); });
  table.add_update("StridedSliceAssign", "ResourceStridedSliceAssign", [](N n) {
    const Expr variable = n.variable(0);
    return n.op("assign", {variable, with_slice(n, variable)});
  });
  table.add({"Gather"}, [](N n) { return gather(n, n.input(0), {}); });
  table.add({"GatherV2"}, [](N n) { return gather(n, n.input(0), n.input(2)); });
  table.add({"ResourceGather"}, [](N n) { return gather(n, n.variable(0), {}); });
  table.add({"GatherNd"}, [](N n) { return gather_points(n, n.input(0)); });
  table.add({"ResourceGatherNd"}, [](N n) { return gather_points(n, n.variable(0)); });
  table.add({"ScatterNd"}, scatter_nd);
  for (const std::string_view how : {"Update", "Add", "Sub", "Max", "Min"}) {
    table.add({cat("TensorScatter", how)}, [=](N n) {
      return scatter_points(n, "tensor_scatter_nd_" + lower_case(how), n.input(0), n.input(1),
                            n.input(2));
    });
  }
  table.add({"OneHot"}, [](N n) {
    return n.op("one_hot", n.inputs(), {{"axis", n.integer("axis", -1)}});
  });
  table.add({"DynamicStitch", "ParallelDynamicStitch"}, dynamic_stitch);
  table.add_several({"DynamicPartition"}, [](N n) {
    const std::int64_t count = n.integer("num_partitions");
    return results_of(n.op("dynamic_partition", {n.input(0), n.input(1), count}), count);
  });
  table.add_several(
      {"Unique"},
      [](N n) {
        return results_of(n.op("unique", {n.input(0), n.dtype("out_idx", DType::Int32)}), 2);
      },
      {"y", "idx"});
  table.add_several(
      {"ListDiff"},
      [](N n) {
        return results_of(
            n.op("setdiff1d", {n.input(0), n.input(1), n.dtype("out_idx", DType::Int32)}), 2);
      },
      {"out", "idx"});

  table.add({"Diag"}, tensor_diagonal);
  table.add({"DiagPart"}, tensor_diagonal_part);
  table.add({"MatrixBandPart"}, band_part);
  for (const int version : {1, 2, 3}) {
    const std::string suffix = version == 1 ? "" : cat("V", version);
    table.add({cat("MatrixDiag", suffix)}, [=](N n) { return matrix_diag(n, version); });
    table.add({cat("MatrixSetDiag", suffix)}, [=](N n) { return matrix_set_diag(n, version); });
    table.add({cat("MatrixDiagPart", suffix)}, [=](N n) { return matrix_diag_part(n, version); });
  }
}

}  // namespace tsrun::graphdef
