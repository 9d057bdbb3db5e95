#pragma once

#include <optional>
#include <string_view>
#include <utility>

namespace tsrun {

/// The range of `written`, a JSON or YAML string with its quotes or block header, that gave the
/// bytes [begin, end) of `value`. Nothing if the two don't line up, as with base64.
std::optional<std::pair<std::size_t, std::size_t>> written_range(std::string_view written,
                                                                 bool plain, std::string_view value,
                                                                 std::size_t begin,
                                                                 std::size_t end);

}  // namespace tsrun
