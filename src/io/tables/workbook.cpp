#include "io/tables/workbook.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "io/tensors/zip.h"

namespace tsrun {

void refuse_workbook(std::string_view start) {
  // .xlsx and .ods are zip archives, whose first member has one of these names.
  constexpr std::size_t first_name = 30;
  constexpr auto names = std::to_array<std::string_view>(
      {"[Content_Types].xml", "_rels/", "docProps/", "xl/", "mimetype"});
  const auto is_first = [&](std::string_view name) {
    return start.substr(std::min(first_name, start.size())).starts_with(name);
  };
  if (!start.starts_with("\xd0\xcf\x11\xe0") &&
      !(is_zip(start) && std::ranges::any_of(names, is_first)))
    return;
  throw Error("this is a workbook, not CSV or Parquet")
      .hint("save the sheet as CSV: in Excel, choose File > Save As > CSV UTF-8");
}

}  // namespace tsrun
