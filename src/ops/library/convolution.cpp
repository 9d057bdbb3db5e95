// Convolution and pooling. They are computed with the channels last.

#include "ir/composites.h"
#include "ir/size_arithmetic.h"
#include "ops/call.h"
#include "ops/registry.h"
#include "transforms/gradient.h"

namespace tsrun {
namespace {

using namespace params;
using dtypes::numbers;

/// The arguments that say where windows lie, for an input with `rank` spatial axes.
class Geometry {
 public:
  /// `wanted` is the op's number of spatial axes, or 0 for any.
  Geometry(Call& call, std::string_view input, std::int64_t wanted)
      : call_(call), rank_(call.tensor(input).rank() - 2) {
    if (rank_ < 1 || (wanted > 0 && rank_ != wanted)) {
      throw call.error(input, "must be [batch, ", wanted > 0 ? cat(wanted, " spatial") : "spatial",
                       " axes, channels], not ", call.tensor(input).shape());
    }
    if (!call.has("data_format")) return;
    const std::string spatial = rank_ <= 3 ? std::string("DHW").substr(3 - rank_) : "";
    channels_first_ = call.choice("data_format", {cat("N", spatial, "C"), cat("NC", spatial),
                                                  "channels_last", "channels_first"}) %
                          2 ==
                      1;
  }

  std::int64_t rank() const { return rank_; }
  Value read(std::string_view name) const {
    return channels_first_ ? move_axis(call_.tensor(name), 1, rank_ + 1) : call_.tensor(name);
  }
  Value result(Value y) const {
    return with_light_shape(channels_first_ ? move_axis(y, rank_ + 1, 1) : y);
  }

  Dims read_shape(std::string_view name) const {
    Dims shape = call_.shape(name);
    if (std::ssize(shape) != rank_ + 2)
      throw call_.error(name, "needs ", rank_ + 2, " sizes, not ", shape);
    if (channels_first_) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    return shape;
  }

  Value filter(std::string_view name) const {
    const Value weights = call_.tensor(name);
    if (weights.rank() != rank_ + 2)
      throw call_.error(name, "must have ", rank_ + 2, " axes, as the input has, not the shape ",
                        weights.shape());
    return weights;
  }

  /// One number for all spatial axes, one for each, or one for each axis of the input.
  Ints per_axis(std::string_view name) const {
    Ints given = call_.has(name) ? call_.integers(name) : Ints{1};
    if (std::ranges::any_of(given, [](std::int64_t n) { return n < 1 || n > INT32_MAX; }))
      throw call_.error(name, "must be positive, not ", given);
    if (given.size() == 1) return {Ints(rank_, given[0])};
    if (std::ssize(given) == rank_) return given;
    if (std::ssize(given) != rank_ + 2 || given[0] != 1 ||
        given[channels_first_ ? 1 : rank_ + 1] != 1) {
      throw call_.error(name, "takes 1 or ", rank_, " numbers, or ", rank_ + 2,
                        " with 1 for the batch and the channels; not ", given);
    }
    return part_of(given, first_spatial(), first_spatial() + rank_);
  }

  /// For a filter of that shape over an input of `shape`.
  PaddedSliding of_filter(const Dims& shape, const Dims& filter) const {
    const Shape size = call_.builder().fix(part_of(filter, 0, rank_));
    if (element_count(size) == 0) throw Error("the filter ", filter, " is empty");
    return padded(shape, {size, per_axis("strides"), per_axis("dilations")});
  }

  PaddedSliding padded(const Dims& shape, Sliding sliding) const {
    PaddedSliding geometry{std::move(sliding), Dims(rank_), Dims(rank_)};
    const std::optional<Literal> literal = as_literal(call_.datum("padding"));
    if ((literal ? literal->tensor.dtype() : stated_dtype(call_.datum("padding"))) !=
        DType::String) {
      read_explicit(geometry);
    } else if (call_.choice("padding", {"VALID", "SAME"}) == 1) {
      for (std::int64_t axis = 0; axis < rank_; ++axis) {
        const Dim size = shape[axis + 1];
        const std::int64_t stride = geometry.sliding.strides[axis];
        const std::int64_t reach = geometry.sliding.reach(axis);
        const Dim overhang = (divide_up(size, stride) - 1) * stride + reach - size;
        // Its sign is mostly plain from the window, which keeps the sizes that follow simple.
        const Dim missing = reach >= stride ? overhang : reach == 1 ? 0 : max(overhang, 0);
        geometry.before[axis] = missing / 2;
        geometry.after[axis] = missing - missing / 2;
      }
    }
    return geometry;
  }

 private:
  std::int64_t first_spatial() const { return channels_first_ ? 2 : 1; }

  void read_explicit(PaddedSliding& geometry) const {
    Builder& builder = call_.builder();
    const SizeTensor table = read_sizes(builder, call_.datum("padding"));
    const Dims& sizes = table.elements;
    const bool has_all_axes = table.shape == Shape{rank_ + 2, 2};
    const auto is_zero = [&](std::int64_t axis) {
      return require_equal(builder, {sizes[2 * axis], sizes[2 * axis + 1]}, {0, 0});
    };
    const bool is_valid = has_all_axes ? is_zero(0) && is_zero(channels_first_ ? 1 : rank_ + 1)
                                       : table.shape.empty() || table.shape == Shape{rank_, 2};
    if (!is_valid || std::ranges::any_of(sizes, [&](Dim n) {
          return !builder.require(n >= 0) || surely(n > INT32_MAX);
        })) {
      throw call_.error(
          "padding",
          R"(must be "SAME", "VALID", one size, or a [before, after] pair of sizes for each spatial axis)");
    }
    for (std::int64_t axis = 0; axis < rank_; ++axis) {
      const std::int64_t row = axis + (has_all_axes ? first_spatial() : 0);
      geometry.before[axis] = sizes[table.shape.empty() ? 0 : 2 * row];
      geometry.after[axis] = sizes[table.shape.empty() ? 0 : 2 * row + 1];
    }
  }

  Call& call_;
  std::int64_t rank_;
  bool channels_first_ = false;
};

Value convolve_by(const Geometry& geometry, Value x, Value filter) {
  return convolve(x, filter, geometry.of_filter(x.shape(), filter.shape()));
}

Datum convolution(Call& call, std::int64_t rank) {
  const Geometry geometry(call, "input", rank);
  return geometry.result(convolve_by(geometry, geometry.read("input"), geometry.filter("filters")));
}

Datum depthwise(Call& call, std::int64_t rank) {
  const Geometry geometry(call, "input", rank);
  const Value x = geometry.read("input");
  const Value filter = geometry.filter("filter");
  if (!call.builder().require(equals(filter.size(-2), x.size(-1))))
    throw call
        .error("filter", "must have the input's channels, but sizes ", filter.size(-2), " and ",
               x.size(-1), " differ")
        .as_misfit();
  const Dims grouped =
      joined(part_of(filter.shape(), 0, rank), {1, filter.size(-2) * filter.size(-1)});
  return geometry.result(convolve_by(geometry, x, reshape(filter, grouped)));
}

/// The smallest input that a convolution would take to `y`; with "SAME", a multiple of the stride.
Dims usual_output_shape(Call& call, const Geometry& geometry, Value y, Value filter) {
  Dims shape = y.shape();
  shape.back() = filter.size(-2);
  const Ints strides = geometry.per_axis("strides");
  for (std::int64_t axis = 0; axis < geometry.rank(); ++axis) shape[axis + 1] *= strides[axis];
  const PaddedSliding windows = geometry.of_filter(shape, filter.shape());
  const std::optional<Literal> padding = as_literal(call.datum("padding"));
  if (padding && padding->tensor.dtype() == DType::String &&
      lower_case(call.text("padding")) == "same")
    return shape;
  for (std::int64_t axis = 0; axis < geometry.rank(); ++axis) {
    shape[axis + 1] +=
        windows.sliding.reach(axis) - strides[axis] - windows.before[axis] - windows.after[axis];
    if (!call.builder().require(shape[axis + 1] >= 0))
      throw call.error("padding", "is more than the whole result");
  }
  return shape;
}

Datum transposed(Call& call, std::int64_t rank) {
  const Geometry geometry(call, "input", rank);
  const Value y = geometry.read("input");
  const Value filter = geometry.filter("filters");
  const Dims shape = call.has("output_shape") ? geometry.read_shape("output_shape")
                                              : usual_output_shape(call, geometry, y, filter);
  const composite::TransposedConvolution op{geometry.of_filter(shape, filter.shape()), shape};
  return geometry.result(emit_composite({op}, {y, with_fixed_shape(filter)})[0]);
}

Datum backprop_filter(Call& call) {
  const Geometry geometry(call, "input", 2);
  const Value x = geometry.read("input");
  const Dims shape = call.shape("filter_sizes");
  if (shape.size() != 4) throw call.error("filter_sizes", "needs 4 sizes, not ", shape);
  if (call.tensor("out_backprop").rank() != 4) throw call.error("out_backprop", "must have 4 axes");
  return apply_transpose([&](Value filter) { return convolve_by(geometry, x, filter); },
                         {x.dtype(), shape}, geometry.read("out_backprop"));
}

template <Value (*reduce_windows)(Value, const PaddedSliding&)>
Datum pool(Call& call, std::int64_t rank) {
  const Geometry geometry(call, "input", rank);
  const Value x = geometry.read("input");
  const Sliding sliding{geometry.per_axis("ksize"),
                        geometry.per_axis(call.has("strides") ? "strides" : "ksize"),
                        geometry.per_axis("dilations")};
  return geometry.result(reduce_windows(x, geometry.padded(x.shape(), sliding)));
}

/// The parameters that all of these ops end with.
std::vector<Param> with_geometry(std::vector<Param> params, const char* padding = "VALID") {
  params.insert(params.end(),
                {integers("strides").also("stride").or_none(), text("padding").otherwise(padding),
                 text("data_format").or_none(), integers("dilations").or_none()});
  return params;
}

struct FamilyMember {
  std::string_view name;
  OpExample example;
};

/// An op for any number of spatial axes, and its forms for one, two and three.
void add_family(Registry& ops, const std::array<FamilyMember, 4>& members, std::string_view doc,
                const std::vector<Param>& params, Datum (*lower)(Call&, std::int64_t)) {
  constexpr std::array forms = {
      "",
      "The form for inputs with exactly one spatial axis. See the op with no number in its name.",
      "The form for inputs with exactly two spatial axes. See the op with no number in its name.",
      "The form for inputs with exactly three spatial axes. See the op with no number in its "
      "name."};
  for (std::int64_t rank = 0; rank < 4; ++rank) {
    const auto lower_form = [=](Call& call) { return lower(call, rank); };
    ops.add({members[rank].name, {}, rank == 0 ? doc : forms[rank], params, lower_form},
            members[rank].example);
  }
}

}  // namespace

void add_convolution_ops(Registry& ops) {
  using dtypes::floats;
  add_family(
      ops,
      {{{"convolution", {"convolution([[[1], [2], [3]]], [[[1]], [[10]]])", "[[[21], [32]]]"}},
        {"conv1d",
         {R"(conv1d([[[1], [2], [3]]], [[[1]], [[10]]], padding="SAME"))", "[[[21], [32], [3]]]"}},
        {"conv2d", {"shape(conv2d(ones([1, 28, 28, 3]), ones([5, 5, 3, 16])))", "[1, 24, 24, 16]"}},
        {"conv3d",
         {"shape(conv3d(ones([1, 8, 8, 8, 1]), ones([2, 2, 2, 1, 4]), 2))", "[1, 4, 4, 4, 4]"}}}},
      "Slides filters [size..., inputs, outputs] over an input [batch, spatial..., channels]. If "
      "the filters have fewer inputs than there are channels, it is a grouped convolution. The "
      "padding is VALID, SAME, a size, or [before, after] pairs.",
      with_geometry({tensor("input", numbers), tensor("filters", numbers).also("filter")}),
      convolution);
  add_family(
      ops,
      {{{"conv_transpose",
         {"conv_transpose([[[1.0], [2]]], [[[1]], [[10]]], strides=2)",
          "[[[1.0], [10.0], [2.0], [20.0]]]"}},
        {"conv1d_transpose",
         {R"(conv1d_transpose([[[1.0], [2]]], [[[1]], [[10]]], padding="VALID"))",
          "[[[1.0], [12.0], [20.0]]]"}},
        {"conv2d_transpose",
         {"shape(conv2d_transpose(ones([1, 7, 7, 8]), ones([3, 3, 4, 8]), strides=2))",
          "[1, 14, 14, 4]"}},
        {"conv3d_transpose",
         {"shape(conv3d_transpose(ones([1, 4, 4, 4, 2]), ones([2, 2, 2, 1, 2]), strides=2))",
          "[1, 8, 8, 8, 1]"}}}},
      "The transposed convolution, with filters [size..., outputs, inputs]. It is the gradient of "
      "a convolution whose input has output_shape and whose result has the shape of this input.",
      with_geometry(
          {tensor("input", floats), tensor("filters", floats), integers("output_shape").or_none()},
          "SAME"),
      transposed);
  ops.add(
      {.name = "depthwise_conv2d",
       .doc =
           "Convolves each channel by itself, with a filter [height, width, channels, multiplier].",
       .params =
           with_geometry({tensor("input", numbers), tensor("filter", numbers).also("filters")}),
       .lower = [](Call& call) { return depthwise(call, 2); }},
      {"depthwise_conv2d([[[[1, 2]]]], [[[[10], [100]]]])", "[[[[10, 200]]]]"});
  ops.add({.name = "conv2d_backprop_filter",
           .doc = "The gradient of the filters of conv2d, given that of its result.",
           .params = with_geometry(
               {tensor("input", floats), integers("filter_sizes"), tensor("out_backprop", floats)}),
           .lower = backprop_filter},
          {"conv2d_backprop_filter([[[[1.0], [2]]]], [1, 1, 1, 1], [[[[10], [100]]]])",
           "[[[[210.0]]]]"});
  add_family(
      ops,
      {{{"max_pool", {"max_pool([[[1], [5], [3], [2]]], 2)", "[[[5], [3]]]"}},
        {"max_pool1d", {"max_pool1d([[[1], [5], [3], [2]]], 2, strides=1)", "[[[5], [5], [3]]]"}},
        {"max_pool2d", {"max_pool2d([[[[1], [2]], [[4], [3]]]], 2)", "[[[[4]]]]"}},
        {"max_pool3d", {"shape(max_pool3d(ones([1, 8, 8, 8, 3]), 2))", "[1, 4, 4, 4, 3]"}}}},
      "The largest element of each window of ksize. The strides are ksize by default.",
      with_geometry({tensor("input", numbers), integers("ksize")}), pool<max_pool>);
  add_family(ops,
             {{{"avg_pool", {"avg_pool([[[1.0], [5], [3], [2]]], 2)", "[[[3.0], [2.5]]]"}},
               {"avg_pool1d",
                {R"(avg_pool1d([[[1.0], [5], [4]]], 2, padding="SAME"))", "[[[3.0], [4.0]]]"}},
               {"avg_pool2d", {"avg_pool2d([[[[1.0], [2]], [[4], [3]]]], 2)", "[[[[2.5]]]]"}},
               {"avg_pool3d",
                {"shape(avg_pool3d(ones([1, 8, 8, 8, 3]), [1, 2, 2]))", "[1, 8, 4, 4, 3]"}}}},
             "The mean of each window of ksize, in which padding does not count.",
             with_geometry({tensor("input", floats), integers("ksize")}), pool<average_pool>);
}

}  // namespace tsrun
