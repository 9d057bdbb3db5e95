#pragma once

#include <optional>

#include "core/convert.h"
#include "io/document/document.h"

namespace tsrun {

/// The tensor that one element, or lists of them nested evenly, stand for. Without a `dtype` the
/// elements are held at full width. With `null_is_nan`, a float dtype takes null.
Literal read_nested_list(const Doc& doc, std::optional<DType> dtype, bool null_is_nan = false);

}  // namespace tsrun
