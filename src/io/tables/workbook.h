#pragma once

#include <string_view>

namespace tsrun {

/// Throws, and says how to get a table, if these are the first bytes of a spreadsheet's own file.
void refuse_workbook(std::string_view start);

}  // namespace tsrun
