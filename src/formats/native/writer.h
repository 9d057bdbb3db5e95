#pragma once

#include "formats/model.h"

namespace tsrun {

/// Writes the `kept` nodes as a native model: JSON if `path` ends so, and otherwise YAML. Large
/// tensors go to `weights_path`, in the same folder, unless that is empty. A failure leaves both
/// files as they were.
void write_native_model(Model model, std::vector<bool> kept, const std::string& path,
                        const std::string& weights_path);

}  // namespace tsrun
