#pragma once

#include "formats/model.h"

namespace tsrun {

/// Writes the `kept` nodes as a native model: JSON if `path` ends so, and otherwise YAML. Large
/// tensors go to PATH.safetensors, unless `path` is "-".
void write_native_model(Model model, std::vector<bool> kept, const std::string& path);

}  // namespace tsrun
