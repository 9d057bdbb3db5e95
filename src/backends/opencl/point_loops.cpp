#include "backends/opencl/point_loops.h"

#include "core/text.h"

namespace tsrun::opencl {
namespace {

constexpr std::int64_t vector_width = 4;

/// What must be multiples of the width, for runs along the last axis to be aligned vectors.
Dims steps_between_runs(const Layout& layout) {
  Dims steps(layout.strides.begin(), layout.strides.end() - 1);
  steps.push_back(layout.offset);
  return steps;
}

/// Whether each run is an aligned vector in this layout, at all sizes.
bool holds_vectors(const Layout& layout) {
  return layout.strides.back() == 1 &&
         std::ranges::all_of(steps_between_runs(layout),
                             [](Dim step) { return is_multiple(step, vector_width); });
}

/// Writes a region as loops over an item's points: one for the loads, and then one up to each
/// reduction. A row of any length is not kept between them, but computed again in each.
class Stages {
 public:
  Stages(const Region& region, const Share& share, Needs& needs)
      : region_(region), share_(share), needs_(needs), stage_of_(region.terms.size()) {
    int stage = 1;
    for (std::size_t i = 0; i < stage_of_.size(); ++i) {
      const Term& term = region.terms[i];
      is_shared_.push_back(
          term.kind == Term::Kind::Literal || term.kind == Term::Kind::Size ||
          term.kind == Term::Kind::ReduceRow ||
          (term.kind == Term::Kind::Apply && std::ranges::all_of(term.arguments, [&](int argument) {
             return is_shared_[argument];
           })));
      if (term.kind == Term::Kind::ReduceRow) reductions_.push_back(i);
      const bool is_loaded_ahead =
          keeps_points() && share.points() != 1 && is_streamed(region, term);
      stage_of_[i] = term.kind == Term::Kind::ReduceRow ? stage++ : is_loaded_ahead ? 0 : stage;
    }
  }

  std::string text() const {
    std::string text;
    for (std::size_t i = 0; i < stage_of_.size(); ++i) {
      if (is_kept(i))
        text +=
            cat("  ", type_name(region_.terms[i].dtype), " kept", i, "[", share_.points(), "];\n");
    }
    if (std::ranges::count(stage_of_, 0) > 0) text += loop(0, "");
    for (const std::size_t i : reductions_) text += reduction(i);
    const std::string result = cat("t", stage_of_.size() - 1);
    const std::string to = offset(region_.space.layouts[0], needs_.arguments);
    if (share_.width == 1)
      return text + loop(last_stage(), cat("  if (is_inside) out[", to, "] = ", result, ";\n"));
    const std::string_view type = type_name(region_.dtype());
    return cat(text, "  ", type, " results[4];\n",
               loop(last_stage(), cat("  results[w] = ", result, ";\n"),
                    cat("  if (is_inside) STORE4(", type, ", results, out + (", to, "));\n")));
  }

 private:
  int last_stage() const { return static_cast<int>(reductions_.size()) + 1; }

  bool is_vector_load(const Term& term) const {
    return share_.width > 1 && term.kind == Term::Kind::Load &&
           (is_streamed(region_, term) || holds_vectors(region_.space.layouts[term.layout]));
  }

  bool keeps_points() const { return share_.runs.is_fixed(); }

  bool is_computed_in(int stage, std::size_t i) const {
    return !is_shared_[i] && (keeps_points() ? stage_of_[i] == stage : stage_of_[i] <= stage);
  }

  /// Whether a later stage needs its value at each point.
  bool is_kept(std::size_t i) const {
    if (is_shared_[i] || !keeps_points()) return false;
    if (i + 1 == stage_of_.size()) return stage_of_[i] < last_stage();
    for (std::size_t user = i + 1; user < stage_of_.size() && stage_of_[i] < last_stage(); ++user) {
      if (stage_of_[user] > stage_of_[i] &&
          std::ranges::count(region_.terms[user].arguments, i) > 0)
        return true;
    }
    return false;
  }

  std::string loop(int stage, const std::string& after_point,
                   const std::string& after_run = "") const {
    constexpr std::int64_t most_unrolled = 40;
    std::string text;
    for (std::size_t i = 0; i < stage_of_.size(); ++i) {
      if (stage_of_[i] == stage && is_shared_[i] && region_.terms[i].kind != Term::Kind::ReduceRow)
        text += statement(region_, i, needs_);
    }
    text += cat(surely(share_.points() <= most_unrolled) ? "  _Pragma(\"unroll\")" : "", " for (",
                keeps_points() ? "uint" : "INDEX", " u = 0; u < ",
                needs_.arguments.index(share_.runs), "; ++u) {\n", share_.place);
    if (share_.width == 1) return cat(text, point(stage, "u"), after_point, "  }\n");
    const std::string column = cat("c", region_.space.extents.size() - 1);
    return cat(text, vector_loads(stage), "  const INDEX first = ", column, ";\n",
               "  _Pragma(\"unroll\") for (uint w = 0; w < 4; ++w) {\n  const INDEX ", column,
               " = first + w;\n", point(stage, "u * 4 + w"), after_point, "  }\n", after_run,
               "  }\n");
  }

  std::string vector_loads(int stage) const {
    std::string text;
    for (std::size_t i = 0; i < stage_of_.size(); ++i) {
      const Term& term = region_.terms[i];
      if (!is_computed_in(stage, i) || !is_vector_load(term)) continue;
      needs_.inputs[term.operand] = term.dtype;
      needs_.dtypes.insert(term.dtype);
      text += cat("  LOAD4(", type_name(term.dtype), ", loaded", i, ", in", term.operand, " + (",
                  offset(region_.space.layouts[term.layout], needs_.arguments), "));\n");
    }
    return text;
  }

  /// A stage's statements for the item's point `number`.
  std::string point(int stage, std::string_view number) const {
    std::string text = stage > 0 ? share_.core : "";
    for (std::size_t i = 0; i < stage_of_.size(); ++i) {
      const Term& term = region_.terms[i];
      const std::string start = cat("  const ", type_name(term.dtype), " t", i, " = ");
      const std::string kept = cat("kept", i, "[", number, "]");
      if (stage_of_[i] < stage && is_kept(i)) text += cat(start, kept, ";\n");
      if (!is_computed_in(stage, i)) continue;
      text +=
          is_vector_load(term) ? cat(start, "loaded", i, "[w];\n") : statement(region_, i, needs_);
      if (is_kept(i)) text += cat("  ", kept, " = t", i, ";\n");
    }
    return text;
  }

  std::string reduction(std::size_t i) const {
    const Term& term = region_.terms[i];
    const std::string combine = combiner(term.reduction, term.dtype);
    return cat("  ", type_name(term.dtype), " t", i, " = ",
               identity_literal(term.reduction, term.dtype), ";\n",
               loop(stage_of_[i], cat("  if (is_inside) t", i, " = ", combine, "(t", i, ", t",
                                      term.arguments[0], ");\n")),
               "  REDUCE_ROW(", type_name(term.dtype), ", ", combine, ", t", i, ", ", share_.lanes,
               ")\n");
  }

  const Region& region_;
  const Share& share_;
  Needs& needs_;
  std::vector<int> stage_of_;    ///< For each term. A reduction ends its stage.
  std::vector<bool> is_shared_;  ///< By all of an item's points, and so computed before the loop.
  std::vector<std::size_t> reductions_;
};

}  // namespace

std::string point_loops(const Region& region, const Share& share, Needs& needs) {
  return Stages(region, share, needs).text();
}

bool is_streamed(const Region& region, const Term& term) {
  return term.kind == Term::Kind::Load &&
         std::ranges::count(region.space.layouts[term.layout].strides, Dim(0)) == 0;
}

Condition is_large(const Region& region, const KernelWriter& writer) {
  return region.space.count() >= 64 * writer.group_size() * writer.limits().compute_units;
}

std::int64_t run_width(const Region& region, KernelWriter& writer, Dim unit) {
  const Space& space = region.space;
  if (space.extents.empty()) return 1;
  std::vector<int> layouts = {0};
  for (const Term& term : region.terms) {
    if (is_streamed(region, term)) layouts.push_back(term.layout);
  }
  Dims steps = {space.extents.back(), unit};
  for (const int layout : layouts) {
    if (space.layouts[layout].strides.back() != 1) return 1;
    std::ranges::copy(steps_between_runs(space.layouts[layout]), std::back_inserter(steps));
  }
  const bool fits = writer.arguments().are_multiples(steps, vector_width, is_large(region, writer));
  return fits ? vector_width : 1;
}

std::string clamped(std::string_view name, const std::string& wanted, const std::string& last) {
  return cat("  const INDEX wanted_", name, " = ", wanted, ";\n  const INDEX ", name, " = ",
             last.empty() ? cat("wanted_", name) : cat("min(wanted_", name, ", (INDEX)", last, ")"),
             ";\n");
}

std::string last_of(Dim count, std::int64_t unit, KernelWriter& writer) {
  return is_multiple(count, unit) ? "" : writer.arguments().number(count - 1);
}

}  // namespace tsrun::opencl
