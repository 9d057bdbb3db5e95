#include "io/protobuf/message.h"

#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "core/error.h"

namespace tsrun::protobuf {
namespace {

constexpr int fixed64 = 1;
constexpr int fixed32 = 5;

Error malformed(int field) {
  return Error("the file is corrupt: its protobuf field ", field, " has the wrong type");
}

std::uint64_t take_number(protozero::pbf_reader& reader) {
  const auto wire_type = static_cast<int>(reader.wire_type());
  return wire_type == varint    ? reader.get_uint64()
         : wire_type == fixed64 ? reader.get_fixed64()
                                : reader.get_fixed32();
}

template <class Action>
void translating_errors(const Action& action) {
  try {
    action();
  } catch (const protozero::end_of_buffer_exception&) {
    throw Error("the file is truncated: a protobuf field runs past its end")
        .hint("download or copy it again");
  } catch (const protozero::exception& error) {
    throw Error("the file is corrupt: it is not valid protobuf (", error.what(), ")");
  }
}

}  // namespace

Message::Message(Bytes bytes) : bytes_(std::move(bytes)) {
  translating_errors([&] {
    const std::string_view all = bytes_.view();
    protozero::pbf_reader reader(all.data(), all.size());
    for (std::size_t start = 0; reader.next(); start = all.size() - reader.length()) {
      const auto number = static_cast<int>(reader.tag());
      const auto wire_type = static_cast<int>(reader.wire_type());
      if (wire_type == length_delimited) {
        const protozero::data_view view = reader.get_view();
        fields_.push_back(
            {number, wire_type, static_cast<std::size_t>(view.data() - all.data()), view.size()});
        continue;
      }
      if (fields_.empty() || fields_.back().number != number ||
          fields_.back().wire_type != wire_type)
        fields_.push_back({number, wire_type, start});
      Field& run = fields_.back();
      run.last = take_number(reader);
      run.size = all.size() - reader.length() - run.offset;
    }
  });
}

template <class Visit>
void Message::for_each_in_run(const Field& field, const Visit& visit) const {
  for (protozero::pbf_reader reader(bytes_.view().data() + field.offset, field.size);
       reader.next();)
    visit(take_number(reader));
}

const Message::Field* Message::last(int field) const {
  const auto found = std::find_if(fields_.rbegin(), fields_.rend(),
                                  [&](const Field& each) { return each.number == field; });
  return found == fields_.rend() ? nullptr : &*found;
}

Bytes Message::bytes_of(const Field& field) const {
  if (field.wire_type != length_delimited) throw malformed(field.number);
  return bytes_.slice(field.offset, field.size);
}

std::int64_t Message::integer(int field, std::int64_t otherwise) const {
  const Field* found = last(field);
  if (found != nullptr && found->wire_type != varint) throw malformed(field);
  return found != nullptr ? static_cast<std::int64_t>(found->last) : otherwise;
}

float Message::number(int field) const {
  const std::vector<float> all = floats(field);
  return all.empty() ? 0 : all.back();
}

Bytes Message::bytes(int field) const {
  const Field* found = last(field);
  return found != nullptr ? bytes_of(*found) : Bytes();
}

Ints Message::integers(int field) const {
  Ints values;
  for (const Field& each : fields_) {
    if (each.number != field) continue;
    if (each.wire_type == varint) {
      for_each_in_run(
          each, [&](std::uint64_t bits) { values.push_back(static_cast<std::int64_t>(bits)); });
      continue;
    }
    const std::string_view packed = bytes_of(each).view();
    translating_errors([&] {
      for (const char *at = packed.data(), *end = at + packed.size(); at != end;) {
        values.push_back(static_cast<std::int64_t>(protozero::decode_varint(&at, end)));
      }
    });
  }
  return values;
}

template <class T>
std::vector<T> Message::fixed_width(int field) const {
  std::vector<T> values;
  for (const Field& each : fields_) {
    if (each.number != field) continue;
    if (each.wire_type == (sizeof(T) == 4 ? fixed32 : fixed64)) {
      for_each_in_run(
          each, [&](std::uint64_t bits) { std::memcpy(&values.emplace_back(), &bits, sizeof(T)); });
      continue;
    }
    const std::string_view bytes = bytes_of(each).view();
    if (bytes.size() % sizeof(T) != 0) throw malformed(field);
    values.resize(values.size() + bytes.size() / sizeof(T));
    std::ranges::copy(bytes, reinterpret_cast<char*>(values.data() + values.size()) - bytes.size());
  }
  return values;
}

std::vector<float> Message::floats(int field) const { return fixed_width<float>(field); }
std::vector<double> Message::doubles(int field) const { return fixed_width<double>(field); }

std::vector<std::string> Message::texts(int field) const {
  std::vector<std::string> values;
  for (const Field& each : fields_) {
    if (each.number == field) values.emplace_back(bytes_of(each).view());
  }
  return values;
}

std::vector<Message> Message::messages(int field) const {
  std::vector<Message> values;
  for (const Field& each : fields_) {
    if (each.number == field) values.emplace_back(bytes_of(each));
  }
  return values;
}

std::vector<std::pair<int, int>> leading_fields(std::string_view bytes, std::size_t most) {
  std::vector<std::pair<int, int>> found;
  try {
    for (protozero::pbf_reader reader(bytes.data(), bytes.size());
         found.size() < most && reader.next(); reader.skip()) {
      found.emplace_back(reader.tag(), static_cast<int>(reader.wire_type()));
    }
  } catch (const protozero::exception&) {  // NOLINT(bugprone-empty-catch)
                                           // What came before still counts.
  }
  return found;
}

}  // namespace tsrun::protobuf
