// A JSON or YAML file of one tensor, or of a map from names to tensors.

#include "core/non_finite.h"
#include "io/tensors/formats.h"
#include "io/tensors/tensor_doc.h"
#include "io/text/encoding.h"

namespace tsrun {
namespace {

using Kind = Doc::Kind;

/// Tensors may well be called "data" or "shape", so the keys alone do not settle this.
bool is_one_tensor(const Doc& doc, bool one_tensor_wanted) {
  if (!doc.is(Kind::Map)) return true;
  const Doc* dtype = doc.find("dtype");
  if (dtype != nullptr && dtype->is(Kind::String) && doc.find("data") != nullptr) return true;
  const auto describes_tensor = [](const Doc::Entry& entry) {
    const std::string& key = entry.name();
    if (key == "shape" || key == "data") return !entry.value.is(Kind::Map);
    return entry.value.is(Kind::String) &&
           (key == "dtype" || key == "file" || key == "key" || key == "base64");
  };
  return one_tensor_wanted && is_tensor_map(doc) &&
         std::ranges::all_of(doc.as_map("a tensor"), describes_tensor);
}

}  // namespace

StoredTensors read_text_tensors(const TensorFile& file) {
  const Doc doc = parse_document(decode_source(file.name, file.bytes.view()));
  if (doc.is(Kind::Null) && doc.spelling().empty()) throw Error("the file holds no tensor");
  // To YAML, CSV and most other text is one long string.
  if (doc.is(Kind::String) && doc.is_plain() && !non_finite_named(doc.spelling())) {
    throw unknown_format(file);
  }
  if (is_one_tensor(doc, file.one_tensor_wanted)) {
    return {{std::nullopt, [doc] { return read_literal(doc); }, doc.span()}};
  }
  StoredTensors tensors;
  for (const Doc::Entry& entry : doc.as_map("the file")) {
    tensors.push_back(
        {entry.name(), [value = entry.value] { return read_literal(value); }, entry.key.span()});
  }
  return tensors;
}

}  // namespace tsrun
