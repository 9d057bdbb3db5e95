#include "cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "io/file.h"

namespace tsrun::cli {
namespace {

bool wants_colour(int descriptor) {
  const char* no_colour = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  if (no_colour != nullptr && *no_colour != '\0') return false;
  return isatty(descriptor) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

int columns_of(int descriptor) {
  winsize size{};
  if (isatty(descriptor) == 0) return 0;
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::optional<std::string> ask_at_terminal(std::string_view prompt) {
  std::fwrite(prompt.data(), 1, prompt.size(), stderr);
  std::string line;
  for (int c = std::getchar(); c != '\n'; c = std::getchar()) {
    if (c == EOF) return std::nullopt;
    line += static_cast<char>(c);
  }
  return line;
}

}  // namespace

Console Console::standard() {
  return {[](std::string_view text) { write_file("-", {text}); },
          [](std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); },
          wants_colour(STDOUT_FILENO),
          wants_colour(STDERR_FILENO),
          columns_of(STDERR_FILENO),
          columns_of(STDOUT_FILENO),
          program_invocation_name,
          isatty(STDIN_FILENO) != 0 && isatty(STDERR_FILENO) != 0 ? ask_at_terminal : nullptr};
}

void Console::report(const Error& error, std::size_t most) const {
  const std::vector<Error> errors = errors_in(error);
  const auto& print = on_report ? on_report : err;
  for (std::size_t i = 0; i < std::min(errors.size(), most); ++i)
    print(errors[i].render(colours_err));
  if (errors.size() > most)
    print(cat("tsrun: and ", errors.size() - most, " more; `tsrun check` lists them all\n"));
}

}  // namespace tsrun::cli
