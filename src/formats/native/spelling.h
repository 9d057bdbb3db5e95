#pragma once

#include <map>
#include <set>

#include "graph/graph.h"

namespace tsrun {

/// How the nodes of a graph are written as expressions: which of them get a line and a name of
/// their own, and what each one says.
class Spelling {
 public:
  /// Only the `kept` nodes are written. `graph` must outlive this, and gains a constant for each
  /// large tensor that stood inside an expression.
  Spelling(Graph& graph, std::vector<bool> kept);

  /// Whether it has an entry. The others stand inside the expression that uses them.
  bool has_entry(NodeId id) const { return !names_[id].empty(); }
  bool is_kept(NodeId id) const { return kept_[id]; }
  const std::string& name(NodeId id) const { return names_[id]; }
  const std::string& function_name(int function) const { return function_names_[function]; }

  std::string expression(NodeId id) const { return of_body(id).text; }
  std::string expression(const Operand& operand) const { return of_operand(operand).text; }
  std::string type(const DeclaredType& type) const;

 private:
  struct Phrase {
    std::string text;
    int binding;  ///< How tightly it holds together.
  };

  void move_out_large_tensors();
  std::vector<bool> find_entries() const;
  void name_functions();
  void name_nodes(const std::vector<bool>& entries);
  void name_locals(const std::vector<bool>& entries);

  Phrase of_body(NodeId id) const;
  Phrase of_operand(const Operand& operand) const;
  Phrase of_port(Port port) const;
  Phrase of_op(const Node::Apply& apply) const;
  std::string listed(const std::vector<Operand>& operands) const;
  std::string within(const Operand& operand, int binding) const;

  Graph& graph_;
  std::vector<bool> kept_;
  std::vector<std::string> names_;
  std::vector<std::string> function_names_;
  std::map<std::string, std::string> dimension_names_;
  std::set<std::string> callable_;
};

/// Whether an expression can use it without backquotes.
bool is_identifier(std::string_view name);

}  // namespace tsrun
