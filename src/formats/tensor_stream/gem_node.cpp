#include "formats/tensor_stream/gem_node.h"

#include "frontend/binding.h"
#include "io/tensors/tensor_doc.h"
#include "ops/registry.h"

namespace tsrun::tensor_stream {
namespace {

std::optional<DType> read_dtype(const Doc* doc) {
  if (doc == nullptr) return std::nullopt;
  const std::string name = symbol(*doc, "a data type");
  if (name == "unknown") return std::nullopt;
  if (name == "float") return DType::Float32;
  if (name == "int") return DType::Int32;
  if (name == "boolean") return DType::Bool;
  if (const auto dtype = dtype_named(name)) return dtype;
  throw Error("unknown data type '", name, "'")
      .at(doc->span())
      .hint(suggestion(name, dtype_names()));
}

/// Float beats integer, and wide beats narrow.
DType promote(DType a, DType b) {
  if (!is_integer(a) || !is_integer(b) || is_signed_integer(a) == is_signed_integer(b))
    return std::max(a, b);
  const DType with_sign = std::min(a, b);
  const DType without = std::max(a, b);
  if (size_of(with_sign) > size_of(without)) return with_sign;
  return size_of(without) <= 2 ? DType::Int32 : DType::Int64;
}

}  // namespace

std::vector<Operand> operands(const std::vector<Item>& items) {
  std::vector<Operand> list;
  list.reserve(items.size());
  for (const Item& item : items) list.push_back(item.operand);
  return list;
}

GemNode::GemNode(Graph& graph, GemVariables& variables, NodeId id, const Doc& doc,
                 std::vector<Item> inputs)
    : graph_(graph), variables_(variables), id_(id), doc_(doc), inputs_(std::move(inputs)) {}

const Item& GemNode::input(std::size_t index) const {
  if (index < inputs_.size()) return inputs_[index];
  throw Error("it has ", counted(std::ssize(inputs_), "input"), ", but its op needs ", index + 1,
              " or more");
}

Operand GemNode::optional_input(std::size_t index) const {
  return index < inputs_.size() ? inputs_[index].operand : Operand();
}

Operand GemNode::shape_input() const {
  Operand shape = optional_input(0);
  if (shape.kind == Operand::Kind::None) shape = attribute_or("shape");
  if (shape.kind != Operand::Kind::None) return shape;
  throw LeftOver(Error("the file does not say what shape this initial value has")
                     .hint("tensor_stream leaves out the shapes of variables; load a checkpoint "
                           "with --restore instead of running the initialiser"));
}

std::vector<Item> GemNode::promoted(std::size_t first, std::size_t last) const {
  if (last == SIZE_MAX) last = std::max(inputs_.size(), first + 1);
  std::optional<DType> widest;
  for (std::size_t i = first; i < last; ++i) {
    const Tensor* constant = constant_input(i);
    if (input(i).has_value && (constant == nullptr || constant->count() > 0))
      widest = promote(widest.value_or(input(i).dtype), input(i).dtype);
  }
  const DType dtype = widest.value_or(input(first).dtype);
  std::vector<Item> items;
  for (std::size_t i = first; i < last; ++i) items.push_back(cast(inputs_[i], dtype));
  return items;
}

const Doc* GemNode::attribute(std::string_view name) const {
  const Doc* attributes = field(doc_, "attrs");
  return attributes != nullptr ? field(*attributes, name) : nullptr;
}

Operand GemNode::attribute_or(std::string_view name, Operand otherwise) const {
  const Doc* doc = attribute(name);
  if (doc == nullptr) return otherwise;
  Operand operand = doc->is(Doc::Kind::String) ? Operand::text(symbol(*doc, name))
                                               : Operand::of(read_literal(*doc));
  operand.span = doc->span();
  return operand;
}

std::optional<DType> GemNode::dtype_attribute(std::string_view name) const {
  return read_dtype(attribute(name));
}

DType GemNode::declared_dtype(DType otherwise) const {
  if (const auto own = read_dtype(field(doc_, "data_type"))) return *own;
  return dtype_attribute("data_type").value_or(otherwise);
}

Operand GemNode::op(std::string_view name, std::vector<Operand> arguments,
                    const Keywords& keywords) const {
  std::vector<WrittenArgument> written;
  written.reserve(arguments.size() + keywords.size());
  for (Operand& argument : arguments) written.push_back({.value = std::move(argument)});
  for (const auto& [keyword, value] : keywords)
    written.push_back({.keyword = keyword, .value = value});
  const Span span = graph_[id_].span;
  return graph_.add_part(id_, bind_arguments(registry().at(name), std::move(written), span), span);
}

const Tensor* GemNode::constant_input(std::size_t index) const {
  const Operand& operand = input(index).operand;
  const auto* define =
      operand.kind == Operand::Kind::Port ? graph_[operand.port.node].as<Node::Define>() : nullptr;
  return define != nullptr && define->value.literal ? &define->value.literal->tensor : nullptr;
}

Operand GemNode::variable(const std::string& name, std::optional<DType> dtype) const {
  const int number = variables_.number_of(name);
  Variable& found = graph_.variables[number];
  if (found.node < 0) {
    found.node = graph_.add_part(id_, Node::Variable{number}, graph_[id_].span).port.node;
    graph_[found.node].after.clear();
  }
  if (!found.dtype) found.dtype = dtype;
  return Operand::of(Port{found.node}, graph_[id_].span);
}

Item GemNode::cast(const Item& item, DType dtype) const {
  if (item.dtype == dtype) return item;
  if (!item.has_value) return {.operand = item.operand, .dtype = dtype, .has_value = false};
  return {op("cast", {item.operand, dtype_operand(dtype)}), dtype};
}

Item GemNode::as_float(const Item& item) const {
  return is_float(item.dtype) ? item : cast(item, DType::Float32);
}

Operand GemNode::as_indices(const Item& item) const {
  return is_integer(item.dtype) ? item.operand : cast(item, DType::Int64).operand;
}

}  // namespace tsrun::tensor_stream
