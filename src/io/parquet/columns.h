#pragma once

#include "io/parquet/reader.h"
#include "io/tables/requests.h"

namespace tsrun::parquet {

/// A tensor for each request. The cells of a single column of lists keep their shape.
std::vector<TableTensor> read_table(const Bytes& bytes, const std::string& path,
                                    const std::vector<ColumnRequest>& requests,
                                    const std::vector<std::string>& inputs);

}  // namespace tsrun::parquet
