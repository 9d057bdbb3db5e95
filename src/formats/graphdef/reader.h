#pragma once

#include "formats/model.h"
#include "io/file.h"

// TensorFlow's GraphDef, alone or in a MetaGraphDef.

namespace tsrun {

/// Whether a file starts as one in protobuf's binary format does.
bool is_binary_graphdef(std::string_view bytes);
Model read_binary_graphdef(const Bytes& bytes, const std::string& path);

bool is_text_graphdef(std::string_view text);
Model read_text_graphdef(const SourcePtr& source);

}  // namespace tsrun
