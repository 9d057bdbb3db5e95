#pragma once

#include "io/tensors/tensor_files.h"

namespace tsrun {

/// The tensors of an archive, all with keys. It may also be the .index.json of a sharded model,
/// whose `weight_map` names the file beside it that holds each.
StoredTensors open_archive(const std::string& path);

}  // namespace tsrun
