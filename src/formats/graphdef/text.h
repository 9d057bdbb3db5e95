#pragma once

#include "io/file.h"

namespace tsrun::graphdef {

/// The binary form of a GraphDef that is written as text, alone or in a MetaGraphDef, so that one
/// reader serves both forms. Each node records its place in the text.
Bytes encode_text(const SourcePtr& source);

}  // namespace tsrun::graphdef
