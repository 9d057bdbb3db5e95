#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/source.h"
#include "ir/primitives.h"

namespace tsrun {

using ValueId = std::int32_t;   ///< The number of an instruction, and of the value that it makes.
using OriginId = std::int32_t;  ///< A place in Program::origins.

/// A device as the user named it, and where.
struct DeviceRequest {
  std::string spec;  ///< Empty when none is named.
  Span span;
};

/// The op in the user's model that instructions came from.
struct Origin {
  std::string node;  ///< For part of an expression, the node that it belongs to.
  std::string op;
  Span span;
  DeviceRequest device;
  ValueId result = -1;       ///< What it lowered to, which an earlier origin may have made. Or -1.
  bool is_repeated = false;  ///< It stands in the body of a loop.
  bool is_whole = false;     ///< Its result is the value of the node, and not of a part of it.
  /// In a backward pass: the op through which this part of it goes back.
  std::shared_ptr<const Origin> differentiates;
};

struct Instruction {
  Primitive primitive;
  std::vector<ValueId> inputs;
  TensorType type;
  OriginId origin = 0;

  template <class P>
  const P* as() const {
    return std::get_if<P>(&primitive);
  }
  /// Whether its value is a tensor in host memory before anything runs.
  bool is_given() const { return as<prim::Input>() != nullptr || as<prim::Constant>() != nullptr; }
  /// Whether it only shows its one input in another arrangement.
  bool is_view() const;
  /// Whether it must run each time, even if its inputs are constant.
  bool varies() const;
  /// How many of its inputs it always needs. It needs the others only under a condition.
  std::size_t eager_inputs() const;
};

/// A result that stays on a device: the new value of a variable, say.
struct Kept {
  ValueId value;
  OriginId home;    ///< It goes to the device of this origin.
  std::size_t key;  ///< Tells whoever runs the program which one this is.
};

/// Primitives over concrete shapes, each after its inputs.
struct Program {
  std::vector<Instruction> instructions;
  std::vector<Origin> origins;
  std::vector<ValueId> outputs;
  std::vector<Kept> kept;
  std::vector<ValueId> effects;  ///< Computed like outputs, but not handed back.

  const Instruction& operator[](ValueId id) const { return instructions[id]; }
  ValueId size() const { return static_cast<ValueId>(instructions.size()); }
  const Origin& origin_of(ValueId id) const { return origins[instructions[id].origin]; }

  /// The value whose memory `id` shares: a reshape has none of its own.
  ValueId storage_of(ValueId id) const;
  /// The outputs, what is kept, and the effects.
  std::vector<ValueId> roots() const;
};

/// How often the outputs, and what they need, use each value. 0 marks a dead one.
std::vector<int> count_uses(const Program& program);

/// For each value, whether it is the same in every run.
std::vector<bool> find_constants(const Program& program);

/// Says, for an instruction, which input stands in for it, if any.
using Cut = std::function<std::optional<prim::Input>(ValueId)>;

/// The part of `program` that computes `outputs` from what `cut` replaces, in time proportional to
/// its own size.
Program extract(const Program& program, const std::vector<ValueId>& outputs, const Cut& cut);

/// Whether `value` is that number everywhere.
bool is_filled_with(const Program& program, ValueId value, double number);

/// Makes the users of each prim::Mark use its input.
void remove_marks(Program& program);

}  // namespace tsrun
