#include "ops/datum.h"

#include "core/error.h"
#include "ir/builder.h"
#include "ir/size_arithmetic.h"

namespace tsrun {
namespace {

/// Calls `visit` on each part of `datum` that is not a list.
template <class Visit>
void for_each_leaf(const Datum& datum, const Visit& visit) {
  if (!datum.is(Datum::Kind::List)) return visit(datum);
  for (const Datum& item : datum.items) for_each_leaf(item, visit);
}

Error ragged(const Datum& item, const Dims& shape, const Dims& first) {
  return Error("a list cannot hold items of the shapes ", first, " and ", shape, ": ",
               difference(first, shape))
      .as_misfit()
      .at(item.span);
}

/// The dtype in which literals of both dtypes can be held until they are used.
DType wider(DType a, DType b, const Span& span) {
  if (a == b) return a;
  if (!is_number(a) || !is_number(b)) {
    const auto noun = [](DType t) { return is_number(t) ? "number" : name_of(t); };
    throw Error("a list cannot mix a ", noun(a), " with a ", noun(b)).at(span);
  }
  return is_float(a) || is_float(b) ? DType::Float64 : DType::UInt64;
}

Literal stack_literals(const Datum& list, const std::vector<Literal>& items) {
  if (items.empty()) return {Tensor({DType::Float64, {0}}), false};
  const Shape& first = items[0].tensor.shape();
  DType dtype = items[0].tensor.dtype();
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].tensor.shape() != first)
      throw ragged(list.items[i], items[i].tensor.shape(), first);
    dtype = wider(dtype, items[i].tensor.dtype(), list.items[i].span);
  }
  Shape shape = first;
  shape.insert(shape.begin(), static_cast<std::int64_t>(items.size()));
  Tensor stacked({dtype, std::move(shape)});
  std::byte* next = stacked.data();
  for (const Literal& item : items) {
    const Tensor converted = convert(item, dtype);
    next = std::copy_n(converted.data(), converted.bytes(), next);
  }
  return {.tensor = dtype == DType::String ? stacked.clone() : stacked,
          .has_dtype = false,
          .is_wide = std::ranges::any_of(items, &Literal::is_wide)};
}

Value literal_value(Builder& builder, const Datum& datum, const Literal& literal, DType dtype) {
  try {
    const Tensor tensor = convert(literal, dtype);
    return datum.origin >= 0 ? builder.constant(tensor, datum.origin) : builder.constant(tensor);
  } catch (Error& error) {
    if (is_number(literal.tensor.dtype()) && dtype != DType::String) {
      error.hint(
          "a literal takes the dtype of the tensor beside it; cast that tensor, as in cast(x, ",
          default_dtype(literal), ")");
    }
    error.at(datum.span);
    throw;
  }
}

bool fits_as_size(Builder& builder, Value bare, DType dtype) {
  const Dims* size = builder.sizes_in(bare);
  return size != nullptr && is_integer(dtype) && require_to_fit(builder, size->front(), dtype);
}

}  // namespace

Datum Datum::of_size(Builder& builder, Dim size) {
  if (size.is_fixed()) return Datum(Literal{Tensor::scalar(size.fixed()), false});
  Datum datum(builder.sizes({size}, DType::Int64));
  datum.is_weak = datum.is_bare = true;
  return datum;
}

Datum as_written_out(Builder& builder, const Datum& datum) {
  if (!datum.is_bare) return datum;
  Datum literal(Literal{builder.read(datum.value), false});
  literal.span = datum.span;
  return literal;
}

std::optional<DType> stated_dtype(const Datum& datum) {
  std::optional<DType> dtype;
  for_each_leaf(datum, [&](const Datum& leaf) {
    if (dtype) return;
    if (leaf.is(Datum::Kind::Value) && !leaf.is_weak) dtype = leaf.value.dtype();
    if (leaf.is(Datum::Kind::Literal) && leaf.literal->has_dtype)
      dtype = leaf.literal->tensor.dtype();
  });
  return dtype;
}

bool is_from_table(const Datum& datum) {
  if (datum.is(Datum::Kind::List)) return std::ranges::any_of(datum.items, is_from_table);
  return (datum.is_weak && !datum.is_bare) ||
         (datum.is(Datum::Kind::Literal) && datum.literal->is_wide);
}

void weaken(Datum& datum) {
  datum.is_bare = false;
  datum.is_weak = datum.is(Datum::Kind::Value) && is_number(datum.value.dtype());
  for (Datum& item : datum.items) weaken(item);
}

DType default_dtype(const std::vector<const Datum*>& data) {
  std::optional<DType> widest;
  bool has_table = false;
  for (const Datum* datum : data) {
    has_table = has_table || is_from_table(*datum);
    for_each_leaf(*datum, [&](const Datum& leaf) {
      if (!leaf.is_weak && (!leaf.is(Datum::Kind::Literal) || leaf.literal->tensor.count() == 0))
        return;
      // The dtypes are numbered so that later ones hold more.
      const DType dtype = !leaf.is_weak                  ? default_dtype(*leaf.literal)
                          : !leaf.is_bare                ? leaf.value.dtype()
                          : is_float(leaf.value.dtype()) ? DType::Float32
                                                         : DType::Int32;
      widest = std::max(widest.value_or(dtype), dtype);
    });
  }
  const DType dtype = widest.value_or(DType::Float32);
  return has_table && is_float(dtype) ? DType::Float64 : dtype;
}

std::optional<Literal> as_literal(const Datum& datum) {
  if (datum.is(Datum::Kind::Literal) && datum.literal->has_dtype) return std::nullopt;
  if (!datum.is(Datum::Kind::List)) return datum.literal;
  std::vector<Literal> items;
  items.reserve(datum.items.size());
  for (const Datum& item : datum.items) {
    std::optional<Literal> literal = as_literal(item);
    if (!literal) return std::nullopt;
    items.push_back(std::move(*literal));
  }
  return stack_literals(datum, items);
}

Value to_value(Builder& builder, const Datum& datum, DType dtype) {
  if (datum.is_weak && is_float(dtype)) return cast(datum.value, dtype);
  if (datum.is_bare) {
    if (fits_as_size(builder, datum.value, dtype)) return cast(datum.value, dtype);
    return to_value(builder, as_written_out(builder, datum), dtype);
  }
  if (datum.is_weak && is_integer(dtype) && is_integer(datum.value.dtype())) {
    // Like a literal, it must fit.
    if (dtype != datum.value.dtype() && builder.is_constant(datum.value))
      return literal_value(builder, datum, {builder.read(datum.value), false}, dtype);
    return cast(datum.value, dtype);
  }
  if (!datum.is(Datum::Kind::List) && (datum.is_weak || stated_dtype(datum))) {
    const std::optional<DType> stated = datum.is_weak ? datum.value.dtype() : stated_dtype(datum);
    if (*stated != dtype) {
      throw Error("cannot mix the dtypes ", dtype, " and ", *stated)
          .at(datum.span)
          .hint("convert one of them, as in cast(x, ",
                std::min(std::max(dtype, *stated), DType::Float64), ")");
    }
    return datum.is(Datum::Kind::Value) ? datum.value
                                        : literal_value(builder, datum, *datum.literal, dtype);
  }
  if (const auto literal = as_literal(datum)) return literal_value(builder, datum, *literal, dtype);
  if (datum.is(Datum::Kind::Archive))
    throw Error("expected a tensor, but this is an archive")
        .at(datum.span)
        .hint(R"(take one by its key, as in W["bias"])");
  if (!datum.is(Datum::Kind::List))
    throw Error("expected a tensor, but this has no value").at(datum.span);

  std::vector<Value> rows;
  Dims first;
  for (const Datum& item : datum.items) {
    const Value row = to_value(builder, item, dtype);
    if (rows.empty()) first = row.shape();
    if (!require_equal(builder, row.shape(), first)) throw ragged(item, row.shape(), first);
    rows.push_back(expand_dims(row, 0));
  }
  return concat(rows, 0);
}

Value to_value(Builder& builder, const Datum& datum) {
  const std::optional<DType> stated = stated_dtype(datum);
  return to_value(builder, datum, stated ? *stated : default_dtype({&datum}));
}

bool takes_dtype(Builder& builder, const Datum& datum, DType dtype) {
  if (!datum.is(Datum::Kind::Value)) return datum.literal && takes_dtype(*datum.literal, dtype);
  const auto numbers_fit = [&] {
    const std::optional<Tensor> numbers = builder.try_read(datum.value);
    return numbers && takes_dtype(Literal{*numbers, false}, dtype);
  };
  if (datum.is_weak && is_float(dtype)) return true;
  if (datum.is_bare) return fits_as_size(builder, datum.value, dtype) || numbers_fit();
  if (datum.value.dtype() == dtype) return true;
  return datum.is_weak && is_integer(dtype) && is_integer(datum.value.dtype()) &&
         (!builder.is_constant(datum.value) || numbers_fit());
}

SizeTensor read_sizes(Builder& builder, const Datum& datum) {
  if (datum.is(Datum::Kind::Value) && is_integer(datum.value.dtype()) &&
      !builder.is_constant(datum.value)) {
    const Value value = with_fixed_shape(datum.value);
    return {value.shape().fixed(), builder.read_sizes(value)};
  }
  if (datum.items.empty() || !datum.is(Datum::Kind::List)) {
    const Tensor numbers = read_integers(builder, datum);
    return {numbers.shape(),
            {numbers.elements<std::int64_t>().begin(), numbers.elements<std::int64_t>().end()}};
  }
  SizeTensor all;
  for (const Datum& item : datum.items) {
    const auto [shape, elements] = read_sizes(builder, item);
    if (&item != datum.items.data() && shape != all.shape) throw ragged(item, shape, all.shape);
    all.shape = shape;
    all.elements.insert(all.elements.end(), elements.begin(), elements.end());
  }
  all.shape.insert(all.shape.begin(), std::ssize(datum.items));
  return all;
}

Tensor read_integers(Builder& builder, const Datum& datum) {
  if (datum.is(Datum::Kind::List)) {
    // Item by item, so that int32 and int64 may stand side by side.
    std::vector<Literal> items;
    items.reserve(datum.items.size());
    for (const Datum& item : datum.items) items.push_back({read_integers(builder, item), false});
    return convert(stack_literals(datum, items), DType::Int64);
  }
  const Tensor tensor = datum.is(Datum::Kind::Literal)
                            ? datum.literal->tensor
                            : builder.read(datum.is_bare ? datum.value : to_value(builder, datum));
  if (!is_number(tensor.dtype()))
    throw Error("expected integers, not ", tensor.dtype()).at(datum.span);
  try {
    return convert(tensor, DType::Int64);
  } catch (Error& error) {
    error.within("expected integers").at(datum.span);
    throw;
  }
}

}  // namespace tsrun
