#pragma once

#include "io/csv/reader.h"
#include "io/tables/header.h"

namespace tsrun::csv {

tables::Header header_of(const Reader& reader);

}  // namespace tsrun::csv
