#include "io/tables/matching.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/declared_type.h"
#include "core/error.h"
#include "io/csv/spelling.h"

namespace tsrun::tables {
namespace {

/// How many cells fill a row of an input: 0 for any number, and nothing if it declares no shape.
std::optional<std::int64_t> cells_in_row(const DeclaredType* type) {
  if (type == nullptr || !type->shape) return std::nullopt;
  Shape row;
  for (std::size_t axis = 1; axis < type->shape->size(); ++axis)
    row.push_back((*type->shape)[axis].size.value_or(0));
  return element_count(row);
}

/// A row of a table may also be the whole of an input with one axis.
bool is_vector_of(const DeclaredType* type, std::int64_t cells) {
  return type != nullptr && type->shape && type->shape->size() == 1 && cells > 1 &&
         type->shape->front().size == cells;
}

bool names_identifier(const std::string& heading) {
  static constexpr auto words = std::to_array<std::string_view>(
      {"id", "index", "idx", "row", "rowid", "row_id", "level_0", "nr", "no.", "#"});
  return std::ranges::count(words, lower_case(heading)) > 0;
}

/// Such as customer_id, "Customer ID" and customerId, but not "valid" or "GRID".
bool ends_in_id(const std::string& heading) {
  if (heading.size() < 3 || !lower_case(heading).ends_with("id")) return false;
  const char before = heading[heading.size() - 3];
  const bool starts_word = heading[heading.size() - 2] == 'I' && before >= 'a' && before <= 'z';
  return starts_word || std::string_view("_ .-").find(before) != std::string_view::npos;
}

/// Whether a column looks like a row index or an identifier, which that input would not want.
bool is_stray_identifier(const Header& header, std::size_t column, const DeclaredType* type,
                         bool is_shared) {
  const std::string& heading = header.names[column];
  if (header.columns[column].may_be_old_index) return true;
  if (type == nullptr) return is_shared && names_identifier(heading);
  if (is_float(type->dtype)) return names_identifier(heading) || ends_in_id(heading);
  return header.width() > 1 && names_identifier(heading);
}

/// Whether the headings are such as x2, x1 for an input x, or 1, 0.
bool are_numbered_out_of_order(const std::vector<std::string>& headings, const std::string& name) {
  std::vector<std::size_t> numbers;
  for (const std::string& heading : headings) {
    const std::size_t digits = heading.find_last_not_of("0123456789") + 1;
    const std::string stem = lower_case(heading.substr(0, digits));
    if (!csv::read_plain(std::string_view(heading).substr(digits), numbers.emplace_back()))
      return false;
    const bool is_part = stem.empty() ? numbers.back() < headings.size()
                                      : stem == lower_case(name) || stem == lower_case(name) + "_";
    if (!is_part) return false;
  }
  return !std::ranges::is_sorted(numbers);
}

}  // namespace

ColumnMatcher::ColumnMatcher(const Header& header, const std::vector<std::string>& inputs)
    : header_(header), uses_(header.width()), owners_(header.width()) {
  // With inputs x and X, a column belongs to that of its own letter case.
  std::map<std::string, std::string> by_spelling;
  for (const std::string& input : inputs) by_spelling[input] = input;
  for (const std::string& input : inputs) by_spelling.emplace(lower_case(input), input);
  for (std::size_t column = 0; column < header.names.size(); ++column) {
    const std::string& heading = header.names[column];
    const std::string stem =
        heading.substr(0, heading.ends_with(']') ? heading.find('[') : heading.size());
    for (const std::string& spelling : {lower_case(stem), lower_case(heading), stem, heading}) {
      const auto owner = by_spelling.find(spelling);
      if (owner != by_spelling.end()) owners_[column] = owner->second;
    }
  }
}

Columns ColumnMatcher::take_listed(Columns columns) {
  return claim(std::move(columns), Use::Listed);
}

Columns ColumnMatcher::take_named(const std::string& name, const DeclaredType* type) {
  Columns columns = columns_named(header_, name);
  std::erase_if(columns, [&](std::size_t column) {
    return uses_[column] == Use::SetAside || belongs_to_other(column, name);
  });
  if (columns.size() == 1 && !has_lists(header_, columns) && cells_in_row(type) > 1) return {};
  return claim(std::move(columns), Use::Named);
}

Columns ColumnMatcher::take_as_trained(const std::string& name,
                                       const std::vector<std::string>& headings,
                                       std::string_view how_to_pick) {
  if (headings.empty() || header_.names.empty()) return {};
  if (std::optional<Columns> columns = columns_headed(header_, headings))
    return claim(std::move(*columns), Use::Listed);
  throw Error("the checkpoint was trained with the columns ", join_some(headings), " for input '",
              name, "', but the table has ",
              join_some(column_names(header_, select_columns(header_, ""))))
      .in_file(header_.file)
      .hint("list its columns in the order of training: ", how_to_pick, "COLUMNS");
}

Columns ColumnMatcher::take_all_but(const std::string& name, std::string_view exclusion) {
  Columns columns = select_columns(header_, exclusion);
  std::erase_if(columns, [&](std::size_t column) {
    return (uses_[column] != Use::Free && uses_[column] != Use::ByPosition) ||
           belongs_to_other(column, name);
  });
  if (columns.empty()) throw no_column(name);
  return claim(std::move(columns), Use::ByPosition);
}

Columns ColumnMatcher::rest(const std::string& name) const {
  Columns columns = select_columns(header_, "");
  std::erase_if(columns, [&](std::size_t column) {
    return uses_[column] != Use::Free || belongs_to_other(column, name);
  });
  return columns;
}

Columns ColumnMatcher::take_rest(const std::string& name, const DeclaredType* type,
                                 std::string_view how_to_pick) {
  Columns columns = rest(name);
  try {
    if (columns.empty()) throw no_column(name);
    if (!header_.names.empty()) check_position(name, type, columns);
  } catch (Error& error) {
    error.in_file(header_.file).hint("name its columns: ", how_to_pick, "COLUMNS");
    throw;
  }
  // Names that stand for the whole table do not compete for it.
  return type != nullptr ? claim(std::move(columns), Use::ByPosition) : columns;
}

bool ColumnMatcher::belongs_to_other(std::size_t column, const std::string& name) const {
  return !owners_[column].empty() && owners_[column] != name;
}

Columns ColumnMatcher::claim(Columns columns, Use use) {
  for (const std::size_t column : columns) uses_[column] = use;
  return columns;
}

Error ColumnMatcher::no_column(const std::string& name) const {
  return Error("there is no column for input '", name,
               "': ", header_.names.empty() ? "the table has no header" : "none has its name",
               ", and the columns have other uses: ",
               join_some(column_names(header_, select_columns(header_, ""))))
      .in_file(header_.file);
}

void ColumnMatcher::check_position(const std::string& name, const DeclaredType* type,
                                   const Columns& columns) const {
  const std::vector<std::string> headings = column_names(header_, columns);
  const std::optional<std::int64_t> cells = cells_in_row(type);
  // That they cannot fill the input is the better message.
  if (cells > 1 && cells != std::ssize(columns) && !has_lists(header_, columns)) return;

  bool has_names_of_inputs = false;
  for (std::size_t column = 0; column < uses_.size(); ++column)
    has_names_of_inputs =
        has_names_of_inputs || uses_[column] == Use::Named || belongs_to_other(column, name);
  const bool is_shared = has_names_of_inputs || std::ranges::count(uses_, Use::Listed) > 0 ||
                         std::ranges::count(uses_, Use::ByPosition) > 0;
  // Features have names of their own, but a single value beside other inputs should have the
  // input's.
  const bool is_single = cells ? cells == 1 && !is_vector_of(type, std::ssize(columns)) && is_shared
                               : columns.size() == 1 && has_names_of_inputs;
  if (is_single) {
    throw Error("there is no column for input '", name, "': none has its name, and ",
                join_some(headings), " may be something else");
  }

  for (const std::size_t column : columns) {
    if (!is_stray_identifier(header_, column, type, is_shared)) continue;
    const std::string& heading = header_.names[column];
    throw Error("input '", name, "' would take the column '", heading,
                "', which looks like a row index or an identifier")
        .hint(columns.size() > 1 ? cat("the list '!", heading, "' leaves it out") : "");
  }
  if (type != nullptr && are_numbered_out_of_order(headings, name)) {
    throw Error("the columns for input '", name,
                "' do not stand in the order of their numbers: ", join_some(headings));
  }
}

}  // namespace tsrun::tables
