#include "transforms/appends.h"

#include <algorithm>
#include <map>

#include "ir/algebra.h"
#include "transforms/rewriter.h"

namespace tsrun {
namespace {

/// A carried value that the body joins with more along `axis`, in the instruction `join`.
struct Append {
  std::int64_t axis;
  ValueId join;
};
using Appends = std::map<std::size_t, Append>;  ///< By the number of the carried value.

template <class Sizes>
Sizes with_first(Sizes sizes, std::int64_t axis) {
  std::rotate(sizes.begin(), sizes.begin() + axis, sizes.begin() + axis + 1);
  return sizes;
}

std::optional<Append> find_append(const prim::Loop& loop, std::size_t carried) {
  const Program& body = *loop.body;
  const ValueId join = body.storage_of(body.outputs[carried]);
  const auto* assemble = body[join].as<prim::Assemble>();
  if (assemble == nullptr || assemble->shape != body[body.outputs[carried]].type.shape)
    return std::nullopt;
  const Dims& before = loop.carried_type(carried).shape;
  const auto* first = body[body.storage_of(body[join].inputs[0])].as<prim::Input>();
  if (first == nullptr || first->source != prim::Input::Source::Carried ||
      first->index != carried || assemble->windows[0] != Window::whole(before))
    return std::nullopt;
  const std::int64_t axis = std::ranges::mismatch(before, assemble->shape).in1 - before.begin();
  // With nothing but axes of size 1 before it, it is outermost already.
  if (axis == std::ssize(before) || element_count(part_of(before, 0, axis)) == 1)
    return std::nullopt;
  return Append{axis, join};
}

Appends find_appends(const Instruction& instruction) {
  Appends appends;
  const auto* loop = instruction.as<prim::Loop>();
  for (std::size_t i = 0; loop != nullptr && !loop->binds.empty() && i < loop->carried; ++i) {
    if (const std::optional<Append> append = find_append(*loop, i)) appends[i] = *append;
  }
  return appends;
}

/// `x` with that axis first. If it is a view of just that, this is what it shows.
Value turned(Value x, std::int64_t axis) {
  const auto* view = x.builder().program()[x.id()].as<prim::Transpose>();
  const bool turns_back =
      view != nullptr && inverse_of(view->order) == with_first(axis_range(0, x.rank()), axis);
  return turns_back ? x.inputs()[0] : move_axis(x, axis, 0);
}

Value turned_join(const prim::Assemble& old, std::vector<Value> pieces, std::int64_t axis) {
  prim::Assemble join{with_first(old.shape, axis), {}};
  for (const Window& window : old.windows) {
    join.windows.push_back({with_first(window.start, axis), with_first(window.step, axis),
                            with_first(window.size, axis)});
  }
  for (Value& piece : pieces) piece = turned(piece, axis);
  return move_axis(pieces[0].builder().emit(std::move(join), pieces), 0, axis);
}

Program turned_body(const prim::Loop& loop, const Appends& appends) {
  const Program& old = *loop.body;
  Rewriter rewriter(old);
  rewriter.run([&](ValueId id, const std::vector<Value>& inputs) -> std::optional<Value> {
    for (const auto& [carried, append] : appends) {
      if (id == append.join) return turned_join(*old[id].as<prim::Assemble>(), inputs, append.axis);
    }
    if (old[id].as<prim::Reshape>() != nullptr && old[id].type.shape == inputs[0].shape())
      return inputs[0];
    const auto* input = old[id].as<prim::Input>();
    if (input == nullptr || input->source != prim::Input::Source::Carried ||
        !appends.contains(input->index))
      return std::nullopt;
    const std::int64_t axis = appends.at(input->index).axis;
    prim::Input stored = *input;
    stored.type.shape = with_first(stored.type.shape, axis);
    return move_axis(rewriter.builder().emit(stored), 0, axis);
  });
  // The outputs begin with the next values, and end with those that the trip was given.
  const std::size_t first_given = old.outputs.size() - (loop.stops ? 1 : 0) - loop.carried;
  std::map<std::size_t, ValueId> outputs;
  for (const auto& [carried, append] : appends) {
    for (const std::size_t output : {carried, first_given + carried})
      outputs[output] = turned(rewriter[old.outputs[output]], append.axis).id();
  }
  Program body = rewriter.finish_with_composites();
  for (const auto& [output, value] : outputs) body.outputs[output] = value;
  return body;
}

}  // namespace

Program append_in_place(Program program) {
  std::map<ValueId, Appends> loops;
  for (ValueId id = 0; id < program.size(); ++id) {
    if (Appends appends = find_appends(program[id]); !appends.empty())
      loops[id] = std::move(appends);
  }
  if (loops.empty()) return program;
  Rewriter rewriter(program);
  rewriter.run([&](ValueId id, std::vector<Value> inputs) -> std::optional<Value> {
    if (const auto found = loops.find(id); found != loops.end()) {
      prim::Loop loop = *program[id].as<prim::Loop>();
      loop.body = std::make_shared<Program>(turned_body(loop, found->second));
      for (const auto& [carried, append] : found->second)
        inputs[carried] = turned(inputs[carried], append.axis);
      return rewriter.builder().emit(std::move(loop), inputs);
    }
    const auto* result = program[id].as<prim::Result>();
    const auto loop =
        result != nullptr && result->output ? loops.find(program[id].inputs[0]) : loops.end();
    if (loop == loops.end() || !loop->second.contains(*result->output)) return std::nullopt;
    const std::int64_t axis = loop->second.at(*result->output).axis;
    const ValueType stored{result->type.dtype, with_first(result->type.shape, axis)};
    return move_axis(rewriter.builder().emit(prim::Result{result->output, stored}, inputs), 0,
                     axis);
  });
  return rewriter.finish_with_composites();
}

}  // namespace tsrun
