#pragma once

#include "io/csv/selection.h"
#include "tools/batch/rows.h"

namespace tsrun::batch {

/// What becomes of the columns of a table.
struct TableColumns {
  csv::Columns kept;
  std::vector<Field> fields;        ///< With room for the cells of a row.
  std::vector<csv::Columns> cells;  ///< For each field.
};

/// An input takes the columns that were picked for it, or else those of its name. If just one is
/// left then, it takes the other columns in order, as far as a ColumnMatcher allows.
TableColumns match_columns(const csv::Reader& reader, const RowInputs& inputs,
                           const SourceOptions& options);

}  // namespace tsrun::batch
