#pragma once

#include <map>
#include <set>

#include "frontend/graph.h"

namespace tsrun {

/// How the nodes of a graph are written as expressions: which of them get a line and a name of
/// their own, and what each one says.
class Spelling {
 public:
  /// Only the `kept` nodes are written. `graph` must outlive this, and what cannot be written in
  /// it is replaced by its equal.
  Spelling(Graph& graph, std::vector<bool> kept);

  /// Whether it has an entry. The others stand inside the expression that uses them.
  bool has_entry(NodeId id) const { return !names_[id].empty(); }
  /// From now on it stands inside the expressions that use it.
  void drop_entry(NodeId id) { names_[id].clear(); }
  /// Whether it has a key such as `best, index`, which stands for the entries of those too.
  bool names_its_results(NodeId id) const { return with_named_results_.contains(id); }
  /// As they were written, with the parts of each node just before it.
  std::vector<NodeId> entries_in_order() const;
  bool is_kept(NodeId id) const { return kept_[id]; }
  const std::string& name(NodeId id) const { return names_[id]; }
  const std::string& function_name(int function) const { return function_names_[function]; }
  /// "x, width, bias=true"
  std::string parameters(int function) const;
  /// The labels of the calls in an entry or a result, unless reading it would give just those.
  std::vector<std::string> unusual_labels(NodeId id) const;

  std::string expression(NodeId id) const { return of_body(id).text; }
  std::string expression(const Operand& operand) const { return of_operand(operand).text; }
  std::string type(const DeclaredType& type) const;

 private:
  struct Phrase {
    std::string text;
    int binding;  ///< How tightly it holds together.
  };
  struct Argument {
    std::string keyword;
    std::string text;
    const Operand* operand;
    bool needs_keyword = false;
    NodeId place = -1;
  };

  bool is_authors(const Node& node) const {
    return graph_.format.empty() && !node.is_imported && !graph_.is_from_library(node);
  }
  void drop_unreachable_nodes();
  void replace_invalid_nodes();
  void move_out_large_tensors();
  void keep_all_results();
  std::vector<bool> find_entries() const;
  void name_functions();
  void name_nodes(const std::vector<bool>& entries);
  std::vector<std::set<NodeId>> find_captures() const;
  void name_locals(const std::vector<bool>& entries);
  std::string local_name(NodeId id) const;
  std::string label_of(NodeId part) const;
  void join_results();
  NodeId representative(NodeId id) const;

  Phrase of_body(NodeId id) const;
  Phrase of_operand(const Operand& operand) const;
  Phrase of_port(Port port) const;
  Phrase of_op(const Node::Apply& apply) const;
  Phrase of_invoke(const Node::Invoke& invoke) const;
  std::string of_literal(const Literal& literal) const;
  std::string nested(const Tensor& tensor, std::int64_t axis, std::int64_t& next) const;
  std::string built_in(const std::string& word) const;
  std::string of_argument(const Param& param, const Operand& argument) const;
  std::string call(std::string_view name, std::vector<Argument> arguments) const;
  std::string listed(const std::vector<Operand>& operands) const;
  std::string within(const Operand& operand, int binding) const;

  Graph& graph_;
  std::vector<bool> kept_;
  std::vector<std::string> names_;
  std::vector<std::string> function_names_;
  std::vector<std::vector<std::string>> parameter_names_;
  std::vector<std::vector<NodeId>> parameters_;
  std::vector<bool> owning_;
  std::map<std::string, std::string> dimension_names_;
  std::set<std::string> callable_;
  std::set<std::string> value_names_;
  std::set<NodeId> with_named_results_;
};

/// The function among whose entries a node is written, or -1.
int home_of(const Graph& graph, NodeId id);

/// Whether it is a literal that states its dtype.
bool holds_tensor(const Node& node);

/// Whether an expression can use it without backquotes.
bool is_identifier(std::string_view name);

}  // namespace tsrun
