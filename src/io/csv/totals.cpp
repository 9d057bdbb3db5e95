#include "io/csv/totals.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "io/csv/spelling.h"

namespace tsrun::csv {
namespace {

/// Of a wide table, only this many columns at each end are summed.
constexpr std::size_t watched_at_each_end = 16;

// A labelled row is left out if the chance of its numbers is below the first, or below the second
// for an unmistakable label. Above the third, they say nothing.
constexpr double negligible_chance = 1e-4;
constexpr double small_chance = 0.02;
constexpr double fair_chance = 0.34;

/// With less, small tables of small numbers would often be taken to end in their sums.
constexpr int enough_evidence = 3;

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

}  // namespace

Totals::Totals(const Layout& layout) : Totals(layout, decimal_mark_of(layout)) {
  find_categories();
}

Totals::Totals(const Layout& layout, char decimal_mark)
    : layout_(layout), plain_numbers_(layout.width, NAN), decimal_mark_(decimal_mark) {
  for (std::size_t position = 0; position < layout.width; ++position) {
    if (position < watched_at_each_end || position + watched_at_each_end >= layout.width)
      columns_.push_back({position, layout.kinds[position]});
  }
}

/// Goes through the sample ahead of the reader, since the first "average" may match by chance.
void Totals::find_categories() {
  Totals trial(layout_, decimal_mark_);
  struct Tally {
    int rows = 0;
    int unmatched = 0;
  };
  std::map<std::string, Tally> tallies;
  for (std::size_t i = 0; i < layout_.sample.size(); ++i) {
    const std::vector<std::string_view> cells = sample_row(i);
    trial.read_row(cells);
    if (!trial.label_) {
      trial.add_row();
      continue;
    }
    const Label label = *trial.label_;
    const bool is_unchecked =
        i == 0 || (label.kind == Label::Kind::Other && trial.follows_totals(label));
    Tally& tally = tallies[label.cell];
    ++tally.rows;
    if (is_unchecked || trial.evidence_for(label, cells).holds()) {
      trial.leave_out_row();
    } else {
      ++tally.unmatched;
      trial.label_.reset();
      trial.add_row();
    }
    // A single Total that does not match may just be out of date.
    if (tally.rows > 1 && tally.unmatched > (label.is_unmistakable() ? 1 : 0)) add_category(label);
  }
}

void Totals::add_category(const Label& label) {
  constexpr std::size_t most_categories = 32;
  if (columns_[label.column].kind == ColumnKind::Numbers) return;
  std::vector<std::string>& categories = columns_[label.column].categories;
  if (categories.size() < most_categories && std::ranges::count(categories, label.cell) == 0)
    categories.emplace_back(label.cell);
}

std::vector<std::string_view> Totals::sample_row(std::size_t index) const {
  const std::vector<std::string>& cells = layout_.sample[index].cells;
  std::vector<std::string_view> row(cells.begin(), cells.end());
  row.resize(layout_.width);
  return row;
}

Totals::Verdict Totals::judge(Cells cells, Place place) {
  read_row(cells);
  if (label_) {
    if (only_counts_rows()) return Verdict::Data;
    const bool is_among_numbers = columns_[label_->column].kind == ColumnKind::Numbers;
    if (is_among_numbers && label_->is_unmistakable()) return Verdict::Totals;
    return rows_ == 0 ? judge_top_row(cells, *label_) : judge_labelled(cells, *label_);
  }
  const int evidence = place.may_be_last ? evidence_without_label(cells) : 0;
  const bool has_sums = evidence > 0 && evidence + (place.stands_apart ? 2 : 0) >= enough_evidence;
  return has_sums ? Verdict::SumsWithoutLabel : Verdict::Data;
}

void Totals::add_row() {
  ++rows_;
  if (label_) add_category(*label_);
  for (Column& column : columns_) {
    if (std::isnan(column.cell)) continue;
    if (column.whole.terms == 0) column.first_term = column.cell;
    column.whole.add(column.cell);
    if (totals_column_) column.group.add(column.cell);
  }
}

void Totals::leave_out_row() {
  if (!label_ || rows_ == 0) return;
  totals_column_ = label_->column;
  rows_above_totals_ = rows_;
  for (Column& column : columns_) column.group = {};
}

void Totals::read_row(Cells cells) {
  label_.reset();
  for (Column& column : columns_) {
    const std::string_view cell = cells[column.position];
    const bool has_numbers = column.kind != ColumnKind::Text;
    const bool is_plain =
        has_numbers &&
        (decimal_mark_ == '.' ? read_plain(cell, column.cell) : read_with_comma(cell, column.cell));
    if (!is_plain) column.cell = has_numbers ? respelt_number(cell) : NAN;
    if (std::isinf(column.cell)) column.cell = NAN;
    plain_numbers_[column.position] = is_plain ? column.cell : NAN;
    if (std::isnan(column.cell)) read_label(cell, &column - columns_.data());
  }
}

void Totals::read_label(std::string_view cell, std::size_t column) {
  if (label_ && label_->is_unmistakable()) return;
  if (std::ranges::count(columns_[column].categories, cell) > 0) return;
  const std::optional<TotalLabel> words = total_label_in(cell);
  if (words && (!label_ || words->is_unmistakable()))
    label_ = Label{*words, column, std::string(cell)};
}

bool Totals::read_with_comma(std::string_view cell, double& number) {
  if (cell.find('.') != std::string_view::npos || cell.ends_with(',')) return false;
  plain_ = cell;
  std::ranges::replace(plain_, ',', '.');
  return read_plain(plain_, number);
}

double Totals::respelt_number(std::string_view cell) {
  const std::optional<Marks> marks = respell_number(cell, plain_);
  if (marks && marks->is_doubtful && marks->decimal != decimal_mark_) std::erase(plain_, '.');
  double number = 0;
  return marks && read_plain(plain_, number) ? number : NAN;
}

/// Totals above the data are checked against the sample.
Totals::Verdict Totals::judge_top_row(Cells cells, const Label& label) const {
  Totals below(layout_, decimal_mark_);
  for (std::size_t i = 1; i < layout_.sample.size(); ++i) {
    below.read_row(sample_row(i));
    if (below.label_ && below.label_->cell == label.cell) return Verdict::Data;
    if (!below.label_ || !below.label_->is_unmistakable()) below.add_row();
  }
  below.read_row(cells);
  if (layout_.is_final) {
    const auto stands_out = [](const Column& column) { return column.cell > column.whole.largest; };
    const bool may_hold_sums = std::ranges::any_of(below.columns_, stands_out);
    return label.is_unmistakable() && may_hold_sums ? Verdict::LabelOnTop : Verdict::Data;
  }
  const Verdict verdict = weigh(label, below.evidence_for(label, cells));
  return verdict == Verdict::Totals || verdict == Verdict::SmallSums ? verdict : Verdict::Data;
}

Totals::Verdict Totals::judge_labelled(Cells cells, const Label& label) const {
  const Evidence evidence = evidence_for(label, cells);
  // Where the label stands may show that it is no data, however common the numbers are.
  const bool is_expected = follows_totals(label) ||
                           (label.is_unmistakable() && totals_column_ == label.column) ||
                           (evidence.misses == 0 && names_group(label));
  if (evidence.holds() && is_expected) return Verdict::Totals;
  const Verdict verdict = weigh(label, evidence);
  if (verdict != Verdict::Data) return verdict;
  const bool is_pivot_margin = label.cell == "All" && may_hold_weighted_means();
  // The running sums cannot rule out a median or a deviation.
  const bool is_unchecked = label.kind == Label::Kind::Other && label.rest.empty();
  const bool may_sum_up = follows_totals(label) || is_pivot_margin || is_unchecked;
  return may_sum_up ? Verdict::Statistics : Verdict::Data;
}

Totals::Verdict Totals::weigh(const Label& label, const Evidence& evidence) {
  const double chance = evidence.holds() ? evidence.chance : 1;
  if (chance <= negligible_chance) return Verdict::Totals;
  if (label.is_unmistakable() && evidence.has_sum) {
    if (chance <= small_chance) return Verdict::Totals;
    // The subtotal of a single row repeats it.
    const bool repeats_row = evidence.hits > 1 && evidence.misses == 0;
    if (chance <= fair_chance || repeats_row) return Verdict::SmallSums;
  }
  if (chance <= fair_chance) return Verdict::Statistics;
  return label.is_unmistakable() ? Verdict::LabelWithoutSums : Verdict::Data;
}

Totals::Evidence Totals::evidence_for(const Label& label, Cells cells) const {
  // A row of totals may have a count or a ratio among its sums, but data has more of those.
  constexpr double cost_of_miss = 4;
  Evidence evidence;
  for (const Column& column : columns_) {
    if (std::isnan(column.cell)) continue;
    const ShownNumber number(column.cell, cells[column.position], decimal_mark_);
    std::optional<ShownNumber::Match> match = number.match(label.kind, column.group);
    if (!match) match = number.match(label.kind, column.whole);
    if (match) {
      evidence.hits += column.cell != 0 ? 1 : 0;
      evidence.chance *= match->chance;
      evidence.has_sum = evidence.has_sum || match->is_sum;
    } else if (column.position > 0 || column.cell != column.whole.largest + 1) {
      ++evidence.misses;
      evidence.chance *= cost_of_miss;
    }
  }
  return evidence;
}

/// As the Max below an Average does.
bool Totals::follows_totals(const Label& label) const {
  return totals_column_ == label.column && rows_above_totals_ == rows_ && label.rest.empty();
}

/// As "North Total" does below rows that have "North" in its place.
bool Totals::names_group(const Label& label) const {
  if (label.rest.empty()) return false;
  const std::size_t position = columns_[label.column].position;
  const bool is_in_sample = std::ranges::any_of(layout_.sample, [&](const Row& row) {
    return position < row.cells.size() && row.cells[position] == label.rest;
  });
  return is_in_sample || totals_column_ == label.column;
}

/// The margin of a pivot table holds the means of the raw data, which the table does not show.
bool Totals::may_hold_weighted_means() const {
  const auto is_outside = [](const Column& column) {
    return column.cell < column.whole.smallest || column.cell > column.whole.largest;
  };
  const auto has_fraction = [](const Column& column) {
    return column.cell > std::floor(column.cell);
  };
  return std::ranges::none_of(columns_, is_outside) && std::ranges::any_of(columns_, has_fraction);
}

/// Whether the row has no number but its own, as in a numbered list of words.
bool Totals::only_counts_rows() const {
  return std::ranges::all_of(columns_, [&](const Column& column) {
    const double excess = column.cell - static_cast<double>(rows_);
    return std::isnan(column.cell) || (column.position == 0 && (excess == 0 || excess == 1));
  });
}

/// How unlikely it is that a row holds sums and means by chance, roughly in digits.
int Totals::evidence_without_label(Cells cells) const {
  int evidence = 0;
  bool is_telling = false;
  bool has_match = false;
  bool has_gap = false;
  for (const Column& column : columns_) {
    const std::string_view cell = cells[column.position];
    const ShownNumber number(column.cell, cell, decimal_mark_);
    const ColumnStatistics& above = column.whole;
    const bool is_first = column.position == 0;
    if (std::isnan(column.cell)) {
      // The place of a label is left empty, or holds one in another language.
      const bool is_gap = column.kind == ColumnKind::Text && cell.empty();
      has_gap = has_gap || is_gap;
      if (is_gap) evidence += 2;
      if (column.kind == ColumnKind::Numbers && is_first) evidence += is_text(cell) ? 2 : 1;
    } else if (number.shows(above.sum)) {
      if (above.terms < 2 || column.cell == 0) continue;
      const bool stands_out = column.cell > above.largest || column.cell < above.smallest;
      evidence += number.significant_digits();
      evidence += stands_out ? static_cast<int>(std::min<std::int64_t>(above.terms - 2, 2)) : 0;
      has_match = has_match || !is_first;
      // In 1, 2, 3 the third is the sum too.
      is_telling = is_telling || above.terms > 2 || !number.shows(3 * column.first_term, 0);
    } else if (above.smallest < above.largest && column.cell != 0 && number.shows(above.mean())) {
      // Data lies near its mean, so the first digit says nothing.
      const int digits = number.significant_digits() - 1;
      evidence += digits;
      has_match = has_match || digits > 1;
    } else if (!is_first) {
      // The first column may number the rows.
      return 0;
    }
  }
  return is_telling || (has_match && has_gap) ? evidence : 0;
}

}  // namespace tsrun::csv
