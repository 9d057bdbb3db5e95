#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

// Numbers and texts in a message between processes: ranks, or the workers of a test. All are the
// same program, so what is read is trusted to be what was written.

namespace tsrun {

inline void put_number(std::string& out, std::int64_t number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

inline void put_text(std::string& out, std::string_view text) {
  put_number(out, std::ssize(text));
  out += text;
}

inline std::int64_t take_number(std::string_view& rest) {
  std::int64_t number = 0;
  std::memcpy(&number, rest.data(), sizeof number);
  rest.remove_prefix(sizeof number);
  return number;
}

inline std::string_view take_text(std::string_view& rest) {
  const std::int64_t size = take_number(rest);
  const std::string_view text = rest.substr(0, size);
  rest.remove_prefix(size);
  return text;
}

/// Whether all of a text has arrived.
inline bool starts_with_text(std::string_view bytes) {
  if (bytes.size() < sizeof(std::int64_t)) return false;
  const std::int64_t size = take_number(bytes);
  return size <= std::ssize(bytes);
}

inline std::string pack(const std::vector<std::string>& texts) {
  std::string bytes;
  for (const std::string& text : texts) put_text(bytes, text);
  return bytes;
}

inline std::vector<std::string> unpack(std::string_view bytes) {
  std::vector<std::string> texts;
  while (!bytes.empty()) texts.emplace_back(take_text(bytes));
  return texts;
}

}  // namespace tsrun
