#pragma once

#include "formats/export/target.h"

// Each format has a Target that chooses its ops, and a function that writes them down.

namespace tsrun::exporting {

std::unique_ptr<Target> onnx_target(Net& net);
std::string onnx_bytes(const Net& net);

std::unique_ptr<Target> graphdef_target(Net& net);
std::string graphdef_text(const Net& net);

}  // namespace tsrun::exporting
