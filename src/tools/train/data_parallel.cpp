#include "tools/train/data_parallel.h"

#include <map>

#include "ir/algebra.h"
#include "tools/train/exchange.h"

namespace tsrun {
namespace {

/// The feeds that have a batch's rows along their first axis.
struct BatchFeeds {
  std::set<std::size_t> indices;
  std::int64_t rows = 0;
};

/// What the sharers of a program and of its loops have in common.
struct SharedBatch {
  const BatchFeeds& feeds;
  Exchange exchange;
  const MixingListener& on_mixing;
};

class RowSharer {
 public:
  /// `carried` is for the body of a loop: how its inputs are held.
  RowSharer(const Program& program, const SharedBatch& batch,
            std::optional<std::vector<Holding>> carried = {})
      : program_(program),
        batch_(batch),
        exchange_(batch.exchange),
        carried_(std::move(carried)),
        made_(program.size()) {
    builder_.program().origins = program.origins;
    const std::vector<int> uses = count_uses(program);
    for (ValueId id = 0; id < program.size(); ++id) {
      if (uses[id] == 0) continue;
      builder_.resume(program[id].origin);
      made_[id] = translate(id);
    }
  }

  /// The outputs will be held as `wanted`.
  Program finish(const std::vector<Holding>& wanted) {
    Program& result = builder_.program();
    for (std::size_t i = 0; i < wanted.size(); ++i)
      result.outputs.push_back(held_as(program_.outputs[i], wanted[i]).id());
    for (const Kept& kept : program_.kept)
      result.kept.push_back({held_as(kept.value, {}).id(), kept.home, kept.key});
    for (const ValueId effect : program_.effects)
      result.effects.push_back(made_[effect].value.id());
    for (Origin& origin : result.origins) {
      if (origin.result >= 0) origin.result = made_[origin.result].value.id();
    }
    return builder_.finish();
  }

 private:
  struct Made {
    Value value;
    Holding held;
  };

  Holding holding_of_output(std::size_t output) const {
    return made_[program_.outputs[output]].held;
  }

  Made translate(ValueId id) {
    const Instruction& instruction = program_[id];
    if (const auto* input = instruction.as<prim::Input>()) return translate_input(id, *input);
    if (const auto* loop = instruction.as<prim::Loop>()) return translate_loop(id, *loop);
    if (const auto* result = instruction.as<prim::Result>()) return translate_result(id, *result);
    std::vector<Holding> held;
    held.reserve(instruction.inputs.size());
    for (const ValueId input : instruction.inputs) held.push_back(made_[input].held);
    if (const auto* group = instruction.as<prim::Group>()) {
      if (group->is_conditional) held[0] = {};
      return {emit(id, {held, {}})};
    }
    const std::optional<Holdings> holdings = choose_holdings(program_, id, held, exchange_.rows());
    if (holdings && !reads_texts_of_rows(instruction))
      return {emit(id, *holdings), holdings->result};
    // The host's work, such as printing, is no matter for a warning.
    const bool is_arithmetic =
        instruction.as<prim::Host>() == nullptr && instruction.type.dtype != DType::String;
    if (!holdings && is_arithmetic) batch_.on_mixing(program_.origin_of(id));
    return shared_if_rows(id, emit(id, {std::vector<Holding>(held.size()), {}}));
  }

  bool has_rows_first(ValueId id) const {
    const Dims& shape = program_[id].type.shape;
    return !shape.empty() && shape[0] == exchange_.rows() && element_count(shape) != 0;
  }

  /// Strings are never shared out, since they cannot be sent as they are. What is made of them is.
  bool reads_texts_of_rows(const Instruction& instruction) const {
    return std::ranges::any_of(instruction.inputs, [&](ValueId input) {
      return program_[input].type.dtype == DType::String && has_rows_first(input);
    });
  }

  /// Any value that all ranks have may be shared out, so a wrong guess costs only time.
  Made shared_if_rows(ValueId id, Value whole, bool is_feed = false) {
    if (!has_rows_first(id) || whole.dtype() == DType::String) return {whole};
    others_[{id, {}}] = whole;
    const Holding rows = Holding::rows(0);
    return {is_feed ? exchange_.own_rows_of_feed(whole) : exchange_.own_rows(whole, rows), rows};
  }

  Made translate_input(ValueId id, prim::Input input) {
    using enum prim::Input::Source;
    if (input.source == Carried && carried_) {
      const Holding held = (*carried_)[input.index];
      input.type.shape = exchange_.own_shape(input.type.shape, held);
      return {builder_.emit(input), held};
    }
    const bool is_column = input.source == Feed && batch_.feeds.indices.contains(input.index);
    const Value whole = builder_.emit(input);
    return is_column || input.source == Carried ? shared_if_rows(id, whole, is_column)
                                                : Made{whole};
  }

  /// The instruction, on what this rank has of its inputs.
  Value emit(ValueId id, const Holdings& holdings, int depth = 0) {
    const Instruction& instruction = program_[id];
    std::vector<Value> in;
    in.reserve(instruction.inputs.size());
    for (const ValueId input : instruction.inputs)
      in.push_back(held_as(input, holdings.inputs[in.size()], depth));
    const Holding held = holdings.result;
    const Dims shape = exchange_.own_shape(instruction.type.shape, held);
    const auto own = [&](Window window) {
      window.size = exchange_.own_shape(window.size, held);
      return window;
    };
    // The algebra leaves out what has nothing to do on a single row.
    return std::visit(
        Overloaded{[&](const prim::Mark&) { return in[0]; },
                   [&](const prim::Reshape&) { return reshape(in[0], shape); },
                   [&](const prim::Broadcast&) { return broadcast_to(in[0], shape); },
                   [&](const prim::Slice& p) { return slice(in[0], own(p.window)); },
                   [&](const prim::Reduce& p) { return reduce(p.reduction, in[0], p.axes); },
                   [&](const prim::Choose& p) {
                     return builder_.emit(prim::Choose{shape, p.binds}, in);
                   },
                   [&](const prim::Fold& p) {
                     return builder_.emit(prim::Fold{p.sliding, shape}, in);
                   },
                   [&](prim::Assemble p) {
                     std::ranges::transform(p.windows, p.windows.begin(), own);
                     return builder_.emit(prim::Assemble{shape, p.windows}, in);
                   },
                   [&](const auto& p) { return builder_.emit(p, in); }},
        instruction.primitive);
  }

  Value held_as(ValueId id, Holding wanted, int depth = 0) {
    // Only zeros are ever wanted as a partial sum that they are not.
    if (made_[id].held == wanted || wanted.kind == Holding::Kind::Partial) return made_[id].value;
    if (const auto known = others_.find({id, wanted}); known != others_.end()) return known->second;
    const OriginId user = builder_.origin();
    builder_.resume(program_[id].origin);
    const Value value = wanted.is_rows()
                            ? own_rows(id, wanted, depth)
                            : exchange_.whole(made_[id].value, made_[id].held,
                                              program_[id].type.shape.fixed(), occasion_of(id));
    builder_.resume(user);
    return others_[{id, wanted}] = value;
  }

  std::int64_t occasion_of(ValueId id) const {
    return program_.usual.estimate(program_[id].type.bytes()) * program_.size() + id + 1;
  }

  /// It goes back a few instructions, so that a rank draws only its own part of a dropout mask.
  Value own_rows(ValueId id, Holding wanted, int depth) {
    constexpr int deepest = 32;
    const std::optional<Holding> source =
        depth < deepest ? source_of_rows(id, wanted) : std::nullopt;
    if (!source) return exchange_.own_rows(held_as(id, {}), wanted);
    return emit(id, {std::vector(program_[id].inputs.size(), *source), wanted}, depth + 1);
  }

  /// How the inputs of a cheap instruction must be held to give those rows of it.
  std::optional<Holding> source_of_rows(ValueId id, Holding wanted) const {
    const Instruction& instruction = program_[id];
    if (instruction.inputs.empty()) return std::nullopt;
    const Dims& shape = instruction.type.shape;
    const Dims& before = program_[instruction.inputs[0]].type.shape;
    if (instruction.as<prim::Broadcast>() != nullptr) {
      const std::int64_t axis = wanted.axis - (std::ssize(shape) - std::ssize(before));
      return axis >= 0 && before[axis] != 1 ? wanted.along(axis) : Holding();
    }
    if (made_[id].held.kind != Holding::Kind::Whole) return std::nullopt;
    if (instruction.as<prim::Reshape>() != nullptr)
      return after_reshape(wanted, shape.fixed(), before.fixed(), exchange_.rows());
    const bool is_elementwise =
        instruction.as<prim::Map>() != nullptr || instruction.as<prim::Mark>() != nullptr;
    return is_elementwise ? std::optional(wanted) : std::nullopt;
  }

  Made translate_loop(ValueId id, prim::Loop loop) {
    const std::vector<ValueId>& inputs = program_[id].inputs;
    std::vector<Holding> seen;
    seen.reserve(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) seen.push_back(first_holding_in_loop(id, i));
    auto body = std::make_unique<RowSharer>(*loop.body, batch_, seen);
    while (revise(seen, loop.carried, *body))
      body = std::make_unique<RowSharer>(*loop.body, batch_, seen);

    std::vector<Holding>& outputs = loop_outputs_[id];
    for (std::size_t i = 0; i < loop.body->outputs.size(); ++i)
      outputs.push_back(i < loop.carried ? seen[i] : body->holding_of_output(i));
    if (loop.stops) outputs.back() = {};
    loop.body = std::make_shared<Program>(body->finish(outputs));

    std::vector<Value> values;
    for (std::size_t i = 0; i < inputs.size(); ++i)
      values.push_back(held_as(inputs[i], is_sliced(loop, i) ? stacked(seen[i]) : seen[i]));
    return {builder_.emit(loop, values)};
  }

  static bool is_sliced(const prim::Loop& loop, std::size_t input) {
    return input >= loop.carried && input < loop.carried + loop.sliced;
  }

  /// With an axis for the trips in front.
  static Holding stacked(Holding held) { return held.is_rows() ? held.along(held.axis + 1) : held; }

  /// How the body sees an input. A carried value that starts at zero may gather a gradient, which
  /// the ranks then add up once, and not on each trip.
  Holding first_holding_in_loop(ValueId id, std::size_t input) const {
    const prim::Loop& loop = *program_[id].as<prim::Loop>();
    const ValueId value = program_[id].inputs[input];
    const Holding held = made_[value].held;
    if (input < loop.carried && is_all_zeros(program_, value)) return Holding::partial();
    if (!held.is_rows()) return {};
    if (!is_sliced(loop, input)) return held;
    if (held.axis > 0) return held.along(held.axis - 1);
    batch_.on_mixing(program_.origin_of(id));
    return {};
  }

  /// Brings the carried values nearer to how the body leaves them, and gives whether any changed.
  /// One goes only from partial to whole, or from either to rows, so this comes to an end.
  static bool revise(std::vector<Holding>& seen, std::size_t carried, const RowSharer& body) {
    const std::vector<Holding> before = seen;
    for (std::size_t i = 0; i < carried; ++i) {
      if (!seen[i].is_rows() && body.holding_of_output(i).is_rows())
        seen[i] = body.holding_of_output(i);
    }
    if (seen != before) return true;
    for (std::size_t i = 0; i < carried; ++i) {
      if (seen[i].kind == Holding::Kind::Partial && body.holding_of_output(i) != seen[i])
        seen[i] = {};
    }
    return seen != before;
  }

  Made translate_result(ValueId id, prim::Result result) {
    const ValueId loop = program_[id].inputs[0];
    Holding held = result.output ? loop_outputs_[loop][*result.output] : Holding();
    if (result.output >= program_[loop].as<prim::Loop>()->carried) held = stacked(held);
    result.type.shape = exchange_.own_shape(result.type.shape, held);
    return {builder_.emit(result, {made_[loop].value}), held};
  }

  const Program& program_;
  const SharedBatch& batch_;
  const Exchange& exchange_;
  std::optional<std::vector<Holding>> carried_;
  Builder builder_{false, {}};
  std::vector<Made> made_;                               ///< For each value of `program_`.
  std::map<std::pair<ValueId, Holding>, Value> others_;  ///< Those values, held in other ways.
  std::map<ValueId, std::vector<Holding>> loop_outputs_;
};

/// Those for the `columns`, which come last if there are any.
BatchFeeds find_batch(const std::vector<FeedType>& feeds, const std::set<Port>& columns) {
  BatchFeeds batch;
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    if (!columns.contains(feeds[i].port) || feeds[i].type.shape.empty()) continue;
    batch.indices.insert(i);
    batch.rows = feeds[i].type.shape[0].fixed();
  }
  return batch;
}

}  // namespace

void share_rows(SessionOptions& options, std::set<Port> columns, Ranks& ranks,
                MixingListener on_mixing) {
  const auto log = std::make_shared<ExchangeLog>();
  options.on_run = [log](bool is_trial) { log->begin_run(is_trial); };
  options.on_failed_device = [log, report = options.on_failed_device](const Error& error) {
    log->start_again();
    if (report) report(error);
  };
  options.rewrite = [log, &ranks, columns = std::move(columns), on_mixing = std::move(on_mixing)](
                        const Program& program, const std::vector<FeedType>& feeds) {
    const BatchFeeds batch = find_batch(feeds, columns);
    if (batch.rows < ranks.count()) return program;
    const SharedBatch shared{batch, {ranks, *log, batch.rows}, on_mixing};
    return RowSharer(program, shared).finish(std::vector<Holding>(program.outputs.size()));
  };
}

}  // namespace tsrun
