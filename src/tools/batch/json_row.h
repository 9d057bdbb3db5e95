#pragma once

#include "io/document/document.h"
#include "tools/batch/plain_json.h"
#include "tools/batch/rows.h"

namespace tsrun::batch {

/// Makes a row of one line of JSON: an object with a key for each input, or one input's value.
class JsonRowParser {
 public:
  JsonRowParser(const RowInputs& inputs, const SourceOptions& options);

  /// If all keys are kept, the first row says which there are. Later ones may lack some.
  void keep_keys_of(std::string_view first_row);
  const std::vector<std::string>& kept_names() const { return kept_; }

  void read(std::string_view text, std::int64_t line, Row& row);

 private:
  /// What became of a key. With neither an input nor a place among the kept, it is unused.
  struct Member {
    std::string key;
    const RowInput* input = nullptr;
    std::optional<std::size_t> kept;
  };

  bool read_plain(std::string_view text, Row& row);
  bool read_plain_value(const Member& member, Row& row);
  void note_members(const Doc& object, const std::vector<Member>& fed);
  Doc parse(std::string_view text) const;
  void read_object(const Doc& object, std::int64_t line, Row& row);
  void keep_values(const Doc& object, Row& row) const;
  void read_bare(const Doc& value, Row& row) const;
  bool is_spoken_for(const std::string& key) const;

  const RowInputs& inputs_;
  const SourceOptions& options_;
  std::string name_;
  std::vector<std::string> kept_ = options_.kept;
  std::vector<std::vector<std::string>> picked_keys_;  ///< For each pick.
  /// Those of the last good object. A row with the same keys needs no matching of names.
  std::vector<Member> members_;
  PlainJson plain_;
  bool has_warned_ = false;
};

}  // namespace tsrun::batch
