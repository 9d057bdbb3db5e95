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

/// Strings are packed as a second YAML document, which holds a flat list.
Tensor unpack_strings(std::string_view text, const Shape& shape) {
  const Doc list = parse_document(make_source("packed strings", std::string(text)));
  std::vector<std::string> strings;
  for (const Doc& item : list.as_list("packed strings")) {
    strings.emplace_back(item.is(Doc::Kind::String) ? item.as_string("a string") : item.spelling());
  }
  if (std::ssize(strings) != element_count(shape)) {
    throw Error("the shape ", shape, " needs ", element_count(shape), " strings, but there are ",
                strings.size());
  }
  return Tensor::of_strings(shape, std::move(strings));
}

}  // namespace

Tensor unpack(std::string_view bytes, const TensorType& type) {
  if (type.dtype == DType::String) return unpack_strings(bytes, type.shape);
  const DType stored = type.dtype == DType::Float16 ? DType::Float32
                       : type.dtype == DType::Bool  ? DType::UInt8
                                                    : type.dtype;
  const TensorType packed{stored, type.shape};
  if (bytes.size() != packed.bytes()) {
    throw Error("a ", type, " needs ", packed.bytes(), " bytes, but there are ", bytes.size());
  }
  Tensor tensor(packed);
  std::ranges::copy(std::as_bytes(std::span(bytes)), tensor.data());
  return convert(tensor, type.dtype);
}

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
