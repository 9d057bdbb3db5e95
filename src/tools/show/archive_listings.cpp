#include "tools/show/listings.h"

namespace tsrun {
namespace {

using Members = std::vector<ArchiveMember>;

struct Total {
  std::int64_t tensors = 0;
  std::int64_t elements = 0;
  std::size_t bytes = 0;

  void add(const ArchiveMember& member) {
    ++tensors;
    elements += member.type ? member.type->count() : 0;
    bytes += member.bytes;
  }
  std::string rounded_elements() const { return rounded_count(static_cast<double>(elements)); }
};

Total total_of(const Members& members) {
  Total total;
  for (const ArchiveMember& member : members) total.add(member);
  return total;
}

std::map<std::string, Total> totals_by_dtype(const Members& members) {
  std::map<std::string, Total> totals;
  for (const ArchiveMember& member : members) {
    if (member.type) totals[cat(member.type->dtype)].add(member);
  }
  return totals;
}

std::string dtype_table(const Members& members) {
  Table table({"dtype", ">tensors", ">elements", ">size"});
  for (const auto& [dtype, total] : totals_by_dtype(members))
    table.add({dtype, cat(total.tensors), total.rounded_elements(), byte_size(total.bytes)});
  return table.text();
}

std::string key_table(const Members& members, Room room) {
  std::vector<NamedRow> rows;
  for (const ArchiveMember& member : members)
    rows.push_back({{member.key}, member.type ? cat(*member.type) : "?"});
  const std::vector<Repeat> repeats = find_repeats(rows, room);
  Table table({"key", ">count", "type", ">elements", ">size"});
  for (const auto& [repeated, keys] : repeats) {
    Total total;
    for (const std::size_t row : repeated) total.add(members[row]);
    const bool is_known = members[repeated[0]].type.has_value();
    table.add({keys, cat(total.tensors), rows[repeated[0]].facts,
               is_known ? total.rounded_elements() : "", is_known ? byte_size(total.bytes) : ""});
  }
  return folded_text(std::move(table), repeats, room, {"elements", "size"});
}

JsonObject member_json(const ArchiveMember& member) {
  JsonObject json;
  json.add("key", member.key);
  if (!member.type) return json.add("error", member.problem);
  return json.add("dtype", name_of(member.type->dtype))
      .add("shape", member.type->shape)
      .add("elements", member.type->count())
      .add("bytes", member.bytes);
}

}  // namespace

std::string archive_text(const std::string& name, const Members& members, Room room) {
  const Total total = total_of(members);
  std::string head = cat(printable(name), ": archive of ", counted(total.tensors, "tensor"), "\n");
  if (members.empty()) return head;
  return cat(head, "elements: ", total.elements, " (",
             total.elements < 1000 ? "" : total.rounded_elements() + ", ", byte_size(total.bytes),
             ")\n\n", dtype_table(members), "\n", key_table(members, room));
}

JsonObject archive_json(const std::string& name, const Members& members) {
  std::vector<JsonObject> dtypes;
  for (const auto& [dtype, total] : totals_by_dtype(members)) {
    dtypes.push_back(JsonObject()
                         .add("name", dtype)
                         .add("tensors", total.tensors)
                         .add("elements", total.elements)
                         .add("bytes", total.bytes));
  }
  const Total total = total_of(members);
  return JsonObject()
      .add("name", name)
      .add("format", "archive")
      .add("elements", total.elements)
      .add("bytes", total.bytes)
      .add("dtypes", dtypes)
      .add("tensors", json_list(members, member_json));
}

}  // namespace tsrun
