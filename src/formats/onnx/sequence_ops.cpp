// Sequences and optionals. A sequence is a node with several results.

#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

Expr split_to_sequence(N n) {
  const std::int64_t axis = n.integer("axis", 0);
  const Expr& x = n.input(0);
  const Expr size = n.size(x, axis);
  if (!n.optional(1))
    return n.flag("keepdims", true) ? n.op("split", {x, size}, {{"axis", axis}})
                                    : n.op("unstack", {x}, {{"axis", axis}});
  const Expr given = n.cast(n.input(1), DType::Int64);
  const Expr chunks = n.op("minimum", {size - n.op("range", {0, size, given}), given});
  return n.op("split", {x, n.op("cond", {n.rank(given) > 0, given, chunks})}, {{"axis", axis}});
}

/// Each output is a map of its own. The work that they share is merged while lowering.
Exprs sequence_map(N n) {
  const Expr& first = n.input(0);
  std::size_t count = 0;
  const std::vector<std::string> parameters = numbered("item", n.inputs().size());
  const Expr body = n.function("body", parameters, [&](const NodeWriter& w, const Exprs& given) {
    const Exprs made = n.subgraph("body", w, given);
    count = made.size();
    return w.op("tuple", {Expr::list(made)});
  });
  const Expr others =
      n.inputs().size() > 1 ? Expr::list({n.inputs().begin() + 1, n.inputs().end()}) : Expr();
  Exprs outputs;
  for (std::size_t i = 0; i < count; ++i) {
    const Expr pick =
        n.function("output", parameters, [&](const NodeWriter& w, const Exprs& given) {
          return w.call(body.operand().function, given)[i];
        });
    outputs.push_back(n.op("tuple_map", {pick, first, others}));
  }
  return outputs;
}

}  // namespace

void add_sequence_translations(Translations& table) {
  table.add_exact("SequenceEmpty", [](N n) { return n.op("tuple", {Expr::list({})}); });
  table.add_exact("SequenceConstruct", [](N n) { return n.op("tuple", {Expr::list(n.inputs())}); });
  table.add_exact("SplitToSequence", split_to_sequence);
  table.add_exact("SequenceAt", [](N n) { return n.op("tuple_item", {n.input(0), n.input(1)}); });
  table.add_exact("SequenceLength", [](N n) { return n.op("tuple_size", {n.input(0)}); });
  table.add_exact("SequenceInsert", [](N n) {
    return n.op("tuple_insert", {n.input(0), n.input(1), n.optional(2)});
  });
  table.add_exact("SequenceErase", [](N n) {
    return n.op("tuple_erase", {n.input(0), n.optional(1)});
  });
  table.add_exact("ConcatFromSequence", [](N n) {
    return n.op(n.flag("new_axis") ? "stack" : "concat", {n.input(0)},
                {{"axis", n.integer("axis")}});
  });
  table.add_exact("SequenceMap", sequence_map);
  // A tensor serves as an optional that holds it.
  table.add_exact("Optional", [](N n) {
    if (n.optional(0)) return n.input(0);
    throw Error("unsupported op: tsrun lacks empty optionals").as(Error::Kind::UnsupportedOp);
  });
  table.add_exact("OptionalGetElement", [](N n) { return n.input(0); });
  table.add_exact("OptionalHasElement",
                  [](N n) { return Expr(Tensor::scalar(static_cast<bool>(n.optional(0)))); });
}

}  // namespace tsrun::onnx
