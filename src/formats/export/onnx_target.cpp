// The ops of ONNX's opset 18, in the dtypes that ONNX Runtime has them for.

#include "formats/export/formats.h"
#include "ir/algebra.h"
#include "ir/scalar_info.h"

namespace tsrun::exporting {
namespace {

using enum Scalar;

const std::map<Scalar, std::string> plain_onnx_ops = {
    {Negate, "Neg"},   {Abs, "Abs"},      {Sign, "Sign"},    {Add, "Add"},
    {Subtract, "Sub"}, {Multiply, "Mul"}, {Divide, "Div"},   {Power, "Pow"},
    {Maximum, "Max"},  {Minimum, "Min"},  {Sqrt, "Sqrt"},    {Exp, "Exp"},
    {Log, "Log"},      {Sin, "Sin"},      {Cos, "Cos"},      {Tanh, "Tanh"},
    {Floor, "Floor"},  {Ceil, "Ceil"},    {Round, "Round"},  {Sigmoid, "Sigmoid"},
    {Equal, "Equal"},  {Less, "Less"},    {Select, "Where"}, {LessEqual, "LessOrEqual"}};
const std::map<Scalar, std::string> float32_ops = {
    {Tan, "Tan"},   {Asin, "Asin"},   {Acos, "Acos"},   {Atan, "Atan"},   {Sinh, "Sinh"},
    {Cosh, "Cosh"}, {Asinh, "Asinh"}, {Acosh, "Acosh"}, {Atanh, "Atanh"}, {Erf, "Erf"}};
const std::map<Scalar, std::string> logic_onnx_ops = {
    {Not, "Not"}, {And, "And"}, {Or, "Or"}, {Xor, "Xor"}};

class OnnxTarget : public Target {
 public:
  using Target::Target;

  Ref size_of(Ref x, std::int64_t axis) override {
    return op("Shape", {x}, {{"start", axis}, {"end", axis + 1}}, DType::Int64);
  }

  Ref iota(Ref count) override { return op("Range", {integer(0), count, integer(1)}); }

  Ref broadcast(Ref x, Ref shape) override {
    const Ref source = dtype(x) == DType::BFloat16 ? widen(x) : x;
    return convert(op("Expand", {source, shape}), dtype(x));
  }

  Ref slice(Ref x, Ref starts, Ref ends, const Ints& steps) override {
    return op("Slice",
              {x, starts, ends, integers(axis_range(0, std::ssize(steps))), integers(steps)});
  }

  Ref concat(const std::vector<Ref>& pieces, std::int64_t axis) override {
    return op("Concat", pieces, {{"axis", axis}});
  }

  Ref pad(Ref x, Ref before, Ref after, Ref background) override {
    return convert(op("Pad", {widen(x), concat({before, after}, 0), widen(background)}), dtype(x));
  }

  Ref gather(Ref table, Ref indices, std::int64_t axis) override {
    return op("Gather", {table, indices}, {{"axis", axis}});
  }

  /// ScatterND would do, but runtimes take its updates in no definite order.
  Ref scatter(Ref table, Ref rows, Ref updates, std::optional<Reduction> combine) override {
    static const std::array<std::string, 4> names = {"add", "mul", "max", "min"};
    const Ref indices = broadcast(rows, op("Shape", {updates}, {}, DType::Int64));
    Attributes attributes;
    if (combine) attributes["reduction"] = names.at(static_cast<int>(*combine));
    return convert(op("ScatterElements", {widen(table), indices, widen(updates)}, attributes),
                   dtype(table));
  }

  Ref reduce(Reduction reduction, Ref x, const Ints& axes) override {
    static const std::array names = {"ReduceSum", "ReduceProd", "ReduceMax",
                                     "ReduceMin", "ArgMax",     "ArgMin"};
    const std::string name = names.at(static_cast<int>(reduction));
    Attributes attributes = {{"keepdims", false}};
    if (gives_position(reduction)) {
      attributes["axis"] = axes[0];
      return op(name, {x}, attributes, DType::Int64);
    }
    const Ref result = op(name, {x, integers(axes)}, attributes);
    if (reduction < Reduction::Max || !is_float(dtype(x))) return result;
    // Runtimes may pass over NaN. This sum of magnitudes is NaN just if an element is.
    const Ref total = op("ReduceL1", {x, integers(axes)}, attributes);
    return select(is_nan(total), total, result);
  }

  std::optional<Ref> accumulate(Reduction reduction, Ref x) override {
    if (reduction != Reduction::Sum) return std::nullopt;
    return op("CumSum", {x, integer(1)});
  }

  Ref sort(Ref x, Ref count, bool descending) override {
    return net().add({"TopK", {x, count}, {{"largest", descending}}, DType::Int64, 1});
  }

  Ref matmul(Ref a, Ref b, bool /*has_batch*/) override { return op("MatMul", {a, b}); }

  bool has(const WindowOp& window) const override {
    const Sliding& sliding = window.geometry.sliding;
    return window.dtype == DType::Float32 && sliding.rank() >= 1 && sliding.rank() <= 3 &&
           (window.kind != WindowOp::Kind::Sum || sliding.dilations == Ints(sliding.rank(), 1));
  }

  Ref slide(const WindowOp& window, Ref x, std::optional<Ref> filter) override {
    const Sliding& sliding = window.geometry.sliding;
    const auto rank = static_cast<std::int64_t>(sliding.rank());
    Attributes attributes = {{"kernel_shape", sliding.size}, {"strides", sliding.strides}};
    if (filter || pads_less_than_window(window.geometry)) {
      attributes["pads"] = joined(window.geometry.before, window.geometry.after).fixed();
    } else {
      x = padded(x, window);
    }
    if (window.kind != WindowOp::Kind::Sum) attributes["dilations"] = sliding.dilations;
    x = transpose(x, joined({0, rank + 1}, axis_range(1, rank + 1)));
    if (filter) {
      attributes["group"] = window.groups;
      x = op("Conv", {x, transpose(*filter, joined({rank + 1, rank}, axis_range(0, rank)))},
             attributes);
    } else if (window.kind == WindowOp::Kind::Max) {
      x = op("MaxPool", {x}, attributes);
    } else {
      attributes["count_include_pad"] = true;
      x = op("AveragePool", {x}, attributes);
    }
    return transpose(x, joined(joined({0}, axis_range(2, rank + 2)), {1}));
  }

 private:
  static bool pads_less_than_window(const PaddedSliding& geometry) {
    for (std::size_t axis = 0; axis < geometry.sliding.rank(); ++axis) {
      if (max(geometry.before[axis], geometry.after[axis]).fixed() >= geometry.sliding.size[axis])
        return false;
    }
    return true;
  }

  Ref cast_op(Ref x, DType to) override { return op("Cast", {x}, {{"to", to}}, to); }

  Ref reshape_op(Ref x, Ref shape) override {
    return op("Reshape", {x, shape}, {{"allowzero", true}});
  }

  Ref transpose_op(Ref x, const Ints& order) override {
    return op("Transpose", {x}, {{"perm", order}});
  }

  std::optional<Ref> map_op(Scalar function, const std::vector<Ref>& in) override {
    const DType type = dtype(in.back());
    if (type == DType::String && is_comparison(function))
      throw Error("opset 18 of ONNX cannot compare strings");
    if (const auto found = plain_onnx_ops.find(function); found != plain_onnx_ops.end())
      return op(found->second, in, {}, is_comparison(function) ? DType::Bool : type);
    if (const auto found = float32_ops.find(function); found != float32_ops.end())
      return convert(op(found->second, {convert(in[0], DType::Float32)}), type);
    if (const auto found = logic_onnx_ops.find(function); found != logic_onnx_ops.end())
      return op(cat(type == DType::Bool ? "" : "Bitwise", found->second), in);
    if (function == Remainder) return op("Mod", in, {{"fmod", true}});
    if (function == ShiftLeft) return shift("LEFT", in[0], in[1]);
    if (function != ShiftRight) return std::nullopt;
    // Only unsigned integers shift, so a negative one is inverted before and after.
    const Ref flips = map(Negate, {convert(map(Less, {in[0], number(in[0], 0)}), type)});
    return map(Xor, {shift("RIGHT", map(Xor, {in[0], flips}), in[1]), flips});
  }

  Ref shift(const std::string& direction, Ref x, Ref count) {
    return convert(op("BitShift", {convert(x, DType::UInt64), convert(count, DType::UInt64)},
                      {{"direction", direction}}),
                   dtype(x));
  }
};

}  // namespace

std::unique_ptr<Target> onnx_target(Net& net) { return std::make_unique<OnnxTarget>(net); }

}  // namespace tsrun::exporting
