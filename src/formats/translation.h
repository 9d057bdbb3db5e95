#pragma once

#include <concepts>
#include <deque>

#include "frontend/graph.h"

// How readers of other programs' formats say what an op means: as a formula in registry ops. Shapes
// and dtypes are not known while reading, so a formula asks for them with shape(), rank() and
// cast_like(), which lowering folds away.

namespace tsrun {

class NodeWriter;

/// An argument or a result in such a formula. Numbers have no dtype of their own, as in a model.
class Expr {
 public:
  /// None.
  Expr();
  Expr(const NodeWriter& writer, Operand operand)
      : writer_(&writer), operand_(std::move(operand)) {}

  // NOLINTBEGIN(google-explicit-constructor): so that formulas read as formulas
  template <std::integral T>
  Expr(T number)
      : operand_(std::same_as<T, bool> ? Operand::flag(number != 0)
                                       : Operand::integer(static_cast<std::int64_t>(number))) {}
  Expr(double number) : operand_(Operand::number(number)) {}
  Expr(const char* text) : operand_(Operand::text(text)) {}
  Expr(const std::string& text) : operand_(Operand::text(text)) {}
  Expr(DType dtype) : operand_(Operand::text(name_of(dtype))) {}
  Expr(const Ints& numbers)
      : operand_(Operand::of(Literal{Tensor::of({std::ssize(numbers)}, numbers), false})) {}
  /// It keeps its dtype.
  Expr(Tensor tensor) : operand_(Operand::of(Literal{std::move(tensor)})) {}
  template <class T>
  Expr(const std::optional<T>& maybe) : Expr(maybe ? Expr(*maybe) : Expr()) {}
  // NOLINTEND(google-explicit-constructor)

  static Expr list(const std::vector<Expr>& items);
  /// start:stop:step in a subscript.
  static Expr slice(const Expr& start = {}, const Expr& stop = {}, const Expr& step = {});
  static Expr ellipsis();

  explicit operator bool() const { return operand_.kind != Operand::Kind::None; }
  const Operand& operand() const { return operand_; }
  /// Null for a literal.
  const NodeWriter* writer() const { return writer_; }

  /// x[key], also for one of several results.
  Expr operator[](const Expr& key) const { return at({key}); }
  /// x[a, b, ...], where None is a new axis.
  Expr at(const std::vector<Expr>& keys) const;

 private:
  const NodeWriter* writer_ = nullptr;
  Operand operand_;
};

using Exprs = std::vector<Expr>;

/// Adds ops as parts of one node. It must outlive the Exprs that it gives.
class NodeWriter {
 public:
  using Keywords = std::vector<std::pair<std::string, Expr>>;

  NodeWriter(Graph& graph, NodeId node) : graph_(graph), node_(node) {}
  NodeWriter(const NodeWriter&) = delete;
  NodeWriter& operator=(const NodeWriter&) = delete;

  Graph& graph() const { return graph_; }
  NodeId node() const { return node_; }

  Expr op(std::string_view name, const Exprs& arguments, const Keywords& keywords = {}) const;
  Expr call(int function, const Exprs& arguments) const;
  /// A node, or anything else, for use in this node's formula.
  Expr use(Operand operand) const { return {*this, std::move(operand)}; }
  Expr use(NodeId node) const { return use(Operand::of(Port{node})); }

  /// The value of `x` if it is a literal or a constant node. Null otherwise.
  const Tensor* constant(const Expr& x) const;

  /// Gives a function's results, from its parameters. They go to the writer of its result.
  using Body = std::function<Expr(const NodeWriter& result, const Exprs& parameters)>;
  /// Adds a function that may use the nodes around this one, and gives it as a callee. Its name is
  /// made from `name`, and differs from all others.
  Expr function(const std::string& name, const std::vector<std::string>& parameters,
                const Body& body) const;

  // The ops that most formulas need.
  Expr shape(const Expr& x) const { return op("shape", {x, DType::Int64}); }
  Expr rank(const Expr& x) const { return op("rank", {x, DType::Int64}); }
  Expr size(const Expr& x, const Expr& axis) const { return shape(x)[axis]; }
  Expr reshape(const Expr& x, const Expr& shape) const { return op("reshape", {x, shape}); }
  Expr cast(const Expr& x, DType dtype) const { return op("cast", {x, dtype}); }
  Expr cast_like(const Expr& x, const Expr& like) const { return op("cast_like", {x, like}); }
  Expr where(const Expr& mask, const Expr& x, const Expr& y) const {
    return op("where", {mask, x, y});
  }
  Expr concat(const Exprs& pieces, const Expr& axis = 0) const {
    return op("concat", {Expr::list(pieces)}, {{"axis", axis}});
  }

 private:
  Graph& graph_;
  NodeId node_;
  mutable std::deque<Tensor> constants_;  ///< Copies, since adding a node moves the others.
};

/// The first `count` results of an op that has several.
Exprs results_of(const Expr& several, std::int64_t count);

// At least one operand must come from a NodeWriter.
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator%(const Expr& a, const Expr& b);
Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
Expr operator>(const Expr& a, const Expr& b);
Expr operator>=(const Expr& a, const Expr& b);
Expr operator&(const Expr& a, const Expr& b);
Expr operator|(const Expr& a, const Expr& b);
Expr operator-(const Expr& x);
Expr operator~(const Expr& x);
Expr equal(const Expr& a, const Expr& b);
Expr floor_divide(const Expr& a, const Expr& b);

}  // namespace tsrun
