#include <bit>

#include "backends/opencl/point_loops.h"
#include "core/text.h"

namespace tsrun::opencl {
namespace {

using Kind = Term::Kind;

Share in_order(const Region& region, KernelWriter& writer) {
  constexpr std::size_t longest_repeated_formula = 64;
  const Dim count = region.space.count();
  const std::int64_t group = writer.group_size();
  const bool fills_device =
      !writer.needs().is_small && surely(count >= 4 * group * writer.limits().compute_units);
  const bool takes_several = region.terms.size() <= longest_repeated_formula &&
                             (fills_device || writer.arguments().holds(is_large(region, writer)));
  const std::int64_t points = takes_several ? 4 : 1;
  const std::int64_t width = takes_several ? run_width(region, writer) : 1;
  const std::int64_t runs = points / width;
  // Small maps that differ only in their length are one kernel.
  const std::string last = writer.needs().is_small
                               ? writer.arguments().constant(count.fixed() / width - 1)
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

}  // namespace

void write(const MapKernel& kernel, KernelWriter& writer) {
  const Region& region = kernel.body;
  writer.reaches(region.space);
  writer.set_output(region.dtype());
  const Share share = share_of(region, writer);
  const std::string points =
      writer.add_function("void", "points", "INDEX group, uint id, local ulong* room",
                          point_loops(region, share, writer.needs()));
  const std::int64_t group = writer.group_size();
  writer.add_entry("map", {{"POINTS(group, id, room)", points + "group, id, room)"}}, share.groups,
                   group, reduces_rows(region) ? group * sizeof(std::uint64_t) : 0);
}

}  // namespace tsrun::opencl
