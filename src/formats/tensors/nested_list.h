#pragma once

#include <optional>

#include "core/convert.h"
#include "formats/document/document.h"

namespace tsrun {

/// The tensor that one element, or lists of them nested evenly, stand for. Without a `dtype` the
/// elements are held at full width.
Literal read_nested_list(const Doc& doc, std::optional<DType> dtype);

}  // namespace tsrun
