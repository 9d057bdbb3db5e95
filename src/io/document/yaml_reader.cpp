#include "io/document/yaml_reader.h"

#include <yaml.h>

#include <algorithm>
#include <new>
#include <unordered_map>

#include "io/document/syntax_errors.h"
#include "io/document/yaml_scalar.h"

namespace tsrun {
namespace {

using Place = DocBuilder::Place;

/// Aliases share their values, but whoever walks the document pays for each use.
constexpr std::size_t most_aliased_values = 10'000'000;
/// A string counts as one more value for so many bytes.
constexpr std::size_t bytes_per_value = 32;

std::string_view text_of(const void* text) {
  return text != nullptr ? static_cast<const char*>(text) : "";
}

/// Turns libyaml's positions, which count characters, into byte offsets. Quick when each is near
/// the one before.
class ByteOffsets {
 public:
  explicit ByteOffsets(std::string_view text)
      : text_(text),
        is_ascii_(std::ranges::none_of(text, [](char c) { return (c & 0x80) != 0; })) {}

  std::size_t of(const yaml_mark_t& mark) {
    if (is_ascii_) return std::min(mark.index, text_.size());
    for (; characters_ < mark.index && bytes_ < text_.size(); ++characters_) {
      for (++bytes_; bytes_ < text_.size() && continues_character();) ++bytes_;
    }
    for (; characters_ > mark.index; --characters_) {
      for (--bytes_; bytes_ > 0 && continues_character();) --bytes_;
    }
    return bytes_;
  }

 private:
  bool continues_character() const { return (text_[bytes_] & 0xc0) == 0x80; }

  std::string_view text_;
  bool is_ascii_;
  std::size_t characters_ = 0;
  std::size_t bytes_ = 0;
};

/// How large a value is with its aliases expanded.
struct Extent {
  std::size_t values = 1;
  std::size_t height = 0;
};

class YamlReader {
 public:
  YamlReader(std::string_view text, DocBuilder& builder)
      : text_(text), offsets_(text), builder_(builder) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_encoding(&parser_, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text.data()),
                                 text.size());
  }
  YamlReader(const YamlReader&) = delete;
  YamlReader& operator=(const YamlReader&) = delete;
  ~YamlReader() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  void read() {
    while (event_.type != YAML_STREAM_END_EVENT) {
      yaml_event_delete(&event_);
      if (yaml_parser_parse(&parser_, &event_) == 0) throw syntax_error();
      handle({offsets_.of(event_.start_mark), offsets_.of(event_.end_mark)});
    }
  }

 private:
  struct Open {
    std::string anchor;
    Extent extent;
  };
  struct Anchored {
    Doc value;
    Extent extent;
  };

  void handle(Place place) {
    const auto& list = event_.data.sequence_start;
    const auto& map = event_.data.mapping_start;
    switch (event_.type) {
      case YAML_SCALAR_EVENT: return scalar(place);
      case YAML_ALIAS_EVENT: return alias(place);
      case YAML_SEQUENCE_START_EVENT: return open(Doc::Kind::List, list.anchor, list.tag, place);
      case YAML_MAPPING_START_EVENT: return open(Doc::Kind::Map, map.anchor, map.tag, place);
      case YAML_SEQUENCE_END_EVENT:
      case YAML_MAPPING_END_EVENT: return close(place);
      default: return;
    }
  }

  void scalar(Place place) {
    const auto& scalar = event_.data.scalar;
    const std::string_view text(reinterpret_cast<const char*>(scalar.value), scalar.length);
    // A closing "---" starts a document with nothing in it.
    if (has_root_ && place.begin == place.end) return;
    check_one_document(place);
    place.plain = scalar.style == YAML_PLAIN_SCALAR_STYLE;
    const bool has_properties = scalar.anchor != nullptr || scalar.tag != nullptr;
    if (has_properties && !(place.plain && text.empty())) place.begin = after_properties(place);
    const std::string tag = short_tag(text_of(scalar.tag));
    Doc value = builder_.expects_key() && tag.empty() ? builder_.string(std::string(text), place)
                                                      : yaml_scalar(text, tag, place, builder_);
    last_end_ = place.end;
    add(std::move(value), text_of(scalar.anchor), {1 + text.size() / bytes_per_value, 0});
  }

  void alias(Place place) {
    const std::string name(text_of(event_.data.alias.anchor));
    const auto found = anchors_.find(name);
    if (found == anchors_.end()) throw unknown_anchor(name, place);
    const auto& [value, extent] = found->second;
    builder_.check_depth(extent.height, place);
    aliased_values_ += extent.values;
    if (aliased_values_ > most_aliased_values) {
      throw Error("aliases expand to too many values (the limit is ", most_aliased_values, ")")
          .at(builder_.span(place));
    }
    last_end_ = place.end;
    add(value, "", extent);
  }

  void open(Doc::Kind kind, const yaml_char_t* anchor, const yaml_char_t* tag, Place place) {
    check_one_document(place);
    const std::string name = short_tag(text_of(tag));
    if (!name.empty() && name != "!" && name != (kind == Doc::Kind::List ? "!!seq" : "!!map")) {
      throw unknown_tag(name, builder_.span(place));
    }
    builder_.open(kind, place);
    open_.push_back({std::string(text_of(anchor)), {1, 1}});
  }

  void close(Place place) {
    // The end of an indented block has no text, and lies wherever the next token does.
    if (place.begin < place.end) last_end_ = place.end;
    const Open closed = std::move(open_.back());
    open_.pop_back();
    add(builder_.close(last_end_), closed.anchor, closed.extent);
  }

  void add(Doc value, std::string_view anchor, Extent extent) {
    if (builder_.expects_key() && !value.is(Doc::Kind::String)) value = as_key(value);
    if (!anchor.empty()) anchors_[std::string(anchor)] = {value, extent};
    if (open_.empty()) {
      has_root_ = true;
    } else {
      Extent& outer = open_.back().extent;
      outer = {outer.values + extent.values, std::max(outer.height, extent.height + 1)};
    }
    builder_.add(std::move(value));
  }

  Doc as_key(const Doc& value) const {
    const Span span = value.span();
    if (value.is(Doc::Kind::List) || value.is(Doc::Kind::Map)) {
      throw Error("a key must be text, not ", value.kind_name()).at(span).hint(quoting_hint(span));
    }
    return builder_.string(std::string(value.spelling()), {span.begin, span.end, true});
  }

  /// Where a scalar's own text starts, after its anchor and its tag.
  std::size_t after_properties(Place place) const {
    std::size_t at = place.begin;
    while (at < place.end && (text_[at] == '&' || text_[at] == '!' || text_[at] == '#')) {
      at = text_.find_first_of(text_[at] == '#' ? "\r\n" : " \t\r\n", at);
      at = text_.find_first_not_of(" \t\r\n", at);
    }
    return std::min(at, place.end);
  }

  void check_one_document(Place place) const {
    if (!has_root_) return;
    throw Error("a second YAML document starts here")
        .at(builder_.span(place))
        .hint("a file holds one document; remove the '---' above, or split the file");
  }

  Error unknown_anchor(const std::string& name, Place place) const {
    const Span span = builder_.span(place);
    if (std::ranges::any_of(open_, [&](const Open& outer) { return outer.anchor == name; })) {
      return Error("the alias *", name, " stands inside the value that it names").at(span);
    }
    std::vector<std::string> names;
    names.reserve(anchors_.size());
    for (const auto& anchor : anchors_) names.push_back(anchor.first);
    std::ranges::sort(names);
    const std::string near = suggestion(name, names);
    return Error("no anchor &", name, " comes before this alias")
        .at(span)
        .hint(near.empty() ? quoting_hint(span) : near);
  }

  Span character_at(std::size_t at) const {
    at = std::min(at, text_.size());
    const std::size_t length = std::max<std::size_t>(utf8_length(text_.substr(at)), 1);
    return builder_.span({at, std::min(at + length, text_.size())});
  }

  Error syntax_error() {
    if (parser_.error == YAML_MEMORY_ERROR) throw std::bad_alloc();
    const bool is_bad_byte = parser_.error == YAML_READER_ERROR;
    const std::size_t at = is_bad_byte ? parser_.problem_offset : offsets_.of(parser_.problem_mark);
    return yaml_error({text_of(parser_.problem), character_at(at), text_of(parser_.context),
                       character_at(offsets_.of(parser_.context_mark))});
  }

  std::string_view text_;
  ByteOffsets offsets_;
  DocBuilder& builder_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::vector<Open> open_;
  std::unordered_map<std::string, Anchored> anchors_;
  std::size_t aliased_values_ = 0;
  std::size_t last_end_ = 0;
  bool has_root_ = false;
};

}  // namespace

void read_yaml(std::string_view text, DocBuilder& builder) { YamlReader(text, builder).read(); }

}  // namespace tsrun
