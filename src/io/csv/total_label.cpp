#include "io/csv/total_label.h"

#include <algorithm>
#include <array>
#include <utility>

namespace tsrun::csv {
namespace {

using LabelKind = TotalLabel::Kind;

/// Each word stands between bars.
constexpr auto label_words = std::to_array<std::pair<LabelKind, std::string_view>>({
    {LabelKind::Means, "|average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|"},
    {LabelKind::Margin, "|all|overall|"},
    {LabelKind::Largest, "|max|maximum|"},
    {LabelKind::Smallest, "|min|minimum|"},
    {LabelKind::Other, "|median|count|std|stdev|stddev|variance|"},
    {LabelKind::Sums,
     "|total|totals|subtotal|grand total|sum|sums|summe|gesamt|gesamtsumme|insgesamt|"
     "gesamtergebnis|zwischensumme|totaux|sous-total|total général|somme|totale|somma|totales|"
     "total general|total geral|suma|soma|totaal|eindtotaal|totalt|summa|razem|celkem|toplam|"
     "yhteensä|Итого|Всего|Сумма|合計|総計|小計|合计|总计|小计|합계|"},
});

constexpr unsigned char folded(char c) { return static_cast<unsigned char>(c | 0x20); }

/// Calls `visit` with each word and its kind.
constexpr void for_each_label_word(const auto& visit) {
  for (const auto& [kind, words] : label_words) {
    for (std::size_t start = 1, end = 1; end < words.size(); ++end) {
      if (words[end] != '|') continue;
      visit(words.substr(start, end - start), kind);
      start = end + 1;
    }
  }
}

constexpr std::size_t label_word_count = [] {
  std::size_t count = 0;
  for_each_label_word([&](std::string_view, LabelKind) { ++count; });
  return count;
}();

constexpr std::uint8_t hash_of_ends(std::string_view word) {
  return static_cast<std::uint8_t>(folded(word.front()) * 27 + folded(word.back()));
}

struct Vocabulary {
  std::array<std::pair<std::string_view, LabelKind>, label_word_count> words{};
  /// For the bytes at both ends, a bit for each length that a word has. It rules out most text.
  std::array<std::uint64_t, 256> lengths{};
};

constexpr Vocabulary label_vocabulary = [] {
  Vocabulary vocabulary;
  std::size_t count = 0;
  for_each_label_word([&](std::string_view word, LabelKind kind) {
    vocabulary.words[count++] = {word, kind};
    vocabulary.lengths[hash_of_ends(word)] |= std::uint64_t{1} << word.size();
  });
  return vocabulary;
}();

std::optional<LabelKind> kind_of_word(std::string_view text) {
  if (text.empty() || (label_vocabulary.lengths[hash_of_ends(text)] >> text.size() & 1U) == 0)
    return std::nullopt;
  for (const auto& [word, kind] : label_vocabulary.words) {
    if (std::ranges::equal(text, word, {}, folded, folded)) return kind;
  }
  return std::nullopt;
}

}  // namespace

std::optional<TotalLabel> total_label_in(std::string_view cell) {
  constexpr std::size_t longest_label = 48;
  if (cell.size() < 3 || cell.size() > longest_label) return std::nullopt;
  if (cell.ends_with(':')) cell.remove_suffix(1);
  if (const auto kind = kind_of_word(cell)) return TotalLabel{*kind};
  const std::size_t first_space = cell.find(' ');
  if (first_space == std::string_view::npos) return std::nullopt;
  if (const auto kind = kind_of_word(cell.substr(0, first_space))) {
    const std::string_view rest = cell.substr(first_space + 1);
    // "Total (EUR)" and "Total 2024" say no more than "Total".
    return TotalLabel{*kind, rest.find_first_of("(0123456789") == 0 ? "" : rest};
  }
  const std::size_t last_space = cell.rfind(' ');
  if (const auto kind = kind_of_word(cell.substr(last_space + 1)))
    return TotalLabel{*kind, cell.substr(0, last_space)};
  return std::nullopt;
}

}  // namespace tsrun::csv
