#pragma once

#include "core/convert.h"

namespace tsrun::batch {

/// Reads the JSON that programs write, several times as fast as making a Doc of it. It only gives
/// up on anything else, and leaves the verdict to the full parser.
class PlainJson {
 public:
  void start(std::string_view text) { rest_ = text; }
  bool is_done();

  /// Passes that character, if it is next.
  bool take(char c);
  /// The content of a string that has only ASCII and no escape.
  std::optional<std::string_view> take_string();
  /// A number as it is written.
  std::optional<std::string_view> take_number();
  /// A number or evenly nested lists of them, as read_literal() gives them.
  std::optional<Literal> take_numbers();

 private:
  void skip_spaces();
  bool take_block(std::size_t depth);
  bool take_element();

  std::string_view rest_;
  Shape shape_;
  std::vector<double> numbers_;
  bool are_whole_ = true;
};

}  // namespace tsrun::batch
