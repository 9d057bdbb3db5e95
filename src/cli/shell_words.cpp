#include "cli/shell_words.h"

#include <algorithm>

#include "core/text.h"

namespace tsrun::cli {
namespace {

bool needs_no_quotes(unsigned char c) {
  return std::isalnum(c) != 0 ||
         std::string_view("_-+./:,@").find(static_cast<char>(c)) != std::string_view::npos;
}

std::string quoted(const std::string& word) {
  if (!word.empty() && std::ranges::all_of(word, needs_no_quotes)) return word;
  if (printable(word) == word) return cat("'", join(split(word, '\''), R"('\'')"), "'");
  // Control characters must not reach the terminal.
  std::string octal;
  for (const unsigned char c : word)
    octal += needs_no_quotes(c) && c != '-' ? cat(static_cast<char>(c))
                                            : cat("\\", c >> 6, c >> 3 & 7, c & 7);
  return cat("\"$(printf '", octal, "')\"");
}

}  // namespace

std::string shell_command(const std::vector<std::string>& words) {
  std::vector<std::string> parts(words.size());
  std::ranges::transform(words, parts.begin(), quoted);
  return join(parts, " ");
}

}  // namespace tsrun::cli
