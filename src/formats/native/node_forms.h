#pragma once

#include "formats/native/expressions.h"

namespace tsrun {

/// Reads the ways in which a node's value can be written: an expression, a tensor or the long form.
class NodeForms {
 public:
  NodeForms(Graph& graph, Names& names, const Place& place, std::vector<Error>& problems)
      : names_(names), place_(place), expressions_(graph, names, place, problems) {}

  /// The value of a node. In a constant, strings within a list are text, not expressions.
  Operand value(const Doc& doc, bool is_constant);

  /// A node's exact name, or else an expression.
  Operand reference(const Doc& doc, const Param* param = nullptr);

 private:
  Operand long_form(const Doc& doc, bool is_constant);
  Operand argument(const Doc& doc, const Param* param);
  Operand list(const Doc& doc, const Param* param);

  Names& names_;
  Place place_;
  ExpressionReader expressions_;
};

/// Whether `doc` is a map with `op` or `expr`, or at any rate no tensor.
bool is_long_form(const Doc& doc);

DeclaredType read_type(const Doc& doc);

}  // namespace tsrun
