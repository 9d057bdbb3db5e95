#pragma once

#include "io/document/document.h"

namespace tsrun {

/// Whether the text of a whole document has comments, which parsing drops.
bool has_comments(const Doc& document);

}  // namespace tsrun
