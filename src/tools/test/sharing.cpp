#include "tools/test/sharing.h"

#include "io/file.h"

namespace tsrun {
namespace {

namespace fs = std::filesystem;

/// Calls `visit` on `doc` and on each value in it, once for each way to reach it.
template <class Visit>
void for_each_value(const Doc& doc, const Visit& visit) {
  visit(doc);
  if (doc.is(Doc::Kind::List)) {
    for (const Doc& item : doc.as_list("")) for_each_value(item, visit);
  } else if (doc.is(Doc::Kind::Map)) {
    for (const Doc::Entry& entry : doc.as_map("")) for_each_value(entry.value, visit);
  }
}

std::optional<std::string> file_named_by(const Doc& text) {
  try {
    return named_at(text.span(), text.as_string(""));
  } catch (const Error&) {
    return std::nullopt;  // It may be mere text, and a case that needs it says so.
  }
}

std::optional<Doc> document_at(const std::string& path) {
  try {
    if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return std::nullopt;
    return parse_document(read_source(path));
  } catch (const Error&) {
    return std::nullopt;  // A case that needs it says so.
  }
}

}  // namespace

Sharing::Sharing(const Doc& document) {
  file_uses_[real_path(document.span().source->name)] = 1;
  count_files(document);
  if (document.span().source->text.find('*') == std::string::npos) return;
  std::set<Place> seen;
  for_each_value(document, [&](const Doc& value) {
    if (!seen.insert(place_of(value)).second) repeated_.insert(place_of(value));
  });
}

void Sharing::count_files(const Doc& document) {
  for_each_value(document, [&](const Doc& value) {
    if (!value.is(Doc::Kind::String)) return;
    const std::string ending = lower_case(fs::path(value.as_string("")).extension().string());
    const bool is_document = ending == ".json" || ending == ".yaml" || ending == ".yml";
    if (!is_document && ending != ".npy" && ending != ".npz" && ending != ".safetensors") return;
    const std::optional<std::string> path = file_named_by(value);
    if (!path || ++file_uses_[real_path(*path)] > 1 || !is_document) return;
    if (const std::optional<Doc> named = document_at(*path)) count_files(*named);
  });
}

const Doc* Sharing::find_repeated(const Doc& doc) const {
  const Doc* found = nullptr;
  for_each_value(doc, [&](const Doc& value) {
    if (found == nullptr && repeated_.contains(place_of(value))) found = &value;
  });
  return found;
}

bool Sharing::is_named_once(const std::string& path) const {
  const auto uses = file_uses_.find(real_path(path));
  return uses != file_uses_.end() && uses->second == 1;
}

}  // namespace tsrun
