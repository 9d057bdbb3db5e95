#include "io/tokenizer/tokenizer.h"

#include <deque>
#include <mutex>

#include "io/file.h"
#include "io/text/encoding.h"
#include "io/tokenizer/added_tokens.h"
#include "io/tokenizer/decoders.h"
#include "io/tokenizer/models.h"
#include "io/tokenizer/templates.h"
#include "io/tokenizer/word_cache.h"

namespace tsrun {
namespace tokenizer {
namespace {

/// Without the library's number for it.
std::string cause_of(const Spec::exception& error) {
  const std::string_view words = error.what();
  return printable(words.substr(words.find("] ") + 2, 200));
}

Spec parse_spec(std::string_view json) {
  if (is_lfs_pointer(json)) {
    throw Error("the tokenizer is a Git LFS pointer, not the file that it stands for")
        .hint("fetch the real file with 'git lfs pull'");
  }
  constexpr const char* hint =
      "give it the text of a tokenizer.json: {file: tokenizer.json, raw: true}";
  try {
    Spec spec = Spec::parse(json);
    if (entry_of(spec, "model").is_object()) return spec;
  } catch (const Spec::exception& error) {
    throw Error("the tokenizer is not JSON: ", cause_of(error)).hint(hint);
  }
  throw Error("the tokenizer has no 'model'").hint(hint);
}

template <class Read>
void read_section(const Spec& spec, const char* key, const Read& read) {
  try {
    read(entry_of(spec, key));
  } catch (const Spec::exception& error) {
    throw Error("the tokenizer's '", key, "' is malformed: ", cause_of(error));
  } catch (Error& error) {
    error.within(cat("the tokenizer's '", key, "'"));
    throw;
  }
}

}  // namespace
}  // namespace tokenizer

struct Tokenizer::Parts {
  struct Spelling {
    std::optional<std::string> text;
    bool is_special = false;
  };

  explicit Parts(const tokenizer::Spec& spec) {
    using namespace tokenizer;
    read_section(spec, "normalizer", [&](const Spec& own) { normalize = read_normalizer(own); });
    read_section(spec, "pre_tokenizer", [&](const Spec& own) { split = read_pre_tokenizer(own); });
    read_section(spec, "post_processor", [&](const Spec& own) { templates = read_templates(own); });
    read_section(spec, "decoder", [&](const Spec& own) { decode = read_decoder(own); });
    read_section(spec, "model", [&](const Spec& own) { read_model(own); });
    read_section(spec, "added_tokens", [&](const Spec& own) { read_added_tokens(own); });
    read_section(spec, "padding", [&](const Spec& own) {
      if (own.contains("pad_id")) padding_id = id_in(own.at("pad_id"));
    });
  }

  void spell(TokenId id, std::string_view text, bool is_special) {
    if (id >= std::ssize(spellings)) spellings.resize(id + 1);
    spellings[id] = {std::string(text), is_special};
  }

  void read_model(const tokenizer::Spec& model) {
    std::vector entries = tokenizer::read_entries(model);
    for (const auto& [text, id] : entries) spell(id, text, false);
    encode_word = tokenizer::with_word_cache(
        read_word_encoder(model, tokenizer::Vocabulary(std::move(entries))));
  }

  void read_added_tokens(const tokenizer::Spec& list) {
    std::vector<tokenizer::AddedToken> raw;
    std::vector<tokenizer::AddedToken> normalized;
    for (const tokenizer::Spec& spec : list) {
      tokenizer::AddedToken token(spec);
      if (token.text == "[PAD]" || token.text == "<pad>" || token.text == "<|pad|>")
        padding_id = token.id;
      if (token.is_normalized) token.text = normalize(token.text);
      spell(token.id, token.text, token.is_special);
      (token.is_normalized ? normalized : raw).push_back(std::move(token));
    }
    raw_tokens = tokenizer::TokenFinder(std::move(raw));
    normalized_tokens = tokenizer::TokenFinder(std::move(normalized));
  }

  std::vector<TokenId> ids_of(std::string_view text) const {
    using tokenizer::Word;
    require_utf8(text);
    std::vector<TokenId> ids;
    raw_tokens.find_in({text, true}, ids, [&](Word raw) {
      normalized_tokens.find_in({normalize(raw.text), raw.is_first}, ids, [&](Word normal) {
        split(normal, [&](Word word) { encode_word(word.text, ids); });
      });
    });
    return ids;
  }

  const tokenizer::Template& template_for(bool is_pair) const {
    return is_pair ? templates.pair : templates.single;
  }

  tokenizer::TokenFinder raw_tokens;
  tokenizer::Normalizer normalize;
  tokenizer::TokenFinder normalized_tokens;
  tokenizer::PreTokenizer split;
  tokenizer::WordEncoder encode_word;
  tokenizer::Templates templates;
  tokenizer::Decoder decode;
  std::vector<Spelling> spellings;  ///< By id.
  TokenId padding_id = 0;
};

Tokenizer::Tokenizer(std::string_view json)
    : parts_(std::make_unique<Parts>(tokenizer::parse_spec(json))) {}

Tokenizer::~Tokenizer() = default;

std::shared_ptr<const Tokenizer> Tokenizer::of(std::string_view text) {
  constexpr std::size_t most_kept = 4;
  static std::mutex mutex;
  // Never destroyed: taking them apart would only delay the exit.
  static auto& kept = *new std::deque<std::pair<std::string, std::shared_ptr<const Tokenizer>>>;
  const std::lock_guard lock(mutex);
  for (const auto& [known, parsed] : kept) {
    if (known == text) return parsed;
  }
  if (kept.size() == most_kept) kept.pop_front();
  return kept.emplace_back(text, std::make_shared<Tokenizer>(text)).second;
}

Tokens Tokenizer::encode(std::string_view text, std::optional<std::string_view> pair,
                         const TokenOptions& options) const {
  tokenizer::Sequences sequences = {parts_->ids_of(text), parts_->ids_of(pair.value_or(""))};
  const tokenizer::Template& form = parts_->template_for(pair.has_value());
  if (options.max_length) {
    const std::int64_t special = options.adds_special_tokens ? form.count_special() : 0;
    tokenizer::truncate(sequences, std::max<std::int64_t>(*options.max_length - special, 0));
  }
  return form.fill(sequences, options.adds_special_tokens);
}

std::string Tokenizer::decode(std::span<const std::int64_t> ids, bool skips_special_tokens) const {
  std::vector<std::string> tokens;
  tokens.reserve(ids.size());
  for (const std::int64_t id : ids) {
    const std::vector<Parts::Spelling>& all = parts_->spellings;
    const Parts::Spelling* spelling = id >= 0 && id < std::ssize(all) ? &all[id] : nullptr;
    if (spelling == nullptr || !spelling->text) {
      throw Error("the tokenizer has no token with the id ", id)
          .hint("its ids are from 0 to ", std::ssize(all) - 1, "; is it the model's own?");
    }
    if (!skips_special_tokens || !spelling->is_special) tokens.push_back(*spelling->text);
  }
  return parts_->decode(std::move(tokens));
}

std::int64_t Tokenizer::count_special_tokens(bool is_pair) const {
  return parts_->template_for(is_pair).count_special();
}

TokenId Tokenizer::padding_id() const { return parts_->padding_id; }

}  // namespace tsrun
