#pragma once

#include <cstddef>
#include <memory>

namespace tsrun {

/// Uninitialised host memory, aligned to a cache line. Throws a runtime Error if there is none.
std::shared_ptr<std::byte> allocate_bytes(std::size_t bytes);

}  // namespace tsrun
