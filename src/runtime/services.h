#pragma once

#include <set>

#include "ops/context.h"

namespace tsrun {

/// `print` takes whole lines, and may be empty. A model may write only to the `writable` paths.
Services make_services(std::function<void(std::string_view)> print, std::set<std::string> writable);

}  // namespace tsrun
