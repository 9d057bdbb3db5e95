#include "io/document/builder.h"

#include <bit>
#include <unordered_map>
#include <utility>

namespace tsrun {
namespace {

using Kind = Doc::Kind;

/// The position of each key among a map's entries.
using KeyIndex = std::unordered_map<std::string_view, std::size_t>;

/// Adds what YAML's merge key brings in: those entries of `from` whose keys are still free.
void merge(const Doc& from, std::vector<Doc::Entry>& entries, KeyIndex& index) {
  constexpr std::string_view what = "what '<<' merges";
  for (const Doc& map : from.is(Kind::List) ? from.as_list(what) : std::span(&from, 1)) {
    for (const Doc::Entry& entry : map.as_map(what)) {
      if (index.emplace(entry.name(), entries.size()).second) entries.push_back(entry);
    }
  }
}

}  // namespace

DocBuilder::DocBuilder(SourcePtr source)
    : empty_body_(std::make_shared<Doc::Body>(Doc::Body{std::move(source), {}})), root_(null({})) {}

Span DocBuilder::span(Place place) const { return null(place).span(); }

Doc DocBuilder::make(Kind kind, Place place, std::uint64_t bits) const {
  Doc doc;
  doc.body_ = empty_body_;
  doc.bits_ = bits;
  doc.begin_ = static_cast<std::uint32_t>(place.begin);
  doc.end_ = static_cast<std::uint32_t>(place.end);
  doc.kind_ = kind;
  doc.plain_ = place.plain;
  return doc;
}

template <class Content>
Doc DocBuilder::make_holding(Kind kind, Place place, Content content) const {
  auto body = std::make_shared<Doc::Body>();
  body->source = empty_body_->source;
  body->content = std::move(content);
  Doc doc = make(kind, place, 0);
  doc.body_ = std::move(body);
  return doc;
}

Doc DocBuilder::integer(std::int64_t value, Place place) const {
  return make(Kind::Integer, place, static_cast<std::uint64_t>(value));
}

Doc DocBuilder::unsigned_integer(std::uint64_t value, Place place) const {
  Doc doc = make(Kind::Integer, place, value);
  doc.large_ = !std::in_range<std::int64_t>(value);
  return doc;
}

Doc DocBuilder::floating(double value, Place place) const {
  return make(Kind::Float, place, std::bit_cast<std::uint64_t>(value));
}

Doc DocBuilder::string(std::string value, Place place) const {
  return make_holding(Kind::String, place, std::move(value));
}

void DocBuilder::add(Doc value) {
  if (open_.empty()) {
    root_ = std::move(value);
  } else {
    open_.back().items.push_back(std::move(value));
  }
}

void DocBuilder::open(Kind kind, Place place) {
  check_depth(1, place);
  open_.push_back({kind, place, {}});
}

Doc DocBuilder::close(std::size_t end) {
  Open closed = std::move(open_.back());
  open_.pop_back();
  const Place place{closed.place.begin, end};
  if (closed.kind == Kind::List) return make_holding(Kind::List, place, std::move(closed.items));
  return make_holding(Kind::Map, place, entries_from(closed.items));
}

std::vector<Doc::Entry> DocBuilder::entries_from(std::vector<Doc>& items) {
  std::vector<Doc::Entry> entries;
  entries.reserve(items.size() / 2);
  std::vector<Doc> merged;
  KeyIndex index(items.size() / 2);
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
    Doc::Entry entry{std::move(items[i]), std::move(items[i + 1])};
    if (entry.key.is_plain() && entry.name() == "<<") {
      merged.push_back(std::move(entry.value));
    } else if (const auto [first, is_new] = index.emplace(entry.name(), entries.size()); is_new) {
      entries.push_back(std::move(entry));
    } else {
      duplicates_.push_back(Error("duplicate key '", entry.name(), "'")
                                .at(entry.key.span())
                                .note("it first stands here", entries[first->second].key.span())
                                .hint("rename or remove one of the two"));
    }
  }
  for (const Doc& from : merged) merge(from, entries, index);
  return entries;
}

void DocBuilder::check_depth(std::size_t height, Place place) const {
  if (open_.size() + height <= max_depth) return;
  throw Error("lists and maps are nested too deeply (the limit is ", max_depth, " levels)")
      .at(span(place));
}

bool DocBuilder::expects_key() const {
  return !open_.empty() && open_.back().kind == Kind::Map && open_.back().items.size() % 2 == 0;
}

Span DocBuilder::innermost() const { return open_.empty() ? Span{} : span(open_.back().place); }

}  // namespace tsrun
