#pragma once

#include <functional>
#include <optional>

#include "core/error.h"
#include "core/tensor.h"

namespace tsrun {

/// Whoever is at the terminal.
struct Dialogue {
  std::function<void(std::string_view)> say;
  std::function<void(const Error&)> complain;
  /// Shows a prompt and gives a line, or nothing at the end. Unset without a terminal.
  std::function<std::optional<std::string>(std::string_view prompt)> ask;
};

enum class Resume : std::uint8_t { Continue, Step, Quit };

/// Evaluates typed expressions over `values`, until it is told to go on.
Resume prompt(const std::vector<NamedTensor>& values, const Dialogue& dialogue);

}  // namespace tsrun
