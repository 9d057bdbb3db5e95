#pragma once

#include <memory>

#include "io/parquet/library.h"

namespace tsrun::parquet {

// These load the library at their first use, and throw if it is not installed. Its memory counts
// towards the budget. With more than one of `threads`, it works on columns side by side.

std::unique_ptr<FileReader> make_file_reader(int threads);
std::unique_ptr<FileWriter> make_file_writer(int threads);

}  // namespace tsrun::parquet
