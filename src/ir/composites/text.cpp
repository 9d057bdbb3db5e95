#include "ir/composites/text.h"

#include <utf8proc.h>

#include "core/memory.h"
#include "core/unicode.h"
#include "ir/builder.h"

namespace tsrun {
namespace {

std::u32string in_lower_case(utf8proc_int32_t letter) {
  return {static_cast<char32_t>(utf8proc_tolower(letter))};
}

/// Folding spells out the letters whose capital is several, such as the German sharp s.
std::u32string in_upper_case(utf8proc_int32_t letter) {
  if (utf8proc_category(letter) != UTF8PROC_CATEGORY_LL)
    return {static_cast<char32_t>(utf8proc_toupper(letter))};
  std::array<utf8proc_int32_t, 4> folded{};
  const auto count =
      utf8proc_decompose_char(letter, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
  std::u32string capitals;
  for (const utf8proc_int32_t part : std::span(folded).first(count))
    capitals += static_cast<char32_t>(utf8proc_toupper(part));
  return capitals;
}

std::string in_case(std::string_view text, bool is_upper) {
  std::string changed;
  while (!text.empty()) {
    utf8proc_int32_t letter = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                         std::ssize(text), &letter);
    if (length > 1) {
      for (const char32_t code : is_upper ? in_upper_case(letter) : in_lower_case(letter))
        append_utf8(changed, code);
    } else {
      const bool changes =
          is_upper ? letter >= 'a' && letter <= 'z' : letter >= 'A' && letter <= 'Z';
      changed += static_cast<char>(changes ? text[0] ^ 0x20 : text[0]);
    }
    text.remove_prefix(std::max<utf8proc_ssize_t>(length, 1));
  }
  return changed;
}

std::vector<std::vector<std::string_view>> split_all(const Splitter& split, const Tensor& texts) {
  std::vector<std::vector<std::string_view>> pieces(texts.count());
  for (std::int64_t i = 0; i < std::ssize(pieces); ++i) split(texts.string_at(i), pieces[i]);
  return pieces;
}

Tensor count_pieces(const Splitter& split, const std::vector<Tensor>& given) {
  Tensor counts({DType::Int64, given[0].shape()});
  std::ranges::transform(split_all(split, given[0]), counts.elements<std::int64_t>().begin(),
                         std::ranges::ssize);
  return counts;
}

Tensor padded_pieces(const Splitter& split, const std::string& padding,
                     const std::vector<Tensor>& given) {
  const auto rows = split_all(split, given[0]);
  std::int64_t most = 0;
  for (const auto& row : rows) most = std::max(most, std::ssize(row));
  check_room_for(rows.size() * most * (sizeof(std::string) + padding.size()));
  std::vector<std::string> pieces(rows.size() * most, padding);
  for (std::int64_t i = 0; i < std::ssize(rows); ++i)
    std::ranges::copy(rows[i], pieces.begin() + i * most);
  return Tensor::of_strings(joined(given[0].shape(), {most}), std::move(pieces));
}

}  // namespace

Value make_strings(std::string name, const std::vector<Value>& inputs,
                   std::function<std::string(const std::vector<Tensor>&, std::int64_t)> make) {
  return host_call_on_rows(std::move(name), inputs, {DType::String, inputs[0].shape()},
                           [make = std::move(make)](const std::vector<Tensor>& given) {
                             std::size_t bytes = given[0].count() * sizeof(std::string);
                             check_room_for(bytes);
                             std::vector<std::string> texts(given[0].count());
                             for (std::int64_t i = 0; i < std::ssize(texts); ++i) {
                               texts[i] = make(given, i);
                               check_room_for(bytes += texts[i].size());
                             }
                             return Tensor::of_strings(given[0].shape(), std::move(texts));
                           });
}

std::vector<Value> composite::LetterCase::decompose(const Inputs& inputs) const {
  return {make_strings(is_upper ? "upper" : "lower", {*inputs[0]},
                       [*this](const std::vector<Tensor>& given, std::int64_t index) {
                         return in_case(given[0].string_at(index), is_upper);
                       })};
}

std::vector<Value> composite::FullMatch::decompose(const Inputs& inputs) const {
  const auto match_all = [matches = make_full_matcher(pattern)](const std::vector<Tensor>& given) {
    Tensor answers({DType::Bool, given[0].shape()});
    for (std::int64_t i = 0; bool& answer : answers.elements<bool>())
      answer = matches(given[0].string_at(i++));
    return answers;
  };
  return {host_call_on_rows("match", {*inputs[0]}, {DType::Bool, inputs[0]->shape()}, match_all)};
}

Splitter composite::TextPieces::splitter() const {
  return std::visit([](const auto& own) { return make_splitter(own); }, rule);
}

std::vector<Value> composite::TextPieces::decompose(const Inputs& inputs) const {
  const Value texts = *inputs[0];
  const Splitter split = splitter();
  const Value counts = host_call_on_rows("count_pieces", {texts}, {DType::Int64, texts.shape()},
                                         std::bind_front(count_pieces, split));
  const Value most = maximum(reduce(Reduction::Max, counts, axis_range(0, counts.rank())), 0);
  const Dims shape = joined(texts.shape(), {texts.builder().read_count(most)});
  return {host_call("split", {texts}, {DType::String, shape},
                    std::bind_front(padded_pieces, split, padding)),
          counts, most};
}

}  // namespace tsrun
