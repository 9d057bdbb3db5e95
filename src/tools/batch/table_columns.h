#pragma once

#include "io/tables/selection.h"
#include "tools/batch/rows.h"

namespace tsrun::batch {

/// What becomes of the columns of a table.
struct TableColumns {
  tables::Columns kept;
  std::vector<std::string> kept_names;
  std::vector<Field> fields;  ///< With room for the cells of a row, unless those are lists.
  std::vector<tables::Columns> cells;  ///< For each field.
};

/// An input takes the columns that were picked for it, or else those of its name. If just one is
/// left then, it takes the other columns in order, as far as a ColumnMatcher allows.
TableColumns match_columns(const tables::Header& header, const RowInputs& inputs,
                           const SourceOptions& options);

}  // namespace tsrun::batch
