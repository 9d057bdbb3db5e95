#pragma once

#include "formats/graphdef/node.h"

namespace tsrun::graphdef {

/// Shorthand for the parameter of a translation.
using N = const TfNode&;

/// How each of TensorFlow's ops is said in registry ops.
class Translations {
 public:
  using Names = std::initializer_list<std::string_view>;
  using OutputNames = std::vector<std::string>;

  struct Translation {
    std::function<Outputs(N)> translate;
    /// Of an op with several outputs, by which the nodes of a function name them.
    OutputNames outputs;
  };

  void add(Names ops, const std::function<Expr(N)>& translate);
  void add_several(Names ops, const std::function<Exprs(N)>& translate,
                   const OutputNames& outputs = {});
  /// For an op whose outputs may be more than values: variables, or sides of a Switch.
  void add_flow(Names ops, const std::function<Outputs(N)>& translate,
                const OutputNames& outputs = {});
  /// Adds an op on a reference, which gives that reference, and its twin on a handle, which gives
  /// nothing.
  void add_update(std::string_view op, std::string_view twin, const std::function<Expr(N)>& update);
  /// For ops that are registry ops under other names.
  void rename(std::initializer_list<std::pair<std::string_view, std::string_view>> pairs);

  const Translation* find(std::string_view op) const;

 private:
  std::map<std::string, Translation, std::less<>> by_op_;
};

const Translations& translations();

// One for each file.
void add_math_translations(Translations& table);
void add_array_translations(Translations& table);
void add_indexing_translations(Translations& table);
void add_layer_translations(Translations& table);
void add_segment_translations(Translations& table);
void add_image_translations(Translations& table);
void add_optimizer_translations(Translations& table);
void add_list_translations(Translations& table);
void add_state_translations(Translations& table);
void add_control_translations(Translations& table);

/// tensor_scatter_nd_update or one of its kind, as the node's bad_indices_policy has it.
Expr scatter_points(N node, std::string_view op, const Expr& table, const Expr& points,
                    const Expr& updates);

/// For a formula of several steps. If the node's T is a 16-bit float, the formula gets its inputs
/// as float32 and its results are rounded once, so that no step in between overflows.
Exprs round_once(N node, const std::function<Exprs(N)>& formula);
/// The same for a formula with one result.
std::function<Expr(N)> rounding_once(std::function<Expr(N)> formula);

/// A call of the library's function of that name, on all the node's inputs.
Outputs call_function(N node, const std::string& name, const Attributes& given);

}  // namespace tsrun::graphdef
