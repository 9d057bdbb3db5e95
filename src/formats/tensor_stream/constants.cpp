#include "formats/tensor_stream/gem_node.h"
#include "io/tensors/tensor_doc.h"

namespace tsrun::tensor_stream {
namespace {

Shape read_shape(const Doc* doc) {
  Shape shape;
  if (doc == nullptr) return shape;
  for (const Doc& size : doc->as_list("'shape'")) shape.push_back(size.as_integer("a size"));
  return shape;
}

}  // namespace

Tensor read_constant(const GemNode& node) {
  const Doc* value = node.attribute("value");
  // The gem writes the scalar false as no value at all.
  if (value == nullptr) return Tensor::zeros({node.declared_dtype(DType::Bool), {}});
  try {
    const Shape shape =
        value->is(Doc::Kind::String) ? read_shape(node.attribute("shape")) : Shape();
    if (!shape.empty()) return unpack(value->as_string("'value'"), {node.declared_dtype(), shape});
    const Literal literal = read_literal(*value);
    const DType dtype = node.declared_dtype(default_dtype(literal));
    try {
      return convert(literal, dtype);
    } catch (const Error&) {
      // The gem types a list by its first element, and then computes with the values as they are.
      const bool has_floats = is_float(literal.tensor.dtype());
      if (!is_integer(dtype) || !is_number(literal.tensor.dtype())) throw;
      return has_floats ? settle(literal) : literal.tensor;
    }
  } catch (Error& error) {
    error.at(value->span());
    throw;
  }
}

}  // namespace tsrun::tensor_stream
