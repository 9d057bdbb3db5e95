#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/source.h"
#include "ir/primitives.h"

namespace tsrun {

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
  /// In an imported model: the name that its node has there.
  std::string inner;
  /// In chains: "trip 3 of block()".
  std::string trips;

  /// For the name of a kernel: "encoder/layer.0/MatMul".
  std::string path() const;
  /// Says in `error` that it happened here.
  Error& name_in(Error& error) const;
};

struct Instruction {
  Primitive primitive;
  std::vector<ValueId> inputs;
  ValueType type;
  OriginId origin = 0;
  /// What must run first for its sizes to have values, and to be those that lowering assumed.
  std::vector<ValueId> binders;

  template <class P>
  const P* as() const {
    return std::get_if<P>(&primitive);
  }
  /// Whether its value is a tensor in host memory before anything runs.
  bool is_given() const { return as<prim::Input>() != nullptr || as<prim::Constant>() != nullptr; }
  /// Whether it only shows its one input in another arrangement.
  bool is_view() const;
  /// For a view of a tensor of that shape: where each of its elements lies in that.
  std::optional<Layout> layout_in(const Dims& from) const;
  /// Those in its attributes.
  Dims named_sizes() const {
    return std::visit([](const auto& own) { return own.sizes(); }, primitive);
  }
  /// The symbols that get their values when it runs.
  std::span<const Symbol* const> binds() const;
  /// Whether it must run each time, even if its inputs are constant.
  bool varies() const;
  /// How many of its inputs it always needs. It needs the others only under a condition.
  std::size_t eager_inputs() const;
};

/// Covers what tells most primitives and their types apart, but not the inputs.
std::size_t hash_of(const Instruction& instruction);

/// A result that stays on a device: the new value of a variable, say.
struct Kept {
  ValueId value;
  OriginId home;    ///< It goes to the device of this origin.
  std::size_t key;  ///< Tells whoever runs the program which one this is.
};

struct CompositeOp;  // See composites.h.

/// Says that a value is a result of a larger op. The instructions that compute the value are that
/// op's decomposition, so whoever has no use for this may ignore it.
struct Composite {
  /// A value that is no reshape, seen in some shape. The decomposition may pass a reshape by.
  struct Operand {
    ValueId storage;
    Dims shape;
  };

  std::shared_ptr<const CompositeOp> op;
  std::vector<std::optional<Operand>> operands;
  Dims shape;              ///< Of the result, of which the value may be a reshape.
  std::size_t output = 0;  ///< Which of the op's results it is.
};

/// Primitives, each after its inputs and its binders.
struct Program {
  std::vector<Instruction> instructions;
  std::vector<Origin> origins;
  std::vector<ValueId> outputs;
  std::vector<Kept> kept;
  std::vector<ValueId> effects;  ///< Computed like outputs, but not handed back.
  Bindings usual;  ///< The sizes that it was first lowered for, by which costs are weighed.
  std::map<ValueId, Composite> composites;  ///< By the storage of the result. They are no uses.

  const Instruction& operator[](ValueId id) const { return instructions[id]; }
  ValueId size() const { return static_cast<ValueId>(instructions.size()); }
  const Origin& origin_of(ValueId id) const { return origins[instructions[id].origin]; }

  /// The value whose memory `id` shares: a reshape has none of its own.
  ValueId storage_of(ValueId id) const;
  /// What `id` shows, behind all views.
  ValueId source_of(ValueId id) const;
  /// Adds those in its type, in the types of the inputs that it always needs, and in its
  /// attributes.
  void add_symbols_of(const Instruction& instruction, Symbols& symbols) const;
  /// Its type at the usual sizes.
  TensorType usual_type(ValueId id) const { return usual.estimate(instructions[id].type); }
  /// The outputs, what is kept, and the effects.
  std::vector<ValueId> roots() const;
  /// Notes that `result` is that composite, unless it is only one of the operands.
  void add_composite(ValueId result, Composite composite);
};

/// How often the outputs, and what they need, use each value. 0 marks a dead one.
std::vector<int> count_uses(const Program& program);

/// For each value, whether it is the same in every run.
std::vector<bool> find_constants(const Program& program);

/// Says, for an instruction, which input stands in for it, if any.
using Cut = std::function<std::optional<prim::Input>(ValueId)>;

/// The part of `program` that computes `outputs` from what `cut` replaces, in time proportional to
/// its own size. The sizes of a binder that does not bind here are given from outside.
Program extract(
    const Program& program, const std::vector<ValueId>& outputs, const Cut& cut,
    const std::function<bool(ValueId)>& binds_here = [](ValueId) { return true; });

/// Whether `value` is that number everywhere.
bool is_filled_with(const Program& program, ValueId value, double number);

Cost cost_of(const Program& program, ValueId value, const Bindings& sizes);
/// Of all that is live.
Cost cost_of(const Program& program, const Bindings& sizes);

/// A line for each live instruction: "%3: float32[N, 2] = map add (%1, %2)".
void append(std::string& out, const Program& program);

}  // namespace tsrun
