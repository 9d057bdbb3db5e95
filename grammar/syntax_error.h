#pragma once

#include <cstddef>
#include <string>

namespace tsrun::grammar {

/// Thrown by the grammars. They know only the text, so the caller turns this into a located Error.
struct SyntaxError {
  std::string message;
  std::size_t begin = 0;
  std::size_t end = 0;
  std::string hint;
};

}  // namespace tsrun::grammar
