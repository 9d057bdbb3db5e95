#pragma once

#include "formats/model.h"
#include "io/file.h"

namespace tsrun {

/// Whether a file starts as an ONNX model does.
bool is_onnx_model(std::string_view bytes);

/// External data are looked for beside `path`.
Model read_onnx_model(const Bytes& bytes, const std::string& path);

}  // namespace tsrun
