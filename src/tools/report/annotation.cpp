#include "tools/report/annotation.h"

#include <re2/re2.h>

#include <cstdlib>
#include <filesystem>

#include "core/text.h"

namespace tsrun {
namespace {

std::string escaped(std::string_view text, bool is_property) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  const std::string_view special = is_property ? "%\r\n:," : "%\r\n";
  std::string out;
  for (const char c : text)
    out += special.find(c) != std::string_view::npos ? cat("%", digits[c / 16], digits[c % 16])
                                                     : std::string(1, c);
  return out;
}

/// GitHub knows files by their paths from the root of the repository.
std::string from_workspace(const std::string& file) {
  const char* workspace = std::getenv("GITHUB_WORKSPACE");
  std::error_code error;
  const std::string path =
      std::filesystem::proximate(file, workspace != nullptr ? workspace : ".", error);
  return error ? file : path;
}

}  // namespace

std::string github_annotation(const std::string& place, const std::string& title,
                              const std::string& message) {
  const char* flag = std::getenv("GITHUB_ACTIONS");
  if (flag == nullptr || std::string_view(flag) != "true") return {};
  std::string file = place;
  std::string line;
  std::string column;
  const bool has_line = RE2::FullMatch(place, R"((.*):(\d+):(\d+))", &file, &line, &column);
  return cat("::error file=", escaped(from_workspace(file), true),
             has_line ? cat(",line=", line, ",col=", column) : "",
             ",title=", escaped(printable(title), true), "::", escaped(message, false), "\n");
}

}  // namespace tsrun
