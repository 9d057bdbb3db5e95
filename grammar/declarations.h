#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "grammar/expression.h"
#include "grammar/syntax_error.h"

// The small declarations of a model file. The results point into the text that was parsed.

namespace tsrun::grammar {

/// `float32[N, 4, ?]`. Without brackets it allows any shape.
struct TypeSyntax {
  std::string_view dtype;
  std::optional<std::vector<std::string_view>> dimensions;
};
TypeSyntax parse_type(std::string_view text);

/// `dense(x, width, bias=true)`
struct Heading {
  struct Parameter {
    std::string_view name;
    std::optional<Expression> fallback;
  };

  std::string_view name;
  std::vector<Parameter> parameters;
};
Heading parse_heading(std::string_view text);

/// The names in `best, index`. Empty unless `text` is names with commas between or after them.
std::vector<std::string_view> parse_name_list(std::string_view text);

}  // namespace tsrun::grammar
