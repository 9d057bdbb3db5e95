#pragma once

#include <string>
#include <string_view>

namespace tsrun {

/// `text` in the encoding of a file whose `bytes` were read as `old_text`. If that cannot hold it,
/// it stays UTF-8.
std::string encode_like(std::string_view bytes, std::string_view old_text, const std::string& text);

}  // namespace tsrun
