#include "tests/fuzz/mutations.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <vector>

#include "core/text.h"
#include "ops/registry.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t longest);

namespace tsrun::fuzz {
namespace {

using Random = std::minstd_rand;

template <class Items>
auto& any_of(Items& items, Random& random) {
  return items[random() % items.size()];
}

/// Small, or at a limit of some integer type.
std::int64_t edge_integer(Random& random) {
  if (random() % 2 == 0) return static_cast<std::int64_t>(random() % 12) - 3;
  constexpr std::array bits = {8, 16, 20, 31, 31, 32, 40, 62, 63, 63};
  const std::uint64_t near_power = (std::uint64_t{1} << any_of(bits, random)) - random() % 2;
  return static_cast<std::int64_t>(random() % 4 == 0 ? -near_power : near_power);
}

std::string edge_number(Random& random) {
  constexpr std::array floats = {"nan", "inf", "-inf", "1e30", "-1e30", "1e-30", "0.5", "1e308"};
  return random() % 5 == 0 ? any_of(floats, random) : std::to_string(edge_integer(random));
}

/// Words from earlier inputs, by what stood before them. So a dtype tends to replace a dtype, and
/// the name of an op another.
class Vocabulary {
 public:
  std::string swap(const std::string& context, std::string_view word, Random& random) {
    constexpr std::size_t most_words = 1000;
    std::vector<std::string>& known = words_[context];
    if (known.size() < most_words && std::ranges::count(known, word) == 0) known.emplace_back(word);
    return any_of(known, random);
  }

 private:
  std::map<std::string, std::vector<std::string>> words_;
};

Vocabulary vocabulary;

/// The names and numbers of a text.
std::vector<std::string_view> words_of(std::string_view text) {
  const auto is_in_word = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
  };
  std::vector<std::string_view> words;
  for (auto end = text.begin(); end != text.end();) {
    const auto start = std::find_if(end, text.end(), is_in_word);
    end = std::find_if_not(start, text.end(), is_in_word);
    if (start != end) words.emplace_back(start, end);
  }
  return words;
}

/// An op's name and one of its keywords come from the registry, since seeds may lack them.
std::string mutate_call(std::string text, std::size_t at, std::size_t size, Random& random) {
  const Op* op = registry().find(text.substr(at, size));
  const std::size_t close = text.find(')', at);
  if (op == nullptr || op->params.empty() || close == std::string::npos || random() % 2 == 0)
    return text.replace(at, size, any_of(registry().all(), random).name);
  return text.insert(close, cat(", ", any_of(op->params, random).name, "=", edge_number(random)));
}

std::string mutate_text(std::string text, Random& random) {
  const std::vector<std::string_view> words = words_of(text);
  if (words.empty()) return text;
  const std::size_t index = random() % words.size();
  const std::string word(words[index]);
  const std::size_t at = words[index].data() - text.data();
  if (text[at + word.size()] == '(') return mutate_call(text, at, word.size(), random);
  if (random() % 8 == 0) return text.replace(at, word.size(), any_of(words, random));
  if (word.find_first_not_of("-.0123456789e") != std::string::npos) {
    const std::string before(index == 0 ? "" : words[index - 1]);
    return text.replace(at, word.size(), vocabulary.swap(before, word, random));
  }
  const std::array<std::string, 8> others = {"[]", cat("[", word, "]"), cat(word, ", ", word)};
  const std::string& other = any_of(others, random);
  return text.replace(at, word.size(), other.empty() ? edge_number(random) : other);
}

struct Field {
  protozero::pbf_tag_type number;
  protozero::pbf_wire_type type;
  std::uint64_t bits = 0;
  std::string bytes;
};

/// None, if `message` is not one.
std::vector<Field> fields_of(const std::string& message) {
  using enum protozero::pbf_wire_type;
  std::vector<Field> fields;
  try {
    for (protozero::pbf_reader reader(message); reader.next();) {
      Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type()});
      if (field.type == varint) field.bits = reader.get_uint64();
      if (field.type == fixed32) field.bits = reader.get_fixed32();
      if (field.type == fixed64) field.bits = reader.get_fixed64();
      if (field.type == length_delimited) field.bytes = reader.get_bytes();
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return fields;
}

std::string message_of(const std::vector<Field>& fields) {
  using enum protozero::pbf_wire_type;
  std::string message;
  protozero::pbf_writer writer(message);
  for (const Field& field : fields) {
    if (field.type == varint) writer.add_uint64(field.number, field.bits);
    if (field.type == fixed32) writer.add_fixed32(field.number, field.bits);
    if (field.type == fixed64) writer.add_fixed64(field.number, field.bits);
    if (field.type == length_delimited) writer.add_bytes(field.number, field.bytes);
  }
  return message;
}

/// Writes an edge value over one element of an array of int32 or int64.
std::string mutate_array(std::string bytes, Random& random) {
  const std::size_t width = random() % 2 == 0 ? 4 : 8;
  if (bytes.size() < width) return mutate_bytes(bytes, width);
  const std::int64_t value = edge_integer(random);
  std::memcpy(&bytes[random() % (bytes.size() / width) * width], &value, width);
  return bytes;
}

/// `path` holds the numbers of the fields that lead to `bytes`.
std::string mutate_message(const std::string& bytes, const std::string& path, Random& random) {
  const auto is_printable = [](unsigned char c) { return std::isprint(c) != 0; };
  if (std::ranges::all_of(bytes, is_printable)) return vocabulary.swap(path, bytes, random);
  std::vector<Field> fields = fields_of(bytes);
  if (fields.empty()) return mutate_array(bytes, random);
  // Of two, the longer: a file's graph stands among many short fields.
  Field& field = *std::ranges::max({&any_of(fields, random), &any_of(fields, random)}, {},
                                   [](const Field* each) { return each->bytes.size(); });
  const std::string inner_path = cat(path, ".", field.number);
  const auto choice = random() % 32;
  if (choice == 0) {
    fields.erase(fields.begin() + (&field - fields.data()));
  } else if (choice == 1) {
    fields.push_back(Field(field));
  } else if (field.type != protozero::pbf_wire_type::length_delimited) {
    field.bits = edge_integer(random);
  } else if (choice == 2) {
    field.bytes = mutate_bytes(field.bytes, field.bytes.size() + 16);
  } else if (choice <= 4) {
    field.bytes = vocabulary.swap(inner_path, field.bytes, random);
  } else {
    field.bytes = mutate_message(field.bytes, inner_path, random);
  }
  return message_of(fields);
}

}  // namespace

std::string mutate(std::string input, Syntax syntax, Random& random) {
  if (syntax == Syntax::Protobuf) return mutate_message(input, "", random);
  // The headers of most binary formats are text.
  if (syntax == Syntax::Text || random() % 2 == 0) return mutate_text(std::move(input), random);
  return mutate_array(std::move(input), random);
}

std::string mutate_bytes(std::string input, std::size_t longest) {
  const std::size_t size = std::min(input.size(), longest);
  input.resize(longest);
  input.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(input.data()), size, longest));
  return input;
}

void mend_png_checksums(std::string& input) {
  if (!input.starts_with("\x89PNG")) return;
  auto* const bytes = reinterpret_cast<unsigned char*>(input.data());
  // A chunk is its length, its type, its data and its checksum.
  for (std::size_t at = 8; at + 12 <= input.size();) {
    std::size_t length = 0;
    for (int i = 0; i < 4; ++i) length = length << 8 | bytes[at++];
    if (at + length + 8 > input.size()) return;
    const auto checksum = crc32_z(0, bytes + at, length + 4);
    at += length + 4;
    for (int shift = 24; shift >= 0; shift -= 8) bytes[at++] = checksum >> shift;
  }
}

}  // namespace tsrun::fuzz
