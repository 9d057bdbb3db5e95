#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// A fuzz target for each reader. tsrun_fuzz searches with them, and the tests replay what it found.

namespace tsrun::fuzz {

/// How an input is built, which tells how to change it without breaking all of it.
enum class Syntax : std::uint8_t { Text, Protobuf, Binary };

struct Target {
  std::string_view name;
  Syntax syntax;
  /// Reads an input and uses the result. `folder` is the only one in which it may touch files.
  void (*use)(std::string_view input, const std::string& folder);
};

std::span<const Target> all_targets();

/// Gives the report with which tsrun refuses the input, or nothing if it is accepted. Whatever this
/// throws is a fault in tsrun.
std::string try_input(const Target& target, std::string_view input, const std::string& folder);

}  // namespace tsrun::fuzz
