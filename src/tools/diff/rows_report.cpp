#include "tools/diff/rows_report.h"

#include "tools/report/plots.h"

namespace tsrun {
namespace {

constexpr std::size_t most_ranked = 10;

/// The largest first, without those that add nothing.
std::vector<AddedError> ranked(std::vector<AddedError> errors, std::size_t most = SIZE_MAX) {
  std::erase_if(errors, [](const AddedError& error) { return error.added == 0; });
  std::ranges::stable_sort(errors, std::greater<>(), &AddedError::added);
  errors.resize(std::min(errors.size(), most));
  return errors;
}

std::string percent(double share) { return significant(100 * share, 3) + "%"; }
std::string or_dash(std::optional<double> number) { return number ? significant(*number, 6) : "-"; }

/// JSON has no NaN.
std::optional<double> if_finite(std::optional<double> number) {
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::string worst_rows_text(const Likeness& likeness, const std::string& rows) {
  std::vector<std::string> texts;
  for (const auto& [value, place] : likeness.worst_rows())
    texts.push_back(cat(place.text(rows), " (", significant(value, 6), ")"));
  return join(texts);
}

}  // namespace

std::string likeness_text(const OutputDrift& output, const std::string& rows) {
  const Likeness& likeness = *output.likeness;
  std::string text = counted(likeness.rows(), "row");
  if (likeness.cosine_mean() && !likeness.is_one_number())
    text += cat(", cosine ", or_dash(likeness.cosine_mean()), " on average and ",
                or_dash(likeness.cosine_min()), " at least");
  if (likeness.agreement()) text += cat(", agreement ", or_dash(likeness.agreement()));
  for (const std::string& miss : output.missed_bounds.value_or(std::vector<std::string>()))
    text += "\n    " + miss;
  if (!output.missed_bounds || !output.drift.mismatch.empty())
    text += "\n    " + output.drift.text();
  if (!output.missed_bounds && output.drift.wrong > 0)
    text += cat("\n    to allow such differences, give ",
                likeness.is_one_number() ? "--atol or --rtol"
                : likeness.cosine_min()  ? "--min-cosine or --min-agreement"
                                         : "--min-agreement");
  const std::string worst = worst_rows_text(likeness, rows);
  return worst.empty()
             ? text
             : cat(text, "\n    the worst rows by ", likeness.measure(), ": ", printable(worst));
}

std::string added_errors_text(const std::vector<AddedError>& errors, bool lists_all) {
  const std::vector<AddedError> all = ranked(errors);
  std::string text =
      all.empty() ? "" : "\nThe error that each node adds, given the reference's inputs\n";
  for (const AddedError& error : ranked(all, lists_all ? SIZE_MAX : most_ranked)) {
    const std::string share = percent(error.added);
    text += cat(std::string(11 - std::min<std::size_t>(share.size(), 9), ' '), share, "  ",
                printable(error.node), "\n");
  }
  return !lists_all && all.size() > most_ranked
             ? cat(text, "  and ", all.size() - most_ranked, " more, which --verbose lists\n")
             : text;
}

void add_likeness(JsonObject& object, const Likeness& likeness, const std::string& rows) {
  const auto row_json = [&](const batch::LowestRows::Entry& row) {
    return JsonObject()
        .add("line", row.second.line)
        .add("place", row.second.text(rows))
        .add(likeness.measure(), if_finite(row.first));
  };
  object.add("rows", likeness.rows())
      .add("cosine_mean", if_finite(likeness.cosine_mean()))
      .add("cosine_min", if_finite(likeness.cosine_min()))
      .add("agreement", likeness.agreement())
      .add("worst_rows", json_list(likeness.worst_rows(), row_json));
}

std::vector<JsonObject> added_errors_json(const std::vector<AddedError>& errors) {
  return json_list(ranked(errors), [](const AddedError& error) {
    return JsonObject()
        .add("node", error.node)
        .add("added", if_finite(error.added))
        .add("total", if_finite(error.total));
  });
}

void add_rows_to(Page& page, const Comparison& comparison) {
  for (const OutputDrift& output : comparison.outputs) {
    if (!output.likeness) continue;
    const Likeness& likeness = *output.likeness;
    page.heading(output.name);
    page.table({{"rows", "mean cosine", "least cosine", "agreement"},
                {cat(likeness.rows()), or_dash(likeness.cosine_mean()),
                 or_dash(likeness.cosine_min()), or_dash(likeness.agreement())}});
    if (const std::string worst = worst_rows_text(likeness, comparison.rows); !worst.empty())
      page.paragraph(cat("The worst rows by ", likeness.measure(), ": ", worst));
    page.plot(cat("The ", likeness.measure(), " by row"), plot_by_row(likeness.by_row()));
    page.plot("The reference's class down, and the candidate's across",
              plot_confusion(likeness.confusion()));
  }
  std::vector<Page::Row> rows = {{"node", "error that it adds", "with those before it"}};
  for (const AddedError& error : ranked(comparison.added_errors, most_ranked))
    rows.push_back({error.node, percent(error.added), percent(error.total)});
  if (rows.size() == 1) return;
  page.heading("The nodes that add most error");
  page.table(rows);
  for (const auto& [caption, member] :
       {std::pair("The error that each node adds, in percent and in the order of running",
                  &AddedError::added),
        {"The error of each node with those before it, in percent", &AddedError::total}}) {
    std::vector<std::pair<std::string, double>> bars;
    bars.reserve(comparison.added_errors.size());
    for (const AddedError& error : comparison.added_errors)
      bars.emplace_back(error.node, 100 * error.*member);
    page.plot(caption, plot_bars(bars));
  }
}

}  // namespace tsrun
