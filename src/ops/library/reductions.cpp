#include <limits>

#include "ir/formulas.h"
#include "ops/library/elementwise.h"

namespace tsrun {
namespace {

using namespace params;

/// Reduces `x` over `axes`, which stay with size 1.
using Reducer = Value (*)(Value x, const Ints& axes);

Op reduction(std::string_view name, std::vector<std::string_view> aliases, std::string_view doc,
             DTypeSet accepts, Reducer reducer) {
  const auto lower = [=](Call& call) {
    Value x = call.tensor("input_tensor");
    if (reducer == mean && is_from_table(call.datum("input_tensor")) &&
        !stated_dtype(call.datum("input_tensor")))
      x = cast(x, DType::Float64);
    const Ints axes = call.sorted_axes("axis", x.rank());
    const Value result = narrow_like(reducer(widen(x), axes), x);
    return call.flag("keepdims") ? result : drop_axes(result, axes);
  };
  return {name,
          std::move(aliases),
          doc,
          {tensor("input_tensor", accepts), integers("axis").or_none(), flag("keepdims")},
          lower};
}

template <Reduction kind>
Value plain(Value x, const Ints& axes) {
  return reduce(kind, x, axes, true);
}

template <Reduction kind>
Value counting(Value x, const Ints& axes) {
  return plain<kind>(x.dtype() == DType::Bool ? cast(x, DType::Int32) : x, axes);
}

Value log_sum_exp(Value x, const Ints& axes) {
  const Value largest = stop_gradient(plain<Reduction::Max>(x, axes));
  // Subtracting an infinite maximum would give NaN.
  const Value shift =
      select(abs(largest) < std::numeric_limits<double>::infinity(), largest, scalar_like(x, 0));
  return log(plain<Reduction::Sum>(exp(x - shift), axes)) + shift;
}

Op position(std::string_view name, std::string_view alias, std::string_view doc, Reduction kind) {
  const auto lower = [=](Call& call) {
    const Value x = call.tensor("input");
    Ints axes = call.has("axis") ? call.axes("axis", x.rank()) : Ints(x.rank() > 0 ? 1 : 0, 0);
    std::ranges::sort(axes);
    const DType dtype = call.dtype("output_type", dtypes::integers);
    const Value found = reduce(kind, x, axes, call.flag("keepdims"));
    const Dim choices = x.count() == 0 ? 0 : element_count(permuted(x.shape(), axes));
    const int bits = static_cast<int>(8 * size_of(dtype)) - (is_signed_integer(dtype) ? 1 : 0);
    if (bits < 63 && !call.builder().require(choices <= std::int64_t{1} << bits)) {
      throw call.error("output_type", "is ", dtype, ", too narrow for ", choices, " positions");
    }
    return cast(found, dtype);
  };
  return {name,
          {alias},
          doc,
          {tensor("input", dtypes::ordered), integers("axis").or_none(),
           dtype("output_type").otherwise("int64"), flag("keepdims")},
          lower};
}

}  // namespace

void add_reduction_ops(Registry& ops) {
  using dtypes::bools;
  using dtypes::floats;
  using dtypes::ordered;
  ops.add(
      reduction("reduce_sum", {"sum"},
                "The sum over some axes, or all. Bools are counted as int32; other dtypes stay.",
                ordered, counting<Reduction::Sum>),
      {"sum([[1, 2], [3, 4]], axis=0)", "[4, 6]"});
  ops.add(reduction("reduce_prod", {"prod"}, "The product over some axes, or all.", ordered,
                    counting<Reduction::Product>),
          {"prod([2, 3, 4])", "24"});
  ops.add(
      reduction("reduce_mean", {"mean"},
                "The mean over some axes, or all. Integers and bools give float32.", ordered, mean),
      {"mean([[1, 2], [3, 4]], axis=1)", "[1.5, 3.5]"});
  ops.add(reduction("reduce_max", {"max"},
                    "The largest element over some axes, or all. It is NaN if any of them is NaN.",
                    ordered, plain<Reduction::Max>),
          {"max([[1, 5], [3, 2]], axis=1, keepdims=true)", "[[5], [3]]"});
  ops.add(reduction("reduce_min", {"min"},
                    "The smallest element over some axes, or all. It is NaN if any of them is NaN.",
                    ordered, plain<Reduction::Min>),
          {"min([[4, 5], [3, 2]])", "2"});
  ops.add(reduction("reduce_all", {"all"}, "Whether all elements are true.", bools,
                    plain<Reduction::Min>),
          {"all([[true, false], [true, true]], axis=1)", "[false, true]"});
  ops.add(reduction("reduce_any", {"any"}, "Whether any element is true.", bools,
                    plain<Reduction::Max>),
          {"any([[true, false], [false, false]], axis=1)", "[true, false]"});
  ops.add(reduction("reduce_variance", {}, "The mean squared deviation from the mean.", floats,
                    variance),
          {"reduce_variance([1.0, 5])", "4.0"});
  ops.add(reduction("reduce_std", {}, "The square root of the variance.", floats,
                    [](Value x, const Ints& axes) { return sqrt(variance(x, axes)); }),
          {"reduce_std([1.0, 5])", "2.0"});
  ops.add(reduction("reduce_euclidean_norm", {"norm"}, "sqrt(sum(x ** 2)).", floats,
                    [](Value x, const Ints& axes) { return sqrt(sum(x * x, axes, true)); }),
          {"norm([3.0, 4])", "5.0"});
  ops.add(reduction("reduce_logsumexp", {"logsumexp"}, "log(sum(exp(x))), without overflow.",
                    floats, log_sum_exp),
          {"logsumexp([100.0, 100])", "100.7"});
  ops.add(position("argmax", "arg_max",
                   "The position of the largest element along an axis, which is axis 0 by default. "
                   "The first of equal elements wins, and NaN counts as the largest. Over several "
                   "axes, positions are counted in row-major order.",
                   Reduction::ArgMax),
          {"argmax([[1, 9, 9], [7, 0, 2]], axis=1)", "[1, 0]"});
  ops.add(
      position("argmin", "arg_min", "Like argmax, for the smallest element.", Reduction::ArgMin),
      {"argmin([4, 1, 3])", "1"});
}

}  // namespace tsrun
