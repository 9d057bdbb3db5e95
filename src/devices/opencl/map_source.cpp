#include <bit>

#include "core/text.h"
#include "devices/opencl/kernel_source.h"

// A work-item takes several points, and loads them all before it computes any. Memory reaches its
// full speed only with that many loads in flight.

namespace tsrun::opencl {
namespace {

using Kind = Term::Kind;

/// Which points each work-item takes.
struct Share {
  std::int64_t groups;
  std::int64_t points;  ///< For each item.
  /// Statements that give the coordinates of its point `u`, and say whether that `is_inside`. If
  /// not, they are those of another point.
  std::string place;
  std::int64_t lanes = 1;  ///< How many items share a row.
};

/// Names an index, which goes up to the next multiple of `unit` but must stay below `count`.
std::string clamped(std::string_view name, const std::string& wanted, std::int64_t count,
                    std::int64_t unit) {
  return cat("  const INDEX wanted_", name, " = ", wanted, ";\n  const INDEX ", name, " = ",
             count % unit == 0 ? cat("wanted_", name)
                               : cat("min(wanted_", name, ", (INDEX)", count - 1, ")"),
             ";\n");
}

Share in_order(const Region& region, const KernelWriter& writer) {
  constexpr std::size_t longest_repeated_formula = 64;
  const std::int64_t count = region.space.count();
  const std::int64_t group = writer.group_size();
  const bool is_large = count >= 64 * group * writer.limits().compute_units;
  const std::int64_t points = is_large && region.terms.size() <= longest_repeated_formula ? 4 : 1;
  const Shape& extents = region.space.extents;
  return {
      divide_up(count, group * points), points,
      cat(clamped("i", cat("(group * ", points, " + u) * ", group, " + id"), count, group * points),
          "  const bool is_inside = wanted_i == i;\n",
          coordinates(extents, first_axes(extents.size()), "i"))};
}

Share by_rows(const Shape& extents, std::int64_t group) {
  const std::int64_t columns = extents.back();
  const std::int64_t rows = element_count(extents) / columns;
  const std::int64_t lanes =
      std::min<std::int64_t>(std::bit_ceil<std::uint64_t>(divide_up(columns, 8)), group);
  const std::string column = cat("c", extents.size() - 1);
  return {
      divide_up(rows, group / lanes), divide_up(columns, lanes),
      cat(clamped("row", cat("group * ", group / lanes, " + id / ", lanes), rows, group / lanes),
          clamped(column, cat("u * ", lanes, " + id % ", lanes), columns, lanes),
          "  const bool is_inside = wanted_row == row && wanted_", column, " == ", column, ";\n",
          coordinates(extents, first_axes(extents.size() - 1), "row")),
      lanes};
}

/// For a load that is contiguous along `axis`. Each 32 neighbours take 4 x 8 points, and then those
/// below, so that loads and stores both use whole sectors of the cache.
Share in_tiles(const Shape& extents, std::size_t axis, std::int64_t group) {
  const std::size_t last = extents.size() - 1;
  const std::int64_t width = group / 4;
  Shape tiles = extents;
  tiles[axis] = divide_up(extents[axis], 32);
  tiles[last] = divide_up(extents[last], width);
  std::string place;
  std::int64_t stride = 1;
  for (std::size_t i = tiles.size(); i-- > 0; stride *= tiles[i]) {
    const std::string tile = cat("group / ", stride, " % ", tiles[i]);
    const std::string within = i == axis   ? " * 32 + u * 4 + id / 8 % 4"
                               : i == last ? cat(" * ", width, " + id / 32 * 8 + id % 8")
                                           : "";
    place += clamped(cat("c", i), tile + within, extents[i],
                     i == axis   ? 32
                     : i == last ? width
                                 : 1);
  }
  place += cat("  const bool is_inside = wanted_c", axis, " == c", axis, " && wanted_c", last,
               " == c", last, ";\n");
  return {element_count(tiles), 8, place};
}

bool reduces_rows(const Region& region) {
  return std::ranges::count(region.terms, Kind::ReduceRow, &Term::kind) > 0;
}

Share share_of(const Region& region, const KernelWriter& writer) {
  const Shape& extents = region.space.extents;
  const std::int64_t group = writer.group_size();
  if (reduces_rows(region)) return by_rows(extents, group);
  const std::optional<std::size_t> axis = region.space.transposed_axis();
  if (axis && group >= 32 && extents[*axis] >= 24 && extents.back() >= group / 5 &&
      region.terms.size() <= 32)
    return in_tiles(extents, *axis, group);
  return in_order(region, writer);
}

/// Writes a region as loops over an item's points: one for the loads, and then one up to each
/// reduction.
class Stages {
 public:
  Stages(const Region& region, const Share& share, Needs& needs)
      : region_(region), share_(share), needs_(needs), stage_of_(region.terms.size()) {
    int stage = 1;
    for (std::size_t i = 0; i < stage_of_.size(); ++i) {
      const Term& term = region.terms[i];
      is_shared_.push_back(
          term.kind == Kind::Literal || term.kind == Kind::ReduceRow ||
          (term.kind == Kind::Apply && std::ranges::all_of(term.arguments, [&](int argument) {
             return is_shared_[argument];
           })));
      if (term.kind == Kind::ReduceRow) reductions_.push_back(i);
      stage_of_[i] = region.terms[i].kind == Kind::ReduceRow ? stage++
                     : is_streamed(region.terms[i])          ? 0
                                                             : stage;
    }
  }

  std::string text() const {
    std::string text;
    for (std::size_t i = 0; i < stage_of_.size(); ++i) {
      if (is_kept(i))
        text +=
            cat("  ", type_name(region_.terms[i].dtype), " kept", i, "[", share_.points, "];\n");
    }
    if (std::ranges::count(stage_of_, 0) > 0) text += loop(0, "");
    for (const std::size_t i : reductions_) text += reduction(i);
    return text + loop(last_stage(), cat("  if (is_inside) out[", offset(region_.space.layouts[0]),
                                         "] = t", stage_of_.size() - 1, ";\n"));
  }

 private:
  int last_stage() const { return static_cast<int>(reductions_.size()) + 1; }

  /// Whether it is a load that no cache is likely to hold.
  bool is_streamed(const Term& term) const {
    return share_.points > 1 && term.kind == Kind::Load &&
           std::ranges::count(region_.space.layouts[term.layout].strides, 0) == 0;
  }

  /// Whether a later stage needs its value at each point.
  bool is_kept(std::size_t i) const {
    if (is_shared_[i]) return false;
    if (i + 1 == stage_of_.size()) return stage_of_[i] < last_stage();
    for (std::size_t user = i + 1; user < stage_of_.size() && stage_of_[i] < last_stage(); ++user) {
      if (stage_of_[user] > stage_of_[i] &&
          std::ranges::count(region_.terms[user].arguments, i) > 0)
        return true;
    }
    return false;
  }

  std::string loop(int stage, const std::string& ending) const {
    constexpr std::int64_t most_unrolled = 40;
    std::string text;
    for (std::size_t i = 0; i < stage_of_.size(); ++i) {
      if (stage_of_[i] == stage && is_shared_[i] && region_.terms[i].kind != Kind::ReduceRow)
        text += statement(region_, i, needs_);
    }
    text += cat(share_.points <= most_unrolled ? "  _Pragma(\"unroll\")" : "",
                " for (uint u = 0; u < ", share_.points, "; ++u) {\n", share_.place);
    for (std::size_t i = 0; i < stage_of_.size(); ++i) {
      if (stage_of_[i] < stage && is_kept(i))
        text += cat("  const ", type_name(region_.terms[i].dtype), " t", i, " = kept", i, "[u];\n");
      if (stage_of_[i] != stage || is_shared_[i]) continue;
      text += statement(region_, i, needs_);
      if (is_kept(i)) text += cat("  kept", i, "[u] = t", i, ";\n");
    }
    return cat(text, ending, "  }\n");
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
