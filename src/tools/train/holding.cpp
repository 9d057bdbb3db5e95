#include "tools/train/holding.h"

#include "ir/algebra.h"
#include "ir/scalar_info.h"

namespace tsrun {
namespace {

using RowChoice = std::optional<Holdings>;

constexpr Holding held_whole;

std::int64_t stride_of_axis(const Shape& shape, std::int64_t axis) {
  return element_count(part_of(shape, axis + 1, std::ssize(shape)));
}

/// For an instruction with an input that is held by rows: the first such input decides.
class RowRules {
 public:
  RowRules(const Program& program, const Instruction& instruction, const std::vector<Holding>& held,
           std::int64_t rows)
      : program_(program),
        instruction_(instruction),
        rows_(rows),
        input_(std::ranges::find_if(held, &Holding::is_rows) - held.begin()),
        held_(held[input_]),
        axis_(held_.axis) {}

  RowChoice operator()(const prim::Map&) const { return alike(held_); }
  RowChoice operator()(const prim::Mark&) const { return alike(held_); }
  RowChoice operator()(const prim::Choose&) const { return {{{held_whole, held_, held_}, held_}}; }
  RowChoice operator()(const prim::Unfold&) const { return alike_if(axis_ == 0); }
  RowChoice operator()(const prim::Fold&) const { return alike_if(axis_ == 0); }
  RowChoice operator()(const prim::Sort&) const { return alike_if(axis_ == 0); }
  RowChoice operator()(const prim::Trees&) const {
    return axis_ == 0 ? only_this_input(held_) : std::nullopt;
  }
  RowChoice operator()(const prim::Accumulate&) const { return alike_if(axis_ != 1); }
  RowChoice operator()(const prim::Slice& slice) const {
    return alike_if(spans_rows(slice.window));
  }

  RowChoice operator()(const prim::Assemble& assemble) const {
    const auto spans = [&](const Window& window) {
      return spans_rows(window) && window.size[axis_] == assemble.shape[axis_];
    };
    return alike_if(std::ranges::all_of(assemble.windows, spans));
  }

  RowChoice operator()(const prim::Reshape& reshape) const {
    const std::optional<Holding> result =
        after_reshape(held_, shape(), reshape.shape.fixed(), rows_);
    return result ? alike(*result) : std::nullopt;
  }

  RowChoice operator()(const prim::Transpose& transpose) const {
    return alike(held_.along(std::ranges::find(transpose.order, axis_) - transpose.order.begin()));
  }

  RowChoice operator()(const prim::Broadcast& broadcast) const {
    return alike(held_.along(axis_ + std::ssize(broadcast.shape) - std::ssize(shape())));
  }

  RowChoice operator()(const prim::Reduce& reduce) const {
    const auto next = std::ranges::lower_bound(reduce.axes, axis_);
    if (next == reduce.axes.end() || *next != axis_)
      return alike(held_.along(axis_ - (next - reduce.axes.begin())));
    if (gives_position(reduce.reduction)) return std::nullopt;
    return alike(Holding::partial(reduce.reduction));
  }

  RowChoice operator()(const prim::MatMul&) const {
    const std::int64_t last = std::ssize(shape()) - 1;
    if (axis_ < last - 1) return alike(held_);
    if (axis_ == (input_ == 0 ? last : last - 1))
      return {{{held_.along(last), held_.along(last - 1)}, Holding::partial()}};
    return only_this_input(held_);
  }

  RowChoice operator()(const prim::Gather&) const {
    if (axis_ == 0) return alike(held_);
    if (input_ == 1) return only_this_input(held_.along(2));
    return axis_ == 2 ? std::nullopt : only_this_input(held_);
  }

  RowChoice operator()(const prim::Scatter& scatter) const {
    if (axis_ == 0) return alike(held_);
    const bool is_along_picks = axis_ == (input_ == 1 ? 1 : 2);
    if (!is_along_picks) return {{{held_, held_whole, held_}, held_}};
    // This is the gradient of a table that rows look things up in.
    if (input_ == 0 || scatter.combine != Reduction::Sum ||
        !is_all_zeros(program_, instruction_.inputs[0]))
      return std::nullopt;
    return {{{held_whole, held_.along(1), held_.along(2)}, Holding::partial()}};
  }

  template <class Other>
  RowChoice operator()(const Other&) const {
    return std::nullopt;
  }

 private:
  Shape shape() const { return program_[instruction_.inputs[input_]].type.shape.fixed(); }

  bool spans_rows(const Window& window) const {
    return window.size[axis_] == shape()[axis_] && window.step[axis_] == 1;
  }

  /// All inputs are held as the deciding one is.
  RowChoice alike(Holding result) const {
    return {{std::vector(instruction_.inputs.size(), held_), result}};
  }
  RowChoice alike_if(bool keeps_rows_apart) const {
    return keeps_rows_apart ? alike(held_) : std::nullopt;
  }
  RowChoice only_this_input(Holding result) const {
    Holdings holdings{std::vector(instruction_.inputs.size(), held_whole), result};
    holdings.inputs[input_] = held_;
    return holdings;
  }

  const Program& program_;
  const Instruction& instruction_;
  std::int64_t rows_;
  std::size_t input_;
  Holding held_;
  std::int64_t axis_;
};

/// Whether it gives a partial sum for partial sums, and no larger a one.
bool keeps_sums_partial(const Instruction& instruction) {
  if (const auto* map = instruction.as<prim::Map>()) return map->function == Scalar::Add;
  if (const auto* reduce = instruction.as<prim::Reduce>())
    return reduce->reduction == Reduction::Sum;
  return instruction.as<prim::Mark>() != nullptr || instruction.as<prim::Reshape>() != nullptr ||
         instruction.as<prim::Transpose>() != nullptr || instruction.as<prim::Slice>() != nullptr ||
         instruction.as<prim::Assemble>() != nullptr;
}

/// The ranks add up a gradient once, after all its parts have met.
bool stays_partial(const Program& program, const Instruction& instruction,
                   const std::vector<Holding>& held) {
  for (std::size_t i = 0; i < held.size(); ++i) {
    if (held[i] != Holding::partial() && !is_all_zeros(program, instruction.inputs[i]))
      return false;
  }
  return std::ranges::count(held, Holding::partial()) > 0 && keeps_sums_partial(instruction);
}

}  // namespace

std::optional<Holdings> choose_holdings(const Program& program, ValueId id,
                                        const std::vector<Holding>& held, std::int64_t rows) {
  const Instruction& instruction = program[id];
  if (std::ranges::any_of(held, &Holding::is_rows)) {
    if (instruction.type.dtype == DType::String) return std::nullopt;
    return std::visit(RowRules(program, instruction, held, rows), instruction.primitive);
  }
  const Holding all = stays_partial(program, instruction, held) ? Holding::partial() : held_whole;
  return {{std::vector(held.size(), all), all}};
}

std::optional<Holding> after_reshape(Holding held, const Shape& from, const Shape& to,
                                     std::int64_t rows) {
  const std::int64_t row_stride = held.run * stride_of_axis(from, held.axis);
  for (std::int64_t axis = 0; axis < std::ssize(to); ++axis) {
    const std::int64_t stride = stride_of_axis(to, axis);
    if (row_stride % stride == 0 && (stride * to[axis]) % (row_stride * rows) == 0)
      return Holding::rows(axis, row_stride / stride);
  }
  return std::nullopt;
}

bool is_all_zeros(const Program& program, ValueId id) {
  while (program[id].is_view() || program[id].as<prim::Mark>() != nullptr)
    id = program[id].inputs[0];
  const auto* constant = program[id].as<prim::Constant>();
  return constant != nullptr && is_number(constant->value.dtype()) &&
         constant->value.count() == 1 && constant->value.number_at(0) == 0;
}

}  // namespace tsrun
