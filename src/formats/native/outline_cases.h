#pragma once

#include "formats/model.h"
#include "formats/native/outline.h"

namespace tsrun {

/// The `tests` of a model that moves to `path`, from where their files are still found.
Outline outline_of_cases(const Doc& tests, const std::string& path);

}  // namespace tsrun
