#include "formats/tensors/tensor_doc.h"

#include "core/file.h"
#include "core/scoped_value.h"
#include "core/unicode.h"
#include "formats/csv/columns.h"
#include "formats/tensors/binary.h"
#include "formats/tensors/nested_list.h"
#include "formats/tensors/tensor_files.h"

namespace tsrun {
namespace {

void check_keys(const Doc& map, const std::vector<std::string>& known, std::string_view what) {
  const std::vector<Error> errors = map.unknown_keys(known, what);
  if (!errors.empty()) throw ErrorList(errors);
}

std::optional<DType> stated_dtype(const Doc& map) {
  const Doc* doc = map.find("dtype");
  if (doc == nullptr) return std::nullopt;
  const std::string& name = doc->as_string("'dtype'");
  if (const auto dtype = dtype_named(name)) return dtype;
  throw Error("unknown dtype '", abridged(name), "'")
      .at(doc->span())
      .hint(suggestion(name, dtype_names(), "the dtypes are:"));
}

Shape read_shape(const Doc& doc) {
  Shape shape;
  for (const Doc& size : doc.as_list("'shape'")) shape.push_back(size.as_integer("a size"));
  try {
    check_shape(shape);
  } catch (Error& error) {
    error.at(doc.span());
    throw;
  }
  return shape;
}

/// Gives flat data its shape, and checks that nested data has it.
Tensor shaped(const Tensor& tensor, const Doc& data, const Doc& shape_doc) {
  const Shape shape = read_shape(shape_doc);
  const Shape& found = tensor.shape();
  // Nested lists cannot show the sizes after a zero.
  const bool stops_at_zero = tensor.count() == 0 && found.size() < shape.size() &&
                             std::equal(found.begin(), found.end(), shape.begin());
  if (found.size() > 1 && found != shape && !stops_at_zero) {
    throw Error("'data' is nested as ", found, ", but 'shape' is ", shape)
        .at(data.span())
        .hint("nest the data as the shape says, or write it as one flat list");
  }
  if (tensor.count() != element_count(shape)) {
    throw Error("'data' has ", counted(tensor.count(), "element"), ", but shape ", shape, " needs ",
                element_count(shape))
        .at(data.span());
  }
  return tensor.reshaped(shape);
}

Literal read_inline(const Doc& map) {
  check_keys(map, {"dtype", "shape", "data", "file"}, "a tensor");
  const Doc* data = map.find("data");
  if (data == nullptr) {
    throw Error("a tensor needs 'data' or 'file'")
        .at(map.span())
        .hint(R"(for example {"dtype": "float32", "shape": [2], "data": [1, 2]})");
  }
  Literal literal = read_nested_list(*data, stated_dtype(map));
  if (const Doc* shape = map.find("shape")) literal.tensor = shaped(literal.tensor, *data, *shape);
  return literal;
}

Literal read_referenced(const Doc& map, const Doc& file) {
  check_keys(map, {"file", "key", "dtype", "shape"}, "a tensor from a file");
  const std::string path = named_at(file.span(), file.as_string("'file'"));
  std::optional<std::string> key;
  if (const Doc* doc = map.find("key")) key = doc->as_string("'key'");
  const std::optional<DType> dtype = stated_dtype(map);
  try {
    constexpr int deepest = 16;
    thread_local int depth = 0;
    if (depth == deepest) {
      throw Error("tensor files name one another too deeply (the limit is ", deepest, ")")
          .hint("does a file name itself?");
    }
    const ScopedValue deeper(depth, depth + 1);
    // What a cell holds depends on the dtype: 007 may be a string.
    Literal literal = is_csv_path(path) ? read_columns(path, key.value_or(""), "", dtype)
                                        : read_tensor(path, key);
    const Doc* shape = map.find("shape");
    if (shape != nullptr && read_shape(*shape) != literal.tensor.shape()) {
      throw Error("'", path, "' has shape ", literal.tensor.shape(), ", not ", read_shape(*shape))
          .at(shape->span());
    }
    return dtype ? Literal{convert(literal, *dtype)} : literal;
  } catch (Error& error) {
    error.at(file.span());
    throw;
  }
}

}  // namespace

bool is_tensor_map(const Doc& doc) {
  return std::ranges::any_of(std::array{"dtype", "shape", "data", "file", "base64"},
                             [&](const char* key) { return doc.find(key) != nullptr; });
}

Literal read_literal(const Doc& doc) {
  if (!doc.is(Doc::Kind::Map) || doc.find("base64") != nullptr) {
    return read_nested_list(doc, std::nullopt);
  }
  const Doc* file = doc.find("file");
  return file != nullptr ? read_referenced(doc, *file) : read_inline(doc);
}

}  // namespace tsrun
