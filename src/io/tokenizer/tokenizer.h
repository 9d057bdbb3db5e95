#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Hugging Face's tokenizer.json. A text passes through the added tokens, the normalizer, the
// pre-tokenizer, the model and a template; ids go back through the decoder.

namespace tsrun {

using TokenId = std::int32_t;

struct TokenOptions {
  std::optional<std::int64_t> max_length;
  bool adds_special_tokens = true;
};

struct Tokens {
  std::vector<TokenId> ids;
  std::vector<std::int32_t> type_ids;
};

/// Any number of threads may use one at a time.
class Tokenizer {
 public:
  /// Throws, naming the part, if the file is wrong or needs what is not supported.
  explicit Tokenizer(std::string_view json);
  ~Tokenizer();
  Tokenizer(const Tokenizer&) = delete;
  Tokenizer& operator=(const Tokenizer&) = delete;

  /// The last few are kept, so that a file is parsed once.
  static std::shared_ptr<const Tokenizer> of(std::string_view text);

  Tokens encode(std::string_view text, std::optional<std::string_view> pair,
                const TokenOptions& options) const;
  std::string decode(std::span<const std::int64_t> ids, bool skips_special_tokens) const;

  /// How many special tokens go round a text, or round a pair.
  std::int64_t count_special_tokens(bool is_pair) const;
  /// That of the token for padding, or 0 if there is none.
  TokenId padding_id() const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace tsrun
