#include "formats/graphdef/node.h"

#include "formats/graphdef/library.h"
#include "formats/graphdef/schema.h"
#include "formats/graphdef/tensor.h"

namespace tsrun::graphdef {

void add_guards(Guards& guards, const Guards& more) {
  for (const Guard& guard : more) {
    if (std::ranges::count(guards, guard) == 0) guards.push_back(guard);
  }
}

TfNode::TfNode(Library& library, NodeId node, Attributes attributes, Outputs sources)
    : NodeWriter(library.graph(), node),
      library_(library),
      attributes_(std::move(attributes)),
      sources_(std::move(sources)) {}

const Output& TfNode::source(std::size_t index) const {
  if (index >= sources_.size())
    throw Error("it has ", counted(std::ssize(sources_), "input"), ", but needs at least ",
                index + 1);
  return sources_[index];
}

Expr TfNode::variable(std::size_t index) const {
  const Output& given = source(index);
  if (!given.variable) throw Error("its input ", index + 1, " must be a variable");
  if (given.value.port != given.variable->port) run_after(input(index));
  return use(*given.variable);
}

Exprs TfNode::inputs(std::size_t first, std::size_t dropped) const {
  Exprs values;
  for (std::size_t i = first; i + dropped < sources_.size(); ++i) values.push_back(input(i));
  return values;
}

Output TfNode::pass_on(const Output& source, const Expr& first) const {
  Output output{source.value, source.variable, source.is_handle,
                source.origin.value_or(source.value.port)};
  if (source.is_handle) {
    output.value = op("group", {first}).operand();
    graph()[output.value.port.node].after.push_back(source.value);
  }
  return output;
}

const protobuf::Message& TfNode::attribute(std::string_view name) const {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) throw Error("it needs the attribute '", name, "'");
  return found->second;
}

std::int64_t TfNode::integer(std::string_view name, std::optional<std::int64_t> otherwise) const {
  return otherwise && !has(name) ? *otherwise : attribute(name).integer(AttrValue::i);
}

bool TfNode::flag(std::string_view name, bool otherwise) const {
  return has(name) ? attribute(name).integer(AttrValue::b) != 0 : otherwise;
}

double TfNode::number(std::string_view name, std::optional<double> otherwise) const {
  return otherwise && !has(name) ? static_cast<float>(*otherwise)
                                 : attribute(name).number(AttrValue::f);
}

std::string TfNode::text(std::string_view name, const std::optional<std::string>& otherwise) const {
  return otherwise && !has(name) ? *otherwise : attribute(name).text(AttrValue::s);
}

DType TfNode::dtype(std::string_view name, std::optional<DType> otherwise) const {
  return otherwise && !has(name) ? *otherwise
                                 : dtype_of_code(attribute(name).integer(AttrValue::type));
}

std::optional<Ints> TfNode::integers(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  Ints values = attribute(name).message(AttrValue::list).integers(AttrValue::i);
  return values.empty() ? std::nullopt : std::optional(std::move(values));
}

std::optional<Ints> TfNode::declared_shape(std::string_view name) const {
  return has(name) ? read_shape(attribute(name).message(AttrValue::shape)) : std::nullopt;
}

void TfNode::require(const Expr& condition, const std::string& message) const {
  run_after(op("cond", {~condition, op("assert", {false}, {{"message", message}})}));
}

Expr TfNode::gradient(const Expr& x, const std::function<Expr(const Expr&)>& forward,
                      const Expr& given) const {
  // A source of its own, since x may have other uses.
  const Expr source = op("identity", {x});
  return op("gradient", {forward(source), source, given});
}

Error TfNode::unsupported(std::string_view name) {
  return Error("unsupported value of the attribute '", name, "'").as(Error::Kind::UnsupportedOp);
}

Outputs outputs_of(const Exprs& values) {
  Outputs outputs;
  for (const Expr& value : values) outputs.push_back({value.operand()});
  return outputs;
}

}  // namespace tsrun::graphdef
