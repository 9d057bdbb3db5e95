#pragma once

#include <optional>
#include <vector>

#include "core/shape.h"
#include "io/file.h"

namespace tsrun::protobuf {

/// One message in protobuf's binary format. Its fields are asked for by number, and nested messages
/// are parsed only then. Of a field that is not repeated, the last value counts.
///
/// Anything malformed throws an Error that says whether the file was cut short.
class Message {
 public:
  Message() = default;
  explicit Message(Bytes bytes);

  bool has(int field) const { return last(field) != nullptr; }

  std::int64_t integer(int field, std::int64_t otherwise = 0) const;
  float number(int field) const;
  /// A string, or bytes. They share the file's memory.
  Bytes bytes(int field) const;
  std::string text(int field) const { return std::string(bytes(field).view()); }
  /// Empty if it is absent.
  Message message(int field) const { return Message(bytes(field)); }

  // Repeated fields, packed or not.
  Ints integers(int field) const;
  std::vector<float> floats(int field) const;
  std::vector<double> doubles(int field) const;
  std::vector<std::string> texts(int field) const;
  std::vector<Message> messages(int field) const;

 private:
  /// Bytes; or a run of numbers with their tags, since a list that is not packed may be long.
  struct Field {
    int number;
    int wire_type;
    std::size_t offset;
    std::size_t size;
    std::uint64_t last;
  };

  const Field* last(int field) const;
  Bytes bytes_of(const Field& field) const;
  template <class Visit>
  void for_each_in_run(const Field& field, const Visit& visit) const;
  template <class T>
  std::vector<T> fixed_width(int field) const;

  Bytes bytes_;
  std::vector<Field> fields_;
};

/// The number and wire type of each of the first fields, as far as they are well formed. That tells
/// formats apart, even in a file that was cut short.
std::vector<std::pair<int, int>> leading_fields(std::string_view bytes, std::size_t most);

inline constexpr int varint = 0;
inline constexpr int length_delimited = 2;

}  // namespace tsrun::protobuf
