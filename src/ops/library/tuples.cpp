// Nodes with several results, used as lists whose tensors may differ in shape.

#include "ops/call.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using namespace params;

std::vector<Value> read_tuple(Call& call) {
  const Datum& list = call.datum("tensors");
  // A conditional makes a tensor of an empty list.
  if (list.is(Datum::Kind::Value) && list.value.shape() == Dims{0}) return {};
  if (!list.is(Datum::Kind::List)) throw call.error("tensors", "must be a list");
  std::vector<Value> values;
  values.reserve(list.items.size());
  for (const Datum& item : list.items) values.push_back(to_value(call.builder(), item));
  return values;
}

/// From the front. It may be at most `last`, which is also the default.
std::int64_t read_position(Call& call, std::int64_t size, std::int64_t last) {
  const std::int64_t given = call.has("position") ? call.integer("position") : last;
  if (given < -size || given > last || last < 0)
    throw call.error("position", "is ", given, ", out of range for a list of ", size);
  return given < 0 ? given + size : given;
}

Datum tuple_map(Call& call) {
  const std::vector<Value> firsts = read_tuple(call);
  const std::vector<Datum>& others = call.datum("args").items;
  for (const Datum& other : others) {
    if (other.is(Datum::Kind::List) && other.items.size() != firsts.size())
      throw call.error("args", "has a list of ", other.items.size(), " for one of ", firsts.size());
  }
  Builder& builder = call.builder();
  OpContext& context = call.context();
  std::vector<Value> results;
  for (std::int64_t i = 0; i < std::ssize(firsts); ++i) {
    std::vector<Datum> arguments = {firsts[i]};
    for (const Datum& other : others)
      arguments.push_back(other.is(Datum::Kind::List) ? other.items[i] : other);
    results.push_back(
        to_value(builder, context.invoke(call.datum("fn"), std::move(arguments), context.effects(),
                                         builder.constant(Tensor::scalar(i)))));
  }
  return results;
}

}  // namespace

void add_tuple_ops(Registry& ops) {
  const Param list = tensors("tensors");
  const Param position = integer("position").or_none();
  ops.add({.name = "tuple",
           .aliases = {"identity_n"},
           .doc = "Several results: the tensors, unchanged. Their dtypes and shapes may differ.",
           .params = {list},
           .lower = read_tuple},
          {"tuple([[1, 2], 0.5])", "[1, 2], 0.5"});
  ops.add({.name = "tuple_size",
           .doc = "How many tensors a list has, as int64.",
           .params = {list},
           .lower =
               [](Call& call) {
                 return call.builder().constant(
                     Tensor::scalar<std::int64_t>(std::ssize(read_tuple(call))));
               }},
          {"tuple_size([[1, 2, 3], [4]])", "2"});
  ops.add({.name = "tuple_item",
           .doc = "The tensor at a position of a list, by default the last. The graph may compute "
                  "the position.",
           .params = {list, position},
           .lower =
               [](Call& call) {
                 const std::vector<Value> values = read_tuple(call);
                 return values[read_position(call, std::ssize(values), std::ssize(values) - 1)];
               }},
          {"tuple_item([[1, 2, 3], [4]], 0)", "[1, 2, 3]"});
  ops.add({.name = "tuple_insert",
           .doc = "Several results: the list with one more tensor, by default at its end.",
           .params = {list, tensor("item").apart(), position},
           .lower =
               [](Call& call) {
                 std::vector<Value> values = read_tuple(call);
                 values.insert(
                     values.begin() + read_position(call, std::ssize(values), std::ssize(values)),
                     call.tensor("item"));
                 return values;
               }},
          {"tuple_insert([[1, 2], [3]], [9], 1)", "[1, 2], [9], [3]"});
  ops.add({.name = "tuple_map",
           .doc = "Several results: fn(item, args...) for each item of a list. If one of `args` is "
                  "a list too, fn gets its item at the same position.",
           .params = {callee("fn"), list, tensors("args").or_none()},
           .lower = tuple_map},
          {"tuple_map(total, [[1, 2], [10]])", "3, 10",
           "functions:\n"
           "  total(x): sum(x)"});
  ops.add({.name = "tuple_erase",
           .doc = "Several results: the list without one tensor, by default its last.",
           .params = {list, position},
           .lower =
               [](Call& call) {
                 std::vector<Value> values = read_tuple(call);
                 values.erase(values.begin() +
                              read_position(call, std::ssize(values), std::ssize(values) - 1));
                 return values;
               }},
          {"tuple_erase([[1, 2], [3], [4]], 1)", "[1, 2], [4]"});
}

}  // namespace tsrun
