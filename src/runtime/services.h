#pragma once

#include <set>

#include "ops/op_context.h"

namespace tsrun {

/// `print` takes whole lines, and may be empty. The file `model` may read what is under its root,
/// and may write only to the `writable` paths.
Services make_services(std::function<void(std::string_view)> print, const std::string& model,
                       std::set<std::string> writable);

}  // namespace tsrun
