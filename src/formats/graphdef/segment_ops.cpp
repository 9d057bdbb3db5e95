// Ops that group, count or place elements by their ids.

#include "formats/graphdef/translations.h"

namespace tsrun::graphdef {
namespace {

/// Sorted ids make as many segments as the last one calls for.
Expr segment_count(N n, const Expr& ids) {
  return n.op("max", {n.concat({n.cast(ids, DType::Int64), Ints{-1}})}) + 1;
}

Expr segment_sizes(N n, const Expr& ids, const Expr& count) {
  return n.op("unsorted_segment_sum", {n.op("ones_like", {ids}), ids, count});
}

/// `how` is the end of the op's name. A segment without rows is 0.
Expr reduce_segments(N n, std::string_view how, const Expr& data, const Expr& ids,
                     const Expr& count) {
  const bool is_extreme = how == "Max" || how == "Min";
  Expr reduced =
      n.op(cat("unsorted_segment_", is_extreme ? lower_case(how) : "sum"), {data, ids, count});
  if (how == "Sum") return reduced;
  const Expr sizes = n.op("align", {segment_sizes(n, ids, count), reduced}, {{"axis", 0}});
  if (is_extreme) return n.where(sizes > 0, reduced, 0);
  const Expr divisor = n.cast_like(n.op("maximum", {sizes, 1}), data);
  return n.op("div", {reduced, how == "Mean" ? divisor : n.op("sqrt", {divisor})},
              {{"truncate", true}});
}

/// Of a vector, or of each row of a matrix. Values that are too large go to a bin that is dropped.
Expr bincount(N n, const Expr& values) {
  const Expr size = n.cast(n.input(1), DType::Int64);
  const Expr leading = n.shape(values)[Expr::slice({}, -1)];
  const Expr rows = n.op("prod", {leading});
  const Expr starts = n.reshape(n.op("range", {rows}) * (size + 1), n.concat({leading, Ints{1}}));
  n.run_after(n.op("assert", {values >= 0}, {{"message", "a negative value has no bin"}}));
  const Expr bins = starts + n.op("minimum", {n.cast(values, DType::Int64), size});
  const Expr ones = n.cast_like(n.op("ones_like", {values}), n.input(2));
  const Expr given = n.reshape(n.ensure_shape(n.input(2), n.shape(n.input(0))), n.shape(values));
  const Expr weights = n.flag("binary_output")
                           ? ones
                           : n.op("cond", {equal(n.op("size", {n.input(2)}), 0), ones, given});
  const Expr sums = n.op("unsorted_segment_sum", {weights, bins, rows * (size + 1)});
  const Expr counts = n.reshape(sums, n.concat({leading, Expr::list({size + 1})}))
                          .at({Expr::ellipsis(), Expr::slice({}, -1)});
  return n.flag("binary_output") ? n.op("minimum", {counts, 1}) : counts;
}

Expr dense_bincount(N n) {
  const Expr x = n.input(0);
  n.require(n.rank(x) <= 2, "its input may have at most two axes");
  return bincount(n, n.op("cond", {equal(n.rank(x), 0), n.reshape(x, Ints{1}), x}));
}

Expr sparse_to_dense(N n) {
  const Expr points = n.reshape(n.input(0), Expr::list({-1, n.size(n.input(1), 0)}));
  const Expr values = n.op("broadcast_to", {n.input(2), Expr::list({n.size(points, 0)})});
  return n.op("tensor_scatter_nd_update", {n.op("fill", {n.input(1), n.input(3)}), points, values});
}

/// For each value, how many elements of its sorted row stand before it.
Expr search(N n, std::string_view is_before) {
  const Expr all = Expr::slice();
  const Expr before =
      n.op(is_before, {n.input(0).at({all, Expr(), all}), n.input(1).at({all, all, Expr()})});
  return n.op("sum", {n.cast(before, n.dtype("out_type", DType::Int32))}, {{"axis", -1}});
}

Exprs unique_with_counts(N n) {
  const Expr found = n.op("unique", {n.input(0), n.dtype("out_idx", DType::Int32)});
  return {found[0], found[1], segment_sizes(n, found[1], n.size(found[0], 0))};
}

}  // namespace

void add_segment_translations(Translations& table) {
  for (const std::string_view how : {"Sum", "Mean", "Max", "Min"}) {
    table.add({cat("Segment", how)}, rounding_once([=](N n) {
                return reduce_segments(n, how, n.input(0), n.input(1),
                                       segment_count(n, n.input(1)));
              }));
  }
  for (const std::string_view how : {"Sum", "Mean", "SqrtN"}) {
    table.add({cat("SparseSegment", how), cat("SparseSegment", how, "WithNumSegments")}, [=](N n) {
      // Only the rows that are picked are widened.
      const Expr rows = n.op("gather", {n.input(0), n.input(1)});
      const Expr count = n.sources().size() > 3 ? n.input(3) : segment_count(n, n.input(2));
      return n.cast_like(reduce_segments(n, how, n.op("widen", {rows}), n.input(2), count), rows);
    });
  }
  table.add({"Bincount"}, [](N n) { return bincount(n, n.reshape(n.input(0), Ints{-1})); });
  table.add({"DenseBincount"}, dense_bincount);
  table.add({"SparseToDense"}, sparse_to_dense);
  table.add({"LowerBound"}, [](N n) { return search(n, "less"); });
  table.add({"UpperBound"}, [](N n) { return search(n, "less_equal"); });
  table.add_several({"UniqueWithCounts"}, unique_with_counts, {"y", "idx", "count"});
}

}  // namespace tsrun::graphdef
