#include "formats/csv/totals.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/text.h"
#include "formats/characters.h"
#include "formats/csv/spelling.h"

namespace tsrun::csv {
namespace {

/// Of a wide table, only this many columns at each end are summed.
constexpr std::size_t watched_at_each_end = 16;

/// With less, small tables of small numbers would often be taken to end in their sums.
constexpr int enough_evidence = 3;

constexpr auto total_labels = std::to_array<std::string_view>(
    {"total",      "totals",         "subtotal",      "sum",        "sums",         "average",
     "avg",        "mean",           "overall",       "summe",      "gesamt",       "gesamtsumme",
     "insgesamt",  "gesamtergebnis", "zwischensumme", "mittelwert", "durchschnitt", "totaux",
     "sous-total", "somme",          "moyenne",       "totale",     "somma",        "totales",
     "suma",       "soma",           "promedio",      "totaal",     "eindtotaal",   "totalt",
     "summa",      "razem",          "celkem",        "toplam",     "yhteensä",     "Итого",
     "Всего",      "Сумма",          "合計",          "総計",       "小計",         "合计",
     "总计",       "小计",           "합계"});

bool equals_label(std::string_view text, std::string_view label) {
  return std::ranges::equal(text, label, [](char a, char b) { return (a | 0x20) == (b | 0x20); });
}

/// For each first byte, a bit for each length that a label has. It rules out most text at once.
constexpr auto label_lengths = [] {
  std::array<std::uint32_t, 256> lengths{};
  for (const std::string_view label : total_labels)
    lengths[static_cast<unsigned char>(label[0] | 0x20)] |= 1U << label.size();
  return lengths;
}();

/// Also "Total:", "Grand Total" and "Total (EUR)".
bool is_total_label(std::string_view cell) {
  constexpr std::size_t longest_label = 24;
  if (cell.size() < 3 || cell.size() > longest_label) return false;
  if (cell.ends_with(':')) cell.remove_suffix(1);
  if (const std::size_t space = cell.find(' '); space != std::string_view::npos) {
    const bool is_qualified = cell.find_first_of("(0123456789") == space + 1;
    if (!is_qualified && !equals_label(cell.substr(0, space), "total"))
      return equals_label(cell.substr(cell.rfind(' ') + 1), "total");
    // "Total général" is a label, and so may "Total Recall" be.
    if (!is_qualified && cell.rfind(' ') != space) return false;
    cell = cell.substr(0, space);
  }
  if (cell.empty() ||
      (label_lengths[static_cast<unsigned char>(cell[0] | 0x20)] >> cell.size() & 1U) == 0)
    return false;
  return std::ranges::any_of(total_labels,
                             [&](std::string_view label) { return equals_label(cell, label); });
}

/// Such as "Sum of sales", or the "All" of pandas' pivot tables.
bool hints_at_total(std::string_view cell) {
  const std::string text = lower_case(cell);
  return text == "all" || std::ranges::any_of(split(text, ' '), is_total_label);
}

/// The first that a number shows, or else the one that goes with the separator.
char decimal_mark_of(const Layout& layout) {
  std::string plain;
  for (const Row& row : layout.sample) {
    for (const std::string& cell : row.cells) {
      const std::optional<Marks> marks = respell_number(cell, plain);
      if (marks && marks->decimal != 0 && !marks->is_doubtful) return marks->decimal;
    }
  }
  return layout.separator == ';' ? ',' : '.';
}

/// How far rounding to the decimals of `cell` can move a number. Whole numbers count as exact.
double rounding_of(std::string_view cell, char decimal_mark) {
  const std::size_t mark = cell.rfind(decimal_mark);
  if (mark == std::string_view::npos || !std::ranges::all_of(cell.substr(mark + 1), is_digit))
    return 0;
  return 0.5 * std::pow(10, -static_cast<double>(cell.size() - mark - 1));
}

/// The sum may have been made in float32.
bool is_near(double cell, double sum, double rounding) {
  return std::abs(cell - sum) <= std::min(rounding, 0.01 * std::abs(sum)) + 1e-6 * std::abs(sum);
}

int significant_digits(double number) {
  std::string text = significant(number, 6);
  text = text.substr(0, text.find('e'));
  std::erase_if(text, [](char c) { return !is_digit(c); });
  return static_cast<int>(text.find_last_not_of('0') - text.find_first_not_of('0') + 1);
}

}  // namespace

Totals::Totals(const Layout& layout)
    : layout_(layout), plain_numbers_(layout.width, NAN), decimal_mark_(decimal_mark_of(layout)) {
  for (std::size_t position = 0; position < layout.width; ++position) {
    if (position < watched_at_each_end || position + watched_at_each_end >= layout.width)
      columns_.push_back({position, layout.kinds[position]});
  }
}

Totals::Verdict Totals::judge(std::span<const std::string_view> cells, Place place) {
  const Label label = read_row(cells);
  if (label == Label::None) {
    if (!place.may_be_last) return Verdict::Data;
    const int evidence = evidence_of_sums(cells);
    const bool has_sums =
        evidence > 0 && evidence + (place.stands_apart ? 2 : 0) >= enough_evidence;
    return has_sums ? Verdict::SumsWithoutLabel : Verdict::Data;
  }
  if (only_counts_rows()) return Verdict::Data;
  if (label == Label::InText && rows_ == 0) return judge_top_row(cells);
  if (label == Label::InText && !holds_sums(cells)) return Verdict::LabelWithoutSums;
  for (Column& column : columns_) column.closed = column.whole;
  has_subtotals_ = true;
  return Verdict::Totals;
}

void Totals::add_row() {
  ++rows_;
  for (Column& column : columns_) {
    if (std::isnan(column.cell) || column.cell == 0) continue;
    if (column.whole.terms++ == 0) column.first_term = column.cell;
    column.whole.value += column.cell;
    column.largest_term = std::max(column.largest_term, std::abs(column.cell));
  }
}

Totals::Label Totals::read_row(std::span<const std::string_view> cells) {
  Label label = Label::None;
  for (Column& column : columns_) {
    const std::string_view cell = cells[column.position];
    const bool has_numbers = column.kind != ColumnKind::Text;
    const bool is_plain =
        has_numbers &&
        (decimal_mark_ == '.' ? read_plain(cell, column.cell) : read_with_comma(cell, column.cell));
    if (!is_plain) column.cell = has_numbers ? respelt_number(cell) : NAN;
    if (std::isinf(column.cell)) column.cell = NAN;
    plain_numbers_[column.position] = is_plain ? column.cell : NAN;
    if (!std::isnan(column.cell) || !is_total_label(cell)) continue;
    label =
        std::max(label, column.kind == ColumnKind::Numbers ? Label::AmongNumbers : Label::InText);
  }
  return label;
}

bool Totals::read_with_comma(std::string_view cell, double& number) {
  if (cell.find('.') != std::string_view::npos || cell.ends_with(',')) return false;
  plain_ = cell;
  std::ranges::replace(plain_, ',', '.');
  return read_plain(plain_, number);
}

/// Whether the row has no number but its own, as in a numbered list of words.
bool Totals::only_counts_rows() const {
  return std::ranges::all_of(columns_, [&](const Column& column) {
    const double excess = column.cell - static_cast<double>(rows_);
    return std::isnan(column.cell) || (column.position == 0 && (excess == 0 || excess == 1));
  });
}

double Totals::respelt_number(std::string_view cell) {
  const std::optional<Marks> marks = respell_number(cell, plain_);
  if (marks && marks->is_doubtful && marks->decimal != decimal_mark_) std::erase(plain_, '.');
  double number = 0;
  return marks && read_plain(plain_, number) ? number : NAN;
}

/// Totals above the data are checked against the sample.
Totals::Verdict Totals::judge_top_row(std::span<const std::string_view> cells) {
  if (layout_.is_final) return Verdict::LabelOnTop;
  Totals below(layout_);
  for (std::size_t i = 1; i < layout_.sample.size(); ++i) {
    std::vector<std::string_view> row(layout_.sample[i].cells.begin(),
                                      layout_.sample[i].cells.end());
    row.resize(layout_.width);
    if (below.read_row(row) == Label::None) below.add_row();
  }
  below.read_row(cells);
  return below.holds_sums(cells) ? Verdict::Totals : Verdict::Data;
}

/// Whether half of the numbers of a labelled row are sums. The others may be counts or means.
bool Totals::holds_sums(std::span<const std::string_view> cells) const {
  int balance = 0;
  bool has_sum = false;
  for (const Column& column : columns_) {
    if (std::isnan(column.cell) || column.cell == 0) continue;
    const double rounding = rounding_of(cells[column.position], decimal_mark_);
    const auto equals = [&](const Sum& sum) {
      // Each term may have been rounded too.
      return is_near(column.cell, sum.value, rounding * static_cast<double>(sum.terms + 1));
    };
    const Sum group{column.whole.value - column.closed.value,
                    column.whole.terms - column.closed.terms};
    const bool is_sum = equals(column.whole) || equals(group);
    // Two rows with the same number are nothing unusual.
    has_sum = has_sum || (is_sum && (column.whole.terms > 1 || has_subtotals_));
    balance += is_sum ? 1 : -1;
  }
  return has_sum && balance >= 0;
}

/// How unlikely it is that a row without a label holds the sums by chance, roughly in digits.
int Totals::evidence_of_sums(std::span<const std::string_view> cells) const {
  int evidence = 0;
  bool is_telling = false;
  bool has_sum = false;
  bool has_hint = false;
  for (const Column& column : columns_) {
    const std::string_view cell = cells[column.position];
    const bool is_first = column.position == 0;
    if (std::isnan(column.cell)) {
      has_hint = has_hint || hints_at_total(cell);
      // The place of a label is left empty, or holds one in another language.
      if (column.kind == ColumnKind::Text && cell.empty()) evidence += 2;
      if (column.kind == ColumnKind::Numbers && is_first) evidence += is_text(cell) ? 2 : 1;
    } else if (!is_near(column.cell, column.whole.value, rounding_of(cell, decimal_mark_))) {
      // The first column may number the rows.
      if (!is_first) return 0;
    } else if (column.whole.terms > 1 && column.cell != 0) {
      const bool stands_out = std::abs(column.cell) > column.largest_term;
      evidence += significant_digits(column.cell);
      evidence +=
          stands_out ? static_cast<int>(std::min<std::int64_t>(column.whole.terms - 2, 2)) : 0;
      has_sum = has_sum || !is_first;
      // In 1, 2, 3 the third is the sum too.
      is_telling =
          is_telling || column.whole.terms > 2 || !is_near(column.cell, 3 * column.first_term, 0);
    }
  }
  if (has_sum && has_hint) return enough_evidence;
  return is_telling ? evidence : 0;
}

}  // namespace tsrun::csv
