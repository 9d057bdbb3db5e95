#include "formats/native/spelling.h"

#include "formats/native/call_labels.h"
#include "formats/native/operators.h"
#include "io/tensors/tensor_text.h"

namespace tsrun {
namespace {

using namespace operators;

std::string in_quotes(std::string_view text, unsigned char quote) {
  std::string out(1, static_cast<char>(quote));
  const bool is_text = is_utf8(text);
  for (const unsigned char c : text) {
    constexpr std::string_view digits = "0123456789abcdef";
    if (c < ' ' || c == 0x7f || (c > 0x7f && !is_text)) {
      out += cat("\\x", digits[c / 16], digits[c % 16]);
    } else {
      out += cat(c == '\\' || c == quote ? "\\" : "", static_cast<char>(c));
    }
  }
  return out + out[0];
}

bool is_none(const Operand& operand) { return operand.kind == Operand::Kind::None; }

/// Whether leaving the argument out means the same.
bool is_default(const Param& param, const Operand& argument) {
  if (is_none(argument)) return true;
  if (!param.fallback || !argument.literal || argument.literal->has_dtype) return false;
  const Tensor& given = argument.literal->tensor;
  if (const bool* flag = std::get_if<bool>(&*param.fallback))
    return identical(given, Tensor::scalar(*flag));
  const char* const* text = std::get_if<const char*>(&*param.fallback);
  return text != nullptr && identical(given, Tensor::of_strings({}, {*text}));
}

/// An optional argument reads better with its name, except in a few familiar calls.
bool wants_keyword(const Op& op, std::size_t position) {
  const Param& param = op.params[position];
  const bool is_familiar = op.name == "where" || op.name == "cond" || op.name == "range";
  return param.is_keyword_only ||
         (param.fallback && position > 0 && param.kind != Param::Kind::DType && !is_familiar);
}

}  // namespace

/// A name of the model hides the built-in one, which then needs another spelling.
std::string Spelling::built_in(const std::string& word) const {
  static const std::map<std::string, std::string> others = {
      {"true", "True"},   {"false", "False"},   {"None", "null"},
      {"inf", "1 / 0.0"}, {"-inf", "-1 / 0.0"}, {"nan", "0 / 0.0"}};
  const auto other = others.find(word);
  const bool is_hidden =
      other != others.end() && value_names_.contains(word == "-inf" ? "inf" : word);
  return is_hidden ? other->second : word;
}

/// The elements from `next` on that make one item along `axis`.
std::string Spelling::nested(const Tensor& tensor, std::int64_t axis, std::int64_t& next) const {
  if (axis == tensor.rank()) {
    return tensor.dtype() == DType::String ? in_quotes(tensor.string_at(next++), '\'')
                                           : built_in(element_text(tensor, next++));
  }
  std::vector<std::string> items(tensor.shape()[axis]);
  for (std::string& item : items) item = nested(tensor, axis + 1, next);
  return cat("[", join(items), "]");
}

std::string Spelling::of_literal(const Literal& literal) const {
  const Tensor& tensor = literal.tensor;
  if (literal.has_dtype && tensor.count() == 0)
    return cat("zeros(", tensor.shape(), ", ", tensor.dtype(), ")");
  std::int64_t next = 0;
  std::string data = nested(tensor, 0, next);
  return literal.has_dtype ? cat("constant(", data, ", ", tensor.dtype(), ")") : data;
}

std::string Spelling::type(const DeclaredType& type) const {
  DeclaredType renamed = type;
  for (std::size_t axis = 0; renamed.shape && axis < renamed.shape->size(); ++axis) {
    std::string& name = (*renamed.shape)[axis].name;
    if (!name.empty()) name = dimension_names_.at(name);
  }
  return renamed.text();
}

std::string Spelling::within(const Operand& operand, int binding) const {
  const Phrase phrase = of_operand(operand);
  return phrase.binding >= binding ? phrase.text : cat("(", phrase.text, ")");
}

std::string Spelling::listed(const std::vector<Operand>& operands) const {
  std::vector<std::string> texts;
  texts.reserve(operands.size());
  for (const Operand& operand : operands) texts.push_back(expression(operand));
  return join(texts);
}

Spelling::Phrase Spelling::of_port(Port port) const {
  const NodeId id = representative(port.node);
  if (!has_entry(id)) return of_body(id);
  if (port.result != Port::whole) return {in_quotes(cat(names_[id], ":", port.result), '`'), atom};
  // As a branch or a dtype, a bare name could mean something else.
  const bool is_bare =
      is_identifier(names_[id]) && !callable_.contains(names_[id]) && !dtype_named(names_[id]);
  return {is_bare ? names_[id] : in_quotes(names_[id], '`'), atom};
}

Spelling::Phrase Spelling::of_operand(const Operand& operand) const {
  const auto bound = [&](std::size_t i) {
    return is_none(operand.items[i]) ? "" : expression(operand.items[i]);
  };
  switch (operand.kind) {
    case Operand::Kind::None: return {built_in("None"), atom};
    case Operand::Kind::Port: return of_port(operand.port);
    case Operand::Kind::Dimension: return {dimension_names_.at(operand.dimension), atom};
    case Operand::Kind::Function: return {function_names_[operand.function], atom};
    case Operand::Kind::List: return {cat("[", listed(operand.items), "]"), atom};
    case Operand::Kind::Slice:
      return {cat(bound(0), ":", bound(1), is_none(operand.items[2]) ? "" : ":", bound(2)), atom};
    case Operand::Kind::Ellipsis: return {"...", atom};
    case Operand::Kind::Literal: break;
  }
  const std::string text = of_literal(*operand.literal);
  if (text.ends_with("/ 0.0")) return {text, product};
  return {text, text.starts_with('-') ? prefix : atom};
}

Spelling::Phrase Spelling::of_op(const Node::Apply& apply) const {
  const Op& op = *apply.op;
  const std::vector<Operand>& arguments = apply.arguments;
  const auto* infix = std::ranges::find(infixes, op.name, &Infix::op);
  if (infix != infixes.end() && infix->binding != unwritten &&
      std::equal(op.params.begin() + 2, op.params.end(), arguments.begin() + 2, is_default)) {
    return {cat(within(arguments[0], std::max(infix->binding, addition)), " ", infix->symbol, " ",
                within(arguments[1], infix->binding + 1)),
            infix->binding};
  }
  if (op.name == "index" && arguments[1].kind == Operand::Kind::List &&
      !arguments[1].items.empty()) {
    return {cat(within(arguments[0], atom), "[", listed(arguments[1].items), "]"), atom};
  }
  if ((op.name == "negative" && !arguments[0].literal) || op.name == "invert")
    return {cat(op.name == "invert" ? "~" : "-", within(arguments[0], atom)), prefix};

  std::vector<Argument> written;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Param& param = op.params[i];
    if (param.fallback && is_default(param, arguments[i])) continue;
    written.push_back({std::string(param.name), of_argument(param, arguments[i]), &arguments[i],
                       written.size() < i || wants_keyword(op, i)});
  }
  return {call(op.name, written), atom};
}

std::string Spelling::of_argument(const Param& param, const Operand& argument) const {
  const bool is_text =
      argument.literal && argument.literal->tensor.type() == TensorType{DType::String, {}};
  if (!is_text) return expression(argument);
  const std::string_view text = argument.literal->tensor.string_at(0);
  if (param.kind == Param::Kind::DType && dtype_named(text)) return std::string(text);
  return param.kind == Param::Kind::Text ? in_quotes(text, '\'') : expression(argument);
}

/// A random op's stream depends on its place in the expression, so arguments that are computed
/// there stay in the order in which they were written.
std::string Spelling::call(std::string_view name, std::vector<Argument> arguments) const {
  std::vector<NodeId> places;
  for (Argument& argument : arguments) {
    std::vector<NodeId> parts = nodes_in(*argument.operand);
    std::erase_if(parts, [&](NodeId id) { return has_entry(representative(id)); });
    argument.place = !parts.empty() ? parts[0] : places.empty() ? -1 : places.back();
    places.push_back(argument.place);
  }
  const bool moves =
      graph_.format.empty() && !graph_.runs_in_sequence && !std::ranges::is_sorted(places);
  if (moves) std::ranges::stable_sort(arguments, {}, &Argument::place);

  std::vector<std::string> texts;
  for (bool by_name = moves; const Argument& argument : arguments) {
    by_name = by_name || argument.needs_keyword;
    texts.push_back(by_name ? cat(argument.keyword, "=", argument.text) : argument.text);
  }
  return cat(name, "(", join(texts), ")");
}

Spelling::Phrase Spelling::of_invoke(const Node::Invoke& invoke) const {
  std::vector<Argument> written;
  for (std::size_t i = 0; i < invoke.arguments.size(); ++i) {
    const Operand& argument = invoke.arguments[i];
    if (is_none(argument) && i >= graph_.functions[invoke.function].required()) continue;
    written.push_back({parameter_names_[invoke.function][i], expression(argument), &argument,
                       written.size() < i});
  }
  return {call(function_names_[invoke.function], written), atom};
}

std::string Spelling::parameters(int function) const {
  std::vector<std::string> texts = parameter_names_[function];
  for (std::size_t i = graph_.functions[function].required(); i < texts.size(); ++i)
    texts[i] += "=" + expression(graph_[parameters_[function][i]].as<Node::Parameter>()->fallback);
  return join(texts);
}

std::vector<std::string> Spelling::unusual_labels(NodeId id) const {
  std::vector<std::string> labels;
  std::vector<std::string> functions;
  const auto is_inside = [&](NodeId part) { return !has_entry(representative(part)); };
  for (const LabelledCall& call : owning_calls_in(graph_, id, owning_, is_inside)) {
    labels.push_back(*call.label);
    functions.push_back(function_names_[call.function]);
  }
  return labels == usual_labels(names_[id], functions) || std::ranges::count(labels, "") > 0
             ? std::vector<std::string>()
             : labels;
}

Spelling::Phrase Spelling::of_body(NodeId id) const {
  const Node& node = graph_[id];
  if (const auto* apply = node.as<Node::Apply>()) return of_op(*apply);
  if (const auto* invoke = node.as<Node::Invoke>()) return of_invoke(*invoke);
  if (const auto* unpack = node.as<Node::Unpack>())
    return {cat("tuple_item(", expression(unpack->list), ", ", unpack->index, ")"), atom};
  if (node.as<Node::Variable>() != nullptr) return of_port({id});
  if (const auto* own = node.as<Node::Own>())
    return of_body(graph_.functions[own->initial.function].result);
  if (node.as<Node::Archive>() != nullptr) return {"an archive", atom};
  // As the whole of an entry, a list would be stacked into one tensor.
  const Operand& value = node.as<Node::Define>()->value;
  const bool stays_apart =
      value.kind == Operand::Kind::List && node.role == Node::Role::Part && has_entry(id);
  return stays_apart ? Phrase{cat("tuple(", expression(value), ")"), atom} : of_operand(value);
}

}  // namespace tsrun
