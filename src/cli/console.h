#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "core/error.h"

namespace tsrun {
class Ranks;
}

namespace tsrun::cli {

/// Standard output, for results, and standard error, for everything else.
struct Console {
  std::function<void(std::string_view)> out;
  std::function<void(std::string_view)> err;
  bool colours_out = false;
  bool colours_err = false;
  /// The width of the terminal that standard error is, or 0 if it is none.
  int err_columns = 0;
  int out_columns = 0;  ///< The same for standard output.
  /// What to call tsrun in a command that is printed.
  std::string program = "tsrun";
  /// Shows a prompt and gives a typed line, or nothing at the end. Set only on a terminal.
  std::function<std::optional<std::string>(std::string_view prompt)> ask;

  /// If given, it starts this program again.
  std::string executable;

  /// Set if several processes share the command. Only the first has `out` and `err` shown.
  Ranks* ranks = nullptr;
  /// With ranks: standard error for what only this one can say.
  std::function<void(std::string_view)> err_of_rank;
  /// With ranks: takes what report() prints, since many may meet the same error.
  std::function<void(std::string_view)> on_report;

  /// The process's own. A failed write to standard output throws.
  static Console standard();

  /// Prints an error, or those of an ErrorList up to `most`.
  void report(const Error& error, std::size_t most = 20) const;
};

namespace exit_code {
inline constexpr int success = 0;
inline constexpr int test_failed = 1;
inline constexpr int bad_input = 2;
inline constexpr int run_failed = 3;
inline constexpr int after_signal = 128;  ///< Plus its number, as shells report it.

inline int of(const Error& error) {
  return error.kind() == Error::Kind::Runtime ? run_failed : bad_input;
}
}  // namespace exit_code

}  // namespace tsrun::cli
