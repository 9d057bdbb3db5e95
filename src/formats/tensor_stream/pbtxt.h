#pragma once

#include "io/document/document.h"

namespace tsrun::tensor_stream {

/// Whether a text that looks like a GraphDef is the gem's. Its constants and placeholders have the
/// attribute T, where TensorFlow's have dtype.
bool is_gem_pbtxt(std::string_view text);

/// The nodes of such a text, as the gem's YAML would list them.
Doc read_gem_pbtxt(const SourcePtr& source);

}  // namespace tsrun::tensor_stream
