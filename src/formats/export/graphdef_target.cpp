// TensorFlow's ops, in the forms that it runs on a CPU.

#include "formats/export/formats.h"
#include "ir/algebra.h"
#include "ir/scalar_info.h"

namespace tsrun::exporting {
namespace {

using enum Scalar;

constexpr DType int64 = DType::Int64;

const std::map<Scalar, std::string> plain_ops = {{Negate, "Neg"},
                                                 {Abs, "Abs"},
                                                 {Sign, "Sign"},
                                                 {Add, "AddV2"},
                                                 {Subtract, "Sub"},
                                                 {Multiply, "Mul"},
                                                 {Divide, "RealDiv"},
                                                 {Remainder, "TruncateMod"},
                                                 {FloorMod, "FloorMod"},
                                                 {Power, "Pow"},
                                                 {Maximum, "Maximum"},
                                                 {Minimum, "Minimum"},
                                                 {Sqrt, "Sqrt"},
                                                 {Exp, "Exp"},
                                                 {Expm1, "Expm1"},
                                                 {Log, "Log"},
                                                 {Log1p, "Log1p"},
                                                 {Sin, "Sin"},
                                                 {Cos, "Cos"},
                                                 {Tan, "Tan"},
                                                 {Asin, "Asin"},
                                                 {Acos, "Acos"},
                                                 {Atan, "Atan"},
                                                 {Atan2, "Atan2"},
                                                 {Sinh, "Sinh"},
                                                 {Cosh, "Cosh"},
                                                 {Tanh, "Tanh"},
                                                 {Asinh, "Asinh"},
                                                 {Acosh, "Acosh"},
                                                 {Atanh, "Atanh"},
                                                 {Erf, "Erf"},
                                                 {Erfc, "Erfc"},
                                                 {Sigmoid, "Sigmoid"},
                                                 {Floor, "Floor"},
                                                 {Ceil, "Ceil"},
                                                 {Round, "Rint"},
                                                 {ShiftLeft, "LeftShift"},
                                                 {ShiftRight, "RightShift"},
                                                 {Not, "Invert"},
                                                 {And, "BitwiseAnd"},
                                                 {Or, "BitwiseOr"},
                                                 {Xor, "BitwiseXor"},
                                                 {Equal, "Equal"},
                                                 {NotEqual, "NotEqual"},
                                                 {Less, "Less"},
                                                 {LessEqual, "LessEqual"},
                                                 {Select, "SelectV2"}};
const std::map<Scalar, std::string> logic_ops = {
    {Not, "LogicalNot"}, {And, "LogicalAnd"}, {Or, "LogicalOr"}};

/// For the axes [batch, spatial..., channels].
Ints framed(const Ints& spatial) { return joined(joined({1}, spatial), {1}); }

class GraphDefTarget : public Target {
 public:
  using Target::Target;

  Ref size_of(Ref x, std::int64_t axis) override {
    const Ref shape = typed("Shape", {x}, {{"out_type", int64}}, int64);
    return slice(shape, integers({axis}), integers({axis + 1}), {1});
  }

  Ref iota(Ref count) override {
    return op("Range", {integer(0), count, integer(1)}, {{"Tidx", int64}});
  }

  Ref broadcast(Ref x, Ref shape) override {
    return typed("BroadcastTo", {x, shape}, {{"Tidx", int64}});
  }

  Ref slice(Ref x, Ref starts, Ref ends, const Ints& steps) override {
    return typed("StridedSlice", {x, starts, ends, integers(steps)}, {{"Index", int64}});
  }

  Ref concat(const std::vector<Ref>& pieces, std::int64_t axis) override {
    std::vector<Ref> inputs = pieces;
    inputs.push_back(net().constant(Tensor::scalar(static_cast<std::int32_t>(axis))));
    return typed("ConcatV2", inputs, {{"N", std::ssize(pieces)}});
  }

  Ref pad(Ref x, Ref before, Ref after, Ref background) override {
    const Ref pairs =
        typed("Pack", {before, after}, {{"N", std::int64_t{2}}, {"axis", std::int64_t{1}}});
    return typed("PadV2", {x, pairs, background}, {{"Tpaddings", int64}});
  }

  Ref gather(Ref table, Ref indices, std::int64_t axis) override {
    return op("GatherV2", {table, indices, integer(axis)},
              {{"Tparams", dtype(table)}, {"Tindices", dtype(indices)}, {"Taxis", int64}});
  }

  Ref scatter(Ref table, Ref rows, Ref updates, std::optional<Reduction> combine) override {
    if (combine == Reduction::Product) {
      const Ref indices = reshape(rows, integers({-1}));
      const Ref count = reshape(size_of(table, 0), integers({}));
      return map(Multiply, {table, typed("UnsortedSegmentProd", {updates, indices, count},
                                         {{"Tindices", int64}, {"Tnumsegments", int64}})});
    }
    static const std::array names = {"Add", "", "Max", "Min"};
    const std::string name =
        cat("TensorScatter", combine ? names.at(static_cast<int>(*combine)) : "Update");
    return convert(typed(name, {widen(table), rows, widen(updates)}, {{"Tindices", int64}}),
                   dtype(table));
  }

  Ref reduce(Reduction reduction, Ref x, const Ints& axes) override {
    static const std::array names = {"Sum", "Prod", "Max", "Min", "ArgMax", "ArgMin"};
    const std::string name = names.at(static_cast<int>(reduction));
    if (!gives_position(reduction)) return typed(name, {x, integers(axes)}, {{"Tidx", int64}});
    return typed(name, {x, net().constant(Tensor::scalar(static_cast<std::int32_t>(axes[0])))}, {},
                 int64);
  }

  std::optional<Ref> accumulate(Reduction reduction, Ref x) override {
    if (reduction > Reduction::Product) return std::nullopt;
    return typed(reduction == Reduction::Sum ? "Cumsum" : "Cumprod", {x, integer(1)},
                 {{"Tidx", int64}});
  }

  Ref sort(Ref x, Ref count, bool descending) override {
    if (!descending) x = map(is_float(dtype(x)) ? Negate : Not, {x});
    const Ref k = convert(reshape(count, integers({})), DType::Int32);
    return convert(net().add({"TopKV2", {x, k}, {{"T", dtype(x)}}, DType::Int32, 1}), int64);
  }

  Ref matmul(Ref a, Ref b, bool has_batch) override {
    return typed(has_batch ? "BatchMatMulV2" : "MatMul", {a, b});
  }

  bool has(const WindowOp& window) const override {
    const Sliding& sliding = window.geometry.sliding;
    if (window.dtype != DType::Float32 || sliding.rank() != 2) return false;
    if (window.kind == WindowOp::Kind::Convolution && window.groups == 1) return true;
    return sliding.dilations == Ints{1, 1} &&
           (!is_depthwise(window) || sliding.strides[0] == sliding.strides[1]);
  }

  Ref slide(const WindowOp& window, Ref x, std::optional<Ref> filter) override {
    const auto& [sliding, before, after] = window.geometry;
    Attributes attributes = {{"strides", framed(sliding.strides)},
                             {"padding", std::string("VALID")}};
    if (!filter) {
      attributes["ksize"] = framed(sliding.size);
      return typed(window.kind == WindowOp::Kind::Max ? "MaxPool" : "AvgPool", {padded(x, window)},
                   attributes);
    }
    attributes["dilations"] = framed(sliding.dilations);
    if (is_depthwise(window)) {
      // TensorFlow's optimiser can abort on a depthwise convolution with explicit padding.
      const Ref input = padded(x, window);
      const Shape shape = joined(sliding.size, {window.groups, window.filter[3] / window.groups});
      return typed("DepthwiseConv2dNative", {input, reshape(*filter, integers(shape))}, attributes);
    }
    if (joined(before, after) != Dims(4, 0)) {
      attributes["padding"] = std::string("EXPLICIT");
      attributes["explicit_paddings"] =
          Dims{0, 0, before[0], after[0], before[1], after[1], 0, 0}.fixed();
    }
    return typed("Conv2D", {x, *filter}, attributes);
  }

 private:
  static bool is_depthwise(const WindowOp& window) {
    return window.groups > 1 && window.filter[2] == 1;
  }

  /// An op whose attribute T is the dtype of its first input.
  Ref typed(std::string name, const std::vector<Ref>& inputs, Attributes attributes = {},
            std::optional<DType> result = {}) {
    attributes["T"] = dtype(inputs[0]);
    return op(std::move(name), inputs, std::move(attributes), result);
  }

  Ref cast_op(Ref x, DType to) override {
    return op("Cast", {x}, {{"SrcT", dtype(x)}, {"DstT", to}}, to);
  }

  Ref reshape_op(Ref x, Ref shape) override {
    return typed("Reshape", {x, shape}, {{"Tshape", int64}});
  }

  Ref transpose_op(Ref x, const Ints& order) override {
    return typed("Transpose", {x, integers(order)}, {{"Tperm", int64}});
  }

  std::optional<Ref> map_op(Scalar function, const std::vector<Ref>& in) override {
    const DType type = dtype(in.back());
    if (type == DType::Bool)
      return function == Xor ? typed("NotEqual", in) : op(logic_ops.at(function), in);
    if (function == Divide && is_integer(type)) return typed("TruncateDiv", in);
    const auto found = plain_ops.find(function);
    if (found == plain_ops.end()) return std::nullopt;
    return op(found->second, in, {{"T", type}}, is_comparison(function) ? DType::Bool : type);
  }
};

}  // namespace

std::unique_ptr<Target> graphdef_target(Net& net) { return std::make_unique<GraphDefTarget>(net); }

}  // namespace tsrun::exporting
