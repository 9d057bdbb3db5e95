#pragma once

#include "io/csv/layout.h"

namespace tsrun::csv {

/// Whether the first row holds the numbers that pandas writes above columns without names, such as
/// 0,1,2 or 2020,2021. Nothing if it could as well be data.
std::optional<bool> starts_with_column_numbers(std::span<const Row> rows);

}  // namespace tsrun::csv
