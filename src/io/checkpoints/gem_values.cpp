#include "io/checkpoints/gem_values.h"

#include "core/convert.h"
#include "core/error.h"

namespace tsrun::tensor_stream {
namespace {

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

const Doc* field(const Doc& map, std::string_view name) {
  const Doc* value = map.find(cat(":", name));
  if (value == nullptr) value = map.find(name);
  return value != nullptr && !value->is(Doc::Kind::Null) ? value : nullptr;
}

std::string symbol(const Doc& doc, std::string_view what) {
  const std::string& text = doc.as_string(what);
  return doc.is_plain() && text.starts_with(':') ? text.substr(1) : text;
}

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

}  // namespace tsrun::tensor_stream
