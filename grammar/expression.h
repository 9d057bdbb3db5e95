#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "grammar/syntax_error.h"

namespace tsrun::grammar {

/// A parsed expression. Its views point into the text.
struct Expression {
  enum class Kind : std::uint8_t {
    Number,
    String,  ///< `token` has its quotes and escapes.
    Format,  ///< An f-string. Its children are Text, and the expressions between.
    Text,    ///< `token` has its escapes and doubled braces.
    Name,
    QuotedName,  ///< `token` has its backquotes.
    Call,        ///< `token` is the name; a child's `label` is its keyword, if any.
    Prefix,      ///< `token` is the operator.
    Chain,       ///< Each child's `label` is the operator that joins it to all before it.
    List,
    Index,  ///< The first child, indexed by the others.
    Slice,  ///< Three children.
    Ellipsis,
    Omitted,  ///< A bound that a slice leaves out.
  };

  Kind kind = Kind::Omitted;
  std::string_view token;
  std::string_view whole;
  std::string_view label;
  std::vector<Expression> children;
};

/// Reads like Python. Chains are flat, so the tree is no deeper than the text's nesting.
Expression parse_expression(std::string_view text);

/// The bytes that a String or QuotedName token stands for.
std::string unquote(std::string_view token);
/// The same for a Text token.
std::string unescape_text(std::string_view token);

}  // namespace tsrun::grammar
