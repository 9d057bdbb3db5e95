#include "formats/native/expressions.h"

#include <charconv>
#include <limits>
#include <numbers>

#include "formats/native/operators.h"
#include "ops/registry.h"

namespace tsrun {
namespace {

using Syntax = grammar::Expression::Kind;

std::string_view op_for(std::string_view symbol) {
  return std::ranges::find(operators::infixes, symbol, &operators::Infix::symbol)->op;
}

template <class T>
std::optional<Operand> parse_as(std::string_view text) {
  T value{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return Operand::of(Literal{Tensor::scalar(value), false});
}

Operand number(std::string_view text) {
  if (text.find_first_of(".eE") != std::string_view::npos) {
    if (auto operand = parse_as<double>(text)) return *operand;
    throw Error("the number ", text, " is beyond the range of float64").hint("write inf or 0.0");
  }
  if (auto operand = parse_as<std::int64_t>(text)) return *operand;
  if (auto operand = parse_as<std::uint64_t>(text)) return *operand;
  throw Error("the integer ", text, " does not fit in 64 bits")
      .hint("write ", text, ".0 for a float");
}

/// Names that mean something unless the model gives them another meaning.
std::optional<Operand> built_in(const std::string& name) {
  if (name == "true" || name == "True") return Operand::flag(true);
  if (name == "false" || name == "False") return Operand::flag(false);
  if (name == "None" || name == "null") return Operand();
  if (name == "nan") return Operand::number(std::numeric_limits<double>::quiet_NaN());
  if (name == "inf") return Operand::number(std::numeric_limits<double>::infinity());
  if (name == "pi") return Operand::number(std::numbers::pi);
  return std::nullopt;
}

}  // namespace

Operand ExpressionReader::read(const WrittenText& text, const Param* param) {
  try {
    return translate(text, text.parse(grammar::parse_expression), param);
  } catch (const Error& error) {
    return fail(error);
  }
}

Operand ExpressionReader::fail(const Error& error) {
  for (Error& each : errors_in(error)) problems_.push_back(std::move(each));
  return graph_.add_part(place_.node, Node::Invalid{}, error.span());
}

Operand ExpressionReader::translate(const WrittenText& text, const Expression& expression,
                                    const Param* param) {
  const bool skips_span =
      text.is_slow_to_locate() && expression.whole.size() < 32 && expression.kind != Syntax::Name;
  const Span span = skips_span ? Span() : text.span_of(expression.whole);
  try {
    Operand operand = translate_bare(text, expression, param);
    operand.span = span;
    return operand;
  } catch (Error& error) {
    return fail(error.at(text.span_of(expression.whole)));
  }
}

Operand ExpressionReader::translate_bare(const WrittenText& text, const Expression& expression,
                                         const Param* param) {
  const std::span<const Expression> children = expression.children;
  const bool names_nodes = expression.kind == Syntax::Name ||
                           expression.kind == Syntax::QuotedName || expression.kind == Syntax::List;
  if (param != nullptr && param->kind == Param::Kind::Sources && !names_nodes) {
    throw Error("a gradient is taken with respect to a name, not an expression")
        .hint("make this a node, and compute y from that");
  }
  switch (expression.kind) {
    case Syntax::Number: return number(expression.token);
    case Syntax::String: return Operand::text(grammar::unquote(expression.token));
    case Syntax::Text: return Operand::text(grammar::unescape_text(expression.token));
    case Syntax::Format:
      return apply("format_string", {Operand::list(translate_all(text, children))},
                   text.span_of(expression.whole));
    case Syntax::Name:
      return name(std::string(expression.token), text.span_of(expression.token), param);
    case Syntax::QuotedName:
      return name(grammar::unquote(expression.token), text.span_of(expression.token), nullptr);
    case Syntax::Prefix: return prefixed(text, expression);
    case Syntax::Chain: return chain(text, expression);
    case Syntax::List: return Operand::list(translate_all(text, children, param));
    case Syntax::Slice:
      return {.kind = Operand::Kind::Slice, .items = translate_all(text, children)};
    case Syntax::Ellipsis: return {.kind = Operand::Kind::Ellipsis};
    case Syntax::Omitted: return {};
    case Syntax::Index:
      return apply(
          "index",
          {translate(text, children[0]), Operand::list(translate_all(text, children.subspan(1)))},
          text.span_of(expression.whole));
    case Syntax::Call: break;
  }
  return call(std::string(expression.token), text.span_of(expression.token), [&](const Op* op) {
    std::vector<WrittenArgument> arguments;
    for (const Expression& child : children) {
      const Param* wanted =
          op != nullptr ? parameter_for(*op, arguments.size(), child.label) : nullptr;
      arguments.push_back(
          {std::string(child.label), text.span_of(child.label), translate(text, child, wanted)});
    }
    return arguments;
  });
}

std::vector<Operand> ExpressionReader::translate_all(const WrittenText& text,
                                                     std::span<const Expression> expressions,
                                                     const Param* param) {
  std::vector<Operand> operands;
  operands.reserve(expressions.size());
  for (const Expression& expression : expressions)
    operands.push_back(translate(text, expression, param));
  return operands;
}

Operand ExpressionReader::name(const std::string& name, const Span& span, const Param* param) {
  const bool wants_dtype = param != nullptr && param->kind == Param::Kind::DType;
  if (wants_dtype && dtype_named(name)) return Operand::text(name);
  if (auto found = names_.find(name, place_, param)) return *found;
  if (auto found = built_in(name)) return *found;
  // A dtype or a choice needs no quotes. Its op says so if it is misspelt.
  if (wants_dtype || dtype_named(name) || (param != nullptr && param->kind == Param::Kind::Text)) {
    return Operand::text(name);
  }
  if (name == training_name) return Operand::of(graph_.use_training(span));
  if (name.find('/') != std::string::npos) return names_.presume_owned(name, place_, span);
  throw names_.unknown(name, place_).at(span);
}

Operand ExpressionReader::prefixed(const WrittenText& text, const Expression& expression) {
  const Expression& inner = expression.children[0];
  if (expression.token == "+") return translate(text, inner);
  // One literal, so that the lowest int64 can be written.
  if (expression.token == "-" && inner.kind == Syntax::Number) return number(cat("-", inner.token));
  return apply(expression.token == "-" ? "negative" : "invert", {translate(text, inner)},
               text.span_of(expression.token));
}

Operand ExpressionReader::chain(const WrittenText& text, const Expression& expression) {
  const Expression& first = expression.children[0];
  Operand result = translate(text, first);
  for (const Expression& next : std::span(expression.children).subspan(1)) {
    result = apply(op_for(next.label), {std::move(result), translate(text, next)},
                   text.span_of(next.label));
    result.span = text.span_of({first.whole.begin(), next.whole.end()});
  }
  return result;
}

Operand ExpressionReader::apply(std::string_view op, std::vector<Operand> arguments,
                                const Span& span) {
  const Op& found = registry().at(op);
  arguments.resize(found.params.size());
  return graph_.add_part(place_.node, Node::Apply{&found, std::move(arguments)}, span);
}

Operand ExpressionReader::call(const std::string& name, const Span& span,
                               const ArgumentReader& read_arguments) {
  if (names_.is_failed_import(name)) return graph_.add_part(place_.node, Node::Invalid{}, span);
  try {
    if (const std::optional<int> function = names_.callable(name, place_)) {
      return graph_.add_part(
          place_.node, bind_arguments(graph_, *function, read_arguments(nullptr), span), span);
    }
    if (const Op* op = registry().find(name)) {
      return graph_.add_part(place_.node, bind_arguments(*op, read_arguments(op), span), span);
    }
  } catch (const Error& error) {
    return fail(error);
  }
  // Nobody knows what the arguments of an unsupported op should look like.
  const std::size_t known_problems = problems_.size();
  Node::Invalid invalid{unsupported_op(name, names_.callable_names(), span), {}, name};
  for (WrittenArgument& argument : read_arguments(nullptr))
    invalid.arguments.push_back(std::move(argument.value));
  problems_.erase(problems_.begin() + known_problems, problems_.end());
  return graph_.add_part(place_.node, std::move(invalid), span);
}

}  // namespace tsrun
