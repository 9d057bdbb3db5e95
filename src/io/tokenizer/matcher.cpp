#include "io/tokenizer/matcher.h"

#include <oniguruma.h>

#include <array>
#include <climits>

#include "core/unicode.h"
#include "io/shared_library.h"

namespace tsrun::tokenizer {
namespace {

struct Oniguruma {
  Oniguruma() { onig_initialize(&OnigEncodingUTF8, 1); }

  SharedLibrary library{"libonig.so.5", "libonig5"};
  TSRUN_IMPORT(OnigEncodingUTF8);
  TSRUN_IMPORT(OnigDefaultSyntax);
  TSRUN_IMPORT(onig_initialize);
  TSRUN_IMPORT(onig_new);
  TSRUN_IMPORT(onig_free);
  TSRUN_IMPORT(onig_search);
  TSRUN_IMPORT(onig_region_new);
  TSRUN_IMPORT(onig_region_free);
  TSRUN_IMPORT(onig_error_code_to_str);
};

const Oniguruma& engine() {
  static const Oniguruma loaded;
  return loaded;
}

const OnigUChar* onig_bytes(std::string_view text) {
  return reinterpret_cast<const OnigUChar*>(text.data());
}

std::string regex_failure(int status, OnigErrorInfo* info) {
  std::array<OnigUChar, ONIG_MAX_ERROR_MESSAGE_LEN> message{};
  return {message.begin(),
          message.begin() + engine().onig_error_code_to_str(message.data(), status, info)};
}

std::shared_ptr<OnigRegexType> compile_regex(std::string_view pattern) {
  constexpr std::size_t longest = 1 << 14;
  if (pattern.size() > longest) throw Error("a pattern is past the limit of ", longest, " bytes");
  OnigRegex regex = nullptr;
  OnigErrorInfo info{};
  const int status = engine().onig_new(
      &regex, onig_bytes(pattern), onig_bytes(pattern) + pattern.size(), ONIG_OPTION_NONE,
      engine().OnigEncodingUTF8, *engine().OnigDefaultSyntax, &info);
  if (status != ONIG_NORMAL)
    throw Error("the pattern '", abridged(pattern), "' is wrong: ", regex_failure(status, &info));
  return {regex, engine().onig_free};
}

void find_matches(OnigRegex regex, std::string_view text, std::vector<std::string_view>& matches) {
  if (text.size() > INT_MAX) throw Error("a text of ", byte_size(text.size()), " is too long");
  const std::unique_ptr<OnigRegion, void (*)(OnigRegion*)> region(
      engine().onig_region_new(), [](OnigRegion* old) { engine().onig_region_free(old, 1); });
  const OnigUChar* first = onig_bytes(text);
  const OnigUChar* end = first + text.size();
  for (std::size_t at = 0; at < text.size();) {
    const int status = engine().onig_search(regex, first, end, first + at, end, region.get(), 0);
    if (status == ONIG_MISMATCH) return;
    if (status < 0) {
      OnigErrorInfo info{};
      throw Error("a pattern of the tokenizer fails on this text: ", regex_failure(status, &info));
    }
    const std::string_view match = text.substr(region->beg[0], region->end[0] - region->beg[0]);
    const bool touches_last = !matches.empty() && matches.back().end() == match.begin();
    if (!match.empty() || !touches_last) matches.push_back(match);
    at = region->end[0];
    if (match.empty() && at < text.size()) at += first_character(text.substr(at)).bytes.size();
  }
}

}  // namespace

Matcher match_text(std::string wanted) {
  if (wanted.empty()) throw Error("a pattern is empty");
  return [wanted = std::move(wanted)](std::string_view text, auto& matches) {
    for (auto at = text.find(wanted); at < text.size(); at = text.find(wanted, at + wanted.size()))
      matches.push_back(text.substr(at, wanted.size()));
  };
}

Matcher match_class(CharacterClass includes) {
  std::array<bool, 0x80> in_ascii{};
  for (int code = 0; code < std::ssize(in_ascii); ++code) in_ascii[code] = includes(code);
  return [includes, in_ascii](std::string_view text, auto& matches) {
    for_each_character(text, [&](Character character) {
      const int code = character.code;
      if (code < std::ssize(in_ascii) ? in_ascii[code] : includes(code))
        matches.push_back(character.bytes);
    });
  };
}

Matcher match_regex(const std::string& pattern) {
  return [regex = compile_regex(pattern)](std::string_view text, auto& matches) {
    find_matches(regex.get(), text, matches);
  };
}

Matcher read_matcher(const Spec& spec) {
  return spec.contains("Regex") ? match_regex(text_in(spec.at("Regex")))
                                : match_text(text_in(spec.at("String")));
}

std::string with_replacement(std::string_view text, const Matcher& matcher,
                             std::string_view replacement) {
  std::vector<std::string_view> matches;
  matcher(text, matches);
  std::string replaced;
  const auto* done = text.begin();
  for (const std::string_view match : matches) {
    replaced.append(done, match.begin()).append(replacement);
    done = match.end();
  }
  return replaced.append(done, text.end());
}

}  // namespace tsrun::tokenizer
