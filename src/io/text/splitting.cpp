#include "io/text/splitting.h"

#include <re2/re2.h>

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "core/error.h"
#include "core/unicode.h"

namespace tsrun {
namespace {

using Tokens = std::vector<std::string_view>;
using Regex = std::shared_ptr<const RE2>;

Regex compile_regex(const std::string& pattern) {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_longest_match(true);
  const auto regex = std::make_shared<const RE2>(pattern, options);
  if (regex->ok()) return regex;
  throw Error("the pattern '", abridged(pattern), "' is wrong: ", regex->error())
      .hint("patterns have the syntax of RE2, which has no lookarounds or backreferences");
}

/// Calls `visit` with the start and the size of each match that is not empty.
template <class Visit>
void for_each_match(const RE2& regex, std::string_view text, const Visit& visit) {
  const re2::StringPiece all(text.data(), text.size());
  re2::StringPiece match;
  for (std::size_t at = 0;
       at < text.size() && regex.Match(all, at, text.size(), RE2::UNANCHORED, &match, 1);) {
    at = match.data() - text.data();
    if (!match.empty()) visit(at, match.size());
    at += std::max<std::size_t>({match.size(), utf8_length(text.substr(at)), 1});
  }
}

void split_at_matches(std::span<const Regex> separators, std::string_view text, Tokens& pieces) {
  Tokens all = {text};
  for (const Regex& separator : separators) {
    for (const std::string_view whole : std::exchange(all, {})) {
      std::size_t start = 0;
      for_each_match(*separator, whole, [&](std::size_t at, std::size_t size) {
        all.push_back(whole.substr(start, at - start));
        start = at + size;
      });
      all.push_back(whole.substr(start));
    }
  }
  pieces.insert(pieces.end(), all.begin(), all.end());
}

void split_at_spaces(std::string_view text, std::int64_t most_splits, Tokens& pieces) {
  constexpr std::string_view spaces = " \t\n\v\f\r";
  text = text.substr(0, text.find_last_not_of(spaces) + 1);
  while (!text.empty()) {
    text.remove_prefix(text.find_first_not_of(spaces));
    pieces.push_back(most_splits-- == 0 ? text : text.substr(0, text.find_first_of(spaces)));
    text.remove_prefix(pieces.back().size());
  }
}

}  // namespace

Splitter make_splitter(DelimiterRule rule) {
  return [rule = std::move(rule)](std::string_view text, Tokens& pieces) {
    std::int64_t splits = rule.most_splits.value_or(INT64_MAX);
    if (rule.delimiter.empty()) return split_at_spaces(text, splits, pieces);
    for (std::size_t at = 0; splits-- > 0 && (at = text.find(rule.delimiter)) != text.npos;) {
      pieces.push_back(text.substr(0, at));
      text.remove_prefix(at + rule.delimiter.size());
    }
    pieces.push_back(text);
  };
}

Splitter make_splitter(const PatternRule& rule) {
  std::vector<Regex> separators(rule.separators.size());
  std::ranges::transform(rule.separators, separators.begin(), compile_regex);
  const Regex token = separators.empty() ? compile_regex(rule.pattern) : nullptr;
  return [=](std::string_view text, Tokens& pieces) {
    if (!is_utf8(text))
      throw Error("the text '", printable(text.substr(0, 40)), "' is not UTF-8")
          .as(Error::Kind::Runtime);
    if (rule.has_marks) pieces.emplace_back("\x02");
    const std::int64_t first = std::ssize(pieces);
    if (token) {
      for_each_match(*token, text, [&](std::size_t at, std::size_t size) {
        pieces.push_back(text.substr(at, size));
      });
    } else {
      split_at_matches(separators, text, pieces);
    }
    const auto is_short = [&](std::string_view piece) {
      return rule.fewest_characters > 1
                 ? std::cmp_less(character_count(piece), rule.fewest_characters)
                 : piece.empty();
    };
    pieces.erase(std::remove_if(pieces.begin() + first, pieces.end(), is_short), pieces.end());
    if (rule.has_marks) pieces.emplace_back("\x03");
  };
}

std::function<bool(std::string_view)> make_full_matcher(const std::string& pattern) {
  return [regex = compile_regex(pattern)](std::string_view text) {
    return RE2::FullMatch(re2::StringPiece(text.data(), text.size()), *regex);
  };
}

}  // namespace tsrun
