#pragma once

#include <optional>

#include "io/document/builder.h"

namespace tsrun {

/// Feeds JSON to `builder`, allowing comments, trailing commas, NaN and Infinity. A syntax error is
/// returned and not thrown, because it usually just means that the text is YAML.
std::optional<Error> read_json(std::string_view text, DocBuilder& builder);

/// The position of the first character from `at` on that is not white space or in a JSON comment.
std::size_t skip_json_blanks(std::string_view text, std::size_t at);

}  // namespace tsrun
