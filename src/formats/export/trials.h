#pragma once

#include "formats/export/export.h"
#include "formats/export/size.h"

// Lowering needs concrete shapes. So a model is lowered several times, with other sizes for its
// open dimensions, and what differs between the programs is what depends on those.

namespace tsrun::exporting {

struct Feed {
  std::string name;
  DeclaredType type;
  Sizes shape;
  std::optional<Tensor> fallback;
  bool is_needed = false;
};

/// Programs that differ only in sizes and constants. They have no dead code, marks or loops.
struct Trials {
  std::vector<Program> programs;
  std::vector<Feed> feeds;  ///< By the index of their prim::Input.
  std::vector<std::string> outputs;
  bool works_at_size_one = false;
  std::string advice;  ///< How to fix the open dimensions.

  const Program& program() const { return programs[0]; }
  const Instruction& operator[](ValueId id) const { return program()[id]; }

  Size size(ValueId id, const std::function<std::int64_t(const Instruction&)>& pick) const;
  Sizes sizes(ValueId id, const std::function<Ints(const Instruction&)>& pick) const;
  Sizes shape(ValueId id) const;
  /// The window of a Slice, or that of one piece of an Assemble.
  Box box(ValueId id, std::size_t piece = 0) const;
  /// Its elements, if it is the same constant in all trials.
  const Tensor* constant(ValueId id) const;
};

/// What becomes of the scalar inputs that have a default.
enum class Flags : std::uint8_t { Open, Fixed };
bool is_flag(const Node& node);

Trials lower_trials(const Graph& graph, const ExportOptions& options, Flags flags);

}  // namespace tsrun::exporting
