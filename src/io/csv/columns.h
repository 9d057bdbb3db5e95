#pragma once

#include "io/file.h"
#include "io/tables/requests.h"

namespace tsrun {

namespace csv {
class Reader;
}

/// Whether the name makes a file CSV: .csv or .tsv, perhaps .gz, in any letter case.
bool is_csv_path(const std::string& path);

/// Whether a file of another name holds a table with numbers, and not JSON or YAML.
bool holds_table(const Bytes& contents);

/// Reads the table once, and gives a tensor for each request. `inputs` are all that the model has.
std::vector<TableTensor> read_table(csv::Reader& reader, const std::vector<ColumnRequest>& requests,
                                    const std::vector<std::string>& inputs = {});

}  // namespace tsrun
