#pragma once

#include <string>
#include <string_view>

namespace tsrun {

/// `text` for an element or an attribute of XML or HTML. XML cannot hold control characters even as
/// references, so all but line breaks are spelt as printable() spells them.
std::string xml_text(std::string_view text);

}  // namespace tsrun
