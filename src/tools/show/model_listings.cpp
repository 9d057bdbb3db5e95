#include "io/text/cutting.h"
#include "tools/show/listings.h"

namespace tsrun {
namespace {

using Entry = Overview::Entry;

bool is_input(const Entry& entry) { return entry.kind == Overview::Kind::Input; }

std::string count_or_blank(double count) { return count > 0 ? rounded_count(count) : ""; }

std::vector<std::string> input_names(const Overview& overview, const Entry& entry) {
  std::vector<std::string> names;
  names.reserve(entry.inputs.size());
  for (const int input : entry.inputs) names.push_back(overview.entries[input].name);
  return names;
}

std::vector<Entry> entries_where(const Overview& overview,
                                 const std::function<bool(const Entry&)>& test) {
  std::vector<Entry> entries;
  std::ranges::copy_if(overview.entries, std::back_inserter(entries), test);
  return entries;
}

std::string typed_names(const std::string& heading, const std::vector<Entry>& entries, Room room) {
  if (entries.empty()) return cat("no ", heading, "s\n");
  std::vector<NamedRow> rows;
  rows.reserve(entries.size());
  for (const Entry& entry : entries) rows.push_back({{entry.name}, entry.type});
  const std::vector<Repeat> repeats = find_repeats(rows, room);
  Table table({heading, ">count", "type"});
  for (const auto& [members, names] : repeats)
    table.add({names, cat(members.size()), entries[members[0]].type});
  return folded_text(std::move(table), repeats, room);
}

std::string flops_line(const Overview& overview) {
  std::vector<std::string> sizes;
  for (const std::string& name : overview.open_dimensions) sizes.push_back(printable(name) + "=1");
  return cat("FLOPs: ", rounded_count(overview.flops),
             sizes.empty() ? "" : cat(" at ", join(sizes), " (--dim sets other sizes)"),
             overview.uncounted == 0
                 ? ""
                 : cat(", without ", counted(overview.uncounted, "node"), " of unknown shape"),
             "\n");
}

JsonObject typed_name(const Entry& entry) {
  return JsonObject()
      .add("name", entry.name)
      .add("type", entry.spelt_out_type.empty() ? entry.type : entry.spelt_out_type);
}

}  // namespace

std::string type_within(const std::string& type, Room room) {
  return room.is_limited() ? cut_to(type, room.columns / 3) : type;
}

std::string folded_text(Table table, const std::vector<Repeat>& repeats, Room room,
                        const std::vector<std::string>& expendable) {
  const bool is_folded =
      std::ranges::any_of(repeats, [](const Repeat& repeat) { return repeat.rows.size() > 1; });
  if (!is_folded) table.remove_column("count");
  return cat(table.text(room, expendable),
             is_folded ? "repeated layers share a line; --all lists each\n" : "");
}

std::string summary_text(const Overview& overview, Room room) {
  Table ops({"op", ">count", ">FLOPs", ""});
  for (const auto& [name, count, flops, is_supported] : overview.ops)
    ops.add({name, cat(count), count_or_blank(flops), is_supported ? "" : "unsupported"});
  const std::string rounded = rounded_count(static_cast<double>(overview.parameters));
  const std::string head =
      cat(printable(overview.name), ": ", overview.format, " model of ",
          counted(std::ssize(overview.entries), "node"), "\nparameters: ", overview.parameters,
          " (", overview.parameters < 1000 ? "" : rounded + ", ",
          byte_size(overview.parameter_bytes), ")\n", flops_line(overview));
  return cat(head, "\n", typed_names("input", entries_where(overview, is_input), room), "\n",
             typed_names("output", entries_where(overview, &Entry::is_output), room),
             overview.ops.empty() ? "" : "\n" + ops.text());
}

std::string nodes_text(const Overview& overview, Room room) {
  const bool has_values = std::ranges::any_of(
      overview.entries, [](const Entry& entry) { return entry.value.has_value(); });
  Table table({"node", "type", "~op", ">FLOPs", has_values ? "value" : "~inputs"});
  for (const Entry& entry : overview.entries) {
    const auto [range, leading] = entry.value.value_or(std::pair("", ""));
    table.add({entry.name, type_within(entry.type, room),
               entry.what() + (entry.device.empty() ? "" : " on " + entry.device),
               count_or_blank(entry.flops),
               has_values ? cat(range, range.empty() ? "" : "  ", leading)
                          : list_of_names(input_names(overview, entry), room)});
  }
  return table.text(room);
}

JsonObject json_of(const Overview& overview) {
  const auto op_json = [](const Overview::OpCount& op) {
    return JsonObject()
        .add("name", op.name)
        .add("count", op.count)
        .add("flops", op.flops)
        .add("supported", op.is_supported);
  };
  const auto node_json = [&](const Entry& entry) {
    JsonObject node = typed_name(entry);
    node.add("op", entry.ops.empty() ? entry.what() : join(entry.ops))
        .add("inputs", input_names(overview, entry))
        .add("flops", entry.flops)
        .add("parameters", entry.parameters);
    if (entry.value) node.add("range", entry.value->first).add("leading", entry.value->second);
    return node;
  };
  return JsonObject()
      .add("name", overview.name)
      .add("format", overview.format)
      .add("inputs", json_list(entries_where(overview, is_input), typed_name))
      .add("outputs", json_list(entries_where(overview, &Entry::is_output), typed_name))
      .add("parameters", overview.parameters)
      .add("parameter_bytes", overview.parameter_bytes)
      .add("flops", overview.flops)
      .add("open_dimensions", overview.open_dimensions)
      .add("uncounted_nodes", overview.uncounted)
      .add("ops", json_list(overview.ops, op_json))
      .add("nodes", json_list(overview.entries, node_json));
}

}  // namespace tsrun
