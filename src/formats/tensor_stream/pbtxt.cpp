// The gem's pbtxt is no protobuf text: it has unescaped quotes, empty values and lines of junk. But
// each field has a line of its own, so it is read line by line.

#include "formats/tensor_stream/pbtxt.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <set>

#include "grammar/protobuf_text.h"
#include "grammar/syntax_error.h"
#include "io/document/builder.h"

namespace tsrun::tensor_stream {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r") + 1);
}

/// Takes the first line off `text`.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
  return trimmed(line);
}

std::string_view unquoted(std::string_view text) {
  return text.size() >= 2 && text.starts_with('"') ? text.substr(1, text.size() - 2) : text;
}

/// MatMul is mat_mul.
std::string snake_case(std::string_view name) {
  std::string words;
  for (const char letter : name) {
    if (letter >= 'A' && letter <= 'Z' && !words.empty()) words += '_';
    words += letter;
  }
  return lower_case(words);
}

/// Empty for the gem's UKNOWN.
std::string dtype_name(std::string_view type) {
  return type.starts_with("DT_") ? lower_case(type.substr(3)) : "";
}

struct Line {
  std::string_view name;
  std::string_view value;
  std::vector<Line> inner;

  const Line* find(std::string_view wanted) const {
    const auto found = std::ranges::find(inner, wanted, &Line::name);
    return found == inner.end() ? nullptr : &*found;
  }
  std::string_view text(std::string_view wanted) const {
    return find(wanted) != nullptr ? unquoted(find(wanted)->value) : name.substr(0, 0);
  }
};

class Converter {
 public:
  explicit Converter(const SourcePtr& source) : text_(source->text), out_(source) {}

  Doc convert() {
    std::string_view rest = text_;
    std::set<std::string_view> seen;
    out_.open(Doc::Kind::List, {});
    for (const Line& node : read_block(rest, 0)) {
      // Older versions wrote a node once for each of its users.
      if (node.name == "node" && seen.insert(node.text("name")).second) write_node(node);
    }
    return out_.close(text_.size());
  }

 private:
  DocBuilder::Place place(std::string_view part) const {
    const auto begin = static_cast<std::size_t>(part.data() - text_.data());
    return {begin, begin + part.size()};
  }

  std::vector<Line> read_block(std::string_view& rest, std::size_t depth) const {
    std::vector<Line> lines;
    while (!rest.empty()) {
      const std::string_view line = take_line(rest);
      if (line == "}" && depth > 0) return lines;
      const std::size_t colon = line.find(':');
      if (colon != std::string_view::npos) {
        lines.push_back({line.substr(0, colon), trimmed(line.substr(colon + 1))});
      } else if (line.ends_with('{')) {
        out_.check_depth(depth, place(line));
        lines.push_back(
            {trimmed(line.substr(0, line.size() - 1)), line, read_block(rest, depth + 1)});
      }
    }
    if (depth > 0)
      throw Error("the file is truncated: a '}' is missing").at(out_.span(place(rest)));
    return lines;
  }

  void write_text(std::string text, std::string_view where) {
    out_.add(out_.string(std::move(text), place(where)));
  }
  void open(Doc::Kind kind, std::string_view where) { out_.open(kind, place(where)); }
  void close(std::string_view where) { out_.add(out_.close(place(where).end)); }

  void write_node(const Line& node) {
    const std::string_view op = node.text("op");
    open(Doc::Kind::Map, node.name);
    write_text("name", node.name);
    write_text(std::string(node.text("name")), node.text("name"));
    write_text("op", node.name);
    write_text(op.empty() ? "placeholder" : snake_case(op), op);
    write_text("inputs", node.name);
    open(Doc::Kind::List, node.name);
    for (const Line& line : node.inner) {
      if (line.name == "input") write_text(std::string(unquoted(line.value)), line.value);
    }
    close(node.name);
    write_text("attrs", node.name);
    write_attributes(node);
    close(node.name);
  }

  /// The first of a name counts, and in each the last line, which follows any junk.
  void write_attributes(const Line& node) {
    std::set<std::string_view> seen;
    open(Doc::Kind::Map, node.name);
    for (const Line& line : node.inner) {
      const Line* value = line.find("value");
      if (line.name != "attr" || value == nullptr || value->inner.empty()) continue;
      const std::string_view key = line.text("key") == "T" ? "data_type" : line.text("key");
      if (!seen.insert(key).second) continue;
      write_text(std::string(key), line.name);
      write_value(value->inner.back());
    }
    close(node.name);
  }

  void write_value(const Line& line) {
    if (line.name == "tensor") return write_tensor(line);
    if (line.name == "dim") return write_scalar(line.text("size"));
    if (line.name == "list" || line.name == "shape") {
      open(Doc::Kind::List, line.name);
      for (const Line& item : line.inner) {
        if (item.name != "s") write_value(item);
      }
      return close(line.name);
    }
    const bool is_type = line.name == "type" || line.name == "dtype";
    if (is_type && !dtype_name(line.value).empty())
      return write_text(dtype_name(line.value), line.value);
    write_scalar(is_type ? line.value.substr(0, 0) : line.value);
  }

  Doc scalar(std::string_view word) const {
    std::int64_t integer = 0;
    double number = 0;
    if (word.empty()) return out_.null(place(word));
    if (word == "true" || word == "false") return out_.boolean(word == "true", place(word));
    if (std::from_chars(word.begin(), word.end(), integer).ptr == word.end())
      return out_.integer(integer, place(word));
    if (std::from_chars(word.begin(), word.end(), number).ptr == word.end())
      return out_.floating(number, place(word));
    return out_.string(word.starts_with('"') ? bytes_of(word) : std::string(word), place(word));
  }
  void write_scalar(std::string_view word) { out_.add(scalar(word)); }

  std::string bytes_of(std::string_view quoted) const {
    try {
      return grammar::unescape_protobuf_string(unquoted(quoted), 0);
    } catch (const grammar::SyntaxError&) {
      throw Error("the gem did not escape a backslash here, so the value is lost")
          .at(out_.span(place(quoted)))
          .hint("have it write the model as YAML");
    }
  }

  /// Numbers are packed as float32 or int32 whatever their dtype, and booleans are a Ruby list.
  void add_content(std::string_view content, bool are_floats, std::vector<Doc>& elements) const {
    if (content.starts_with('[')) {
      for (const std::string& word : split(content, ','))
        elements.push_back(out_.boolean(word.find("true") != std::string::npos, place(content)));
      return;
    }
    const std::string bytes = bytes_of(content);
    for (std::size_t at = 0; at + 4 <= bytes.size(); at += 4) {
      std::int32_t bits = 0;
      std::memcpy(&bits, &bytes[at], 4);
      elements.push_back(are_floats ? out_.floating(std::bit_cast<float>(bits), place(content))
                                    : out_.integer(bits, place(content)));
    }
  }

  void write_tensor(const Line& tensor) {
    Shape shape;
    std::vector<Doc> elements;
    for (const Line& line : tensor.inner) {
      for (const Line& dim : line.inner)
        shape.push_back(scalar(dim.text("size")).as_integer("a size"));
      if (line.name.ends_with("val")) elements.push_back(scalar(line.value));
      if (line.name == "tensor_content")
        add_content(line.value, tensor.text("dtype").starts_with("DT_FLOAT"), elements);
    }
    if (element_count(shape) != std::ssize(elements)) {
      throw Error("the shape ", shape, " needs ", element_count(shape), " values, but there are ",
                  elements.size())
          .at(out_.span(place(tensor.name)));
    }
    if (elements.empty()) shape = {0};
    std::size_t next = 0;
    write_nested(shape, elements, next, tensor.name);
  }

  void write_nested(std::span<const std::int64_t> shape, const std::vector<Doc>& elements,
                    std::size_t& next, std::string_view where) {
    if (shape.empty()) return out_.add(elements[next++]);
    open(Doc::Kind::List, where);
    for (std::int64_t i = 0; i < shape[0]; ++i)
      write_nested(shape.subspan(1), elements, next, where);
    close(where);
  }

  std::string_view text_;
  DocBuilder out_;
};

}  // namespace

bool is_gem_pbtxt(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    if (line == R"(op: "Const")" || line == R"(op: "Placeholder")")
      return take_line(text) == "attr {" && take_line(text) == R"(key: "T")";
  }
  return false;
}

Doc read_gem_pbtxt(const SourcePtr& source) { return Converter(source).convert(); }

}  // namespace tsrun::tensor_stream
