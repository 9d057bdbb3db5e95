#include "formats/native/node_forms.h"

#include <charconv>

#include "grammar/declarations.h"
#include "io/tensors/tensor_doc.h"

namespace tsrun {
namespace {

bool holds_expressions(const Doc& doc) {
  if (!doc.is(Doc::Kind::List)) return doc.is(Doc::Kind::String) || doc.is(Doc::Kind::Null);
  return std::ranges::any_of(doc.as_list("a list"), holds_expressions);
}

std::string dtype_hint(std::string_view name) {
  if (name == "float" || name == "int") return cat("did you mean '", name, "32'?");
  if (name == "double") return "did you mean 'float64'?";
  return suggestion(name, dtype_names(), "the dtypes are");
}

Dimension read_dimension(std::string_view token, const Span& span) {
  if (token == "?" || token == "-1" || token == "None") return {};
  std::int64_t size = 0;
  const std::errc status = std::from_chars(token.data(), token.data() + token.size(), size).ec;
  if (status == std::errc::invalid_argument) return {.name = std::string(token)};
  if (status != std::errc()) throw Error("the size ", token, " is too large").at(span);
  return {.size = size};
}

}  // namespace

bool is_long_form(const Doc& doc) {
  return doc.is(Doc::Kind::Map) &&
         (doc.find("op") != nullptr || doc.find("expr") != nullptr || !is_tensor_map(doc));
}

DeclaredType read_type(const Doc& doc) {
  const WrittenText text(doc, "a type");
  const grammar::TypeSyntax syntax = text.parse(grammar::parse_type);
  const std::optional<DType> dtype = dtype_named(syntax.dtype);
  if (!dtype) {
    throw Error("unknown dtype '", syntax.dtype, "'")
        .at(text.span_of(syntax.dtype))
        .hint(dtype_hint(syntax.dtype));
  }
  DeclaredType type{*dtype};
  if (!syntax.dimensions) return type;
  type.shape.emplace();
  for (const std::string_view token : *syntax.dimensions) {
    type.shape->push_back(read_dimension(token, text.span_of(token)));
  }
  return type;
}

Operand NodeForms::value(const Doc& doc, bool is_constant) {
  if (doc.is(Doc::Kind::Null)) {
    throw Error("this has no value")
        .at(doc.span())
        .hint("write an expression or a tensor after the colon");
  }
  if (doc.is(Doc::Kind::String)) return expressions_.read(WrittenText(doc, "an expression"));
  if (is_long_form(doc)) return long_form(doc, is_constant);
  return is_constant ? Operand::of(read_literal(doc), doc.span()) : argument(doc, nullptr);
}

Operand NodeForms::reference(const Doc& doc, const Param* param) {
  if (std::optional<Operand> found = names_.find(doc.as_string("a name"), place_, param)) {
    found->span = doc.span();
    return *found;
  }
  return expressions_.read(WrittenText(doc, "a name"), param);
}

Operand NodeForms::argument(const Doc& doc, const Param* param) {
  if (doc.is(Doc::Kind::Null)) return {.span = doc.span()};
  const bool is_text =
      param != nullptr && (param->kind == Param::Kind::Text || param->kind == Param::Kind::DType);
  if (is_text || !holds_expressions(doc)) return Operand::of(read_literal(doc), doc.span());
  if (doc.is(Doc::Kind::String)) return reference(doc, param);
  return list(doc, param);
}

Operand NodeForms::list(const Doc& doc, const Param* param) {
  Operand all = Operand::list({}, doc.span());
  for (const Doc& item : doc.as_list("a list")) all.items.push_back(argument(item, param));
  return all;
}

Operand NodeForms::long_form(const Doc& doc, bool is_constant) {
  const Doc* op = doc.find("op");
  const Doc* expr = doc.find("expr");
  std::vector<Error> unknown = doc.unknown_keys(
      {"name", "op", "inputs", "attrs", "expr", "device", "after", "saved_as"}, "a node");
  if (op != nullptr && !unknown.empty()) unknown.back().hint("an op's attributes go under 'attrs'");
  if (!unknown.empty()) throw ErrorList(unknown);
  if ((op == nullptr) == (expr == nullptr)) {
    throw Error("a node needs exactly one of 'op' and 'expr'")
        .at(doc.span())
        .hint("as in {op: add, inputs: [a, b]} or {expr: a + b}");
  }
  const Doc* inputs = doc.find("inputs");
  const Doc* attrs = doc.find("attrs");
  if (expr != nullptr) {
    if (inputs == nullptr && attrs == nullptr) return value(*expr, is_constant);
    throw Error("'inputs' and 'attrs' go with 'op', not with 'expr'")
        .at((inputs != nullptr ? inputs : attrs)->span());
  }

  return expressions_.call(op->as_string("'op'"), op->span(), [&](const Op* found) {
    std::vector<WrittenArgument> arguments;
    const auto add = [&](const std::string& keyword, const Span& span, const Doc& value) {
      const Param* param =
          found != nullptr ? parameter_for(*found, arguments.size(), keyword) : nullptr;
      // The values of a loop stay apart, as they do in an expression.
      const bool is_several = param != nullptr && param->kind == Param::Kind::Tensors &&
                              param != found->params.data() && value.is(Doc::Kind::List);
      arguments.push_back(
          {keyword, span, is_several ? list(value, param) : argument(value, param)});
    };
    for (const Doc& input :
         inputs != nullptr ? inputs->as_list("'inputs'") : std::span<const Doc>()) {
      add({}, {}, input);
    }
    // One tensor for a list of them is a list of one.
    const bool takes_list =
        found != nullptr && !found->params.empty() && found->params[0].kind == Param::Kind::Tensors;
    if (takes_list && arguments.size() == 1 && arguments[0].value.kind != Operand::Kind::List) {
      arguments[0].value = Operand::list({arguments[0].value}, arguments[0].value.span);
    }
    for (const auto& entry :
         attrs != nullptr ? attrs->as_map("'attrs'") : std::span<const Doc::Entry>()) {
      add(entry.name(), entry.key.span(), entry.value);
    }
    return arguments;
  });
}

}  // namespace tsrun
