#include "ir/composites/ngrams.h"

#include "ir/composites.h"
#include "ir/composites/key_index.h"

namespace tsrun::composite {
namespace {

/// A trie of the n-grams, over the numbers that an index gives their tokens.
class NGramCounter {
 public:
  explicit NGramCounter(const NGramCounts& op)
      : tokens_(op.pool),
        width_(std::ranges::max(op.columns) + 1),
        most_skipped_(op.most_skipped),
        columns_(op.pool.count(), none) {
    for (std::int64_t gram = 0, next = 0; gram < std::ssize(op.lengths); ++gram) {
      std::int64_t node = tokens_.find(op.pool, next++);
      for (std::int64_t i = 1; i < op.lengths[gram]; ++i) {
        const auto [edge, is_new] =
            edges_.try_emplace(edge_key(node, tokens_.find(op.pool, next++)), columns_.size());
        if (is_new) columns_.push_back(none);
        node = edge->second;
      }
      columns_[node] = op.columns[gram];
    }
  }

  const KeyIndex& tokens() const { return tokens_; }
  std::int64_t width() const { return width_; }

  /// `row` fills in the numbers of the tokens for one position of `shape`.
  Tensor count(const Shape& shape, const std::function<void(std::int64_t, Ints&)>& row) const {
    Tensor counts = Tensor::zeros({DType::Float32, joined(shape, {width_})});
    Ints numbers;
    for (std::int64_t i = 0, rows = element_count(shape); i < rows; ++i) {
      numbers.clear();
      row(i, numbers);
      add_row(numbers, counts.elements<float>().subspan(i * width_, width_));
    }
    return counts;
  }

 private:
  static constexpr std::int64_t none = -1;

  std::int64_t edge_key(std::int64_t node, std::int64_t token) const {
    return node * (tokens_.missing() + 1) + token;
  }

  void add_row(const Ints& numbers, std::span<float> counts) const {
    const auto add = [&](std::int64_t node) {
      if (columns_[node] != none) ++counts[columns_[node]];
    };
    const std::int64_t size = std::ssize(numbers);
    for (std::int64_t start = 0; start < size; ++start) {
      if (numbers[start] == tokens_.missing()) continue;
      add(numbers[start]);
      for (std::int64_t gap = 0; gap <= most_skipped_ && gap < size && !edges_.empty(); ++gap) {
        for (std::int64_t node = numbers[start], at = start + gap + 1; at < size; at += gap + 1) {
          const auto edge = edges_.find(edge_key(node, numbers[at]));
          if (edge == edges_.end()) break;
          add(node = edge->second);
        }
      }
    }
  }

  KeyIndex tokens_;
  std::int64_t width_;
  std::int64_t most_skipped_;
  Ints columns_;  ///< For each node. That of a single token has the token's number.
  std::unordered_map<std::int64_t, std::int64_t> edges_;
};

using Counter = std::shared_ptr<const NGramCounter>;

Tensor count_in_tokens(const Counter& counter, const std::vector<Tensor>& given) {
  const Tensor& tokens = given[0];
  const std::int64_t length = tokens.shape().back();
  return counter->count(part_of(tokens.shape(), 0, tokens.rank() - 1),
                        [&](std::int64_t row, Ints& numbers) {
                          for (std::int64_t i = 0; i < length; ++i)
                            numbers.push_back(counter->tokens().find(tokens, row * length + i));
                        });
}

Tensor count_in_texts(const Counter& counter, const Splitter& split,
                      const std::vector<Tensor>& given) {
  std::vector<std::string_view> pieces;
  return counter->count(given[0].shape(), [&](std::int64_t row, Ints& numbers) {
    pieces.clear();
    split(given[0].string_at(row), pieces);
    for (const std::string_view piece : pieces) numbers.push_back(counter->tokens().find(piece));
  });
}

}  // namespace

std::vector<Value> NGramCounts::decompose(const Inputs& inputs) const {
  const Value tokens = *inputs[0];
  const Counter counter = std::make_shared<const NGramCounter>(*this);
  const Dims rows = part_of(tokens.shape(), 0, tokens.rank() - 1);
  const ValueType type = {DType::Float32, joined(rows, {counter->width()})};
  // Counted straight from the texts, no size depends on data, and so rows can be batched.
  const Composite* source = composite_at<TextPieces>(tokens.builder().program(), tokens.id());
  if (source != nullptr && source->output == TextPieces::Pieces &&
      source->shape.back() == tokens.size(-1)) {
    const TextPieces& pieces = *source->op->as<TextPieces>();
    if (counter->tokens().find(pieces.padding) == counter->tokens().missing()) {
      const Splitter split = pieces.splitter();
      const Value texts = reinterpret(Value(tokens.builder(), source->operands[0]->storage), rows);
      return {host_call_on_rows("ngrams", {texts}, type,
                                std::bind_front(count_in_texts, counter, split))};
    }
  }
  return {host_call_on_rows("ngrams", {cast(tokens, pool.dtype())}, type,
                            std::bind_front(count_in_tokens, counter))};
}

}  // namespace tsrun::composite
