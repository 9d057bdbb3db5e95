#pragma once

#include "io/document/builder.h"

namespace tsrun {

/// Feeds one YAML document to `builder`.
void read_yaml(std::string_view text, DocBuilder& builder);

}  // namespace tsrun
