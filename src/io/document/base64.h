#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tsrun {

std::string to_base64(std::string_view bytes);

/// Nothing if `text` is not base64. White space is skipped and padding is optional.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace tsrun
