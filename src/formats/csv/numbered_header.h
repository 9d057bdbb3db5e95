#pragma once

#include "formats/csv/layout.h"

namespace tsrun::csv {

/// Whether the first row is the 0,1,2 that pandas writes above columns without names. Nothing if
/// it could as well be data.
std::optional<bool> starts_with_column_numbers(std::span<const Row> rows);

}  // namespace tsrun::csv
