#pragma once

#include <string>
#include <vector>

#include "compile/primitives.h"
#include "core/source.h"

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
  ValueId result = -1;  ///< What it lowered to, which an earlier origin may have made. Or -1.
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
};

/// Primitives over concrete shapes, each after its inputs.
struct Program {
  std::vector<Instruction> instructions;
  std::vector<Origin> origins;
  std::vector<ValueId> outputs;
  std::vector<ValueId> effects;  ///< Computed like outputs, but not handed back.

  const Instruction& operator[](ValueId id) const { return instructions[id]; }
  ValueId size() const { return static_cast<ValueId>(instructions.size()); }
  const Origin& origin_of(ValueId id) const { return origins[instructions[id].origin]; }

  /// The value whose memory `id` shares: a reshape has none of its own.
  ValueId storage_of(ValueId id) const;
};

/// How often the outputs, and what they need, use each value. 0 marks a dead one.
std::vector<int> count_uses(const Program& program);

/// For each value, whether it is the same in every run.
std::vector<bool> find_constants(const Program& program);

/// A program that computes only `value`, in time proportional to its own size.
Program extract(const Program& program, ValueId value);

}  // namespace tsrun
