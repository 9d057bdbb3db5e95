// Conditionals in both of TensorFlow's forms, and the ops that call the library's functions.

#include "formats/graphdef/library.h"
#include "formats/graphdef/schema.h"
#include "formats/graphdef/translations.h"

namespace tsrun::graphdef {
namespace {

using protobuf::Message;

/// Its users take the data as it is, since a Merge runs only the side that is chosen. Only a fetch
/// of the Switch itself has to check.
Outputs switch_data(N n) {
  const Output& predicate = n.source(1);
  Outputs outputs;
  for (const bool side : {false, true}) {
    Output output = n.pass_on(n.source(0));
    if (!output.variable && !n.graph()[n.node()].after.empty())
      output.value = n.op("identity", {n.input(0)}).operand();
    output.guards = {{predicate.value, predicate.origin.value_or(predicate.value.port), side}};
    const Expr check =
        n.op("assert", {side ? n.input(1) : ~n.input(1)},
             {{"message", cat("output ", side ? 1 : 0, " of the Switch has no value")}});
    output.fetched = n.op("identity", {n.use(output.value)}).operand();
    n.graph()[output.fetched->port.node].after.push_back(check.operand());
    outputs.push_back(std::move(output));
  }
  return outputs;
}

Guards common_guards(const Outputs& sources) {
  Guards common = sources[0].guards;
  for (const Output& source : sources) {
    std::erase_if(
        common, [&](const Guard& guard) { return std::ranges::count(source.guards, guard) == 0; });
  }
  return common;
}

/// `taken` if all the guards hold that are not `common`. An inner predicate may have no value
/// unless the outer ones hold.
Expr guarded(N n, const Guards& guards, const Guards& common, Expr taken, const Expr& otherwise) {
  for (auto guard = guards.rbegin(); guard != guards.rend(); ++guard) {
    if (std::ranges::count(common, *guard) > 0) continue;
    taken = n.op("cond", {n.use(guard->predicate), guard->side ? taken : otherwise,
                          guard->side ? otherwise : taken});
  }
  return taken;
}

/// The first input that has a value, and its number.
Outputs merge(N n) {
  Expr value = n.last_input();
  const Guards common = common_guards(n.sources());
  auto number = static_cast<std::int32_t>(n.sources().size()) - 1;
  Expr position = Tensor::scalar(number);
  while (number-- > 0) {
    const Guards& guards = n.source(number).guards;
    value = guarded(n, guards, common, n.input(number), value);
    position = guarded(n, guards, common, Tensor::scalar(number), position);
  }
  return {{.value = value.operand(), .guards = common},
          {.value = position.operand(), .guards = common}};
}

struct Callee {
  std::string name;
  Attributes given;
};

Callee callee_of(const Message& func) {
  return {func.text(NameAttrList::name), read_attributes(func.messages(NameAttrList::attr))};
}

Callee callee_of(N n, std::string_view attribute) {
  return callee_of(n.attribute(attribute).message(AttrValue::func));
}

/// The outputs that are no handles, as a function's result.
Expr values_among(const NodeWriter& inside, const Outputs& outputs) {
  Exprs values;
  for (const Output& output : outputs) {
    if (!output.is_handle) values.push_back(inside.use(output.value));
  }
  return values.empty() ? inside.op("group", {}) : inside.op("tuple", {Expr::list(values)});
}

/// A function without parameters that calls `callee` on the inputs from `first` on.
Expr closure(N n, const std::string& label, const Callee& callee, std::ptrdiff_t first,
             Outputs& made) {
  return n.function(label, {}, [&](const NodeWriter& inside, const Exprs& /*parameters*/) {
    made = n.library().read_call(callee.name, callee.given, inside,
                                 {n.sources().begin() + first, n.sources().end()});
    return values_among(inside, made);
  });
}

/// The node's outputs, from the `results` of a closure that `made` these.
Outputs closure_outputs(N n, const Expr& results, const Outputs& made) {
  if (made.empty()) return outputs_of({results});
  Outputs outputs;
  for (std::int64_t next = 0; const Output& output : made) {
    outputs.push_back(output.is_handle
                          ? n.pass_on({*output.variable, output.variable, true}, results)
                          : Output{results[next++].operand()});
  }
  return outputs;
}

void require_alike(const Outputs& one, const Outputs& other) {
  if (!std::ranges::equal(one, other, {}, &Output::is_handle, &Output::is_handle))
    throw Error("its branches' outputs differ: there are ", one.size(), " and ", other.size());
}

/// A scalar is true unless it is zero, and any other tensor unless it is empty.
Expr truth_of(N n, const Expr& x) {
  return n.op("cond", {equal(n.rank(x), 0), n.cast(x, DType::Bool), n.op("size", {x}) > 0});
}

Outputs conditional(N n) {
  const Expr predicate = truth_of(n, n.input(0));
  Outputs made;
  Outputs other;
  const Expr yes = closure(n, "then", callee_of(n, "then_branch"), 1, made);
  const Expr no = closure(n, "else", callee_of(n, "else_branch"), 1, other);
  require_alike(made, other);
  return closure_outputs(n, n.op("cond", {predicate, yes, no}), made);
}

Outputs indexed_case(N n) {
  const Expr index = n.input(0);
  Exprs branches;
  Outputs made;
  for (const Message& func :
       n.attribute("branches").message(AttrValue::list).messages(AttrValue::listed_func)) {
    const Outputs before = made;
    branches.push_back(closure(n, "branch", callee_of(func), 1, made));
    if (branches.size() > 1) require_alike(before, made);
  }
  return closure_outputs(n, n.op("switch_case", {index, Expr::list(branches)}), made);
}

/// Whether a loop's body gives back its argument `index` as it is.
bool is_invariant(const Library::Function& body, std::size_t index) {
  int node = body.results[index].node;
  for (int steps = body.wiring.size(); steps > 0; --steps) {
    const Definition& definition = body.wiring[node];
    if (definition.op != "Identity" || definition.inputs.size() != 1 ||
        !definition.controls.empty())
      break;
    node = definition.inputs[0].node;
  }
  return node == static_cast<int>(index);
}

/// While passes everything that its body uses through each trip. Only what changes is carried, so
/// that sizes stay constant and variables stay known.
Outputs while_loop(N n) {
  const Callee test = callee_of(n, "cond");
  const Callee body = callee_of(n, "body");
  const Library::Function& function = n.library().function(body.name);
  if (function.results.size() != n.sources().size() || n.sources().empty())
    throw Error("its body has ", function.results.size(), " outputs for ", n.sources().size());
  std::vector<std::size_t> places;
  std::vector<std::string> parameters;
  Exprs initial;
  for (std::size_t i = 0; i < n.sources().size(); ++i) {
    if (n.source(i).is_handle || (!places.empty() && is_invariant(function, i))) continue;
    places.push_back(i);
    parameters.push_back(cat("value", n.node(), "_", i));
    initial.push_back(n.input(i));
  }
  const auto call = [&](const Callee& callee, const NodeWriter& inside, const Exprs& carried) {
    Outputs arguments = n.sources();
    for (std::size_t i = 0; i < places.size(); ++i) arguments[places[i]] = {carried[i].operand()};
    return n.library().read_call(callee.name, callee.given, inside, arguments);
  };
  const Expr goes_on =
      n.function("goes_on", parameters, [&](const NodeWriter& inside, const Exprs& carried) {
        const Outputs made = call(test, inside, carried);
        if (made.size() != 1) throw Error("its condition has ", made.size(), " outputs, not 1");
        return inside.cast(inside.use(made[0].value), DType::Bool);
      });
  const Expr trip =
      n.function("trip", parameters, [&](const NodeWriter& inside, const Exprs& carried) {
        const Outputs made = call(body, inside, carried);
        Exprs next;
        for (const std::size_t place : places) next.push_back(inside.use(made[place].value));
        return next.size() == 1 ? next[0] : Expr::list(next);
      });
  const Expr last = n.op("while_loop", {goes_on, trip, Expr::list(initial)});
  Outputs outputs;
  for (const Output& source : n.sources()) {
    outputs.push_back(n.pass_on(source, last));
    if (source.is_handle) continue;
    // Whichever output is asked for, the loop runs for its effects.
    outputs.back() = {n.op("identity", {n.use(source.value)}).operand()};
    if (!function.effects.empty())
      n.graph()[outputs.back().value.port.node].after.push_back(last.operand());
  }
  for (std::size_t i = 0; i < places.size(); ++i)
    outputs[places[i]] = {(places.size() == 1 ? last : last[i]).operand()};
  return outputs;
}

}  // namespace

Outputs call_function(N node, const std::string& name, const Attributes& given) {
  Outputs made;
  const Expr callee = closure(node, "call", {name, given}, 0, made);
  return closure_outputs(node, node.call(callee.operand().function, {}), made);
}

void add_control_translations(Translations& table) {
  table.add_flow({"Switch", "RefSwitch"}, switch_data, {"output_false", "output_true"});
  table.add_flow({"Merge", "RefMerge"}, merge, {"output", "value_index"});
  table.add_flow({"If", "StatelessIf"}, conditional);
  table.add_flow({"Case", "StatelessCase"}, indexed_case);
  table.add_flow({"While", "StatelessWhile"}, while_loop);
  table.add_flow({"PartitionedCall", "StatefulPartitionedCall"}, [](N n) {
    const Callee callee = callee_of(n, "f");
    return call_function(n, callee.name, callee.given);
  });
  table.add_flow({"Identity", "RefIdentity", "Snapshot", "NextIteration", "RefNextIteration",
                  "LoopCond", "PlaceholderWithDefault", "GuaranteeConst", "DebugGradientIdentity"},
                 [](N n) { return Outputs{n.pass_on(n.source(0))}; });
  table.add_flow({"IdentityN"}, [](N n) {
    Outputs outputs;
    for (const Output& source : n.sources()) outputs.push_back(n.pass_on(source));
    return outputs;
  });
  // How the branches of an If hand their values to those of its gradient.
  table.add({"OptionalNone"}, [](N /*n*/) { return Expr(Tensor()); });
  table.add({"OptionalFromValue", "OptionalGetValue"},
            [](N n) { return n.op("identity", n.inputs()); });
  table.add({"NoOp", "ControlTrigger"}, [](N n) { return n.op("group", {}); });
}

}  // namespace tsrun::graphdef
