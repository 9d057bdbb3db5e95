#include "io/tokenizer/normalizers.h"

#include <algorithm>
#include <array>

#include "core/unicode.h"
#include "io/tokenizer/matcher.h"

namespace tsrun::tokenizer {
namespace {

/// `change` appends what is to stand for a character. A run of ASCII whose characters each become
/// one byte goes through a table.
template <class Change>
Normalizer for_characters(Change change) {
  std::array<char, 256> table{};
  for (char byte = 1; byte < 0x7f; ++byte) {
    std::string changed;
    change(changed, {byte, {&byte, 1}});
    if (changed.size() == 1) table[static_cast<unsigned char>(byte)] = changed[0];
  }
  return [change, table](std::string_view text) {
    const auto in_table = [&](unsigned char byte) { return table[byte]; };
    std::string changed;
    changed.reserve(text.size());
    while (true) {
      const std::string_view run(text.begin(), std::ranges::find(text, 0, in_table));
      changed.resize(changed.size() + run.size());
      std::ranges::transform(run, changed.end() - std::ssize(run), in_table);
      text.remove_prefix(run.size());
      if (text.empty()) return changed;
      const Character character = first_character(text);
      change(changed, character);
      text.remove_prefix(character.bytes.size());
    }
  };
}

Normalizer dropping(CharacterClass is_dropped) {
  return for_characters([is_dropped](std::string& out, Character character) {
    if (character.code < 0x80 || !is_dropped(character.code)) out += character.bytes;
  });
}

/// utf8proc's own sorting takes quadratic time on a long run of marks.
void sort_marks(std::vector<utf8proc_int32_t>& codes) {
  const auto order = [](utf8proc_int32_t code) {
    return utf8proc_get_property(code)->combining_class;
  };
  for (auto first = codes.begin(); first != codes.end();) {
    const auto end = std::ranges::find(first, codes.end(), 0, order);
    if (end - first > 1) std::ranges::stable_sort(first, end, {}, order);
    first = end == codes.end() ? end : end + 1;
  }
}

std::string in_normal_form(bool is_compatible, bool composes, std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; }))
    return std::string(text);
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | (is_compatible ? UTF8PROC_COMPAT : 0) |
                                     (composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE));
  std::vector<utf8proc_int32_t> codes;
  std::array<utf8proc_int32_t, 32> parts{};  // Unicode promises at most 18.
  for_each_character(text, [&](Character character) {
    const auto count =
        utf8proc_decompose_char(character.code, parts.data(), parts.size(), options, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  });
  sort_marks(codes);
  codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), options));
  std::string normal;
  for (const utf8proc_int32_t code : codes) append_utf8(normal, code);
  return normal;
}

void append_lower_case(std::string& out, Character character) {
  constexpr utf8proc_int32_t dotted_capital_i = 0x130;  // The one letter that becomes two.
  if (character.code < 0x80) {
    const bool is_capital = character.code >= 'A' && character.code <= 'Z';
    out += static_cast<char>(character.code + (is_capital ? 'a' - 'A' : 0));
  } else if (character.code == dotted_capital_i) {
    out += "i\u0307";
  } else {
    append_utf8(out, utf8proc_tolower(character.code));
  }
}

using CodeRange = std::pair<utf8proc_int32_t, utf8proc_int32_t>;

bool is_within(utf8proc_int32_t code, std::initializer_list<CodeRange> ranges) {
  return std::ranges::any_of(
      ranges, [code](CodeRange range) { return code >= range.first && code <= range.second; });
}

void append_cleaned(std::string& out, Character character) {
  const utf8proc_int32_t code = character.code;
  if (code >= ' ' && code < 0x7f) return out.push_back(character.bytes[0]);
  const utf8proc_category_t category = utf8proc_category(code);
  const bool is_control = category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
                          category == UTF8PROC_CATEGORY_CO || code == 0xfffd;
  if (is_control && code != '\t' && code != '\n' && code != '\r') return;
  out += is_space(code) ? " " : character.bytes;
}

void append_ideograph_apart(std::string& out, Character character) {
  const bool is_ideograph =
      character.code >= 0x3400 && is_within(character.code, {{0x3400, 0x4dbf},
                                                             {0x4e00, 0x9fff},
                                                             {0xf900, 0xfaff},
                                                             {0x20000, 0x2a6df},
                                                             {0x2a700, 0x2b81f},
                                                             {0x2b920, 0x2ceaf},
                                                             {0x2f800, 0x2fa1f}});
  if (is_ideograph) out += ' ';
  out += character.bytes;
  if (is_ideograph) out += ' ';
}

void append_for_translation(std::string& out, Character character) {
  const utf8proc_int32_t code = character.code;
  if (is_within(code, {{1, 8}, {0xb, 0xb}, {0xe, 0x1f}, {0x7f, 0x7f}, {0x8f, 0x8f}, {0x9f, 0x9f}}))
    return;
  const bool is_gap = is_within(code, {{9, 0xd},
                                       {0x1680, 0x1680},
                                       {0x200b, 0x200f},
                                       {0x2028, 0x2029},
                                       {0x2581, 0x2581},
                                       {0xfeff, 0xfeff},
                                       {0xfffd, 0xfffd}});
  out += is_gap ? " " : character.bytes;
}

void add_bert_steps(const Spec& spec, std::vector<Normalizer>& steps) {
  const bool lowers = entry_or(spec, "lowercase", true);
  if (entry_or(spec, "clean_text", true)) steps.push_back(for_characters(append_cleaned));
  if (entry_or(spec, "handle_chinese_chars", true))
    steps.push_back(for_characters(append_ideograph_apart));
  if (entry_or(spec, "strip_accents", lowers)) {
    steps.emplace_back(std::bind_front(in_normal_form, false, false));
    steps.push_back(dropping(
        [](utf8proc_int32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_MN; }));
  }
  if (lowers) steps.push_back(for_characters(append_lower_case));
}

Normalizer read_strip(const Spec& spec) {
  return [left = entry_or(spec, "strip_left", true),
          right = entry_or(spec, "strip_right", true)](std::string_view text) {
    if (left) text = without_leading_space(text);
    return std::string(right ? without_trailing_space(text) : text);
  };
}

Normalizer read_normalizing_step(const Spec& spec, const std::string& type) {
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD")
    return std::bind_front(in_normal_form, type[2] == 'K', type.ends_with('C'));
  if (type == "Lowercase") return for_characters(append_lower_case);
  if (type == "StripAccents") return dropping(is_mark);
  if (type == "Nmt") return for_characters(append_for_translation);
  if (type == "ByteLevel") return spelt_as_bytes;
  if (type == "Strip") return read_strip(spec);
  if (type == "Precompiled")
    return precompiled_normalizer(entry_or<std::string>(spec, "precompiled_charsmap", ""));
  if (type == "Prepend") {
    return [start = text_in(spec.at("prepend"))](std::string_view text) {
      return text.empty() ? "" : cat(start, text);
    };
  }
  if (type == "Replace") {
    return [matcher = read_matcher(spec.at("pattern")), content = text_in(spec.at("content"))](
               std::string_view text) { return with_replacement(text, matcher, content); };
  }
  throw unsupported_part(type);
}

}  // namespace

Normalizer read_normalizer(const Spec& spec) {
  std::vector<Normalizer> steps;
  for_each_step(spec, "normalizers", [&](const Spec& step, const std::string& type) {
    if (type == "BertNormalizer") return add_bert_steps(step, steps);
    steps.push_back(read_normalizing_step(step, type));
  });
  return [steps = std::move(steps)](std::string_view text) {
    std::string normal(text);
    for (const Normalizer& step : steps) normal = step(normal);
    return normal;
  };
}

}  // namespace tsrun::tokenizer
