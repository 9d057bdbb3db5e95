#include "formats/native/outline_cases.h"

#include <cmath>
#include <filesystem>

#include "core/non_finite.h"
#include "io/file.h"
#include "io/text/json_writer.h"

namespace tsrun {
namespace {

namespace fs = std::filesystem;

/// What a part of a case is, which tells whether text there names a file.
enum class CasePlace : std::uint8_t { Case, Tensors, Tensor, File, Other };

CasePlace place_under(CasePlace outer, std::string_view key) {
  switch (outer) {
    case CasePlace::Case:
      if (key == "feeds" || key == "expect") return CasePlace::Tensors;
      if (key == "restore") return CasePlace::File;
      return key == "run" ? CasePlace::Case : CasePlace::Other;
    case CasePlace::Tensors: return CasePlace::Tensor;
    case CasePlace::Tensor: return key == "file" ? CasePlace::File : CasePlace::Other;
    default: return CasePlace::Other;
  }
}

std::string moved_file(const Doc& name, const std::string& path) {
  const std::string& file = name.as_string("a file");
  if (fs::path(file).is_absolute()) return file;
  std::error_code ignored;
  return fs::proximate(fs::absolute(named_at(name.span(), file), ignored),
                       fs::absolute(path, ignored).parent_path(), ignored);
}

std::string scalar_json(const Doc& doc) {
  if (doc.is(Doc::Kind::Null)) return "null";
  if (doc.is(Doc::Kind::Bool)) return json_text(doc.as_bool("a flag"));
  if (doc.is(Doc::Kind::Integer))
    return doc.large_integer() ? cat(*doc.large_integer()) : cat(doc.as_integer("a number"));
  const double number = doc.as_number("a number");
  const std::string text = element_text(Tensor::scalar(number), 0);
  return std::isfinite(number) ? text : json_string(text);
}

Outline copied(const std::string& key, const Doc& doc, CasePlace place, const std::string& path) {
  if (doc.is(Doc::Kind::String)) {
    const bool is_file = place == CasePlace::File || place == CasePlace::Tensors;
    const std::string text = is_file ? moved_file(doc, path) : doc.as_string(key);
    // A number that is not finite was written as this text.
    return non_finite_named(text) ? json_entry(key, json_string(text)) : text_entry(key, text);
  }
  Outline copy{.key = key, .is_one_line = true};
  if (doc.is(Doc::Kind::List)) {
    copy.kind = Outline::Kind::List;
    for (const Doc& item : doc.as_list(key)) copy.entries.push_back(copied("", item, place, path));
  } else if (doc.is(Doc::Kind::Map)) {
    for (const Doc::Entry& entry : doc.as_map(key)) {
      copy.entries.push_back(
          copied(entry.name(), entry.value, place_under(place, entry.name()), path));
    }
  } else {
    return json_entry(key, scalar_json(doc));
  }
  return copy;
}

}  // namespace

Outline outline_of_cases(const Doc& tests, const std::string& path) {
  Outline cases{"tests", Outline::Kind::List};
  for (const Doc& test : one_or_many(tests))
    cases.entries.emplace_back(copied("", test, CasePlace::Case, path)).is_one_line = false;
  return cases;
}

}  // namespace tsrun
