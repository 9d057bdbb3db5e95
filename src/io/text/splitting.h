#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Cutting text into pieces. Patterns have the syntax of RE2, and take time linear in the text.

namespace tsrun {

/// Appends the pieces of a text.
using Splitter = std::function<void(std::string_view text, std::vector<std::string_view>& pieces)>;

/// As Python's str.split: an empty delimiter stands for any run of white space.
struct DelimiterRule {
  std::string delimiter;
  std::optional<std::int64_t> most_splits;
};

/// The pieces are the longest matches of `pattern`, or else what each of the `separators` in turn
/// leaves between its matches.
struct PatternRule {
  std::string pattern;
  std::vector<std::string> separators;
  std::int64_t fewest_characters = 1;
  bool has_marks = false;  ///< The pieces start with "\x02" and end with "\x03".
};

Splitter make_splitter(DelimiterRule rule);
/// These two throw if a pattern is wrong.
Splitter make_splitter(const PatternRule& rule);
std::function<bool(std::string_view)> make_full_matcher(const std::string& pattern);

}  // namespace tsrun
