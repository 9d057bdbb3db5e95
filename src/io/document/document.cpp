#include "io/document/document.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/unicode.h"
#include "io/document/builder.h"
#include "io/document/string_offsets.h"

namespace tsrun {
namespace {

/// Whether `doc` is a piece of an unquoted expression that YAML cut at a comma or a colon.
bool is_fragment(const Doc& doc) {
  if (!doc.is_plain() || !doc.is(Doc::Kind::String)) return false;
  const auto count = [&](char c) { return std::ranges::count(doc.spelling(), c); };
  return count('(') != count(')') || count('[') != count(']');
}

}  // namespace

Span Doc::span() const { return body_ ? Span{body_->source, begin_, end_} : Span{}; }

std::string_view Doc::spelling() const {
  return body_ ? std::string_view(body_->source->text).substr(begin_, end_ - begin_) : "";
}

std::string_view Doc::kind_name() const {
  constexpr std::array<std::string_view, 7> names = {
      "null", "a boolean", "an integer", "a float", "a string", "a list", "a map"};
  return names[static_cast<std::size_t>(kind_)];
}

Error Doc::wrong_kind(std::string_view what, std::string_view wanted) const {
  const bool is_blank = is(Kind::Null) && begin_ == end_;
  return Error(what, " must be ", wanted, ", not ", is_blank ? "empty" : kind_name()).at(span());
}

bool Doc::as_bool(std::string_view what) const {
  if (!is(Kind::Bool)) throw wrong_kind(what, "true or false");
  return bits_ != 0;
}

std::int64_t Doc::as_integer(std::string_view what) const {
  if (is(Kind::Float)) {
    const auto value = std::bit_cast<double>(bits_);
    if (std::abs(value) < 0x1p53 && std::trunc(value) == value) {
      return static_cast<std::int64_t>(value);
    }
  }
  if (!is(Kind::Integer)) throw wrong_kind(what, "an integer");
  if (large_) throw Error(what, " is too large (the limit is 2^63 - 1)").at(span());
  return static_cast<std::int64_t>(bits_);
}

std::optional<std::uint64_t> Doc::large_integer() const {
  return large_ ? std::optional(bits_) : std::nullopt;
}

double Doc::as_number(std::string_view what) const {
  if (is(Kind::Float)) return std::bit_cast<double>(bits_);
  if (!is(Kind::Integer)) throw wrong_kind(what, "a number");
  return large_ ? static_cast<double>(bits_) : static_cast<double>(as_integer(what));
}

const std::string& Doc::as_string(std::string_view what) const {
  if (is(Kind::String)) return std::get<std::string>(body_->content);
  const bool is_bare = !is(Kind::List) && !is(Kind::Map) && begin_ < end_;
  throw wrong_kind(what, "a string").hint(is_bare ? "put it in quotes to make it one" : "");
}

std::span<const Doc> Doc::as_list(std::string_view what) const {
  if (!is(Kind::List)) throw wrong_kind(what, "a list");
  return std::get<std::vector<Doc>>(body_->content);
}

std::span<const Doc::Entry> Doc::as_map(std::string_view what) const {
  if (is(Kind::Map)) return std::get<std::vector<Entry>>(body_->content);
  const bool lacks_space = plain_ && spelling().find(':') != std::string_view::npos;
  throw wrong_kind(what, "a map").hint(lacks_space ? "put a space after the ':' of a key" : "");
}

const Doc* Doc::find(std::string_view key) const {
  if (!is(Kind::Map)) return nullptr;
  for (const Entry& entry : as_map("a map")) {
    if (entry.name() == key) return &entry.value;
  }
  return nullptr;
}

std::vector<Error> Doc::unknown_keys(const std::vector<std::string>& known,
                                     std::string_view what) const {
  std::vector<Error> errors;
  bool after_cut = false;
  for (const Entry& entry : as_map(what)) {
    if (std::ranges::find(known, entry.name()) == known.end()) {
      const bool was_split = is_fragment(entry.key) || (after_cut && entry.value.is(Kind::Null));
      errors.push_back(
          Error("unknown key '", abridged(entry.name()), "' in ", what)
              .at(entry.key.span())
              .hint(was_split ? "YAML split an expression at a ',' or ': '; quote the expression"
                              : suggestion(entry.name(), known, "the keys are:")));
    }
    after_cut = after_cut || is_fragment(entry.value);
  }
  return errors;
}

Span Doc::span_within(std::size_t begin, std::size_t end) const {
  if (!is(Kind::String)) return span();
  const auto range = written_range(spelling(), plain_, as_string("a string"), begin, end);
  if (!range) return span();
  return {body_->source, static_cast<std::uint32_t>(begin_ + range->first),
          static_cast<std::uint32_t>(begin_ + range->second)};
}

}  // namespace tsrun
