#include "transforms/vmap.h"

#include <map>

#include "core/error.h"
#include "ir/algebra.h"
#include "tools/batch/column.h"

namespace tsrun::batch {
namespace {

using Source = prim::Input::Source;

struct Unstackable {};

/// A value of the new program: with the axis of the rows, or shared by them all.
struct Made {
  Value value;
  bool is_stacked = false;
};

/// Runs a pure host call on each row of its inputs.
Tensor call_for_each_row(const HostCall& call, const std::vector<Tensor>& inputs) {
  const std::int64_t rows = inputs[0].shape()[0];
  Column results(call.result);
  std::vector<Tensor> one(inputs.size());
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::size_t i = 0; i < inputs.size(); ++i) one[i] = row_of(inputs[i], row);
    results.add(call.run(one));
  }
  return results.take(0, rows, rows).clone();  // Its strings belong to `results`.
}

class Stacker {
 public:
  using IsStacked = std::function<bool(const prim::Input&)>;

  Stacker(const Program& program, std::int64_t rows, IsStacked is_stacked)
      : program_(program), rows_(rows), is_stacked_(std::move(is_stacked)), made_(program.size()) {
    builder_.program().origins = program.origins;
    const std::vector<int> uses = count_uses(program);
    for (ValueId id = 0; id < program.size(); ++id) {
      if (uses[id] == 0) continue;
      builder_.resume(program[id].origin);
      made_[id] = translate(id);
    }
  }

  bool is_stacked(std::size_t output) const { return made_[program_.outputs[output]].is_stacked; }

  /// The first `stacked.size()` outputs get the axis of the rows where that says so.
  Program finish(const std::vector<bool>& stacked) {
    Program& result = builder_.program();
    for (std::size_t i = 0; const ValueId output : program_.outputs) {
      builder_.resume(program_[output].origin);
      const bool wants_axis = i < stacked.size() && stacked[i];
      const Value value = wants_axis ? lifted(made_[output]) : made_[output].value;
      result.outputs.push_back(value.id());
      ++i;
    }
    for (const ValueId effect : program_.effects) result.effects.push_back(id_of(effect));
    // An assignment is dropped, but it can still fail.
    for (const Kept& kept : program_.kept) result.effects.push_back(id_of(kept.value));
    for (Origin& origin : result.origins) {
      if (origin.result >= 0) origin.result = id_of(origin.result);
    }
    return builder_.finish();
  }

 private:
  ValueId id_of(ValueId old) const { return made_[old].value.id(); }
  Shape with_rows(const Shape& shape) const { return joined({rows_}, shape); }

  Value lifted(const Made& made) const {
    return made.is_stacked ? made.value : broadcast_to(made.value, with_rows(made.value.shape()));
  }

  Window with_rows(const Window& window) const {
    return {joined({0}, window.start), joined({1}, window.step), with_rows(window.size)};
  }

  static Ints shifted(Ints axes) {
    for (std::int64_t& axis : axes) ++axis;
    return axes;
  }

  Made translate(ValueId id) {
    const Instruction& instruction = program_[id];
    std::vector<Made> in;
    in.reserve(instruction.inputs.size());
    for (const ValueId input : instruction.inputs) in.push_back(made_[input]);
    if (const auto* input = instruction.as<prim::Input>()) return translate(*input);
    if (const auto* loop = instruction.as<prim::Loop>()) return translate(*loop, in, id);
    if (const auto* result = instruction.as<prim::Result>())
      return translate(*result, instruction.inputs[0]);
    if (const auto* group = instruction.as<prim::Group>()) return translate(*group, in);
    const auto* host = instruction.as<prim::Host>();
    if (host != nullptr && host->call->has_effect) return translate_effect(*host->call, in);
    if (std::ranges::none_of(in, &Made::is_stacked))
      return {builder_.emit(instruction.primitive, values_of(in))};
    const Value value = std::visit([&](const auto& primitive) { return stack(primitive, in); },
                                   instruction.primitive);
    return {reshape(value, with_rows(instruction.type.shape)), true};
  }

  Made translate(prim::Input input) {
    const bool is_stacked = is_stacked_(input);
    if (is_stacked) input.type.shape = with_rows(input.type.shape);
    return {builder_.emit(input), is_stacked};
  }

  /// What any row needs is run for all. At worst that fails for a row that did not need it.
  Made translate(const prim::Group& group, const std::vector<Made>& in) {
    std::vector<Value> inputs = values_of(in);
    if (group.is_conditional && in[0].is_stacked)
      inputs[0] = reduce(Reduction::Max, inputs[0], {0});
    return {builder_.emit(group, inputs)};
  }

  /// Failing is the one effect that can be repeated, to find the row that causes it.
  Made translate_effect(const HostCall& call, const std::vector<Made>& in) {
    if (call.name != "assert" && call.name != "fail") throw Unstackable();
    HostCall failure = call;
    failure.run = [](const std::vector<Tensor>&) -> Tensor {
      throw Error("a row fails").as(Error::Kind::Runtime);
    };
    return {
        builder_.emit(prim::Host{std::make_shared<HostCall>(std::move(failure))}, values_of(in))};
  }

  Made translate(prim::Loop loop, const std::vector<Made>& in, ValueId id) {
    std::vector<bool> stacked(in.size());
    for (std::size_t i = 0; i < in.size(); ++i) stacked[i] = in[i].is_stacked;
    const std::unique_ptr<Stacker> body = stack_body(loop, stacked);
    std::vector<bool>& outputs = loop_outputs_[id];
    for (std::size_t i = 0; i < loop.body->outputs.size(); ++i)
      outputs.push_back(i < loop.carried ? stacked[i] : body->is_stacked(i));
    if (loop.stops && outputs.back()) throw Unstackable();
    loop.body = std::make_shared<Program>(body->finish(outputs));

    std::vector<Value> inputs = values_of(in);
    for (std::size_t i = 0; i < loop.carried + loop.sliced; ++i) {
      if (stacked[i]) inputs[i] = i < loop.carried ? lifted(in[i]) : move_axis(inputs[i], 0, 1);
    }
    return {builder_.emit(loop, inputs)};
  }

  /// Also marks in `stacked` the carried values that start alike, and that the rows make differ.
  std::unique_ptr<Stacker> stack_body(const prim::Loop& loop, std::vector<bool>& stacked) const {
    while (true) {
      auto body = std::make_unique<Stacker>(*loop.body, rows_, [&](const prim::Input& input) {
        return input.source == Source::Carried && stacked[input.index];
      });
      const std::vector<bool> assumed = stacked;
      for (std::size_t i = 0; i < loop.carried; ++i) stacked[i] = stacked[i] || body->is_stacked(i);
      if (stacked == assumed) return body;
    }
  }

  Made translate(prim::Result result, ValueId loop) {
    const Value made = made_[loop].value;
    if (!result.output || !loop_outputs_[loop][*result.output])
      return {builder_.emit(result, {made})};
    // A stack has the trips first.
    const std::int64_t axis = *result.output < program_[loop].as<prim::Loop>()->carried ? 0 : 1;
    result.type.shape.insert(result.type.shape.begin() + axis, rows_);
    return {rows_first(builder_.emit(result, {made}), axis), true};
  }

  // These take a primitive with a stacked input. The caller gives their result its shape.

  Value stack(const prim::Map& map, const std::vector<Made>& in) { return emit_lifted(map, in); }

  static Value stack(const prim::Reshape&, const std::vector<Made>& in) { return in[0].value; }
  static Value stack(const prim::Mark&, const std::vector<Made>& in) { return in[0].value; }

  static Value stack(const prim::Transpose& view, const std::vector<Made>& in) {
    return transpose(in[0].value, joined({0}, shifted(view.order)));
  }

  Value stack(const prim::Broadcast& view, const std::vector<Made>& in) {
    Shape aligned = in[0].value.shape();
    aligned.insert(aligned.begin() + 1, view.shape.size() + 1 - aligned.size(), 1);
    return broadcast_to(reshape(in[0].value, aligned), with_rows(view.shape));
  }

  Value stack(const prim::Slice& view, const std::vector<Made>& in) {
    return emit_lifted(prim::Slice{with_rows(view.window)}, in);
  }

  Value stack(prim::Assemble assemble, const std::vector<Made>& in) {
    assemble.shape = with_rows(assemble.shape);
    for (Window& window : assemble.windows) window = with_rows(window);
    return emit_lifted(assemble, in);
  }

  Value stack(prim::Reduce reduction, const std::vector<Made>& in) {
    reduction.axes = shifted(reduction.axes);
    return emit_lifted(reduction, in);
  }

  Value stack(const prim::MatMul& product, const std::vector<Made>& in) {
    const Value right = in[1].value;
    const std::int64_t depth = right.size(-2);
    if (in[1].is_stacked || right.count() != depth * right.size(-1))
      return emit_lifted(product, in);
    // With one matrix of weights, the rows make one tall product.
    return builder_.emit(product, {reshape(in[0].value, {in[0].value.count() / depth, depth}),
                                   reshape(right, {depth, right.size(-1)})});
  }

  /// A shared table is not copied: the rows' indices are put one after another.
  Value stack(const prim::Gather& gather, const std::vector<Made>& in) {
    if (in[0].is_stacked) return emit_merged(gather, in);
    const Shape table = in[0].value.shape();
    const std::int64_t picks = in[1].value.size(-1);
    const Value indices = reshape(move_axis(in[1].value, 0, 1), {table[0], rows_ * picks});
    const Value picked = builder_.emit(gather, {in[0].value, indices});
    return rows_first(reshape(picked, {table[0], table[1], rows_, picks, table[3]}), 2);
  }

  Value stack(prim::Fold fold, const std::vector<Made>& in) {
    fold.shape[0] *= rows_;
    return emit_merged(fold, in);
  }

  Value stack(const prim::Choose& choose, const std::vector<Made>& in) {
    if (in[0].is_stacked) throw Unstackable();
    return builder_.emit(choose, {in[0].value, lifted(in[1]), lifted(in[2])});
  }

  Value stack(const prim::Host& host, const std::vector<Made>& in) {
    HostCall call = *host.call;
    call.result.shape = with_rows(call.result.shape);
    call.run = [one = host.call](const std::vector<Tensor>& inputs) {
      return call_for_each_row(*one, inputs);
    };
    return emit_lifted(prim::Host{std::make_shared<HostCall>(std::move(call))}, in);
  }

  /// A primitive without a rule of its own must be known to keep its first axis apart.
  template <class P>
  Value stack(const P& primitive, const std::vector<Made>& in) {
    if constexpr (std::is_same_v<P, prim::Scatter> || std::is_same_v<P, prim::Unfold> ||
                  std::is_same_v<P, prim::Accumulate> || std::is_same_v<P, prim::Sort>) {
      return emit_merged(primitive, in);
    }
    throw Unstackable();
  }

  /// Moves the axis of the rows to the front, in memory too: the layout decides the order of a sum.
  Value rows_first(Value value, std::int64_t axis) {
    const Value moved = move_axis(value, axis, 0);
    if (element_count(part_of(value.shape(), 0, axis)) == 1) return reshape(value, moved.shape());
    return builder_.emit(prim::Assemble{moved.shape(), {Window::whole(moved.shape())}}, {moved});
  }

  static std::vector<Value> values_of(const std::vector<Made>& in) {
    std::vector<Value> values(in.size());
    std::ranges::transform(in, values.begin(), &Made::value);
    return values;
  }

  Value emit_lifted(Primitive primitive, const std::vector<Made>& in) {
    std::vector<Value> inputs(in.size());
    std::ranges::transform(in, inputs.begin(), [&](const Made& made) { return lifted(made); });
    return builder_.emit(std::move(primitive), inputs);
  }

  /// Joins the axis of the rows to the first of each input.
  Value emit_merged(Primitive primitive, const std::vector<Made>& in) {
    std::vector<Value> inputs;
    for (const Made& made : in) {
      const Value value = lifted(made);
      Shape shape = part_of(value.shape(), 1, value.rank());
      shape[0] *= rows_;
      inputs.push_back(reshape(value, shape));
    }
    return builder_.emit(std::move(primitive), inputs);
  }

  const Program& program_;
  std::int64_t rows_;
  IsStacked is_stacked_;
  Builder builder_{false, {}};
  std::vector<Made> made_;                             ///< For each value of `program_`.
  std::map<ValueId, std::vector<bool>> loop_outputs_;  ///< Which of them are stacked.
};

bool differs_by_row(const prim::Input& input, std::size_t first_feed) {
  return input.source == Source::Step ||
         (input.source == Source::Feed && input.index >= first_feed);
}

/// Within a loop, anything that is computed may depend on the row.
std::size_t largest_in_body(const Instruction& instruction) {
  const auto* loop = instruction.as<prim::Loop>();
  if (loop == nullptr) return 0;
  std::size_t largest = 0;
  for (const Instruction& inner : loop->body->instructions) {
    if (!inner.is_given() && !inner.is_view())
      largest = std::max({largest, inner.type.bytes(), largest_in_body(inner)});
  }
  return largest;
}

}  // namespace

std::optional<Program> stack_rows(const Program& program, std::size_t first_feed,
                                  std::int64_t rows) {
  try {
    Stacker stacker(program, rows, [&](const prim::Input& input) {
      if (input.source == Source::Carried) throw Unstackable();
      return differs_by_row(input, first_feed);
    });
    return stacker.finish(std::vector(program.outputs.size(), true));
  } catch (const Unstackable&) {
    return std::nullopt;
  }
}

std::size_t largest_row_value(const Program& program, std::size_t first_feed) {
  const std::vector<int> uses = count_uses(program);
  std::vector<bool> depends(program.size());
  std::size_t largest = 0;
  for (ValueId id = 0; id < program.size(); ++id) {
    const Instruction& instruction = program[id];
    const auto* input = instruction.as<prim::Input>();
    depends[id] = input != nullptr ? differs_by_row(*input, first_feed)
                                   : std::ranges::any_of(instruction.inputs,
                                                         [&](ValueId in) { return depends[in]; });
    if (depends[id] && uses[id] > 0)
      largest = std::max({largest, instruction.type.bytes(), largest_in_body(instruction)});
  }
  return largest;
}

}  // namespace tsrun::batch
