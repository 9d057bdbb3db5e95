#pragma once

#include <string>
#include <string_view>

#include "core/text.h"
#include "io/tensors/tensor_text.h"

namespace tsrun {

/// Type and elements on one line, for comparing: "int32[2] [1, 2]".
inline std::string summary(const Tensor& tensor) {
  std::string text = cat(tensor.type(), " ");
  append_json_data(text, tensor);
  return text;
}

}  // namespace tsrun
