#pragma once

#include "io/document/document.h"
#include "io/tensors/tensor_files.h"

namespace tsrun {

/// Whether `doc` is a map with one of the keys dtype, shape, data, file and base64.
bool is_tensor_map(const Doc& doc);

/// Whether `doc` is a map that describes no tensor. A string input takes it as its JSON text.
bool is_plain_object(const Doc& doc);

/// A tensor written in JSON or YAML: a scalar, a nested list, {dtype, shape, data}, {base64} or
/// {file, key, dtype, shape}. A file is looked for beside the source of `doc`.
Literal read_literal(const Doc& doc);

/// A map from names to such tensors, which `what` names in errors. As on the command line, the
/// names share out the columns of a table.
std::vector<NamedLiteral> read_feed_map(const Doc& map, std::string_view what);

}  // namespace tsrun
