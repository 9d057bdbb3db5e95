// From the values in a table to the features of a model, and from its scores to labels.

#include <cmath>

#include "core/memory.h"
#include "core/unicode.h"
#include "io/csv/spelling.h"
#include "io/document/json_reader.h"
#include "io/tensors/tensor_text.h"
#include "ir/composites.h"
#include "ir/composites/key_index.h"
#include "ops/call.h"
#include "ops/library/elementwise.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;

Tensor read_keys(const Call& call, std::string_view name, std::optional<DType> usual = {}) {
  const Tensor keys = call.table(name, usual);
  if (keys.rank() != 1 || keys.count() == 0)
    throw call.error(name, "must be a list of one or more, not of shape ", keys.shape());
  return keys;
}

/// The keys in the dtype of what is looked up among them.
Tensor keys_for(const Call& call, std::string_view name, Value x) {
  const Tensor keys = read_keys(call, name, x.dtype());
  if ((keys.dtype() == DType::String) != (x.dtype() == DType::String))
    throw call.error(name, "is ", keys.dtype(), ", but what it is compared with is ", x.dtype());
  return keys;
}

Datum lookup(Call& call) {
  Builder& builder = call.builder();
  Value x = call.tensor("x");
  Tensor keys = keys_for(call, "keys", x);
  if (keys.dtype() != x.dtype()) {
    x = cast(x, is_float(keys.dtype()) || is_float(x.dtype()) ? DType::Float64 : DType::Int64);
    keys = convert(keys, x.dtype());
  }
  Value values = call.has("values") ? call.tensor("values") : iota(builder, keys.count());
  if (values.rank() == 0 || !builder.require(equals(values.size(0), keys.count())))
    throw call.error("values", "has the shape ", values.shape(), " for ", keys.count(), " keys");
  if (call.has("default")) {
    Dims shape = values.shape();
    shape[0] = 1;
    const Value fallback = to_value(builder, call.datum("default"), values.dtype());
    values = concat({values, broadcast_to(fallback, shape)}, 0);
  }
  const composite::Lookup search{std::move(keys), !call.has("default")};
  return gather(values, emit_composite({search}, {x})[0], 0);
}

Datum impute(Call& call) {
  const Value x = call.tensor("x");
  if (!call.has("missing")) return select(equal(x, x), x, call.tensor("fill"));
  return select(equal(x, call.tensor("missing")), call.tensor("fill"), x);
}

Datum normalize(Call& call) {
  const Value x = widen(call.tensor_with_axis("x"));
  const Ints last = {x.rank() - 1};
  const std::size_t kind = call.choice("norm", {"l1", "l2", "max"});
  const Value norm = kind == 0   ? sum(abs(x), last, true)
                     : kind == 1 ? sqrt(sum(x * x, last, true))
                                 : reduce(Reduction::Max, x, last, true);
  return narrow_like(x / select(equal(norm, 0), scalar_like(x, 1), norm), call.tensor("x"));
}

Datum ngram_counts(Call& call) {
  const Value tokens = call.tensor_with_axis("tokens");
  if (is_float(tokens.dtype())) throw call.error("tokens", "must be strings or integers");
  composite::NGramCounts op{convert(keys_for(call, "pool", tokens), key_dtype(tokens.dtype()))};
  const std::int64_t size = op.pool.count();
  op.lengths = call.has("lengths") ? call.integers("lengths") : Ints(size, 1);
  std::int64_t total = 0;
  for (const std::int64_t length : op.lengths)
    total += length < 1 || length > size ? size + 1 : length;
  if (total != size)
    throw call.error("lengths", "must be positive, and add up to the ", size, " of the pool");
  op.columns =
      call.has("columns") ? call.integers("columns") : axis_range(0, std::ssize(op.lengths));
  const auto is_wrong = [](std::int64_t column) { return column < 0 || column >= INT32_MAX; };
  if (op.columns.size() != op.lengths.size() || std::ranges::any_of(op.columns, is_wrong))
    throw call.error("columns", "needs a column for each of ", op.lengths.size(), " n-grams");
  op.most_skipped = call.integer("max_skip");
  if (op.most_skipped < 0) throw call.error("max_skip", "must not be negative");
  return emit_composite({std::move(op)}, {tokens})[0];
}

Error wrong_map(std::string_view text, std::string_view why) {
  return Error("the map '", abridged(text), "' ", why).as(Error::Kind::Runtime);
}

Doc parse_map(std::string_view text) {
  const SourcePtr source = make_source("<map>", std::string(text.empty() ? "{}" : text));
  DocBuilder builder(source);
  if (read_json(source->text, builder) || !builder.root().is(Doc::Kind::Map))
    throw wrong_map(text, "is no JSON object");
  return builder.root();
}

void read_value(const Doc::Entry& entry, std::string& text) {
  const Doc& value = entry.value;
  if (value.is(Doc::Kind::Null)) return;
  text = value.is(Doc::Kind::String) ? value.as_string("a value") : value.spelling();
}

void read_value(const Doc::Entry& entry, double& number) {
  const Doc& value = entry.value;
  const std::string what = cat("the value of '", entry.name(), "'");
  if (value.is(Doc::Kind::String) && csv::read_plain(value.as_string(what), number)) return;
  if (value.is(Doc::Kind::Bool)) {
    number = value.as_bool(what) ? 1 : 0;
  } else if (value.is(Doc::Kind::Integer) || value.is(Doc::Kind::Float)) {
    number = value.as_number(what);
  } else if (value.is(Doc::Kind::Null)) {
    number = std::nan("");
  } else {
    throw Error(what, " is ", abridged(value.spelling()), ", and no number")
        .as(Error::Kind::Runtime);
  }
}

template <class Cell>
Tensor values_under(const std::shared_ptr<const KeyIndex>& keys, const std::vector<Tensor>& given) {
  const Tensor& maps = given[0];
  const std::int64_t width = keys->missing();
  check_room_for(maps.count() * width * sizeof(Cell));
  std::vector<Cell> cells(maps.count() * width);
  for (std::int64_t row = 0; row < maps.count(); ++row) {
    const Doc map = parse_map(maps.string_at(row));
    for (const Doc::Entry& entry : map.as_map("a map")) {
      if (const std::int64_t place = keys->find(entry.name()); place < width)
        read_value(entry, cells[row * width + place]);
    }
  }
  if constexpr (std::is_same_v<Cell, double>) {
    return Tensor::of(joined(maps.shape(), {width}), cells);
  } else {
    return Tensor::of_strings(joined(maps.shape(), {width}), std::move(cells));
  }
}

Datum dict_vectorizer(Call& call) {
  const Value maps = call.tensor("maps");
  const DType dtype = call.dtype("dtype");
  const Tensor given = call.table("keys");
  std::vector<std::string> names(given.count());
  for (std::int64_t i = 0; i < given.count(); ++i) names[i] = element_text(given, i);
  const auto keys = std::make_shared<const KeyIndex>(Tensor::of_strings({given.count()}, names));
  const bool is_text = dtype == DType::String;
  const ValueType type = {is_text ? dtype : DType::Float64, joined(maps.shape(), {given.count()})};
  const auto read = is_text ? values_under<std::string> : values_under<double>;
  return cast(host_call_on_rows("dict_vectorizer", {maps}, type, std::bind_front(read, keys)),
              dtype);
}

Datum map_keys(Call& call) {
  const Value map = call.tensor("map");
  if (!call.builder().require(equals(map.count(), 1)))
    throw call.error("map", "must be one string, not of shape ", map.shape());
  const Tensor text = call.builder().read(map);
  const Doc doc = parse_map(text.string_at(0));
  Ints keys;
  for (const Doc::Entry& entry : doc.as_map("a map")) {
    if (!csv::read_plain(entry.name(), keys.emplace_back()))
      throw wrong_map(text.string_at(0),
                      cat("has the key '", entry.name(), "', which is no integer"));
  }
  std::ranges::sort(keys);
  return call.builder().constant(Tensor::of({std::ssize(keys)}, keys));
}

Datum zip_map(Call& call) {
  const Value values = call.tensor_with_axis("values");
  const Tensor labels = read_keys(call, "labels");
  if (!call.builder().require(equals(values.size(-1), labels.count())))
    throw call.error("labels", "has ", labels.count(), " for values of shape ", values.shape());
  Datum result = values;
  result.labels = std::make_shared<const Tensor>(labels);
  return result;
}

}  // namespace

void add_encoding_ops(Registry& ops) {
  ops.add({.name = "lookup",
           .doc = "Looks each element of x up in `keys`, and gives the matching entry of `values`. "
                  "Without `values` it gives the key's int64 position. An element that is not "
                  "found gives `default`, and is an error if there is none. NaN equals NaN, and "
                  "the last of equal keys wins.",
           .params = {tensor("x"), table("keys"), tensor("values").apart().or_none(),
                      tensor("default").apart().or_none()},
           .lower = lookup},
          {R"(lookup(["dog", "eel"], ["cat", "dog"], [10, 20], default=-1))", "[20, -1]"});
  ops.add({.name = "impute",
           .doc = "Replaces the missing elements of x by `fill`. An element is missing if it "
                  "equals `missing`, which is NaN by default. The arguments broadcast.",
           .params = {tensor("x"), tensor("fill"), tensor("missing").or_none()},
           .lower = impute},
          {"impute([1, nan, 3], 0)", "[1.0, 0.0, 3.0]"});
  ops.add({.name = "normalize",
           .doc = "Divides x by its l1 norm, its l2 norm or its max along the last axis. A row for "
                  "which that is 0 is unchanged.",
           .params = {tensor("x", dtypes::floats), text("norm").otherwise("l2")},
           .lower = normalize},
          {R"(normalize([1.0, 3], "l1"))", "[0.25, 0.75]"});
  ops.add(
      {.name = "ngram_counts",
       .doc =
           "Counts how often each n-gram occurs along the last axis, as float32. `pool` lists the "
           "tokens of all n-grams one after another, and `lengths` says how many each has: 1 by "
           "default. `columns` says where each count goes; by default they are in the order of the "
           "pool. An n-gram also counts with up to `max_skip` other tokens in each of its gaps.",
       .params = {tensor("tokens"), table("pool"), integers("lengths").keyword().or_none(),
                  integers("columns").keyword().or_none(),
                  integer("max_skip").keyword().otherwise(0)},
       .lower = ngram_counts},
      {R"(ngram_counts(["a", "b", "a"], ["a", "a", "b"], lengths=[1, 2]))", "[2.0, 1.0]"});
  ops.add({.name = "dict_vectorizer",
           .doc = "Reads each string as a JSON object, and gives its values under `keys` along a "
                  "new axis. A key that an object lacks gives 0 or \"\".",
           .params = {tensor("maps", dtypes::strings), table("keys"),
                      dtype("dtype").otherwise("float32")},
           .lower = dict_vectorizer},
          {R"(dict_vectorizer('{"b": 2}', ["a", "b"]))", "[0.0, 2.0]"});
  ops.add({.name = "map_keys",
           .doc = "The keys of one JSON object, which must be integers, in rising order.",
           .params = {tensor("map", dtypes::strings)},
           .lower = map_keys},
          {R"(map_keys('{"10": 0.5, "2": 0.1}'))", "[2, 10]"});
  ops.add(
      {.name = "zip_map",
       .doc =
           "Gives the values unchanged, and attaches a label to each position along their last "
           "axis. If they are an output of the model, `batch` writes each value under its label.",
       .params = {tensor("values"), table("labels")},
       .lower = zip_map},
      {R"(zip_map([0.25, 0.75], ["cat", "dog"]))", "[0.25, 0.75]"});
}

}  // namespace tsrun
