#pragma once

#include <functional>

#include "core/source.h"
#include "core/tensor.h"

namespace tsrun {

/// A value that holds a NaN or an infinity, and where it turned up.
struct NonFinite {
  enum class Source : std::uint8_t {
    Op,        ///< The op called `subject` made it.
    Gradient,  ///< The gradient of that op made it.
    Update,    ///< It is the new value of the variable `subject`.
    Fed,
    Variable,  ///< It had that value at the start.
    Result,    ///< Nothing made it: it came all the way from a constant.
  };

  Source source;
  std::string subject;
  Span span;
  Tensor value;
  std::vector<NamedTensor> inputs;
};

/// Who wants to see a graph's values while it runs. The tensors last only as long as the call.
struct Inspection {
  /// Asked for each named node. A function's own nodes are called CALLER/NAME.
  std::function<bool(const std::string& name)> wants;
  std::function<void(const std::string& name, const Span& span, const Tensor& value)> see;
  /// If set, every float is checked. An op may pass on an infinity that a constant gave it, as a
  /// mask does.
  std::function<void(const NonFinite&)> on_non_finite;
};

}  // namespace tsrun
