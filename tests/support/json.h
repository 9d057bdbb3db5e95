#pragma once

#include <doctest/doctest.h>

#include "io/document/document.h"

namespace tsrun {

/// A JSON report. A key that is missing fails the test.
class Json {
 public:
  explicit Json(const std::string& text) : doc_(parse_document(make_source("out.json", text))) {}

  Json operator[](const char* key) const {
    REQUIRE_MESSAGE(has(key), cat("no key ", key));
    return Json(*doc_.find(key));
  }
  bool has(std::string_view key) const { return doc_.find(key) != nullptr; }
  double number() const { return doc_.as_number("it"); }
  std::string text() const { return doc_.as_string("it"); }
  /// As it is written.
  std::string spelling() const { return std::string(doc_.spelling()); }

  std::vector<Json> items() const {
    std::vector<Json> all;
    for (const Doc& item : doc_.as_list("it")) all.push_back(Json(item));
    return all;
  }
  /// The items of a list, or what each has under `key`, joined by commas.
  std::string texts(const char* key = nullptr) const {
    std::vector<std::string> all;
    for (const Json& item : items()) all.push_back((key != nullptr ? item[key] : item).text());
    return join(all);
  }
  /// The first item of a list that has this text under `key`.
  Json with(const char* key, const std::string& wanted) const {
    for (const Json& item : items()) {
      if (item[key].text() == wanted) return item;
    }
    FAIL(cat("no item has the ", key, " ", wanted, " among ", texts(key)));
    return *this;
  }

 private:
  explicit Json(Doc doc) : doc_(std::move(doc)) {}

  Doc doc_;
};

}  // namespace tsrun
