#pragma once

#include "formats/export/export.h"

// Lowering a model to a program that is nothing but a formula, with a symbol for each open size.

namespace tsrun::exporting {

struct Formula {
  struct Input {
    std::string name;
    DeclaredType declared;
    Dims shape;
    std::optional<Tensor> fallback;
  };

  Program program;                      ///< Without effects.
  std::map<std::size_t, Input> inputs;  ///< By the index of their prim::Input.
  std::vector<std::string> outputs;
  std::vector<Labels> labels;            ///< For each output.
  std::vector<std::string> assertions;   ///< The nodes whose checks are left out.
  std::vector<std::string> fixed_flags;  ///< The inputs that have taken their defaults.
  std::string advice;                    ///< How to fix the open dimensions.
};

/// What becomes of the scalar inputs that have a default.
enum class Flags : std::uint8_t { Open, Fixed };
bool is_flag(const Node& node);

/// The result is right at all sizes: what lowering could decide only for some is refused.
Formula lower_formula(const Graph& graph, const ExportOptions& options, Flags flags,
                      bool grows_loops);

/// Whether a value needs no feed's elements, but at most the sizes.
bool follows_from_sizes(const Program& program, ValueId value);

/// "cannot export 'NODE': CAUSE", at its place.
Error refusal(const Origin& origin, std::string_view cause);

}  // namespace tsrun::exporting
