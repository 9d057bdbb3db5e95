#include "formats/translation.h"

#include "frontend/binding.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

/// A formula may mix the nodes of a function and of its surroundings. It then belongs to the
/// function, whose nodes are the later ones.
const NodeWriter* writer_among(const Exprs& parts) {
  const NodeWriter* latest = nullptr;
  for (const Expr& part : parts) {
    if (part.writer() != nullptr && (latest == nullptr || part.writer()->node() > latest->node()))
      latest = part.writer();
  }
  return latest;
}

Expr apply(std::string_view op, const Exprs& arguments) {
  const NodeWriter* writer = writer_among(arguments);
  if (writer == nullptr)
    throw std::logic_error(cat("a formula applies ", op, " to literals alone"));
  return writer->op(op, arguments);
}

std::vector<Operand> operands_of(const Exprs& exprs) {
  std::vector<Operand> operands;
  operands.reserve(exprs.size());
  for (const Expr& expr : exprs) operands.push_back(expr.operand());
  return operands;
}

}  // namespace

Expr::Expr() = default;

Expr Expr::list(const Exprs& items) {
  Expr result;
  result.writer_ = writer_among(items);
  result.operand_ = Operand::list(operands_of(items));
  return result;
}

Expr Expr::slice(const Expr& start, const Expr& stop, const Expr& step) {
  Expr result = list({start, stop, step});
  result.operand_.kind = Operand::Kind::Slice;
  return result;
}

Expr Expr::ellipsis() {
  Expr result;
  result.operand_.kind = Operand::Kind::Ellipsis;
  return result;
}

Expr Expr::at(const Exprs& keys) const { return apply("index", {*this, list(keys)}); }

Expr NodeWriter::op(std::string_view name, const Exprs& arguments, const Keywords& keywords) const {
  std::vector<WrittenArgument> written;
  written.reserve(arguments.size() + keywords.size());
  for (const Expr& argument : arguments) written.push_back({.value = argument.operand()});
  for (const auto& [keyword, value] : keywords)
    written.push_back({.keyword = keyword, .value = value.operand()});
  const Span span = graph_[node_].span;
  return use(
      graph_.add_part(node_, bind_arguments(registry().at(name), std::move(written), span), span));
}

Expr NodeWriter::call(int function, const Exprs& arguments) const {
  const Span span = graph_[node_].span;
  return use(graph_.add_part(node_, Node::Invoke{function, operands_of(arguments)}, span));
}

const Tensor* NodeWriter::constant(const Expr& x) const {
  const Operand* operand = &x.operand();
  // A file may hold a cycle.
  for (NodeId steps = graph_.size(); operand->kind == Operand::Kind::Port && steps > 0; --steps) {
    const auto* define = graph_[operand->port.node].as<Node::Define>();
    if (define == nullptr) return nullptr;
    operand = &define->value;
  }
  return operand->literal ? &constants_.emplace_back(operand->literal->tensor) : nullptr;
}

Expr NodeWriter::function(const std::string& name, const std::vector<std::string>& parameters,
                          const Body& body) const {
  const auto number = static_cast<int>(graph_.functions.size());
  const Span span = graph_[node_].span;
  const std::string unique = cat(name, "_", number + 1);
  const NodeId result =
      graph_.add({.name = unique, .role = Node::Role::Part, .span = span, .function = number});
  graph_.functions.push_back({unique, parameters, result, span, graph_[node_].function});
  const NodeWriter writer(graph_, result);
  Exprs values;
  values.reserve(parameters.size());
  for (const std::string& parameter : parameters) {
    values.push_back(
        writer.use(graph_.add({.body = Node::Parameter{static_cast<int>(values.size())},
                               .name = parameter,
                               .span = span,
                               .function = number})));
  }
  // The body adds nodes, so the result is looked up only afterwards.
  Node::Define define{body(writer, values).operand()};
  graph_[result].body = std::move(define);
  return use(Operand{.kind = Operand::Kind::Function, .function = number});
}

Exprs results_of(const Expr& several, std::int64_t count) {
  constexpr std::int64_t most = 1 << 20;
  if (count < 0 || count > most) throw Error("it cannot have ", count, " outputs");
  Exprs results;
  for (std::int64_t i = 0; i < count; ++i) results.push_back(several[i]);
  return results;
}

Expr operator+(const Expr& a, const Expr& b) { return apply("add", {a, b}); }
Expr operator-(const Expr& a, const Expr& b) { return apply("subtract", {a, b}); }
Expr operator*(const Expr& a, const Expr& b) { return apply("multiply", {a, b}); }
Expr operator/(const Expr& a, const Expr& b) { return apply("divide", {a, b}); }
Expr operator%(const Expr& a, const Expr& b) { return apply("floormod", {a, b}); }
Expr operator<(const Expr& a, const Expr& b) { return apply("less", {a, b}); }
Expr operator<=(const Expr& a, const Expr& b) { return apply("less_equal", {a, b}); }
Expr operator>(const Expr& a, const Expr& b) { return apply("greater", {a, b}); }
Expr operator>=(const Expr& a, const Expr& b) { return apply("greater_equal", {a, b}); }
Expr operator&(const Expr& a, const Expr& b) { return apply("bitwise_and", {a, b}); }
Expr operator|(const Expr& a, const Expr& b) { return apply("bitwise_or", {a, b}); }
Expr operator-(const Expr& x) { return apply("negative", {x}); }
Expr operator~(const Expr& x) { return apply("invert", {x}); }
Expr equal(const Expr& a, const Expr& b) { return apply("equal", {a, b}); }
Expr floor_divide(const Expr& a, const Expr& b) { return apply("floordiv", {a, b}); }

}  // namespace tsrun
