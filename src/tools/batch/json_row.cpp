#include "tools/batch/json_row.h"

#include <cmath>
#include <utility>

#include "io/csv/splitter.h"
#include "io/document/json_reader.h"
#include "io/file.h"
#include "io/tensors/nested_list.h"
#include "io/tensors/tensor_doc.h"
#include "io/tensors/tensor_text.h"
#include "io/text/encoding.h"
#include "tools/batch/column.h"

namespace tsrun::batch {
namespace {

using Kind = Doc::Kind;

bool is_alike(std::string_view a, std::string_view b) {
  return a == b || lower_case(a) == lower_case(b);
}

/// By exact name, or else in any letter case.
const Doc& value_under(const Doc& object, const std::string& key) {
  if (const Doc* exact = object.find(key)) return *exact;
  std::vector<std::string> keys;
  for (const Doc::Entry& entry : object.as_map("a row")) {
    if (is_alike(entry.name(), key)) return entry.value;
    keys.push_back(entry.name());
  }
  throw Error("this row has no key '", key, "'").hint(suggestion(key, keys, "its keys are"));
}

/// Standard JSON, with each number as it was written.
std::string respelt(const Doc& doc) {
  if (doc.is(Kind::String)) return json_string(doc.as_string("text"));
  std::vector<std::string> items;
  if (doc.is(Kind::List)) {
    for (const Doc& item : doc.as_list("a list")) items.push_back(respelt(item));
    return cat("[", join(items), "]");
  }
  if (doc.is(Kind::Map)) {
    for (const Doc::Entry& entry : doc.as_map("an object"))
      items.push_back(cat(respelt(entry.key), ": ", respelt(entry.value)));
    return cat("{", join(items), "}");
  }
  if (doc.is(Kind::Float) && !std::isfinite(doc.as_number("a number")))
    return json_string(element_text(Tensor::scalar(doc.as_number("a number")), 0));
  return std::string(doc.spelling());
}

KeptValue kept_value(const Doc& doc) {
  if (doc.is(Kind::String)) return {doc.as_string("text")};
  return {respelt(doc), true};
}

bool holds_null(const Doc& doc) {
  return doc.is(Kind::Null) ||
         (doc.is(Kind::List) && std::ranges::any_of(doc.as_list("a list"), holds_null));
}

Literal literal_for(const RowInput& input, const Doc& doc) {
  try {
    // pandas writes null for NaN. Other numbers are read as doubles, as PlainJson reads them.
    if (is_float(input.type.dtype) && holds_null(doc))
      return {read_nested_list(doc, DType::Float64, true).tensor, false};
    if (input.type.dtype == DType::String && is_plain_object(doc))
      return {Tensor::of_strings({}, {respelt(doc)})};
    return read_literal(doc);
  } catch (Error& error) {
    error.within(cat("input '", input.name, "'"));
    throw;
  }
}

/// Several keys hold one number each, as the cells of a table do.
Field picked_field(const RowInput& input, const Doc& object, const std::vector<std::string>& keys,
                   const DimensionSizes& sizes) {
  if (keys.size() == 1) return fit_value(input, literal_for(input, value_under(object, keys[0])));
  std::optional<Field> field = fit_cells(input, std::ssize(keys), sizes);
  Column cells({input.type.dtype, {}});
  for (const std::string& key : keys) {
    const RowInput cell{.name = cat(input.name, ": ", key),
                        .type = {input.type.dtype, std::vector<Dimension>()}};
    cells.add(fit_value(cell, literal_for(cell, value_under(object, key))).value);
  }
  const Tensor all = cells.take(0, std::ssize(keys), std::ssize(keys)).clone();
  field->value = all.reshaped(field->value.shape());
  return *field;
}

/// The same error without its span, which would count lines from the start of the row.
Error without_span(const Error& error) {
  Error plain = Error(error.message()).as(error.kind());
  for (const std::string& hint : error.hints()) plain.hint(hint);
  return plain;
}

}  // namespace

JsonRowParser::JsonRowParser(const RowInputs& inputs, const SourceOptions& options)
    : inputs_(inputs), options_(options), name_(display_name(options.path)) {
  for (const Pick& pick : options.picks) {
    std::vector<std::string>& keys = picked_keys_.emplace_back(split(pick.selection, ','));
    for (std::string& key : keys) key = std::string(csv::trimmed(key));
    if (keys.size() > 1 && !fit_cells(*pick.input, std::ssize(keys), options.sizes)) {
      throw Error("input '", pick.input->name, "' is ", pick.input->type.text(), ", which ",
                  keys.size(), " keys cannot fill");
    }
  }
}

void JsonRowParser::read(std::string_view text, std::int64_t line, Row& row) {
  if (read_plain(text, row)) return;
  row.fields.clear();
  row.kept.clear();
  try {
    const Doc doc = parse(text);
    doc.is(Kind::Map) ? read_object(doc, line, row) : read_bare(doc, row);
  } catch (const Error& error) {
    if (error.span()) throw without_span(error);
    throw;
  }
}

/// Returns false if the row needs the full parser.
bool JsonRowParser::read_plain(std::string_view text, Row& row) {
  if (!options_.picks.empty() || options_.keeps_all_but) return false;
  row.fields.clear();
  row.kept.resize(options_.kept.size());
  plain_.start(text);
  if (!plain_.take('{')) {
    const RowInput* input = row.kept.empty() ? inputs_.only() : nullptr;
    return input != nullptr && read_plain_value({.input = input}, row) && plain_.is_done();
  }
  for (const Member& member : members_) {
    if (plain_.take_string() != member.key || !plain_.take(':') || !read_plain_value(member, row) ||
        !plain_.take(&member == &members_.back() ? '}' : ','))
      return false;
  }
  std::ranges::sort(row.fields, {}, &Field::input);
  return !members_.empty() && plain_.is_done();
}

bool JsonRowParser::read_plain_value(const Member& member, Row& row) {
  if (member.input != nullptr) {
    try {
      const std::optional<Literal> numbers = plain_.take_numbers();
      if (numbers) row.fields.push_back(fit_value(*member.input, *numbers));
      return numbers.has_value();
    } catch (const Error&) {
      return false;
    }
  }
  const std::optional<std::string_view> number = plain_.take_number();
  const std::optional<std::string_view> text = number ? number : plain_.take_string();
  if (text && member.kept) row.kept[*member.kept] = {std::string(*text), number.has_value()};
  return text.has_value();
}

void JsonRowParser::note_members(const Doc& object, const std::vector<Member>& fed) {
  members_.clear();
  std::size_t kept = 0;
  for (const Doc::Entry& entry : object.as_map("a row")) {
    const auto found = std::ranges::find(fed, entry.name(), &Member::key);
    Member& member = members_.emplace_back(found != fed.end() ? *found : Member{entry.name()});
    for (std::size_t i = 0; i < options_.kept.size(); ++i) {
      if (&value_under(object, options_.kept[i]) == &entry.value) member.kept = i;
    }
    kept += member.kept && member.input == nullptr ? 1 : 0;
  }
  // One key may be kept under two spellings, or also feed an input.
  if (kept != options_.kept.size()) members_.clear();
}

Doc JsonRowParser::parse(std::string_view text) const {
  // Files that were joined have a byte-order mark in the middle.
  if (text.starts_with("\ufeff")) text.remove_prefix(3);
  text = csv::trimmed(text);
  if (text.ends_with(',')) text.remove_suffix(1);
  const SourcePtr source =
      is_utf8(text) ? make_source(name_, std::string(text)) : decode_source(name_, text);
  DocBuilder builder(source);
  if (std::optional<Error> error = read_json(source->text, builder)) {
    const bool is_indented = text == "{" || text == "[";
    throw Error(error->hint(is_indented ? "a row is one line; `jq -c` writes JSON so" : ""));
  }
  if (!builder.duplicates().empty()) throw Error(builder.duplicates()[0]);
  return builder.root();
}

void JsonRowParser::keep_keys_of(std::string_view first_row) {
  try {
    const Doc object = parse(first_row);
    std::vector<std::string> keys;
    for (const Doc::Entry& entry : object.as_map("a row whose keys are kept"))
      keys.push_back(entry.name());
    kept_ = kept_among(keys, options_);
  } catch (const Error& error) {
    throw without_span(error);
  }
}

void JsonRowParser::keep_values(const Doc& object, Row& row) const {
  for (const std::string& key : kept_) {
    const bool is_absent = options_.keeps_all_but && object.find(key) == nullptr;
    row.kept.push_back(is_absent ? KeptValue{"null", true} : kept_value(value_under(object, key)));
  }
  if (!options_.keeps_all_but) return;
  for (const Doc::Entry& entry : object.as_map("a row")) {
    if (std::ranges::count(kept_, entry.name()) +
            std::ranges::count(*options_.keeps_all_but, entry.name()) ==
        0) {
      throw Error("this row has the key '", entry.name(),
                  "', and the first has not, so the output has no place for it")
          .hint("give the first row that key, with null");
    }
  }
}

void JsonRowParser::read_object(const Doc& object, std::int64_t line, Row& row) {
  keep_values(object, row);
  for (std::size_t i = 0; i < picked_keys_.size(); ++i) {
    row.fields.push_back(
        picked_field(*options_.picks[i].input, object, picked_keys_[i], options_.sizes));
  }
  std::vector<Member> fed;
  std::vector<std::string> unused;
  for (const Doc::Entry& entry : object.as_map("a row")) {
    if (is_spoken_for(entry.name())) continue;
    const RowInput* input = inputs_.find(entry.name());
    const bool is_outdone =
        input != nullptr && (std::ranges::count(row.fields, input, &Field::input) > 0 ||
                             (input->name != entry.name() && object.find(input->name) != nullptr));
    if (input == nullptr || is_outdone) {
      unused.push_back(entry.name());
    } else {
      row.fields.push_back(fit_value(*input, literal_for(*input, entry.value)));
      fed.push_back({entry.name(), input});
    }
  }
  // Rows that differ only in the order of their keys go in one batch.
  std::ranges::sort(row.fields, {}, &Field::input);
  inputs_.require_all(row.fields, "key", unused);
  const std::string doubt = unused.empty() ? "" : inputs_.misspelling(row.fields, unused);
  note_members(object, fed);
  if (!doubt.empty() && !std::exchange(has_warned_, true))
    options_.warn(cat(name_, ":", line), doubt);
}

void JsonRowParser::read_bare(const Doc& value, Row& row) const {
  const auto items = one_or_many(value);
  if (!items.empty() && items[0].is(Kind::Map) && !is_tensor_map(items[0])) {
    throw Error("this is a list of rows, and not one row")
        .hint("write one on each line, as `jq -c '.[]'` does");
  }
  if (inputs_.only() == nullptr || !kept_.empty() || !options_.picks.empty()) {
    throw Error("this row is ", value.kind_name(), ", but it must be an object with keys")
        .hint("the inputs are ", join_some(inputs_.names()));
  }
  row.fields.push_back(fit_value(*inputs_.only(), literal_for(*inputs_.only(), value)));
}

bool JsonRowParser::is_spoken_for(const std::string& key) const {
  const auto holds_key = [&](const std::vector<std::string>& keys) {
    return std::ranges::any_of(keys, [&](const std::string& one) { return is_alike(one, key); });
  };
  if (std::ranges::any_of(picked_keys_, holds_key)) return true;
  return holds_key(options_.kept) &&
         (inputs_.find(key) == nullptr || !inputs_.find(key)->is_required);
}

}  // namespace tsrun::batch
