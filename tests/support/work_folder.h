#pragma once

#include "tests/support/command.h"
#include "tests/support/files.h"

namespace tsrun {

/// A folder in which shell commands are run.
class WorkFolder : public TempDir {
 public:
  Outcome sh(const std::string& command) const { return capped_shell(path(), command); }
  Outcome tsrun(const std::string& arguments) const { return sh("tsrun " + arguments); }

  /// Gives the standard output.
  std::string succeeds(const std::string& arguments) const {
    const Outcome outcome = tsrun(arguments);
    CHECK_MESSAGE(outcome.code == 0, cat(arguments, "\n", outcome.out, outcome.err));
    return outcome.out;
  }

  /// Gives all that it prints.
  std::string fails(const std::string& arguments, int code, std::string_view cause) const {
    const Outcome outcome = tsrun(arguments);
    INFO(arguments);
    CHECK(outcome.code == code);
    check_contains(outcome.out + outcome.err, cause);
    return outcome.out + outcome.err;
  }

  bool has(std::string_view name) const { return std::filesystem::exists(path(name)); }
};

}  // namespace tsrun
