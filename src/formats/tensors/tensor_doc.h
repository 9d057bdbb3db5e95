#pragma once

#include "core/convert.h"
#include "formats/document/document.h"

namespace tsrun {

/// Whether `doc` is a map with one of the keys dtype, shape, data, file and base64.
bool is_tensor_map(const Doc& doc);

/// A tensor written in JSON or YAML: a scalar, a nested list, {dtype, shape, data}, {base64} or
/// {file, key, dtype, shape}. A file is looked for beside the source of `doc`.
Literal read_literal(const Doc& doc);

}  // namespace tsrun
