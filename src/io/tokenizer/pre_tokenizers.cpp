#include "io/tokenizer/pre_tokenizers.h"

#include <algorithm>
#include <array>

#include "io/tokenizer/matcher.h"

namespace tsrun::tokenizer {
namespace {

/// What becomes of a delimiter.
enum class Behavior : std::uint8_t {
  Removed,
  Isolated,
  MergedWithPrevious,
  MergedWithNext,
  Contiguous
};

Behavior read_behavior(const Spec& spec) {
  constexpr std::array names = {"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext",
                                "Contiguous"};
  const auto name = entry_or<std::string>(spec, "behavior", "Isolated");
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) throw unsupported_part(name);
  return static_cast<Behavior>(found - names.begin());
}

/// Whether two neighbouring pieces make one word, by which of them are delimiters.
bool stay_together(Behavior behavior, bool left, bool right) {
  return behavior == Behavior::MergedWithPrevious ? !left && right
         : behavior == Behavior::MergedWithNext   ? left && !right
                                                : behavior == Behavior::Contiguous && left == right;
}

/// If it `inverts`, the delimiters are what lies between the matches.
PreTokenizer splitting_at(Matcher matcher, Behavior behavior, bool inverts = false) {
  return [=, matcher = std::move(matcher)](Word word, const WordSink& parts) {
    std::vector<std::string_view> matches;
    constexpr std::size_t usual_word = 4;
    if (word.text.size() > 8 * usual_word) matches.reserve(word.text.size() / usual_word);
    matcher(word.text, matches);
    const auto* start = word.text.begin();
    const auto* done = start;
    bool was_delimiter = false;
    const auto end_word = [&] {
      if (start != done && !(was_delimiter && behavior == Behavior::Removed))
        parts({{start, done}, word.is_first && start == word.text.begin()});
      start = done;
    };
    const auto add_piece = [&](const char* end, bool is_delimiter) {
      if (!stay_together(behavior, was_delimiter, is_delimiter)) end_word();
      done = end;
      was_delimiter = is_delimiter;
    };
    for (const std::string_view match : matches) {
      if (match.begin() != done) add_piece(match.begin(), inverts);
      add_piece(match.end(), !inverts);
    }
    if (word.text.end() != done) add_piece(word.text.end(), inverts);
    end_word();
  };
}

void add_byte_level_steps(const Spec& spec, std::vector<PreTokenizer>& steps) {
  if (entry_or(spec, "add_prefix_space", true)) {
    steps.emplace_back([](Word word, const WordSink& parts) {
      parts({cat(word.text.starts_with(' ') ? "" : " ", word.text), word.is_first});
    });
  }
  if (entry_or(spec, "use_regex", true)) {
    steps.push_back(splitting_at(
        match_regex(
            R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)"),
        Behavior::Isolated));
  }
  steps.emplace_back([](Word word, const WordSink& parts) {
    parts({spelt_as_bytes(word.text), word.is_first});
  });
}

void add_metaspace_steps(const Spec& spec, std::vector<PreTokenizer>& steps) {
  const Metaspace metaspace(spec);
  steps.emplace_back([metaspace, spaces = match_text(" ")](Word word, const WordSink& parts) {
    std::string text = with_replacement(word.text, spaces, metaspace.mark);
    const bool needs_mark = metaspace.prefix == Metaspace::Prefix::Always ||
                            (metaspace.prefix == Metaspace::Prefix::First && word.is_first);
    if (needs_mark && !text.starts_with(metaspace.mark)) text.insert(0, metaspace.mark);
    parts({text, word.is_first});
  });
  if (entry_or(spec, "split", true))
    steps.push_back(splitting_at(match_text(metaspace.mark), Behavior::MergedWithNext));
}

PreTokenizer read_splitting_step(const Spec& spec, const std::string& type) {
  if (type == "WhitespaceSplit") return splitting_at(match_class(is_space), Behavior::Removed);
  if (type == "Punctuation") return splitting_at(match_class(is_punctuation), read_behavior(spec));
  if (type == "CharDelimiterSplit")
    return splitting_at(match_text(text_in(spec.at("delimiter"))), Behavior::Removed);
  if (type == "Digits") {
    const bool isolates = entry_or(spec, "individual_digits", false);
    return splitting_at(match_class(is_numeral),
                        isolates ? Behavior::Isolated : Behavior::Contiguous);
  }
  if (type == "Split") {
    return splitting_at(read_matcher(spec.at("pattern")), read_behavior(spec),
                        entry_or(spec, "invert", false));
  }
  throw unsupported_part(type);
}

void pass_through(std::span<const PreTokenizer> steps, Word word, const WordSink& parts) {
  if (steps.empty()) return parts(word);
  const std::span rest = steps.subspan(1);
  steps[0](word, [&](Word part) { pass_through(rest, part, parts); });
}

}  // namespace

Metaspace::Metaspace(const Spec& spec)
    : mark(entry_or<std::string>(spec, "replacement", "\u2581")) {
  if (mark.empty()) throw Error("'replacement' is empty");
  const auto scheme = entry_or<std::string>(
      spec, "prepend_scheme", entry_or(spec, "add_prefix_space", true) ? "always" : "never");
  if (scheme != "always" && scheme != "first" && scheme != "never") throw unsupported_part(scheme);
  if (scheme != "always") prefix = scheme == "first" ? Prefix::First : Prefix::Never;
}

PreTokenizer read_pre_tokenizer(const Spec& spec) {
  std::vector<PreTokenizer> steps;
  for_each_step(spec, "pretokenizers", [&](const Spec& step, const std::string& type) {
    if (type == "ByteLevel") return add_byte_level_steps(step, steps);
    if (type == "Metaspace") return add_metaspace_steps(step, steps);
    if (type != "BertPreTokenizer" && type != "Whitespace")
      return steps.push_back(read_splitting_step(step, type));
    steps.push_back(splitting_at(match_class(is_space), Behavior::Removed));
    steps.push_back(type == "Whitespace"
                        ? splitting_at(match_class(is_in_word), Behavior::Contiguous)
                        : splitting_at(match_class(is_punctuation), Behavior::Isolated));
  });
  return [steps = std::move(steps)](Word word, const WordSink& parts) {
    pass_through(steps, word, parts);
  };
}

}  // namespace tsrun::tokenizer
