#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/dtype.h"

namespace tsrun {

/// One axis of a declared type: a fixed size, a name that the feeds bind, or neither for any size.
struct Dimension {
  std::optional<std::int64_t> size;
  std::string name;
  bool is_label = false;  ///< As in ONNX, where axes of one name may still differ in size.
};

struct DeclaredType {
  DType dtype = DType::Float32;
  std::optional<std::vector<Dimension>> shape;  ///< Without one, any rank.

  /// "float32[N, 4]"
  std::string text() const;
};

}  // namespace tsrun
