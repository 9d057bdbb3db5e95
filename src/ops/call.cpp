#include "ops/call.h"

#include <cmath>

namespace tsrun {
namespace {

Datum default_argument(const Param::Default& value) {
  const auto literal = [](Tensor tensor) { return Datum(Literal{std::move(tensor), false}); };
  return std::visit(
      Overloaded{[](std::monostate) { return Datum(); },
                 [&](int number) { return literal(Tensor::scalar<std::int64_t>(number)); },
                 [&](const char* text) { return literal(Tensor::of_strings({}, {text})); },
                 [&](auto other) { return literal(Tensor::scalar(other)); }},
      value);
}

bool shares_dtype(const Param& param) {
  return (param.kind == Param::Kind::Tensor || param.kind == Param::Kind::Tensors) &&
         !param.is_apart;
}

/// Whether `number` would lose whole digits as a float32, or leave an int32 little room for sums.
bool is_too_large(double number, DType dtype) {
  if (!std::isfinite(number) || std::abs(number) <= 0x1p24) return false;
  return dtype == DType::Int32 || std::abs(static_cast<float>(number) - number) >= 1;
}

/// A table takes the dtype of a tensor beside it. But that of a constant such as range(2) or
/// ones([2]) may be a mere default, for which large numbers must not be narrowed without a word.
void check_narrowing(Builder& builder, const Datum& table,
                     const std::vector<const Datum*>& together, DType dtype) {
  if (!is_from_table(table) || (dtype != DType::Int32 && dtype != DType::Float32)) return;
  const auto is_constant = [&](const Datum* datum) {
    return datum->is(Datum::Kind::Value) && builder.is_constant(datum->value);
  };
  for (const Datum* other : together) {
    if (stated_dtype(*other) && !is_constant(other)) return;
  }
  for (const Datum& item : items_of(table)) {
    if (!is_from_table(item) || (!item.literal && !is_constant(&item))) continue;
    const Tensor numbers = item.literal ? item.literal->tensor : builder.read(item.value);
    for (std::int64_t i = 0; i < numbers.count(); ++i) {
      if (!is_too_large(numbers.number_at(i), dtype)) continue;
      throw Error("the numbers of this table are too large for ", dtype,
                  ", the dtype of the constant beside it")
          .at(item.span)
          .hint("cast the constant to ", is_float(dtype) ? DType::Float64 : numbers.dtype(),
                " to keep them, or the table to ", dtype);
    }
  }
}

}  // namespace

Call::Call(const Op& op, std::vector<Datum> arguments, Builder& builder, OpContext& context)
    : op_(op), arguments_(std::move(arguments)), builder_(builder), context_(context) {
  arguments_.resize(op.params.size());
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    const Param& param = op.params[i];
    if (!arguments_[i].is(Datum::Kind::None)) continue;
    if (!param.fallback) throw error(param.name, "needs a value");
    arguments_[i] = default_argument(*param.fallback);
  }
}

std::size_t Call::find(std::string_view name) const {
  const auto found = std::ranges::find(op_.params, name, &Param::name);
  if (found == op_.params.end()) throw std::logic_error(cat(op_.name, " has no parameter ", name));
  return found - op_.params.begin();
}

DType Call::tensor_dtype(std::size_t index) const {
  const Param& param = op_.params[index];
  std::vector<const Datum*> together;
  together.reserve(arguments_.size());
  std::optional<DType> stated;
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    if (i != index && !(shares_dtype(param) && shares_dtype(op_.params[i]))) continue;
    together.push_back(&arguments_[i]);
    if (!stated) stated = stated_dtype(arguments_[i]);
  }
  const DType dtype = stated ? *stated : default_dtype(together);
  if (stated) check_narrowing(builder_, arguments_[index], together, dtype);
  if (param.accepts.contains(dtype)) return dtype;

  constexpr std::array usual = {DType::Float32, DType::Int32, DType::Bool, DType::UInt8,
                                DType::String};
  const DType suited = *std::ranges::find_if(usual, param.accepts.contains);
  const bool is_wide =
      std::ranges::any_of(together, [](const Datum* datum) { return is_from_table(*datum); });
  if (!stated && is_wide && is_number(dtype) && param.accepts.contains(DType::Float64))
    return DType::Float64;
  if (!stated && is_number(dtype) && is_number(suited)) return suited;
  Error wrong = error(param.name, "must be ", param.accepts.description, ", not ", dtype);
  if (dtype != DType::String && suited != DType::String)
    wrong.hint("convert it, as in cast(x, ", suited, ")");
  throw Error(wrong);
}

Value Call::tensor(std::string_view name) const {
  return to_value(builder_, datum(name), tensor_dtype(find(name)));
}

Value Call::tensor_with_axis(std::string_view name) const {
  const Value value = tensor(name);
  if (value.rank() == 0) throw error(name, "must have an axis, but is a scalar");
  return value;
}

std::vector<Value> Call::tensors(std::string_view name) const {
  const Datum& list = datum(name);
  if (!list.is(Datum::Kind::List) || list.items.empty()) {
    throw error(name, "must be a list of one or more tensors, as in [a, b]");
  }
  const DType dtype = tensor_dtype(find(name));
  std::vector<Value> values;
  values.reserve(list.items.size());
  for (const Datum& item : list.items) values.push_back(to_value(builder_, item, dtype));
  return values;
}

Tensor Call::table(std::string_view name, std::optional<DType> usual) const {
  const std::optional<Literal> literal = as_literal(datum(name));
  if (literal && usual && takes_dtype(*literal, *usual)) return convert(*literal, *usual);
  return builder_.read(tensor(name));
}

Value Call::number_as(std::string_view name, DType dtype) const {
  const std::optional<DType> stated = stated_dtype(datum(name));
  if (stated == DType::String) throw error(name, "must be a number, not string");
  if (datum(name).is_weak) return cast(datum(name).value, dtype);
  return cast(to_value(builder_, datum(name), stated.value_or(dtype)), dtype);
}

std::vector<int> Call::variables(std::string_view name) const {
  std::vector<int> found;
  for (const Datum& item : items_of(datum(name))) {
    if (!item.is(Datum::Kind::Variable)) {
      throw Error("'", name, "' of ", op_.name, " must be a variable, and not a fed one")
          .at(item.span)
          .hint("variables are declared under `variables`");
    }
    found.push_back(item.number);
  }
  return found;
}

int Call::variable(std::string_view name) const {
  if (datum(name).is(Datum::Kind::List)) throw error(name, "must be one variable, not a list");
  return variables(name)[0];
}

Ints Call::integers(std::string_view name) const {
  const Tensor tensor = read_integers(builder_, datum(name));
  if (tensor.rank() > 1)
    throw error(name, "must be a list of integers, not of shape ", tensor.shape());
  const auto elements = tensor.elements<std::int64_t>();
  return {elements.begin(), elements.end()};
}

std::int64_t Call::integer(std::string_view name) const {
  const Ints list = integers(name);
  if (list.size() != 1) throw error(name, "must be one integer, not ", list);
  return list[0];
}

Dims Call::dims(std::string_view name) const {
  auto [shape, elements] = read_sizes(builder_, datum(name));
  if (shape.size() > 1) throw error(name, "must be a list of integers, not of shape ", shape);
  return std::move(elements);
}

Dim Call::dim(std::string_view name) const {
  const Dims list = dims(name);
  if (list.size() != 1) throw error(name, "must be one integer, not ", list);
  return list[0];
}

Dim Call::size(std::string_view name) const {
  const Dim size = dim(name);
  if (!builder_.require(size >= 0)) throw error(name, "must not be negative, but is ", size);
  return size;
}

Dims Call::shape(std::string_view name) const {
  Dims sizes = dims(name);
  for (const Dim size : sizes) {
    if (!builder_.require(size >= 0)) throw error(name, "has the negative size ", size);
  }
  element_count(sizes);  // Throws if it overflows.
  return sizes;
}

Tensor Call::read_scalar(std::string_view name, bool (*accepts)(DType)) const {
  const Datum argument = as_written_out(builder_, datum(name));
  const std::optional<Literal> literal = as_literal(argument);
  Tensor value = literal ? literal->tensor : builder_.read(to_value(builder_, argument));
  if (value.count() != 1 || !accepts(value.dtype())) {
    const ValueType type{literal ? default_dtype(*literal) : value.dtype(), value.shape()};
    throw error(name, "takes one value (", describe(op_.params[find(name)]), "), not ", type);
  }
  return value;
}

double Call::number(std::string_view name) const {
  return read_scalar(name, is_number).number_at(0);
}

bool Call::flag(std::string_view name) const {
  return read_scalar(name, dtypes::bits.contains).number_at(0) != 0;
}

std::string Call::text(std::string_view name) const {
  return std::string(read_scalar(name, [](DType t) { return t == DType::String; }).string_at(0));
}

std::size_t Call::choice(std::string_view name, const std::vector<std::string>& choices) const {
  const std::string given = text(name);
  const auto found = std::ranges::find(choices, lower_case(given), lower_case);
  if (found != choices.end()) return found - choices.begin();
  throw error(name, "cannot be '", given, "'").hint(suggestion(given, choices, "it is one of"));
}

DType Call::dtype(std::string_view name, DTypeSet accepts) const {
  const auto chosen = static_cast<DType>(choice(name, dtype_names()));
  if (!accepts.contains(chosen))
    throw error(name, "must be ", accepts.description, ", not ", chosen);
  return chosen;
}

std::int64_t Call::axis(std::int64_t rank) const {
  integer("axis");  // Throws unless there is exactly one.
  return axes("axis", rank)[0];
}

Ints Call::axes(std::string_view name, std::int64_t rank) const {
  if (!has(name)) return axis_range(0, rank);
  Ints found;
  for (const std::int64_t given : integers(name)) {
    if (given < -rank || given >= rank) {
      throw error(name, "is out of range: there is no axis ", given, " at rank ", rank)
          .as_misfit()
          .hint(rank == 0 ? "a scalar has no axes"
                          : cat("axes run from ", -rank, " to ", rank - 1));
    }
    const std::int64_t counted_axis = given < 0 ? given + rank : given;
    if (std::ranges::count(found, counted_axis) > 0)
      throw error(name, "names axis ", counted_axis, " twice");
    found.push_back(counted_axis);
  }
  return found;
}

Ints Call::sorted_axes(std::string_view name, std::int64_t rank) const {
  Ints found = axes(name, rank);
  std::ranges::sort(found);
  return found;
}

}  // namespace tsrun
