#pragma once

#include "formats/model.h"

namespace tsrun {

/// Whether `doc` is a list of nodes as the Ruby gem tensor_stream writes them.
bool is_tensor_stream_model(const Doc& doc);

Model read_tensor_stream_model(const Doc& doc);

}  // namespace tsrun
