#include "formats/export/flatten.h"

#include "frontend/problems.h"
#include "ir/algebra.h"

namespace tsrun::exporting {
namespace {

constexpr std::int64_t most_unrolled_steps = 1'000'000;

Program needed_for(const Program& program, const std::vector<ValueId>& values) {
  return extract(program, values, [](ValueId) { return std::nullopt; });
}

Tensor evaluate_without_feeds(const Program& part, bool is_fed) {
  if (!is_fed) return compute(part, part.outputs)[0];
  throw Error("cannot export a shape or a choice that depends on the data")
      .hint("only the sizes of the inputs may decide it, and --dim fixes those");
}

/// Copies programs into one, with each trip of a loop written out.
class Unroller {
 public:
  Program run(const Program& program) {
    std::vector<ValueId> outputs;
    for (const Value value : copy(program, nullptr)) outputs.push_back(value.id());
    return needed_for(builder_.program(), outputs);
  }

 private:
  struct Trip {
    Value iteration;
    std::vector<Value> inputs;
  };

  std::vector<Value> copy(const Program& program, const Trip* trip) {
    std::vector<Value> values(program.size());
    std::map<ValueId, std::vector<Value>> loops;
    const std::vector<int> uses = count_uses(program);
    for (ValueId id = 0; id < program.size(); ++id) {
      if (uses[id] == 0) continue;
      const Instruction& step = program[id];
      std::vector<Value> in;
      for (const ValueId input : step.inputs) in.push_back(values[input]);
      builder_.begin(program.origin_of(id));
      if (const auto* input = step.as<prim::Input>(); input != nullptr && trip != nullptr) {
        const bool is_step = input->source == prim::Input::Source::Step;
        values[id] = is_step ? trip->iteration : trip->inputs[input->index];
      } else if (const auto* loop = step.as<prim::Loop>()) {
        loops[id] = unroll(*loop, in, program.origin_of(id));
        values[id] = builder_.constant(Tensor::scalar(loop->trips.fixed()));
      } else if (const auto* result = step.as<prim::Result>()) {
        values[id] =
            result->output ? loops[step.inputs[0]][*result->output] : zeros(builder_, result->type);
      } else {
        values[id] = step.as<prim::Mark>() != nullptr ? in[0] : builder_.emit(step.primitive, in);
      }
    }
    std::vector<Value> outputs;
    for (const ValueId output : program.outputs) outputs.push_back(values[output]);
    return outputs;
  }

  std::vector<Value> unroll(const prim::Loop& loop, const std::vector<Value>& inputs,
                            const Origin& origin) {
    if (loop.stops) {
      throw refusal(origin, "the loop runs until a condition fails")
          .hint("only a loop with a fixed number of trips can be exported");
    }
    if (loop.trips.fixed() > most_unrolled_steps / std::max(loop.body->size(), 1))
      throw refusal(origin, cat("its ", loop.trips.fixed(), " trips are too many to write out"));
    Trip trip{{}, inputs};
    std::vector<std::vector<Value>> stacks(loop.body->outputs.size() - loop.carried,
                                           std::vector<Value>(loop.trips.fixed()));
    for (std::int64_t count = 0; count < loop.trips.fixed(); ++count) {
      const std::int64_t row = loop.reverse ? loop.trips.fixed() - 1 - count : count;
      trip.iteration = builder_.constant(Tensor::scalar(row));
      for (std::size_t i = loop.carried; i < loop.carried + loop.sliced; ++i) {
        trip.inputs[i] = reshape(slice_axis(inputs[i], 0, row, 1),
                                 part_of(inputs[i].shape(), 1, inputs[i].rank()));
      }
      const std::vector<Value> made = copy(*loop.body, &trip);
      builder_.begin(origin);
      std::copy_n(made.begin(), loop.carried, trip.inputs.begin());
      for (std::size_t i = 0; i < stacks.size(); ++i)
        stacks[i][row] = expand_dims(made[loop.carried + i], 0);
    }
    std::vector<Value> results(trip.inputs.begin(), trip.inputs.begin() + loop.carried);
    for (const auto& rows : stacks) results.push_back(rows.empty() ? Value() : concat(rows, 0));
    return results;
  }

  Builder builder_{false, {}};
};

void throw_problems(const Graph& graph, const Lowering& lowering) {
  std::vector<NodeError> found;
  for (const Lowering::Problem& problem : lowering.problems()) {
    const Node& node = graph[problem.node];
    found.push_back({problem.node, problem.error});
    if (!problem.is_missing_feed) continue;
    found.back().error =
        refusal({node.name, "", node.span}, "the input has no rank")
            .hint("declare its shape, as in float32[N, 4], or give it an example feed with -i");
  }
  if (!found.empty()) throw ErrorList(errors_for(graph, found));
}

/// The part of a program that its outputs need must have no state.
void require_pure(const Program& program) {
  for (ValueId id = 0; id < program.size(); ++id) {
    const auto* input = program[id].as<prim::Input>();
    if (input == nullptr || input->source == prim::Input::Source::Feed) continue;
    if (input->source == prim::Input::Source::Step) {
      throw refusal(program.origin_of(id), "it draws random numbers")
          .hint("make them an input, or fetch nodes that do not need them");
    }
    throw refusal(program.origin_of(id), "it is a variable")
        .hint("--freeze turns variables into constants");
  }
}

Flat lower_once(const Graph& graph, const std::vector<FeedType>& feeds,
                const std::vector<Fetch>& fetches, bool refuses_fed_reads) {
  // Merging would depend on the sizes: a count may happen to equal another constant.
  Builder builder(false, evaluate_without_feeds);
  builder.carries = false;
  builder.refuses_fed_reads = refuses_fed_reads;
  Lowering lowering(graph, feeds, builder);
  OutputList outputs(builder);
  for (const Fetch& fetch : fetches) {
    const Port port = port_of_fetch(graph, fetch);
    if (const auto datum = lowering.lower(port)) {
      builder.begin({fetch.name, "", graph[port.node].span});
      outputs.add(fetch, *datum);
    } else if (lowering.problems().empty()) {
      throw refusal({fetch.name, "", graph[port.node].span}, "it needs a variable")
          .hint("--freeze turns variables into constants");
    }
  }
  throw_problems(graph, lowering);
  lowering.commit();
  Flat flat;
  flat.outputs = outputs.names();
  const Program& program = builder.program();
  if (!program.kept.empty()) {
    throw refusal(
        program.origin_of(program.kept[0].value),
        cat("it assigns to the variable '", program.origins[program.kept[0].home].node, "'"))
        .hint("only inference can be exported; choose the results with -f");
  }
  if (flat.outputs.empty())
    throw Error("the model has no result to export").hint("name one with -f");
  for (const Instruction& instruction : program.instructions) {
    const auto* input = instruction.as<prim::Input>();
    if (input != nullptr && input->source == prim::Input::Source::Feed)
      flat.needed_feeds.push_back(input->index);
  }
  flat.program = Unroller().run(needed_for(program, program.outputs));
  require_pure(flat.program);
  return flat;
}

}  // namespace

Flat lower_flat(const Graph& graph, const std::vector<FeedType>& feeds,
                const std::vector<Fetch>& fetches) {
  try {
    // So a conditional on a fed flag keeps both its branches.
    return lower_once(graph, feeds, fetches, true);
  } catch (const NotFixed&) {
    // This time the read fails with an error, which tells its place.
    return lower_once(graph, feeds, fetches, false);
  }
}

std::optional<Tensor> default_of(const Graph& graph, NodeId input) {
  Builder builder(false, evaluate_without_feeds);
  const std::optional<Datum> datum = Lowering(graph, {}, builder).lower({input});
  if (!datum) return std::nullopt;
  const Value value = to_value(builder, *datum);
  if (!builder.is_constant(value)) return std::nullopt;
  return compute(builder.program(), {value.id()})[0];
}

std::vector<Tensor> compute(const Program& program, const std::vector<ValueId>& values) {
  if (values.empty()) return {};
  Context context;
  std::vector<Tensor> results = run_on_host(needed_for(program, values), context);
  // They must outlive the devices.
  for (Tensor& result : results) result = result.clone();
  return results;
}

Error refusal(const Origin& origin, std::string_view cause) {
  return Error("cannot export '", origin.node, "': ", cause).at(origin.span);
}

}  // namespace tsrun::exporting
