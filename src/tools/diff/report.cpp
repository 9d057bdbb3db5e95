#include "tools/diff/report.h"

#include <array>
#include <cmath>

#include "io/text/json_writer.h"
#include "tools/diff/rows_report.h"
#include "tools/report/annotation.h"

namespace tsrun {
namespace {

constexpr std::array kind_names = {"added", "removed", "changed"};

std::string quoted_names(std::vector<std::string> names) {
  for (std::string& name : names) name = cat("'", name, "'");
  return join_some(names, 8);
}

/// Two formulas, cut to where they start to differ.
std::string before_and_after(std::string_view before, std::string_view after) {
  constexpr std::size_t context = 24;
  constexpr std::size_t longest = 72;
  const std::size_t same = std::ranges::mismatch(before, after).in1 - before.begin();
  const bool is_long = std::max(before.size(), after.size()) > longest;
  const std::size_t start = is_long && same > context ? same - context : 0;
  std::vector<std::string> parts;
  for (const std::string_view text : {before, after}) {
    if (!text.empty())
      parts.push_back(cat(start > 0 ? "..." : "", text.substr(start, longest),
                          text.size() > start + longest ? "..." : ""));
  }
  return join(parts, "  ->  ");
}

/// A quantised model has hundreds, so a comparison over rows only counts them.
std::int64_t changes_to_list(bool lists_all, bool has_rows = false) {
  return lists_all ? INT64_MAX : has_rows ? 0 : 8;
}

std::string changes_text(const std::vector<Change>& changes, std::int64_t most_of_a_kind) {
  if (changes.empty()) return "\nThe models have the same nodes and weights.\n";
  std::vector<std::string> counts;
  std::string lines;
  for (const Change::Kind kind :
       {Change::Kind::Changed, Change::Kind::Added, Change::Kind::Removed}) {
    const char sign = "+-~"[static_cast<int>(kind)];
    std::int64_t count = 0;
    for (const Change& change : changes) {
      if (change.kind != kind || ++count > most_of_a_kind) continue;
      const std::string what = change.detail.empty() ? before_and_after(change.before, change.after)
                                                     : cat(change.after, ", ", change.detail);
      lines += cat("  ", sign, " ", printable(cat(change.name, ": ", what)), "\n");
    }
    if (count > most_of_a_kind && most_of_a_kind > 0)
      lines += cat("  ", sign, " and ", count - most_of_a_kind, " more, which --verbose lists\n");
    counts.push_back(cat(count, " ", kind_names[static_cast<int>(kind)]));
  }
  return cat("\nNodes and weights: ", join(counts),
             most_of_a_kind > 0 ? "\n" : ", which --verbose lists\n", lines);
}

std::string rounding_text(const OutputDrift& output) {
  if (!output.rounding || output.drift.unequal == 0) return {};
  const auto& [bound, explains, overflows, proposal] = *output.rounding;
  if (overflows) {
    return cat("    even exact kernels would give inf or nan: the formula overflows or underflows ",
               output.type.dtype, "\n");
  }
  return cat("    ", roughly(output.drift.largest), " is ", explains ? "within " : "beyond ",
             output.type.dtype, " rounding, which explains up to ", roughly(bound),
             proposal && explains
                 ? cat("; it passes with rtol ", proposal->rtol, " and atol ", proposal->atol)
                 : "",
             "\n");
}

/// What differs apart from its values.
std::string remarks_on(const OutputDrift& output) {
  return cat(output.former_dtype ? cat("; its dtype was ", *output.former_dtype) : "",
             output.is_dropped ? "; it is no longer an output" : "",
             output.blank.empty()
                 ? ""
                 : cat(", but ", output.blank, " on both sides, which shows nothing"));
}

std::string result_of(const OutputDrift& output) {
  const bool is_bounded = output.missed_bounds && output.drift.mismatch.empty();
  return (!is_bounded                     ? output.drift.text()
          : output.missed_bounds->empty() ? "within the bounds"
                                          : join(*output.missed_bounds, "; ")) +
         remarks_on(output);
}

std::string_view verdict_of(const Comparison& comparison) {
  if (std::ranges::any_of(comparison.outputs, &OutputDrift::has_changed))
    return "The outputs differ";
  return comparison.differs() ? "The outputs cannot be compared on these feeds"
                              : "The outputs agree";
}

std::string divergence_text(const Divergence& found, const Graph& graph) {
  const std::string name = quoted_names({found.node});
  std::string text =
      found.is_gradual
          ? cat("\nNo node is beyond the tolerance by itself. The node that adds most is ",
                printable(name), "\n")
          : cat("\nThe first node that diverges is ", printable(name), "\n");
  const auto add = [&](const auto&... parts) { text += cat("  ", printable(cat(parts...)), "\n"); };
  if (const Span& span = graph[graph.find(found.node)->node].span)
    text += cat("  at ", place_of(span), "\n", excerpt_of(span).line, "\n");
  if (!found.during.empty()) add("while '", found.during, "' runs, before the outputs are fetched");
  add(found.variable.empty() ? "given the reference's inputs"
                             : cat("it leaves '", found.variable, "' wrong"),
      ": ", found.drift.text());
  for (const auto& [weight, drift] : found.causes)
    add("it reads '", weight, "', which differs: ", drift.text());
  if (!found.fused_with.empty())
    add("alone it is right: the fault shows when it is fused with ",
        quoted_names(found.fused_with));
  if (!found.unmatched.empty())
    add("the fault may lie in nodes before it that the reference lacks: ",
        quoted_names(found.unmatched));
  if (found.others > 0)
    add(counted(found.others, "later node"), found.others == 1 ? " diverges" : " diverge",
        " too, given the reference's inputs");
  return text;
}

/// As in tensors, what is not finite is text.
void add_number(JsonObject& object, std::string_view key, double number) {
  std::isfinite(number) ? object.add(key, number) : object.add(key, "inf");
}

JsonObject with_drift(JsonObject object, const Drift& drift, bool differs,
                      const std::string& remarks = "") {
  object.add("differs", differs).add("message", drift.text() + remarks);
  if (!drift.mismatch.empty()) return object;
  object.add("values", drift.count).add("values_off", drift.wrong);
  add_number(object, "max_abs", drift.largest);
  object.add("rtol", drift.tolerance.rtol).add("atol", drift.tolerance.atol);
  if (drift.unequal > 0)
    object.add(
        "worst",
        JsonObject().add("index", drift.index).add("got", drift.got).add("want", drift.want));
  return object;
}

JsonObject output_json(const OutputDrift& output, const std::string& rows) {
  JsonObject object = with_drift(JsonObject()
                                     .add("name", output.name)
                                     .add("dtype", cat(output.type.dtype))
                                     .add("shape", output.type.shape),
                                 output.drift, output.differs(), remarks_on(output));
  if (output.likeness) add_likeness(object, *output.likeness, rows);
  if (!output.rounding) return object;
  object.add("within_rounding", output.rounding->explains)
      .add("overflows", output.rounding->overflows);
  add_number(object, "rounding_bound", output.rounding->bound);
  if (const auto& proposal = output.rounding->proposal)
    object.add("proposed", JsonObject().add("rtol", proposal->rtol).add("atol", proposal->atol));
  return object;
}

JsonObject divergence_json(const Divergence& found) {
  std::vector<std::string> causes;
  causes.reserve(found.causes.size());
  for (const auto& [name, drift] : found.causes) causes.push_back(name);
  return with_drift(JsonObject().add("node", found.node), found.drift, found.drift.differs())
      .add("gradual", found.is_gradual)
      .add("during", found.during)
      .add("variable", found.variable)
      .add("changed_weights", causes)
      .add("fused_with", found.fused_with)
      .add("unmatched", found.unmatched);
}

std::vector<JsonObject> changes_json(const std::vector<Change>& all) {
  std::vector<JsonObject> changes;
  changes.reserve(all.size());
  for (const Change& change : all) {
    changes.push_back(JsonObject()
                          .add("name", change.name)
                          .add("change", kind_names[static_cast<int>(change.kind)])
                          .add("weight", change.is_weight)
                          .add("before", change.before)
                          .add("after", change.after)
                          .add("detail", change.detail));
  }
  return changes;
}

}  // namespace

std::string to_text(const Comparison& comparison, const Graph& graph, bool all_changes) {
  std::string text =
      cat("reference: ", printable(comparison.reference),
          "\ncandidate: ", printable(comparison.candidate), "\n\n", verdict_of(comparison), "\n");
  for (const OutputDrift& output : comparison.outputs) {
    const bool is_renamed = !output.other_name.empty() && output.other_name != output.name;
    text +=
        cat("  ",
            printable(is_renamed ? cat(output.name, " (as ", output.other_name, ")") : output.name),
            ": ", output.type, ", ",
            output.likeness ? likeness_text(output, comparison.rows) : output.drift.text(),
            remarks_on(output), "\n", rounding_text(output));
  }
  if (comparison.divergence) text += divergence_text(*comparison.divergence, graph);
  text += added_errors_text(comparison.added_errors, all_changes);
  if (!comparison.trace_failure.empty())
    text +=
        cat("\nThe inner nodes could not be compared: ", printable(comparison.trace_failure), "\n");
  if (comparison.changes)
    text +=
        changes_text(*comparison.changes, changes_to_list(all_changes, !comparison.rows.empty()));
  return text;
}

std::string to_text(const std::vector<Change>& changes, bool all_changes) {
  return changes_text(changes, changes_to_list(all_changes)).substr(1);
}

void write_report(const Comparison& comparison, const Graph& graph, const std::string& path) {
  Page page(path, cat("tsrun diff: ", lower_case(verdict_of(comparison))));
  page.paragraph(cat("The reference is ", comparison.reference, ", and the candidate is ",
                     comparison.candidate, "."));
  std::vector<Page::Row> rows = {{"output", "type", "result"}};
  for (const OutputDrift& output : comparison.outputs)
    rows.push_back({output.name, cat(output.type), result_of(output)});
  page.table(rows);
  add_rows_to(page, comparison);
  if (comparison.divergence) page.code(divergence_text(*comparison.divergence, graph).substr(1));
  if (comparison.changes)
    page.code(changes_text(*comparison.changes, changes_to_list(false, !comparison.rows.empty()))
                  .substr(1));
  page.write();
}

std::string annotation_for(const Comparison& comparison, const Graph& graph) {
  if (!comparison.differs()) return {};
  const Span span =
      comparison.divergence ? graph[graph.find(comparison.divergence->node)->node].span : Span();
  return github_annotation(span ? place_of(span) : graph.file, std::string(verdict_of(comparison)),
                           to_text(comparison, graph, false));
}

std::string to_json(const std::vector<Change>& changes) {
  return JsonObject().add("changes", changes_json(changes)).text() + "\n";
}

std::string to_json(const Comparison& comparison) {
  const std::vector<JsonObject> outputs =
      json_list(comparison.outputs,
                [&](const OutputDrift& output) { return output_json(output, comparison.rows); });
  JsonObject report;
  report.add("reference", comparison.reference)
      .add("candidate", comparison.candidate)
      .add("differs", comparison.differs())
      .add("outputs", outputs);
  if (comparison.divergence)
    report.add("first_divergence", divergence_json(*comparison.divergence));
  if (!comparison.rows.empty())
    report.add("added_errors", added_errors_json(comparison.added_errors));
  if (comparison.changes) report.add("changes", changes_json(*comparison.changes));
  if (comparison.repro)
    report.add("repro", JsonObject()
                            .add("test", comparison.repro->test_file)
                            .add("fails", comparison.repro->fails));
  return report.text() + "\n";
}

}  // namespace tsrun
