#include "tools/batch/plain_json.h"

#include <charconv>

#include "io/text/characters.h"

namespace tsrun::batch {
namespace {

constexpr std::size_t most_axes = 8;
/// A double holds any integer that is written with this many characters.
constexpr std::size_t longest_integer = 15;

/// Whether a number that std::from_chars took is also one in JSON, unlike 01, 1. and inf.
bool is_json_number(std::string_view text) {
  if (text[0] == '-') text.remove_prefix(1);
  const std::size_t digits = std::ranges::find_if_not(text, is_digit) - text.begin();
  if (digits == 0 || (digits > 1 && text[0] == '0')) return false;
  return digits == text.size() || text[digits] != '.' ||
         (digits + 1 < text.size() && is_digit(text[digits + 1]));
}

std::optional<std::string_view> read_number(std::string_view& text, double& value) {
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), value);
  const std::string_view number(text.begin(), end);
  if (failure != std::errc() || !is_json_number(number)) return std::nullopt;
  text.remove_prefix(number.size());
  return number;
}

}  // namespace

bool PlainJson::is_done() {
  skip_spaces();
  return rest_.empty();
}

bool PlainJson::take(char c) {
  skip_spaces();
  if (!rest_.starts_with(c)) return false;
  rest_.remove_prefix(1);
  return true;
}

std::optional<std::string_view> PlainJson::take_string() {
  if (!take('"')) return std::nullopt;
  const auto is_special = [](signed char c) { return c < ' ' || c == '"' || c == '\\'; };
  const std::string_view text(rest_.begin(), std::ranges::find_if(rest_, is_special));
  if (!rest_.substr(text.size()).starts_with('"')) return std::nullopt;
  rest_.remove_prefix(text.size() + 1);
  return text;
}

std::optional<std::string_view> PlainJson::take_number() {
  skip_spaces();
  double ignored = 0;
  return read_number(rest_, ignored);
}

std::optional<Literal> PlainJson::take_numbers() {
  shape_.clear();
  numbers_.clear();
  are_whole_ = true;
  if (!take_block(0)) return std::nullopt;
  const Tensor floats = Tensor::of(shape_, numbers_);
  return Literal{are_whole_ ? convert(floats, DType::Int64) : floats, false};
}

void PlainJson::skip_spaces() {
  while (rest_.starts_with(' ')) rest_.remove_prefix(1);
}

/// The lists round the first number set the shape.
bool PlainJson::take_block(std::size_t depth) {
  if (!take('[')) return depth == shape_.size() && take_element();
  if (numbers_.empty()) shape_.push_back(0);
  if (depth >= shape_.size() || depth == most_axes) return false;
  std::int64_t size = 0;
  do {
    if (!take_block(depth + 1)) return false;
    ++size;
  } while (take(','));
  if (shape_[depth] == 0) shape_[depth] = size;
  return size == shape_[depth] && take(']');
}

bool PlainJson::take_element() {
  const std::optional<std::string_view> text = read_number(rest_, numbers_.emplace_back());
  if (!text) return false;
  const bool is_integer = std::all_of(text->begin() + 1, text->end(), is_digit);
  are_whole_ = are_whole_ && is_integer;
  return !is_integer || (text->size() <= longest_integer && *text != "-0");
}

}  // namespace tsrun::batch
