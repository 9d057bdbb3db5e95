#pragma once

#include <doctest/doctest.h>

#include "cli/command_line.h"

namespace tsrun {

struct Outcome {
  int code = 0;
  std::string out;
  std::string err;
};

/// Runs a command line in this process.
inline Outcome tsrun_with(std::vector<std::string> arguments) {
  Outcome outcome;
  const cli::Console console{[&](std::string_view text) { outcome.out += text; },
                             [&](std::string_view text) { outcome.err += text; }};
  outcome.code = cli::run_command_line(std::move(arguments), console);
  return outcome;
}

/// Runs a shell command in the root of the repository, with tsrun on the path.
Outcome shell(const std::string& command);

/// The same in `folder`, under caps on memory and time that a missing guard would run into.
Outcome capped_shell(const std::string& folder, const std::string& command, int gibibytes = 2);

inline std::string example_model(std::string_view name) {
  return cat(TSRUN_SOURCE_DIR "/models/", name);
}

inline std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

inline void check_contains(const std::string& text, std::string_view piece) {
  CHECK_MESSAGE(text.find(piece) != std::string::npos, cat("no \"", piece, "\" in:\n", text));
}

}  // namespace tsrun
