#include <bit>

#include "backends/opencl/kernel_source.h"
#include "core/text.h"

// A work-item takes several points, and loads them all before it computes any. Memory reaches its
// full speed only with that many loads in flight. Where the layouts allow, the points come in runs
// of four neighbours, which are loaded and stored as vectors.

namespace tsrun::opencl {
namespace {

using Kind = Term::Kind;

constexpr std::int64_t vector_width = 4;

/// Which points each work-item takes.
struct Share {
  Dim groups;
  Dim runs;  ///< For each item. If that is open, it cannot keep its points in registers.
  /// Statements that give the coordinates where its run `u` starts, and say whether that
  /// `is_inside`. If not, they are those of another run.
  std::string place;
  std::int64_t width = 1;  ///< The points in a run.
  std::int64_t lanes = 1;  ///< How many items share a row.

  Dim points() const { return runs * width; }
};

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

/// Whether no cache is likely to hold what a term loads.
bool is_streamed(const Region& region, const Term& term) {
  return term.kind == Kind::Load &&
         std::ranges::count(region.space.layouts[term.layout].strides, Dim(0)) == 0;
}

/// That it keeps the device busy for a while.
Condition is_large(const Region& region, const KernelWriter& writer) {
  return region.space.count() >= 64 * writer.group_size() * writer.limits().compute_units;
}

std::int64_t run_width(const Region& region, KernelWriter& writer) {
  const Space& space = region.space;
  if (space.extents.empty()) return 1;
  std::vector<int> layouts = {0};
  for (const Term& term : region.terms) {
    if (is_streamed(region, term)) layouts.push_back(term.layout);
  }
  Dims steps = {space.extents.back()};
  for (const int layout : layouts) {
    if (space.layouts[layout].strides.back() != 1) return 1;
    std::ranges::copy(steps_between_runs(space.layouts[layout]), std::back_inserter(steps));
  }
  const bool fits = writer.arguments().are_multiples(steps, vector_width, is_large(region, writer));
  return fits ? vector_width : 1;
}

/// Names an index, which is at most `last`. Without that it is the wanted one.
std::string clamped(std::string_view name, const std::string& wanted, const std::string& last) {
  return cat("  const INDEX wanted_", name, " = ", wanted, ";\n  const INDEX ", name, " = ",
             last.empty() ? cat("wanted_", name) : cat("min(wanted_", name, ", (INDEX)", last, ")"),
             ";\n");
}

/// For an index that goes up to the next multiple of `unit`, but must stay below `count`.
std::string last_of(Dim count, std::int64_t unit, KernelWriter& writer) {
  return is_multiple(count, unit) ? "" : writer.arguments().number(count - 1);
}

Share in_order(const Region& region, KernelWriter& writer) {
  constexpr std::size_t longest_repeated_formula = 64;
  const Dim count = region.space.count();
  const std::int64_t group = writer.group_size();
  const bool takes_several = region.terms.size() <= longest_repeated_formula &&
                             writer.arguments().holds(is_large(region, writer));
  const std::int64_t points = takes_several ? 4 : 1;
  const std::int64_t width = takes_several ? run_width(region, writer) : 1;
  const std::int64_t runs = points / width;
  // Small maps that differ only in their length are one kernel.
  const std::string last = writer.needs().is_small ? writer.arguments().constant(count.fixed() - 1)
                                                   : last_of(count / width, group * runs, writer);
  const Dims& extents = region.space.extents;
  return {
      divide_up(count, group * points), runs,
      cat(clamped("i", cat("(group * ", runs, " + u) * ", group, " + id"), last),
          "  const bool is_inside = wanted_i == i;\n",
          coordinates(extents, first_axes(extents.size()), cat("i * ", width), writer.arguments())),
      width};
}

Share by_rows(const Region& region, KernelWriter& writer) {
  constexpr std::int64_t unbounded = INT32_MAX;
  const Dims& extents = region.space.extents;
  const Dim columns = extents.back();
  const Dim rows = element_count(Dims(extents.begin(), extents.end() - 1));
  const std::int64_t most = writer.arguments().bucket(columns, {32, 256, 2048}, unbounded);
  const std::int64_t group = writer.group_size();
  const std::int64_t lanes =
      std::min<std::int64_t>(std::bit_ceil<std::uint64_t>(divide_up(most, 8)), group);
  const std::int64_t width = run_width(region, writer);
  const std::string last_run = columns.is_fixed() ? last_of(columns / width, lanes, writer)
                                                  : writer.arguments().number(columns / width - 1);
  // A row may be much shorter than its variant allows.
  const std::string skip =
      columns.is_fixed() ? "" : cat("  if (u * ", lanes, " > (INDEX)", last_run, ") continue;\n");
  return {divide_up(rows, group / lanes),
          divide_up(most == unbounded ? columns : most, lanes * width),
          cat(skip,
              clamped("row", cat("group * ", group / lanes, " + id / ", lanes),
                      last_of(rows, group / lanes, writer)),
              clamped("run", cat("u * ", lanes, " + id % ", lanes), last_run),
              "  const bool is_inside = wanted_row == row && wanted_run == run;\n",
              coordinates(extents, first_axes(extents.size() - 1), "row", writer.arguments()),
              "  const INDEX c", extents.size() - 1, " = run * ", width, ";\n"),
          width, lanes};
}

/// For a load that is contiguous along `axis`. Each 32 neighbours take 4 x 8 points, and then those
/// below, so that loads and stores both use whole sectors of the cache.
Share in_tiles(const Dims& extents, std::size_t axis, KernelWriter& writer) {
  const std::size_t last = extents.size() - 1;
  const std::int64_t width = writer.group_size() / 4;
  std::string place;
  Dim groups = 1;
  for (std::size_t i = extents.size(); i-- > 0;) {
    const std::int64_t side = i == axis ? 32 : i == last ? width : 1;
    const Dim tiles = divide_up(extents[i], side);
    const std::string tile = cat("group / ", writer.index(groups), " % ", writer.index(tiles));
    const std::string within = i == axis   ? " * 32 + u * 4 + id / 8 % 4"
                               : i == last ? cat(" * ", width, " + id / 32 * 8 + id % 8")
                                           : "";
    place += clamped(cat("c", i), tile + within, last_of(extents[i], side, writer));
    groups *= tiles;
  }
  place += cat("  const bool is_inside = wanted_c", axis, " == c", axis, " && wanted_c", last,
               " == c", last, ";\n");
  return {groups, 8, place};
}

/// With open sizes, tiles are worth a variant only in a large map.
bool suits_tiles(const Region& region, std::size_t axis, KernelWriter& writer) {
  const Dims& extents = region.space.extents;
  const std::int64_t group = writer.group_size();
  Arguments& arguments = writer.arguments();
  return group >= 32 && region.terms.size() <= 32 &&
         ((extents[axis].is_fixed() && extents.back().is_fixed()) ||
          arguments.holds(is_large(region, writer))) &&
         arguments.holds(min(extents[axis] - 24, extents.back() - group / 5) >= 0);
}

bool reduces_rows(const Region& region) {
  return std::ranges::count(region.terms, Kind::ReduceRow, &Term::kind) > 0;
}

Share share_of(const Region& region, KernelWriter& writer) {
  if (reduces_rows(region)) return by_rows(region, writer);
  const std::optional<std::size_t> axis = region.space.transposed_axis();
  if (axis && suits_tiles(region, *axis, writer))
    return in_tiles(region.space.extents, *axis, writer);
  return in_order(region, writer);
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
          term.kind == Kind::Literal || term.kind == Kind::Size || term.kind == Kind::ReduceRow ||
          (term.kind == Kind::Apply && std::ranges::all_of(term.arguments, [&](int argument) {
             return is_shared_[argument];
           })));
      if (term.kind == Kind::ReduceRow) reductions_.push_back(i);
      const bool is_loaded_ahead =
          keeps_points() && share.points() != 1 && is_streamed(region, term);
      stage_of_[i] = term.kind == Kind::ReduceRow ? stage++ : is_loaded_ahead ? 0 : stage;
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
    return share_.width > 1 && term.kind == Kind::Load &&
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
      if (stage_of_[i] == stage && is_shared_[i] && region_.terms[i].kind != Kind::ReduceRow)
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
    std::string text;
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

void write(const MapKernel& kernel, KernelWriter& writer) {
  const Region& region = kernel.body;
  writer.reaches(region.space);
  writer.set_output(region.dtype());
  const Share share = share_of(region, writer);
  const std::string points =
      writer.add_function("void", "points", "INDEX group, uint id, local ulong* room",
                          Stages(region, share, writer.needs()).text());
  const std::int64_t group = writer.group_size();
  writer.add_pass("map",
                  {{"GROUP", cat(group)},
                   {"ROOM", cat(reduces_rows(region) ? group : 1)},
                   {"POINTS(group, id, room)", points + "group, id, room)"}},
                  share.groups, group);
}

}  // namespace tsrun::opencl
