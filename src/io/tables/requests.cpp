#include "io/tables/requests.h"

#include <algorithm>

#include "core/error.h"
#include "io/csv/splitter.h"
#include "io/tables/matching.h"

namespace tsrun::tables {
namespace {

Error unlike_training(const Header& header, const ColumnRequest& request, const Columns& found) {
  return Error("input '", request.name, "' is trained on the columns ",
               join_some(request.trained_on), ", but the held-out data has ",
               join_some(column_names(header, found)))
      .in_file(header.file)
      .hint("give them the same names, or list them by name in the order of training: ",
            request.name, "=@", header.file, ":COLUMNS");
}

/// Here the names of the columns are still at hand, which a later error of shape would lack.
void refuse_surplus(const Header& header, const ColumnRequest& request, const Columns& columns,
                    const std::string& how_to_pick) {
  if (request.type == nullptr || !request.type->shape || request.type->shape->size() != 2) return;
  const std::optional<std::int64_t> width = request.type->shape->back().size;
  if (header.names.empty() || !width || std::ssize(columns) <= *width) return;
  throw Error("input '", request.name, "' is ", request.type->text(), ", but ", columns.size(),
              " columns are left for it: ", join_some(column_names(header, columns)))
      .in_file(header.file)
      .hint("name its columns: ", how_to_pick, "COLUMNS");
}

/// Held-out data has the columns of the training data, in any order, unless the user names others.
Columns columns_as_trained(const Header& header, const ColumnRequest& request) {
  const std::string selection = request.repeats_selection ? "" : request.selection;
  Columns chosen = select_columns(header, selection);
  if (column_names(header, chosen) == request.trained_on) return chosen;
  const std::optional<Columns> same = columns_headed(header, request.trained_on);
  if (same && (selection.empty() || is_exclusion(header, selection) ||
               std::ranges::is_permutation(*same, chosen)))
    return *same;
  const auto is_name = [&](const std::string& entry) {
    return !columns_named(header, csv::trimmed(entry)).empty();
  };
  if (!selection.empty() && std::ranges::all_of(split(selection, ','), is_name)) return chosen;
  const Columns named = selection.empty() ? columns_named(header, request.name) : Columns();
  if (named.size() == 1 && request.trained_on.size() == 1) return named;
  throw unlike_training(header, request, chosen);
}

}  // namespace

std::vector<Columns> choose_columns(const Header& header,
                                    const std::vector<ColumnRequest>& requests,
                                    const std::vector<std::string>& inputs) {
  ColumnMatcher matcher(header, inputs);
  std::vector<Columns> chosen(requests.size());
  const auto for_each_open = [&](const auto& choose) {
    for (std::size_t i = 0; i < requests.size(); ++i) {
      if (chosen[i].empty()) chosen[i] = choose(requests[i]);
    }
  };
  for_each_open([&](const ColumnRequest& request) {
    if (!request.trained_on.empty() && !header.names.empty())
      return matcher.take_listed(columns_as_trained(header, request));
    if (request.selection.empty() || is_exclusion(header, request.selection)) return Columns();
    return matcher.take_listed(select_columns(header, request.selection));
  });
  for_each_open([&](const ColumnRequest& request) {
    return request.selection.empty() ? matcher.take_named(request.name, request.type) : Columns();
  });
  const auto how_to_pick = [&](const ColumnRequest& request) {
    return cat(request.name, "=@", header.file, ":");
  };
  for_each_open([&](const ColumnRequest& request) {
    return matcher.take_as_trained(request.name, request.restored, how_to_pick(request));
  });
  for_each_open([&](const ColumnRequest& request) {
    return request.selection.empty() ? Columns()
                                     : matcher.take_all_but(request.name, request.selection);
  });
  for_each_open([&](const ColumnRequest& request) {
    if (request.is_optional) return Columns();
    const Columns rest = matcher.take_rest(request.name, request.type, how_to_pick(request));
    refuse_surplus(header, request, rest, how_to_pick(request));
    return rest;
  });
  return chosen;
}

}  // namespace tsrun::tables
