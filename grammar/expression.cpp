#include "grammar/expression.h"

#include <charconv>

#include "grammar/tokens.h"

namespace tsrun::grammar {
namespace {

using Kind = Expression::Kind;

constexpr int deepest_nesting = 200;

/// The parser's actions build the tree on a stack. No rule backtracks once an action has run.
class TreeBuilder {
 public:
  explicit TreeBuilder(std::string_view text) : text_(text) {}

  Expression result() { return pop(); }

  void push(Kind kind, std::string_view token) { stack_.push_back({kind, token, token}); }
  /// Keeps an operator or keyword until its operand has been parsed.
  void push_label(std::string_view token) { labels_.push_back(token); }

  void take_label() {
    stack_.back().label = labels_.back();
    labels_.pop_back();
  }

  /// Makes the top of the stack a child of the one below.
  void adopt() {
    Expression child = pop();
    extend(child.whole);
    stack_.back().children.push_back(std::move(child));
  }

  /// Makes the top of the stack the first child of a new node.
  void wrap(Kind kind, std::string_view token) {
    Expression child = pop();
    stack_.push_back({kind, token, child.whole});
    stack_.back().children.push_back(std::move(child));
  }

  void extend(std::string_view to) {
    if (to.empty()) return;
    std::string_view& whole = stack_.back().whole;
    const char* begin = whole.empty() ? to.data() : std::min(whole.data(), to.data());
    whole = {begin, to.data() + to.size()};
  }

  void join() {
    take_label();
    Expression right = pop();
    check_comparison(stack_.back(), right);
    if (!is_bare_chain(stack_.back())) wrap(Kind::Chain, {});
    stack_.push_back(std::move(right));
    adopt();
  }

  /// A chain with a token is in parentheses.
  void parenthesise(std::string_view whole) {
    if (stack_.back().kind == Kind::Chain) stack_.back().token = whole;
    stack_.back().whole = whole;
  }

  void open_index(std::string_view bracket) {
    int indices = 0;
    for (const Expression* e = &stack_.back(); e->kind == Kind::Index; e = e->children.data()) ++indices;
    if (depth_ + indices >= deepest_nesting) throw too_deep(bracket);
    wrap(Kind::Index, bracket);
  }

  void enter(std::string_view token) {
    if (++depth_ > deepest_nesting) throw too_deep(token);
  }
  void leave() { --depth_; }

  SyntaxError error_at(std::string_view token, std::string message, std::string hint) const {
    const auto begin = static_cast<std::size_t>(token.data() - text_.data());
    return {std::move(message), begin, begin + token.size(), std::move(hint)};
  }

 private:
  static bool is_bare_chain(const Expression& e) { return e.kind == Kind::Chain && e.token.empty(); }
  static bool compares(std::string_view op) { return op.find_first_of("<>=") != std::string_view::npos; }

  /// Python would read `a < b & c` as `a < (b & c)`, which nobody means.
  void check_comparison(const Expression& left, const Expression& right) const {
    if (!compares(right.label)) return;
    for (const Expression* side : {&left, &right}) {
      const std::string_view op = is_bare_chain(*side) ? side->children.back().label : "";
      if (compares(op)) {
        throw error_at(right.label, "comparisons cannot be chained", "write (a < b) & (b < c)");
      }
      if (op == "&" || op == "|" || op == "^") {
        throw error_at(op, cat("a comparison beside '", op, "' needs parentheses"),
                       cat("write (a < b) ", op, " (c < d)"));
      }
    }
  }

  SyntaxError too_deep(std::string_view token) const {
    return error_at(token, cat("the expression is nested more than ", deepest_nesting, " deep"),
                    "give its parts names of their own");
  }

  Expression pop() {
    Expression top = std::move(stack_.back());
    stack_.pop_back();
    return top;
  }

  std::string_view text_;
  std::vector<Expression> stack_;
  std::vector<std::string_view> labels_;
  int depth_ = 0;
};

// Actions.

template <class Context>
TreeBuilder& tree(const Context& context) {
  return x3::get<TreeBuilder>(context);
}

auto push(Kind kind) { return [=](auto& c) { tree(c).push(kind, matched(c)); }; }
auto push_empty(Kind kind) { return [=](auto& c) { tree(c).push(kind, {}); }; }
const auto push_label = [](auto& c) { tree(c).push_label(matched(c)); };
const auto take_label = [](auto& c) { tree(c).take_label(); };
const auto adopt = [](auto& c) { tree(c).adopt(); };
const auto extend = [](auto& c) { tree(c).extend(matched(c)); };
const auto join_chain = [](auto& c) { tree(c).join(); };
const auto parenthesise = [](auto& c) { tree(c).parenthesise(matched(c)); };
const auto open_index = [](auto& c) { tree(c).open_index(matched(c)); };
const auto open_slice = [](auto& c) { tree(c).wrap(Kind::Slice, matched(c)); tree(c).extend(matched(c)); };
const auto enter = [](auto& c) { tree(c).enter(matched(c)); };
const auto leave = [](auto& c) { tree(c).leave(); };

// Rules.

using x3::eps;
using x3::lexeme;
using x3::lit;
using x3::raw;

const x3::rule<class ExpressionTag> expression = "a value";
const x3::rule<class BitOrTag> bit_or = "a value";
const x3::rule<class BitXorTag> bit_xor = "a value";
const x3::rule<class BitAndTag> bit_and = "a value";
const x3::rule<class SumTag> sum = "a value";
const x3::rule<class ProductTag> product = "a value";
const x3::rule<class UnaryTag> unary = "a value";
const x3::rule<class AtomTag> atom = "a value";
const x3::rule<class ArgumentTag> argument = "a value";
const x3::rule<class SubscriptTag> subscript = "an index or a slice";

template <class Operand, class Operator>
auto chain(const Operand& operand, const Operator& op) {
  return operand >> *(raw[op][push_label] > operand > eps[join_chain]);
}

/// Items with commas between or after them, and the closing bracket.
template <class Item>
auto items_until(char bracket, const char* expectation, const Item& item) {
  return -(item[adopt] >> *(',' >> item[adopt]) >> -lit(',')) > named(expectation, raw[lit(bracket)][extend]);
}

auto quoted(char quote) {
  const auto inside = *(('\\' >> any_byte) | (any_byte - quote));
  return raw[lexeme[lit(quote) > inside > named("the closing quote", lit(quote))]];
}

const auto exponent = (lit('e') | 'E') >> -(lit('+') | '-') >> +digit;
const auto number = raw[lexeme[((+digit >> -('.' >> *digit)) | ('.' >> +digit)) >> -exponent]];
const auto call = (identifier >> '(')[push(Kind::Call)] > items_until(')', "',' or ')'", argument);
const auto list = raw[lit('[')][push(Kind::List)] > items_until(']', "',' or ']'", expression);

// (a) is a; (), (a,) and (a, b) are lists, as shapes are often written.
const auto open_tuple = [](auto& c) { tree(c).wrap(Kind::List, {}); };
const auto tuple_rest = lit(',')[open_tuple] > items_until(')', "',' or ')'", expression);
const auto group = raw[lit('(') > named("a value", lit(')')[push_empty(Kind::List)] |
                                        (expression > named("')'", ')' | tuple_rest)))][parenthesise];

const auto atom_def = number[push(Kind::Number)] | call | identifier[push(Kind::Name)] |
                      quoted('`')[push(Kind::QuotedName)] | quoted('"')[push(Kind::String)] |
                      quoted('\'')[push(Kind::String)] | list | group;
const auto argument_def =
    ((identifier >> '=' >> !lit('='))[push_label] > expression > eps[take_label]) | expression;

const auto omitted = eps[push_empty(Kind::Omitted)];
const auto slice_rest = raw[lit(':')][open_slice] >> (expression | omitted)[adopt] >>
                        ((':' >> (expression | omitted)) | omitted)[adopt];
const auto subscript_def = raw[lit("...")][push(Kind::Ellipsis)] |
                           (&lit(':') >> omitted >> slice_rest) | (expression >> -slice_rest);
const auto indexed = atom >> *(raw[lit('[')][open_index] > items_until(']', "',' or ']'", subscript));

// ** binds tighter than a sign on its left and looser than one on its right: -a ** -b.
const auto power = indexed >> -(raw[lit("**")][push_label] > unary > eps[join_chain]);
const auto prefixed = raw[lit('-') | '+' | '~'][push(Kind::Prefix)] > unary > eps[adopt];
const auto unary_def = raw[eps][enter] >> ((prefixed | power)[leave] | (eps[leave] >> eps(false)));
const auto product_def = chain(unary, lit("//") | '/' | '*' | '%' | '@');
const auto sum_def = chain(product, lit('+') | '-');
const auto bit_and_def = chain(sum, lit('&'));
const auto bit_xor_def = chain(bit_and, lit('^'));
const auto bit_or_def = chain(bit_xor, lit('|'));
const auto expression_def = chain(bit_or, lit("==") | "!=" | "<=" | ">=" | '<' | '>');

// NOLINTNEXTLINE(misc-unused-parameters)
BOOST_SPIRIT_DEFINE(expression, bit_or, bit_xor, bit_and, sum, product, unary, atom, argument, subscript)

/// Advice for habits from Python and C.
std::string hint_for(std::string_view token, std::string_view before) {
  if (token == "and" || token == "or" || token == "&" || token == "|" || token == "!" ||
      before.ends_with("not ")) {
    return "logic is written with &, | and ~, as in (a > 0) & ~b";
  }
  if (token == ".") return "ops are plain functions, with no module or method: transpose(x), sum(x)";
  if (token == "=") return "equality is written ==";
  if (token == "if" || token == "?") return "choose between values with where(condition, x, y)";
  if (token == ":") return "a name with other characters goes in backquotes: `dense/MatMul:0`";
  return {};
}

}  // namespace

Expression parse_expression(std::string_view text) {
  TreeBuilder builder(text);
  try {
    parse_whole(text, named("a value", x3::with<TreeBuilder>(builder)[expression]), "an operator");
  } catch (SyntaxError& error) {
    if (error.hint.empty()) {
      error.hint = hint_for(text.substr(error.begin, error.end - error.begin), text.substr(0, error.begin));
    }
    throw;
  }
  return builder.result();
}

std::string unquote(std::string_view token) {
  constexpr std::string_view letters = "nrt0\\'\"`";
  constexpr std::string_view meanings("\n\r\t\0\\'\"`", letters.size());
  std::string text;
  for (std::string_view rest = token.substr(1, token.size() - 2); !rest.empty();) {
    const std::size_t escape = rest[0] == '\\' ? letters.find(rest[1]) : std::string_view::npos;
    unsigned char byte = 0;
    if (escape != std::string_view::npos) {
      text += meanings[escape];
      rest.remove_prefix(2);
    } else if (rest.starts_with("\\x") && rest.size() >= 4 &&
               std::from_chars(&rest[2], rest.data() + 4, byte, 16).ptr == rest.data() + 4) {
      text += static_cast<char>(byte);
      rest.remove_prefix(4);
    } else {
      text += rest[0];
      rest.remove_prefix(1);
    }
  }
  return text;
}

}  // namespace tsrun::grammar
