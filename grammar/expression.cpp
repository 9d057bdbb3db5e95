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

  template <Kind kind>
  void push(std::string_view token) {
    stack_.push_back({kind, token, token});
  }

  /// `head` is the name and the opening parenthesis.
  void open_call(std::string_view head) {
    const auto ends_name = [](char c) { return !continues_name(c); };
    push<Kind::Call>({head.begin(), std::ranges::find_if(head, ends_name)});
  }

  /// `token` has the f and the quotes.
  void push_format(std::string_view token) {
    Expression format{Kind::Format, token, token};
    for (std::string_view rest = token.substr(2, token.size() - 3); !rest.empty();) {
      const std::string_view text = rest.substr(0, first_lone_brace(rest));
      if (!text.empty()) format.children.push_back({Kind::Text, text, text});
      rest.remove_prefix(text.size());
      if (rest.empty()) break;
      const std::size_t end = rest.find('}');
      if (rest[0] == '}' || end == std::string_view::npos)
        throw error_at(rest.substr(0, 1), "this brace has no partner",
                       "write {{ or }} for a brace");
      format.children.push_back(parse_field(rest.substr(1, end - 1)));
      rest.remove_prefix(end + 1);
    }
    stack_.push_back(std::move(format));
  }

  void open_tuple() { wrap(Kind::List, {}); }

  void open_slice(std::string_view colon) {
    wrap(Kind::Slice, colon);
    extend(colon);
  }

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
    for (const Expression* e = &stack_.back(); e->kind == Kind::Index; e = e->children.data())
      ++indices;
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
  static std::size_t first_lone_brace(std::string_view text) {
    std::size_t at = text.find_first_of("{}");
    while (at < text.size() - 1 && text[at + 1] == text[at]) at = text.find_first_of("{}", at + 2);
    return at;
  }

  Expression parse_field(std::string_view field) const {
    try {
      return parse_expression(field);
    } catch (SyntaxError& error) {
      const std::string_view token = field.substr(error.begin, error.end - error.begin);
      throw error_at(token, error.message,
                     token == ":" || token == "!"
                         ? "an f-string takes only an expression between its braces"
                         : error.hint);
    }
  }

  static bool is_bare_chain(const Expression& e) {
    return e.kind == Kind::Chain && e.token.empty();
  }
  static bool compares(std::string_view op) {
    return op.find_first_of("<>=") != std::string_view::npos;
  }

  /// Python would read `a < b & c` as `a < (b & c)`, which nobody means.
  void check_comparison(const Expression& left, const Expression& right) const {
    if (!compares(right.label)) return;
    for (const Expression* side : {&left, &right}) {
      const std::string_view op = is_bare_chain(*side) ? side->children.back().label : "";
      if (compares(op)) {
        throw error_at(right.label, "comparisons cannot be chained", "write (a < b) & (b < c)");
      }
      if (op == "&" || op == "|") {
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

/// Calls a method of the TreeBuilder, with the matched text if it takes that.
template <auto method>
struct Action {
  template <class Context>
  void operator()(const Context& context, std::string_view token) const {
    TreeBuilder& tree = x3::get<TreeBuilder>(context);
    if constexpr (std::is_invocable_v<decltype(method), TreeBuilder&>) {
      (tree.*method)();
    } else {
      (tree.*method)(token);
    }
  }
};

template <Kind kind>
constexpr Action<&TreeBuilder::push<kind>> push;
constexpr Action<&TreeBuilder::push_format> push_format;
constexpr Action<&TreeBuilder::open_call> open_call;
constexpr Action<&TreeBuilder::open_index> open_index;
constexpr Action<&TreeBuilder::open_slice> open_slice;
constexpr Action<&TreeBuilder::open_tuple> open_tuple;
constexpr Action<&TreeBuilder::push_label> push_label;
constexpr Action<&TreeBuilder::take_label> take_label;
constexpr Action<&TreeBuilder::adopt> adopt;
constexpr Action<&TreeBuilder::extend> extend;
constexpr Action<&TreeBuilder::join> join_chain;
constexpr Action<&TreeBuilder::parenthesise> parenthesise;
constexpr Action<&TreeBuilder::enter> enter;
constexpr Action<&TreeBuilder::leave> leave;

// Rules.

using x3::eps;
using x3::lexeme;
using x3::lit;

const x3::rule<class ExpressionTag> expression = "a value";
const x3::rule<class BitOrTag> bit_or = "a value";

const x3::rule<class BitAndTag> bit_and = "a value";
const x3::rule<class SumTag> sum = "a value";
const x3::rule<class ProductTag> product = "a value";
const x3::rule<class UnaryTag> unary = "a value";
const x3::rule<class AtomTag> atom = "a value";
const x3::rule<class ArgumentTag> argument = "a value";
const x3::rule<class SubscriptTag> subscript = "an index or a slice";

template <class Operand, class Operator>
auto chain(const Operand& operand, const Operator& op) {
  return operand >> *(on(op, push_label) > operand > on(eps, join_chain));
}

/// Items with commas between or after them, and the closing bracket.
template <class Item>
auto items_until(char bracket, const char* expectation, const Item& item) {
  return -((on(item, adopt) % ',') >> -lit(',')) > named(expectation, on(bracket, extend));
}

auto quoted(char quote) {
  const auto inside = *(('\\' >> any_byte) | (any_byte - quote));
  return lexeme[lit(quote) > inside > named("the closing quote", lit(quote))];
}

const auto exponent = (lit('e') | 'E') >> -(lit('+') | '-') >> +digit;
const auto number = lexeme[((+digit >> -('.' >> *digit)) | ('.' >> +digit)) >> -exponent];
const auto call = on(identifier >> '(', open_call) > items_until(')', "',' or ')'", argument);
const auto list = on('[', push<Kind::List>) > items_until(']', "',' or ']'", expression);

// (a) is a; (), (a,) and (a, b) are lists, as shapes are often written.
const auto tuple_rest = on(',', open_tuple) > items_until(')', "',' or ')'", expression);
const auto group_rest = on(')', push<Kind::List>) | (expression > named("')'", ')' | tuple_rest));
const auto group = on(lit('(') > named("a value", group_rest), parenthesise);

const auto format = on(lexeme['f' >> (quoted('"') | quoted('\''))], push_format);

const auto atom_def = on(number, push<Kind::Number>) | format | call |
                      on(identifier, push<Kind::Name>) | on(quoted('`'), push<Kind::QuotedName>) |
                      on(quoted('"') | quoted('\''), push<Kind::String>) | list | group;
const auto keyword = &(identifier >> '=' >> !lit('=')) >> on(identifier, push_label) >> '=';
const auto argument_def = (keyword > expression > on(eps, take_label)) | expression;

const auto omitted = on(eps, push<Kind::Omitted>);
const auto slice_rest = on(':', open_slice) >> on(expression | omitted, adopt) >>
                        on((':' >> (expression | omitted)) | omitted, adopt);
const auto subscript_def = on("...", push<Kind::Ellipsis>) | (&lit(':') >> omitted >> slice_rest) |
                           (expression >> -slice_rest);
const auto indexed = atom >> *(on('[', open_index) > items_until(']', "',' or ']'", subscript));

// ** binds tighter than a sign on its left and looser than one on its right: -a ** -b.
const auto power = indexed >> -(on("**", push_label) > unary > on(eps, join_chain));
const auto prefixed = on(lit('-') | '+' | '~', push<Kind::Prefix>) > unary > on(eps, adopt);
const auto unary_def = on(eps, enter) >>
                       (on(prefixed | power, leave) | (on(eps, leave) >> eps(false)));
const auto product_def = chain(unary, lit("//") | '/' | '*' | '%' | '@');
const auto sum_def = chain(product, lit('+') | '-');
const auto bit_and_def = chain(sum, lit('&'));

const auto bit_or_def = chain(bit_and, lit('|'));
const auto expression_def = chain(bit_or, lit("==") | "!=" | "<=" | ">=" | '<' | '>');

// NOLINTNEXTLINE(misc-unused-parameters)
BOOST_SPIRIT_DEFINE(expression, bit_or, bit_and, sum, product, unary, atom, argument, subscript)

/// Advice for habits from Python and C.
std::string hint_for(std::string_view token, std::string_view before) {
  if (token == "and" || token == "or" || token == "&" || token == "|" || token == "!" ||
      before.ends_with("not ")) {
    return "logic is written with &, | and ~, as in (a > 0) & ~b";
  }
  if (token == ".")
    return "ops are plain functions, with no module or method: transpose(x), sum(x)";
  if (token == "^") return "a power is written **, and exclusive or bitwise_xor(x, y)";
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
      error.hint =
          hint_for(text.substr(error.begin, error.end - error.begin), text.substr(0, error.begin));
    }
    throw;
  }
  return builder.result();
}

namespace {

std::string unescape(std::string_view rest, bool doubles_braces) {
  constexpr std::string_view letters = "nrt0\\'\"`";
  constexpr std::string_view meanings("\n\r\t\0\\'\"`", letters.size());
  std::string text;
  while (!rest.empty()) {
    const std::size_t escape =
        rest[0] == '\\' && rest.size() > 1 ? letters.find(rest[1]) : std::string_view::npos;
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
      rest.remove_prefix(doubles_braces && (rest[0] == '{' || rest[0] == '}') ? 2 : 1);
    }
  }
  return text;
}

}  // namespace

std::string unquote(std::string_view token) {
  return unescape(token.substr(1, token.size() - 2), false);
}

std::string unescape_text(std::string_view token) { return unescape(token, true); }

}  // namespace tsrun::grammar
