#include "formats/onnx/target.h"

namespace tsrun::exporting {
namespace {

using enum Scalar;

const std::map<Scalar, std::string>& plain_onnx_ops() {
  static const std::map<Scalar, std::string> names = {
      {Negate, "Neg"},   {Abs, "Abs"},      {Sign, "Sign"},    {Add, "Add"},
      {Subtract, "Sub"}, {Multiply, "Mul"}, {Divide, "Div"},   {Power, "Pow"},
      {Maximum, "Max"},  {Minimum, "Min"},  {Sqrt, "Sqrt"},    {Exp, "Exp"},
      {Log, "Log"},      {Sin, "Sin"},      {Cos, "Cos"},      {Tanh, "Tanh"},
      {Floor, "Floor"},  {Ceil, "Ceil"},    {Round, "Round"},  {Sigmoid, "Sigmoid"},
      {Equal, "Equal"},  {Less, "Less"},    {Select, "Where"}, {LessEqual, "LessOrEqual"}};
  return names;
}

const std::map<Scalar, std::string>& float32_ops() {
  static const std::map<Scalar, std::string> names = {
      {Tan, "Tan"},   {Asin, "Asin"},   {Acos, "Acos"},   {Atan, "Atan"},   {Sinh, "Sinh"},
      {Cosh, "Cosh"}, {Asinh, "Asinh"}, {Acosh, "Acosh"}, {Atanh, "Atanh"}, {Erf, "Erf"}};
  return names;
}

const std::map<Scalar, std::string>& logic_onnx_ops() {
  static const std::map<Scalar, std::string> names = {
      {Not, "Not"}, {And, "And"}, {Or, "Or"}, {Xor, "Xor"}};
  return names;
}

}  // namespace

Ref OnnxTarget::size_of(Ref x, std::int64_t axis) {
  return op("Shape", {x}, {{"start", axis}, {"end", axis + 1}}, DType::Int64);
}

Ref OnnxTarget::iota(Ref count) { return op("Range", {integer(0), count, integer(1)}); }

Ref OnnxTarget::broadcast(Ref x, Ref shape) {
  const Ref source = dtype(x) == DType::BFloat16 ? widen(x) : x;
  return convert(op("Expand", {source, shape}), dtype(x));
}

Ref OnnxTarget::slice(Ref x, Ref starts, Ref ends, const Ints& steps) {
  return op("Slice",
            {x, starts, ends, integers(axis_range(0, std::ssize(steps))), integers(steps)});
}

Ref OnnxTarget::concat(const Refs& pieces, std::int64_t axis) {
  return op("Concat", pieces, {{"axis", axis}});
}

Ref OnnxTarget::pad(Ref x, Ref before, Ref after, Ref background) {
  return convert(op("Pad", {widen(x), concat({before, after}, 0), widen(background)}), dtype(x));
}

Ref OnnxTarget::gather(Ref table, Ref indices, std::int64_t axis) {
  return op("Gather", {table, indices}, {{"axis", axis}});
}

/// ScatterND would do, but runtimes take its updates in no definite order.
Ref OnnxTarget::scatter(Ref table, Ref rows, Ref updates, std::optional<Reduction> combine) {
  static const std::array<std::string, 4> names = {"add", "mul", "max", "min"};
  const Ref indices = broadcast(rows, op("Shape", {updates}, {}, DType::Int64));
  Attributes attributes;
  if (combine) attributes["reduction"] = names.at(static_cast<int>(*combine));
  return convert(op("ScatterElements", {widen(table), indices, widen(updates)}, attributes),
                 dtype(table));
}

Ref OnnxTarget::reduce(Reduction reduction, Ref x, const Ints& axes) {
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

std::optional<Ref> OnnxTarget::accumulate(Reduction reduction, Ref x) {
  if (reduction != Reduction::Sum) return std::nullopt;
  return op("CumSum", {x, integer(1)});
}

Ref OnnxTarget::sort(Ref x, Ref count, bool descending) {
  return op_with_results("TopK", {x, count}, {{"largest", descending}},
                         {dtype(x), DType::Int64})[1];
}

Ref OnnxTarget::matmul(Ref a, Ref b, bool /*has_batch*/) { return op("MatMul", {a, b}); }

Ref OnnxTarget::cast_op(Ref x, DType to) {
  Attributes attributes = {{"to", to}};
  if (to == DType::Float8E5M2) attributes["saturate"] = false;  // It has infinities.
  return op("Cast", {x}, attributes, to);
}

Ref OnnxTarget::reshape_op(Ref x, Ref shape) {
  return op("Reshape", {x, shape}, {{"allowzero", true}});
}

Ref OnnxTarget::transpose_op(Ref x, const Ints& order) {
  return op("Transpose", {x}, {{"perm", order}});
}

std::optional<Ref> OnnxTarget::map_op(Scalar function, const Refs& in) {
  const DType type = dtype(in.back());
  if (type == DType::String && is_comparison(function))
    throw Unsupported{"opset 18 of ONNX cannot compare strings"};
  if (const std::optional<Ref> biased = function == Add ? with_bias(in[0], in[1]) : std::nullopt)
    return biased;
  if (const auto found = plain_onnx_ops().find(function); found != plain_onnx_ops().end())
    return op(found->second, in, {}, is_comparison(function) ? DType::Bool : type);
  if (const auto found = float32_ops().find(function); found != float32_ops().end())
    return convert(op(found->second, {convert(in[0], DType::Float32)}), type);
  if (const auto found = logic_onnx_ops().find(function); found != logic_onnx_ops().end())
    return op(cat(type == DType::Bool ? "" : "Bitwise", found->second), in);
  if (function == Remainder) return op("Mod", in, {{"fmod", true}});
  if (function == ShiftLeft) return shift("LEFT", in[0], in[1]);
  if (function != ShiftRight) return std::nullopt;
  // Only unsigned integers shift, so a negative one is inverted before and after.
  const Ref flips = map(Negate, {convert(map(Less, {in[0], number(in[0], 0)}), type)});
  return map(Xor, {shift("RIGHT", map(Xor, {in[0], flips}), in[1]), flips});
}

Ref OnnxTarget::shift(const std::string& direction, Ref x, Ref count) {
  return convert(op("BitShift", {convert(x, DType::UInt64), convert(count, DType::UInt64)},
                    {{"direction", direction}}),
                 dtype(x));
}

/// A subgraph must make its own outputs.
Scope OnnxTarget::close_subgraph(const Refs& results) {
  Refs outputs;
  for (const Ref result : results) {
    const bool is_own = net().is_made_here(result) && std::ranges::count(outputs, result) == 0;
    Ref output = is_own ? result : op("Identity", {result});
    while (std::ranges::count(outputs, output) > 0) output = op("Identity", {output});
    outputs.push_back(output);
  }
  return net().close(std::move(outputs));
}

std::vector<DType> OnnxTarget::dtypes_of(const Refs& values) const {
  std::vector<DType> types;
  types.reserve(values.size());
  for (const Ref value : values) types.push_back(dtype(value));
  return types;
}

/// Each subgraph takes three of the 100 levels that protocol buffers read.
bool OnnxTarget::can_branch() const { return net().depth() < 24; }

Refs OnnxTarget::branch(Ref flag, const Branch& yes, const Branch& no) {
  const auto subgraph = [&](const Branch& side) {
    net().open();
    return close_subgraph(side());
  };
  const Scope first = subgraph(yes);
  const Scope second = subgraph(no);
  return op_with_results("If", {flag}, {{"then_branch", first}, {"else_branch", second}},
                         dtypes_of(net()[first].outputs));
}

Refs OnnxTarget::loop(std::optional<Ref> trips, const Refs& initial, const Body& body) {
  if (net().depth() >= 30) throw Unsupported{"it is nested too deep for the format"};
  const std::vector<Dimension> scalar;
  net().open();
  const Ref iteration = net().parameter({DType::Int64, scalar});
  const Ref goes_on = net().parameter({DType::Bool, scalar});
  Refs carried;
  for (const DType type : dtypes_of(initial)) carried.push_back(net().parameter({type}));
  TripRefs made = body(iteration, carried);
  Refs results = std::move(made.carried);
  results.insert(results.end(), made.rows.begin(), made.rows.end());
  const std::vector<DType> types = dtypes_of(results);
  results.insert(results.begin(), made.goes_on.value_or(goes_on));
  const Scope scope = close_subgraph(results);
  Refs inputs = {trips.value_or(absent), net().constant(Tensor::scalar(true))};
  inputs.insert(inputs.end(), initial.begin(), initial.end());
  return op_with_results("Loop", inputs, {{"body", scope}}, types);
}

}  // namespace tsrun::exporting
