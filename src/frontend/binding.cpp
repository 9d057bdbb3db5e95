#include "frontend/binding.h"

#include "frontend/other_spellings.h"

namespace tsrun {
namespace {

bool is_positional(const WrittenArgument& argument) { return argument.keyword.empty(); }

std::size_t positional_limit(const Op& op) {
  return std::ranges::find_if(op.params, &Param::is_keyword_only) - op.params.begin();
}

/// Turns concat(a, b) into concat([a, b]), where the list is the last thing to go by position.
void gather_into_list(const Op& op, std::vector<WrittenArgument>& written) {
  const auto limit = static_cast<std::ptrdiff_t>(positional_limit(op));
  if (limit == 0 || op.params[limit - 1].kind != Param::Kind::Tensors ||
      (limit > 1 && op.params[limit - 2].kind != Param::Kind::Text)) {
    return;
  }
  const auto end = std::ranges::find_if_not(written, is_positional);
  if (end - written.begin() <= limit) return;
  const auto first = written.begin() + limit - 1;
  // concat([a, b], 0) is a misplaced axis, not a list of two.
  const Operand& last = (end - 1)->value;
  if (first->value.kind == Operand::Kind::List && last.literal && last.literal->tensor.rank() == 0)
    return;
  Operand list = Operand::list({}, first->value.span);
  for (auto argument = first; argument != end; ++argument)
    list.items.push_back(std::move(argument->value));
  first->value = std::move(list);
  written.erase(first + 1, end);
}

Error unknown_keyword(const Op& op, std::string_view noun, const WrittenArgument& argument) {
  std::vector<std::string> names;
  names.reserve(op.params.size());
  for (const Param& param : op.params) names.emplace_back(param.name);
  const std::string_view own = own_spelling_of_keyword(argument.keyword);
  const std::string near = std::ranges::count(names, own) > 0 ? cat("tsrun calls it '", own, "'")
                                                              : suggestion(argument.keyword, names);
  return Error(noun, " '", op.name, "' has no attribute '", argument.keyword, "'")
      .at(argument.keyword_span)
      .hint(near.empty() ? "it is called as " + op.signature() : near);
}

Error misplaced(const Op& op, std::size_t position, const Operand& value) {
  const std::size_t limit = positional_limit(op);
  if (position == limit && limit < op.params.size()) {
    return Error("'", op.params[limit].name, "' of ", op.name, " must be given by name")
        .at(value.span)
        .hint("write ", op.params[limit].name, "=...; it is called as ", op.signature())
        .hint(op.name == "reduce_max" || op.name == "reduce_min"
                  ? "to compare two tensors, use maximum or minimum"
                  : "");
  }
  return Error("too many arguments: ", op.name, " takes ", limit, " without a name")
      .at(value.span)
      .hint("it is called as ", op.signature());
}

std::vector<Operand> match(const Op& op, std::string_view noun,
                           std::vector<WrittenArgument> written, const Span& call) {
  std::vector<Operand> bound(op.params.size());
  std::vector<bool> given(op.params.size());
  std::vector<Error> errors;
  for (std::size_t i = 0; i < written.size(); ++i) {
    WrittenArgument& argument = written[i];
    const Param* param = parameter_for(op, i, argument.keyword);
    if (is_positional(argument) && i > 0 && !is_positional(written[i - 1])) {
      errors.push_back(Error("an argument without a name cannot follow one with a name")
                           .at(argument.value.span));
    } else if (param == nullptr && !is_positional(argument)) {
      errors.push_back(unknown_keyword(op, noun, argument));
    } else if (param == nullptr) {
      if (i == positional_limit(op)) errors.push_back(misplaced(op, i, argument.value));
    } else if (const std::size_t index = param - op.params.data(); given[index]) {
      errors.push_back(
          Error("'", param->name, "' of ", op.name, " is given twice").at(argument.keyword_span));
    } else {
      given[index] = true;
      bound[index] = std::move(argument.value);
    }
  }
  for (std::size_t i = 0; i < bound.size() && errors.empty(); ++i) {
    if (given[i] || op.params[i].fallback) continue;
    errors.push_back(Error(op.name, " needs '", op.params[i].name, "'")
                         .hint("it is called as ", op.signature()));
  }
  for (Error& error : errors) error.at(call);
  if (!errors.empty()) throw ErrorList(std::move(errors));
  return bound;
}

}  // namespace

const Param* parameter_for(const Op& op, std::size_t position, std::string_view keyword) {
  if (keyword.empty()) return position < positional_limit(op) ? &op.params[position] : nullptr;
  const auto found = std::ranges::find_if(op.params, [&](const Param& param) {
    return param.name == keyword || param.alias == keyword;
  });
  return found == op.params.end() ? nullptr : &*found;
}

Node::Apply bind_arguments(const Op& op, std::vector<WrittenArgument> written, const Span& call) {
  gather_into_list(op, written);
  return {&op, match(op, "op", std::move(written), call)};
}

Node::Invoke bind_arguments(const Graph& graph, int function, std::vector<WrittenArgument> written,
                            const Span& call) {
  const Function& called = graph.functions[function];
  Op signature{.name = called.name};
  for (std::size_t i = 0; i < called.parameters.size(); ++i) {
    const Param param{
        .name = called.parameters[i], .kind = Param::Kind::Tensor, .is_keyword_only = false};
    signature.params.push_back(i >= called.required() ? param.or_none() : param);
  }
  return {function, match(signature, "function", std::move(written), call)};
}

Error unsupported_op(const std::string& op, const std::vector<std::string>& known,
                     const Span& span) {
  const std::string_view own = own_spelling_of_op(op);
  const std::string near = own.empty() ? suggestion(op, known) : cat("tsrun writes it as in ", own);
  return Error("unsupported op '", op, "'")
      .as(Error::Kind::UnsupportedOp)
      .at(span)
      .hint(near.empty() ? "`tsrun ops` lists the ops" : near);
}

}  // namespace tsrun
