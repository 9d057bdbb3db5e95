#include "formats/onnx/translations.h"

namespace tsrun::onnx {
namespace {

/// A list of one would be taken for a tensor with one row.
Expr one_or_list(const Exprs& values) {
  return values.size() == 1 ? values[0] : values.empty() ? Expr() : Expr::list(values);
}
Exprs each_of(const Expr& results, std::size_t count) {
  return count == 1 ? Exprs{results} : results_of(results, count);
}

Exprs conditional(N n) {
  const Exprs yes = n.subgraph("then_branch", n);
  const Exprs no = n.subgraph("else_branch", n);
  if (yes.size() != no.size() || yes.empty())
    throw Error("its branches have ", yes.size(), " and ", no.size(), " outputs");
  return each_of(n.op("cond", {n.input(0), one_or_list(yes), one_or_list(no)}), yes.size());
}

/// The node that `x` merely renames, or itself.
NodeId source_of(const Graph& graph, const Expr& x) {
  NodeId node = x.operand().port.node;
  for (NodeId steps = graph.size(); node >= 0 && steps > 0; --steps) {
    const auto* define = graph[node].as<Node::Define>();
    if (define == nullptr || define->value.kind != Operand::Kind::Port) break;
    node = define->value.port.node;
  }
  return node;
}

bool is_always_true(N n, const Expr& flag) {
  const Tensor* known = n.constant(flag);
  return known != nullptr && known->count() == 1 && known->number_at(0) != 0;
}

/// What the body's outputs from `first` on stack up to in no trips, if their types are declared. As
/// in ONNX Runtime, a size that is not given is 0.
Expr declared_stacks(N n, std::size_t first) {
  const std::vector<protobuf::Message> outputs = n.subgraph_outputs("body");
  Exprs stacks;
  for (std::size_t i = first; i < outputs.size(); ++i) {
    const protobuf::Message tensor =
        outputs[i].message(ValueInfoProto::type).message(TypeProto::tensor_type);
    if (tensor.integer(TensorTypeProto::elem_type) == 0) return {};
    const DeclaredType type = read_type(outputs[i]);
    Shape shape = {0};
    for (const Dimension& axis : type.shape.value_or(std::vector<Dimension>()))
      shape.push_back(axis.size.value_or(0));
    stacks.push_back(n.op("zeros", {shape, type.dtype}));
  }
  return stacks.empty() ? Expr() : Expr::list(stacks);
}

/// The values of a trip are its number, whether to make it, and the carried ones. Stacks need the
/// number of trips beforehand, so a loop that has them and may stop early is first run to count.
Exprs loop(N n) {
  Exprs initial = {Tensor::scalar<std::int64_t>(0),
                   n.optional(1) ? n.reshape(n.input(1), Ints()) : Expr(Tensor::scalar(true))};
  for (std::size_t i = 2; i < n.inputs().size(); ++i) initial.push_back(n.input(i));
  const std::size_t carried = initial.size();
  const std::vector<std::string> parameters = numbered("value", carried - 2, {"trip", "goes_on"});
  const Expr limit = n.optional(0) ? n.reshape(n.input(0), Ints()) : Expr();

  std::size_t results = 0;
  bool may_stop = true;
  const Expr trip = n.function("trip", parameters, [&](const NodeWriter& w, const Exprs& given) {
    Exprs made = n.subgraph("body", w, given);
    if (made.size() + 1 < carried)
      throw Error("its body has ", made.size(), " outputs for ", carried - 2, " carried values");
    may_stop = !limit || (n.optional(1) && !is_always_true(n, n.input(1))) ||
               (!is_always_true(n, made[0]) &&
                source_of(n.graph(), made[0]) != given[1].operand().port.node);
    made[0] = w.reshape(made[0], Ints());
    made.insert(made.begin(), given[0] + 1);
    results = made.size();
    return Expr::list(made);
  });
  Expr last;
  if (may_stop || results == carried) {
    const Expr test =
        n.function("goes_on", parameters, [&](const NodeWriter& /*w*/, const Exprs& given) {
          return limit ? given[1] & (given[0] < limit) : given[1];
        });
    const Expr body =
        results == carried
            ? trip
            : n.function("count", parameters, [&](const NodeWriter& w, const Exprs& given) {
                return Expr::list(results_of(w.call(trip.operand().function, given), carried));
              });
    last = n.op("while_loop", {test, body, Expr::list(initial)}, {{"keep_lists", true}});
  }
  if (results > carried)
    last = n.op("scan", {trip, {}, Expr::list(initial)},
                {{"length", may_stop ? last[0] : n.op("maximum", {limit, 0})},
                 {"if_empty", declared_stacks(n, carried - 1)},
                 {"keep_lists", true}});
  const Exprs all = results_of(last, results);
  return {all.begin() + 2, all.end()};
}

/// The number for one of several inputs or outputs, from a list that may be absent.
std::int64_t setting(N n, std::string_view name, std::size_t index) {
  const Ints all = n.integers(name).value_or(Ints());
  return index < all.size() ? all[index] : 0;
}

Exprs scan_one(N n, const NodeWriter& w, const Exprs& inputs) {
  const auto sequences = static_cast<std::size_t>(n.integer("num_scan_inputs"));
  if (sequences == 0 || sequences > inputs.size())
    throw Error("it has ", inputs.size(), " inputs, of which ", sequences, " are to be scanned");
  const std::size_t states = inputs.size() - sequences;
  const auto turned = [&](const Expr& x, bool turns) {
    return turns ? x[Expr::slice({}, {}, -1)] : x;
  };
  Exprs over;
  for (std::size_t i = 0; i < sequences; ++i) {
    const bool turns = setting(n, n.opset() < 9 ? "directions" : "scan_input_directions", i) != 0;
    over.push_back(
        turned(w.op("moveaxis", {inputs[states + i], setting(n, "scan_input_axes", i), 0}), turns));
  }
  std::size_t count = 0;
  const Expr body = w.function("step", numbered("row", sequences, numbered("state", states)),
                               [&](const NodeWriter& inside, const Exprs& given) {
                                 const Exprs made = n.subgraph("body", inside, given);
                                 count = made.size();
                                 return Expr::list(made);
                               });
  const Expr results =
      w.op("scan",
           {body, one_or_list(over),
            one_or_list({inputs.begin(), inputs.begin() + static_cast<std::ptrdiff_t>(states)})},
           {{"if_empty", declared_stacks(n, states)}});
  Exprs outputs = states == 0 ? each_of(results, count) : results_of(results, count);
  for (std::size_t i = states; i < count; ++i) {
    outputs[i] =
        w.op("moveaxis", {turned(outputs[i], setting(n, "scan_output_directions", i - states) != 0),
                          0, setting(n, "scan_output_axes", i - states)});
  }
  return outputs;
}

/// At opset 8 everything has a batch axis first.
Exprs scan(N n) {
  if (n.opset() >= 9) return scan_one(n, n, n.inputs());
  if (n.optional(0)) throw n.unsupported("sequence_lens");
  const Exprs batches(n.inputs().begin() + (n.inputs().empty() ? 0 : 1), n.inputs().end());
  std::size_t count = 0;
  const Expr sample = n.function("sample", numbered("value", batches.size()),
                                 [&](const NodeWriter& w, const Exprs& given) {
                                   const Exprs made = scan_one(n, w, given);
                                   count = made.size();
                                   return Expr::list(made);
                                 });
  return each_of(n.op("scan", {sample, one_or_list(batches)}), count);
}

}  // namespace

void add_control_translations(Translations& table) {
  table.add_exact("If", conditional);
  table.add_exact("Loop", loop);
  table.add_exact("Scan", scan);
}

}  // namespace tsrun::onnx
