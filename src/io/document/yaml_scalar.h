#pragma once

#include "io/document/builder.h"

namespace tsrun {

/// The value of a YAML scalar under the 1.2 core schema. `tag` is as short_tag() gives it.
Doc yaml_scalar(std::string_view text, std::string_view tag, DocBuilder::Place place,
                const DocBuilder& builder);

/// A tag as users write it: "!!int" for "tag:yaml.org,2002:int".
std::string short_tag(std::string_view tag);

Error unknown_tag(std::string_view tag, const Span& span);

}  // namespace tsrun
