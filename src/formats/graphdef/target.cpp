// TensorFlow's ops, in the forms that it runs on a CPU.

#include "formats/graphdef/target.h"

#include "formats/export/arrays.h"

namespace tsrun::exporting {
namespace {

using enum Scalar;

constexpr DType int64 = DType::Int64;

const std::map<Scalar, std::string>& plain_ops() {
  static const std::map<Scalar, std::string> names = {{Negate, "Neg"},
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
  return names;
}

const std::map<Scalar, std::string>& logic_ops() {
  static const std::map<Scalar, std::string> names = {
      {Not, "LogicalNot"}, {And, "LogicalAnd"}, {Or, "LogicalOr"}};
  return names;
}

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
    return convert(
        op_with_results("TopKV2", {x, k}, {{"T", dtype(x)}}, {dtype(x), DType::Int32})[1], int64);
  }

  Ref matmul(Ref a, Ref b, bool has_batch) override {
    return typed(has_batch ? "BatchMatMulV2" : "MatMul", {a, b});
  }

  bool has(const Program& program, ValueId value) const override {
    const Composite& composite = program.composites.at(value);
    const DType type = program[value].type.dtype;
    const CompositeOp& whole = *composite.op;
    if (const auto* softmax = whole.as<composite::Softmax>())
      return softmax->axis + 1 == std::ssize(composite.shape) && !is_half(type);
    if (const auto* convolution = whole.as<composite::Convolution>()) {
      const Sliding& sliding = convolution->geometry.sliding;
      const bool is_depthwise = composite.operands[1]->shape[2] == 1;
      return is_float(type) && type != DType::Float64 && sliding.rank() == 2 &&
             (convolution->groups == 1 ||
              (sliding.dilations == Ints{1, 1} &&
               (!is_depthwise || sliding.strides[0] == sliding.strides[1])));
    }
    if (const auto* pooling = whole.as<composite::Pooling>()) {
      return type == DType::Float32 && pooling->kind != composite::Pooling::Kind::Average &&
             pooling->geometry.sliding.dilations == Ints{1, 1};
    }
    return whole.as<composite::NonZero>() != nullptr;
  }

  Ref write(const Composite& composite, const Arguments& in, Arrays& arrays) override {
    const CompositeOp& whole = *composite.op;
    if (const auto* softmax = whole.as<composite::Softmax>())
      return typed(softmax->is_log ? "LogSoftmax" : "Softmax", {in[0].ref});
    if (const auto* convolution = whole.as<composite::Convolution>())
      return convert(convolve(*convolution, in, arrays), dtype(in[0].ref));
    if (const auto* pooling = whole.as<composite::Pooling>())
      return pool(*pooling, in[0].ref, arrays);
    return reshape(typed("Where", {in[0].ref}, {}, int64), integers({-1}));
  }

  /// What follows the output of a Switch that is not taken does not run.
  Refs branch(Ref flag, const Branch& yes, const Branch& no) override {
    const Refs sides =
        op_with_results("Switch", {flag, flag}, {{"T", DType::Bool}}, {DType::Bool, DType::Bool});
    const auto results_of = [&](const Branch& side, Ref taken) {
      net().open(Net::Node{"Identity", {taken}, {{"T", DType::Bool}}, DType::Bool});
      Refs results = side();
      for (Ref& result : results) result = typed("Identity", {result});
      return net()[net().close(results)].outputs;
    };
    Refs results = results_of(yes, sides[1]);
    for (std::size_t i = 0; const Ref other : results_of(no, sides[0])) {
      results[i] = typed("Merge", {results[i], other}, {{"N", std::int64_t{2}}});
      ++i;
    }
    return results;
  }

  bool can_branch() const override { return true; }
  bool has_loops() const override { return false; }

  Refs loop(std::optional<Ref> /*trips*/, const Refs& /*initial*/, const Body& /*body*/) override {
    throw Unsupported{"it needs a loop over an open axis, which only ONNX export can write", true};
  }

 private:
  static Attributes unpadded(const Sliding& sliding) {
    return {{"strides", framed(sliding.strides)}, {"padding", std::string("VALID")}};
  }

  Ref pool(const composite::Pooling& pooling, Ref x, Arrays& arrays) {
    const Sliding& sliding = pooling.geometry.sliding;
    Attributes attributes = unpadded(sliding);
    attributes["ksize"] = framed(sliding.size);
    if (pooling.kind == composite::Pooling::Kind::Max)
      return typed("MaxPool", {arrays.padded(x, pooling.geometry, Reduction::Max)}, attributes);
    const Ref means =
        typed("AvgPool", {arrays.padded(x, pooling.geometry, Reduction::Sum)}, attributes);
    return map(Multiply, {means, number(x, static_cast<double>(element_count(sliding.size)))});
  }

  Ref convolve(const composite::Convolution& convolution, const Arguments& in, Arrays& arrays) {
    const auto& [sliding, before, after] = convolution.geometry;
    const Shape filter = in[1].shape.fixed();
    const bool is_depthwise = convolution.groups > 1 && filter[2] == 1;
    Attributes attributes = unpadded(sliding);
    attributes["dilations"] = framed(sliding.dilations);
    Ref x = widen(in[0].ref);
    const Dims pads = {0, 0, before[0], after[0], before[1], after[1], 0, 0};
    // TensorFlow's optimiser can abort on a depthwise convolution with explicit padding.
    if (is_depthwise || !pads.is_fixed() || pads == Dims(pads.size())) {
      x = arrays.padded(x, convolution.geometry, Reduction::Sum);
    } else {
      attributes["padding"] = std::string("EXPLICIT");
      attributes["explicit_paddings"] = pads.fixed();
    }
    if (!is_depthwise) return typed("Conv2D", {x, widen(in[1].ref)}, attributes);
    const Shape shape = joined(sliding.size, {convolution.groups, filter[3] / convolution.groups});
    return typed("DepthwiseConv2dNative", {x, widen(reshape(in[1].ref, integers(shape)))},
                 attributes);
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
      return function == Xor ? typed("NotEqual", in) : op(logic_ops().at(function), in);
    if (function == Divide && is_integer(type)) return typed("TruncateDiv", in);
    const auto found = plain_ops().find(function);
    if (found == plain_ops().end()) return std::nullopt;
    return op(found->second, in, {{"T", type}}, is_comparison(function) ? DType::Bool : type);
  }
};

}  // namespace

std::unique_ptr<Target> graphdef_target(Net& net) { return std::make_unique<GraphDefTarget>(net); }

}  // namespace tsrun::exporting
