// Text to numbers and back.

#include "core/memory.h"
#include "io/tokenizer/tokenizer.h"
#include "ops/library/elementwise.h"
#include "ops/library/host_calls.h"

namespace tsrun {
namespace {

using namespace params;

std::shared_ptr<const Tokenizer> read_tokenizer(Call& call) {
  const Tensor json = call.table("tokenizer", DType::String);
  if (json.count() != 1) throw call.error("tokenizer", "must be one string, not ", json.shape());
  try {
    return Tokenizer::of(json.string_at(0));
  } catch (Error& error) {
    // One that a row gives is the fault of that row.
    if (call.builder().is_constant(call.tensor("tokenizer"))) error.as(Error::Kind::Unusable);
    error.at(call.datum("tokenizer").span);
    throw;
  }
}

TokenOptions read_token_options(Call& call, const Tokenizer& tokenizer) {
  TokenOptions options{.adds_special_tokens = call.flag("add_special_tokens")};
  if (!call.has("max_length")) return options;
  const std::int64_t most = call.integer("max_length");
  const std::int64_t special =
      options.adds_special_tokens ? tokenizer.count_special_tokens(call.has("pair")) : 0;
  if (most < special)
    throw call.error("max_length", "must leave room for ", counted(special, "special token"),
                     ", so it cannot be ", most);
  options.max_length = most;
  return options;
}

/// The ids, the mask and the type ids, along a first axis.
Tensor encode_all(const Tokenizer& tokenizer, const TokenOptions& options,
                  const std::vector<Tensor>& given) {
  std::vector<Tokens> rows(given[0].count());
  std::int64_t longest = 0;
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
    try {
      const auto pair = given.size() > 1 ? std::optional(given[1].string_at(i)) : std::nullopt;
      rows[i] = tokenizer.encode(given[0].string_at(i), pair, options);
    } catch (Error& error) {
      if (rows.size() > 1) error.within(cat("the text at ", unravel(i, given[0].shape())));
      throw;
    }
    longest = std::max(longest, std::ssize(rows[i].ids));
  }
  Tensor all = Tensor::zeros({DType::Int64, joined(joined({3}, given[0].shape()), {longest})});
  const std::int64_t plane = all.count() / 3;
  std::int64_t* ids = all.elements<std::int64_t>().data();
  std::fill_n(ids, plane, tokenizer.padding_id());
  for (const Tokens& row : rows) {
    std::ranges::copy(row.ids, ids);
    std::fill_n(ids + plane, row.ids.size(), 1);
    std::ranges::copy(row.type_ids, ids + 2 * plane);
    ids += longest;
  }
  return all;
}

Datum tokenize(Call& call) {
  const std::shared_ptr<const Tokenizer> tokenizer = read_tokenizer(call);
  const TokenOptions options = read_token_options(call, *tokenizer);
  std::vector<Value> texts = {call.tensor("text")};
  if (call.has("pair")) texts.push_back(call.tensor("pair"));
  const Dims shape = broadcast_shapes(call.builder(), texts[0].shape(), texts.back().shape());
  for (Value& text : texts) text = broadcast_to(text, shape);
  const Value all = host_call_with_late_sizes(
      "tokenize", texts, DType::Int64, with_late_axis(joined({3}, shape)),
      [=](const std::vector<Tensor>& given) { return encode_all(*tokenizer, options, given); });
  const auto plane = [&](int index) {
    return reshape(slice_axis(all, 0, index, 1), part_of(all.shape(), 1, all.rank()));
  };
  return std::vector{plane(0), plane(1), plane(2)};
}

/// A string for each row along the last axis of the first input.
Value strings_of_rows(std::string name, const std::vector<Value>& inputs,
                      std::function<std::string(const std::vector<Tensor>&, std::int64_t)> make) {
  const Dims shape = part_of(inputs[0].shape(), 0, inputs[0].rank() - 1);
  return host_call_on_rows(std::move(name), inputs, {DType::String, shape},
                           [make = std::move(make)](const std::vector<Tensor>& given) {
                             const Shape rows = part_of(given[0].shape(), 0, given[0].rank() - 1);
                             check_room_for(element_count(rows) * sizeof(std::string));
                             std::vector<std::string> texts(element_count(rows));
                             for (std::int64_t i = 0; i < std::ssize(texts); ++i)
                               texts[i] = make(given, i);
                             return Tensor::of_strings(rows, std::move(texts));
                           });
}

template <class T>
std::span<const T> last_axis_at(const Tensor& tensor, std::int64_t row) {
  const std::int64_t length = tensor.shape().back();
  return tensor.elements<T>().subspan(row * length, length);
}

Datum detokenize(Call& call) {
  const Value ids = cast(call.tensor("ids"), DType::Int64);
  return strings_of_rows(
      "detokenize", {ids.rank() == 0 ? expand_dims(ids, 0) : ids},
      [tokenizer = read_tokenizer(call), skips = call.flag("skip_special_tokens")](
          const std::vector<Tensor>& given, std::int64_t row) {
        return tokenizer->decode(last_axis_at<std::int64_t>(given[0], row), skips);
      });
}

Tensor byte_lengths(const std::vector<Tensor>& given) {
  Tensor lengths({DType::Int64, given[0].shape()});
  for (std::int64_t i = 0; std::int64_t & length : lengths.elements<std::int64_t>())
    length = std::ssize(given[0].string_at(i++));
  return lengths;
}

Tensor padded_bytes(const std::vector<Tensor>& given) {
  const Tensor& texts = given[0];
  std::int64_t longest = 0;
  for (std::int64_t i = 0; i < texts.count(); ++i)
    longest = std::max(longest, std::ssize(texts.string_at(i)));
  Tensor bytes = Tensor::zeros({DType::UInt8, joined(texts.shape(), {longest})});
  for (std::int64_t i = 0; i < texts.count(); ++i)
    std::ranges::copy(texts.string_at(i), bytes.elements<std::uint8_t>().begin() + i * longest);
  return bytes;
}

Datum string_to_bytes(Call& call) {
  const Value texts = call.tensor("input");
  return std::vector{
      host_call_with_late_sizes("to_bytes", {texts}, DType::UInt8, with_late_axis(texts.shape()),
                                padded_bytes),
      host_call_on_rows("to_bytes", {texts}, {DType::Int64, texts.shape()}, byte_lengths)};
}

Datum bytes_to_string(Call& call) {
  const Value numbers = call.tensor_with_axis("bytes");
  const Value bytes = host_call_on_rows(
      "from_bytes", {numbers}, {DType::UInt8, numbers.shape()},
      [](const std::vector<Tensor>& given) { return convert(given[0], DType::UInt8); });
  const Value lengths = call.has("lengths")
                            ? call.number_as("lengths", DType::Int64)
                            : call.builder().sizes({bytes.shape().back()}, DType::Int64);
  return strings_of_rows(
      "from_bytes", {bytes, broadcast_to(lengths, part_of(bytes.shape(), 0, bytes.rank() - 1))},
      [](const std::vector<Tensor>& given, std::int64_t row) {
        const std::span all = last_axis_at<std::uint8_t>(given[0], row);
        const std::int64_t length = given[1].elements<std::int64_t>()[row];
        if (length < 0 || length > std::ssize(all))
          throw Error("the length ", length, " is not from 0 to ", all.size())
              .as(Error::Kind::Runtime);
        return std::string(all.begin(), all.begin() + length);
      });
}

}  // namespace

void add_token_ops(Registry& ops) {
  constexpr std::string_view example_tokenizer = R"(constants:
  tokenizer:
    data: |
      {"model": {"vocab": {"<unk>": 0, "a": 1, "b": 2}},
       "pre_tokenizer": {"type": "Whitespace"}})";
  ops.add({.name = "tokenize",
           .doc = "Turns each text into tokens along a new last axis. It has three int64 results, "
                  "padded on the right: the token ids, the attention mask, and the type ids, which "
                  "tell a text from its `pair`. `tokenizer` is the text of a Hugging Face "
                  "tokenizer.json. A text is truncated only if `max_length` is given.",
           .params = {tensor("text", dtypes::strings), table("tokenizer", dtypes::strings),
                      tensor("pair", dtypes::strings).keyword().or_none(),
                      integer("max_length").keyword().or_none(),
                      flag("add_special_tokens").keyword().otherwise(true)},
           .lower = tokenize,
           .prepares = true},
          {R"(tokenize(["b a", "b"], tokenizer))",
           "[[2, 1], [2, 0]], [[1, 1], [1, 0]], [[0, 0], [0, 0]]", example_tokenizer});
  ops.add({.name = "detokenize",
           .doc = "The text for the ids along the last axis.",
           .params = {tensor("ids", dtypes::integers), table("tokenizer", dtypes::strings),
                      flag("skip_special_tokens").keyword().otherwise(true)},
           .lower = detokenize},
          {"detokenize([2, 1], tokenizer)", R"("b a")", example_tokenizer});
  ops.add({.name = "to_bytes",
           .doc = "Two results: the uint8 bytes of each string along a new axis, padded with "
                  "zeros, and how many each has.",
           .params = {tensor("input", dtypes::strings)},
           .lower = string_to_bytes,
           .prepares = true},
          {R"(to_bytes(["ab", "c"]))", "[[97, 98], [99, 0]], [2, 1]"});
  ops.add({.name = "from_bytes",
           .doc = "Strings of the bytes along the last axis, or of the first `lengths` of them.",
           .params = {tensor("bytes", dtypes::integers),
                      tensor("lengths", dtypes::integers).apart().or_none()},
           .lower = bytes_to_string},
          {"from_bytes([104, 105])", R"("hi")"});
}

}  // namespace tsrun
