#pragma once

#include <cstddef>
#include <string_view>

namespace tsrun {

/// "4096", "1.5 MiB", "2GB" or "512k". A lone letter counts in 1024s. Throws for anything else.
std::size_t read_byte_count(std::string_view text);

}  // namespace tsrun
