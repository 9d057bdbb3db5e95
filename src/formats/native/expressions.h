#pragma once

#include "formats/native/names.h"
#include "formats/native/written_text.h"
#include "frontend/binding.h"
#include "grammar/expression.h"

namespace tsrun {

/// Turns the expressions of one node into parts of the graph. A mistake is added to `problems` and
/// becomes an invalid part, so that the rest is still read.
class ExpressionReader {
 public:
  ExpressionReader(Graph& graph, Names& names, Place place, std::vector<Error>& problems)
      : graph_(graph), names_(names), place_(std::move(place)), problems_(problems) {}

  /// `param` is the parameter that the expression is for, if any.
  Operand read(const WrittenText& text, const Param* param = nullptr);
  /// The same for a part of the text that has been parsed.
  Operand read(const WrittenText& text, const grammar::Expression& part) {
    return translate(text, part);
  }

  /// Gives the arguments of a call, knowing its op: null for a function or an unsupported op.
  using ArgumentReader = std::function<std::vector<WrittenArgument>(const Op*)>;
  Operand call(const std::string& name, const Span& span, const ArgumentReader& read_arguments);

 private:
  using Expression = grammar::Expression;

  Operand translate(const WrittenText& text, const Expression& expression,
                    const Param* param = nullptr);
  Operand translate_bare(const WrittenText& text, const Expression& expression, const Param* param);
  std::vector<Operand> translate_all(const WrittenText& text,
                                     std::span<const Expression> expressions,
                                     const Param* param = nullptr);
  Operand name(const std::string& name, const Span& span, const Param* param);
  Operand prefixed(const WrittenText& text, const Expression& expression);
  Operand chain(const WrittenText& text, const Expression& expression);
  Operand apply(std::string_view op, std::vector<Operand> arguments, const Span& span);
  Operand fail(const Error& error);

  Graph& graph_;
  Names& names_;
  Place place_;
  std::vector<Error>& problems_;
};

}  // namespace tsrun
