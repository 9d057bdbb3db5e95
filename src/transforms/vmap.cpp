#include "transforms/vmap.h"

#include <algorithm>

#include "ir/composites.h"
#include "transforms/rewriter.h"

namespace tsrun {
namespace {

using Source = prim::Input::Source;

class Vmapper {
 public:
  using HasRows = std::function<bool(const prim::Input&)>;

  Vmapper(const Program& program, Dim rows, const HasRows& input_has_rows)
      : program_(program), rows_(rows), rewriter_(program), has_rows_(program.size()) {
    rewriter_.run_live([&](ValueId id, const std::vector<Value>& inputs) {
      const auto* input = program[id].as<prim::Input>();
      const bool is_touched = input != nullptr ? input_has_rows(*input) : meets_rows(program[id]);
      return has_failed_ ? Value() : is_touched ? apply_rule(id, inputs) : std::optional<Value>();
    });
  }

  bool has_failed() const { return has_failed_; }
  bool has_rows(std::size_t output) const { return has_rows_[program_.outputs[output]]; }

  /// Each output gets the axis of the rows if `wanted` says so.
  Program finish(const std::vector<bool>& wanted) {
    std::vector<ValueId> outputs;
    for (const ValueId output : program_.outputs) {
      rewriter_.builder().resume(program_[output].origin);
      const Vmap at{rewriter_.builder(), rows_, {{rewriter_[output], has_rows_[output]}}, {}};
      outputs.push_back((wanted[outputs.size()] ? at.lifted(0) : rewriter_[output]).id());
    }
    Program result = rewriter_.finish_with_composites([&](ValueId id) { return !has_rows_[id]; });
    carry_attention(result);
    result.outputs = std::move(outputs);
    // An assignment is dropped, but it can still fail.
    for (const Kept& kept : std::exchange(result.kept, {})) result.effects.push_back(kept.value);
    return result;
  }

 private:
  /// The rows are one more axis of its batch. The patterns would not find every form again.
  void carry_attention(Program& result) const {
    for (auto [id, composite] : program_.composites) {
      if (!has_rows_[id] || composite.op->as<composite::Attention>() == nullptr) continue;
      for (std::optional<Composite::Operand>& operand : composite.operands) {
        if (!operand) continue;
        const Dims ones(composite.shape.size() - operand->shape.size(), Dim(1));
        if (has_rows_[operand->storage])
          operand->shape = joined(joined({rows_}, ones), operand->shape);
        operand->storage = rewriter_[operand->storage].id();
      }
      composite.shape = joined({rows_}, composite.shape);
      const auto is_dead = [](const auto& operand) { return operand && operand->storage < 0; };
      if (std::ranges::none_of(composite.operands, is_dead))
        result.add_composite(rewriter_[id].id(), std::move(composite));
    }
  }

  /// An effect happens for each row, whatever its inputs.
  bool meets_rows(const Instruction& instruction) const {
    const auto* host = instruction.as<prim::Host>();
    const auto* loop = instruction.as<prim::Loop>();
    return (host != nullptr && host->effect != prim::Host::Effect::None) ||
           (loop != nullptr && !loop->body->effects.empty()) ||
           std::ranges::any_of(instruction.inputs, [&](ValueId input) { return has_rows_[input]; });
  }

  Value apply_rule(ValueId id, const std::vector<Value>& inputs) {
    const Instruction& instruction = program_[id];
    Vmap at{rewriter_.builder(), rows_, {}, instruction.type};
    for (std::size_t i = 0; i < inputs.size(); ++i)
      at.inputs.push_back({inputs[i], has_rows_[instruction.inputs[i]]});
    const Vmapped made =
        std::visit([&](const auto& own) { return own.vmap(at); }, instruction.primitive);
    has_failed_ = !made;
    has_rows_[id] = made && made->has_rows;
    return made ? made->value : Value();
  }

  const Program& program_;
  Dim rows_;
  Rewriter rewriter_;
  std::vector<bool>
      has_rows_;  ///< For each value of `program_`. For a loop, whether a result may have.
  bool has_failed_ = false;
};

/// Also marks in `has_rows` the carried values that start alike, and that the rows make differ.
std::unique_ptr<Vmapper> vmap_body(const prim::Loop& loop, Dim rows, std::vector<bool>& has_rows) {
  while (true) {
    auto body = std::make_unique<Vmapper>(*loop.body, rows, [&](const prim::Input& input) {
      return input.source == Source::Carried && has_rows[input.index];
    });
    const std::vector<bool> assumed = has_rows;
    for (std::size_t i = 0; i < loop.carried; ++i) has_rows[i] = has_rows[i] || body->has_rows(i);
    if (has_rows == assumed) return body;
  }
}

bool differs_by_row(const prim::Input& input, std::size_t first_feed) {
  return input.source == Source::Step ||
         (input.source == Source::Feed && input.index >= first_feed);
}

/// Within a loop, anything that is computed may depend on the row.
void add_bytes(const Instruction& instruction, Dims& all) {
  if (std::ranges::count(all, instruction.type.bytes()) == 0)
    all.push_back(instruction.type.bytes());
  const auto* loop = instruction.as<prim::Loop>();
  for (ValueId id = 0; loop != nullptr && id < loop->body->size(); ++id) {
    const Instruction& inner = (*loop->body)[id];
    if (!inner.is_given() && !inner.is_view()) add_bytes(inner, all);
  }
}

}  // namespace

Vmapped prim::Loop::vmap(const Vmap& at) const {
  std::vector<bool> has_rows(at.inputs.size());
  for (std::size_t i = 0; i < has_rows.size(); ++i) has_rows[i] = at.inputs[i].has_rows;
  const std::unique_ptr<Vmapper> mapped = vmap_body(*this, at.rows, has_rows);
  std::vector<bool> outputs(body->outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = i < carried ? has_rows[i] : mapped->has_rows(i);
  if (mapped->has_failed() || (stops && outputs.back())) return {};
  Loop batched = *this;
  batched.body = std::make_shared<Program>(mapped->finish(outputs));
  std::vector<Value> inputs = at.values();
  for (std::size_t i = 0; i < carried + sliced; ++i) {
    if (has_rows[i]) inputs[i] = i < carried ? at.lifted(i) : move_axis(inputs[i], 0, 1);
  }
  return Batched{at.builder.emit(std::move(batched), inputs)};
}

std::optional<Program> vmap(const Program& program, std::size_t first_feed, Dim rows) {
  Vmapper mapped(program, rows,
                 [&](const prim::Input& input) { return differs_by_row(input, first_feed); });
  if (mapped.has_failed()) return std::nullopt;
  return mapped.finish(std::vector(program.outputs.size(), true));
}

Dims row_value_bytes(const Program& program, std::size_t first_feed) {
  const std::vector<int> uses = count_uses(program);
  std::vector<bool> depends(program.size());
  Dims all;
  for (ValueId id = 0; id < program.size(); ++id) {
    const Instruction& instruction = program[id];
    const auto* input = instruction.as<prim::Input>();
    depends[id] = input != nullptr ? differs_by_row(*input, first_feed)
                                   : std::ranges::any_of(instruction.inputs,
                                                         [&](ValueId in) { return depends[in]; });
    if (depends[id] && uses[id] > 0) add_bytes(instruction, all);
  }
  return all;
}

}  // namespace tsrun
