#include "io/tokenizer/decoders.h"

#include <algorithm>
#include <charconv>

#include "io/tokenizer/matcher.h"
#include "io/tokenizer/pre_tokenizers.h"

namespace tsrun::tokenizer {
namespace {

using Texts = std::vector<std::string>;
using DecodingStep = std::function<void(Texts& tokens)>;

void replace_text(std::string& text, std::string_view old, std::string_view replacement) {
  if (!old.empty() && text.find(old) != std::string::npos)
    text = with_replacement(text, match_text(std::string(old)), replacement);
}

/// Takes out the spaces that splitting English has put in.
void close_gaps(std::string& token) {
  for (const std::string_view gap : {" .", " ?", " !", " ,"})
    replace_text(token, gap, gap.substr(1));
  replace_text(token, " ' ", "'");
  replace_text(token, " do not", " don't");
  for (const std::string_view gap : {" n't", " 'm", " 's", " 've", " 're"})
    replace_text(token, gap, gap.substr(1));
}

void decode_byte_level(Texts& tokens) {
  std::string bytes;
  for (const std::string& token : tokens) bytes += bytes_spelt_by(token).value_or(token);
  tokens = {mended_utf8(bytes)};
}

std::optional<char> byte_of(std::string_view token) {
  unsigned byte = 0;
  const bool is_byte = token.size() == 6 && token.starts_with("<0x") && token.ends_with('>') &&
                       std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5];
  return is_byte ? std::optional(static_cast<char>(byte)) : std::nullopt;
}

void decode_byte_tokens(Texts& tokens) {
  Texts decoded;
  std::string bytes;
  const auto end_run = [&] {
    if (!is_utf8(bytes)) {
      decoded.insert(decoded.end(), bytes.size(), "\uFFFD");
    } else if (!bytes.empty()) {
      decoded.push_back(bytes);
    }
    bytes.clear();
  };
  for (std::string& token : tokens) {
    if (const std::optional<char> byte = byte_of(token)) {
      bytes += *byte;
    } else {
      end_run();
      decoded.push_back(std::move(token));
    }
  }
  end_run();
  tokens = std::move(decoded);
}

DecodingStep word_piece_step(const Spec& spec) {
  return [prefix = entry_or<std::string>(spec, "prefix", "##"),
          cleans = entry_or(spec, "cleanup", true)](Texts& tokens) {
    for (std::string& token : tokens) {
      if (&token != tokens.data())
        token = token.starts_with(prefix) ? token.substr(prefix.size()) : cat(" ", token);
      if (cleans) close_gaps(token);
    }
  };
}

DecodingStep metaspace_step(const Spec& spec) {
  return [metaspace = Metaspace(spec)](Texts& tokens) {
    for (std::string& token : tokens) {
      const bool has_prefix =
          &token == tokens.data() && metaspace.prefix != Metaspace::Prefix::Never;
      replace_text(token, metaspace.mark, has_prefix ? "" : " ");
    }
  };
}

DecodingStep suffix_step(const Spec& spec) {
  return [suffix = entry_or<std::string>(spec, "suffix", "</w>")](Texts& tokens) {
    for (std::string& token : tokens)
      replace_text(token, suffix, &token == &tokens.back() ? "" : " ");
  };
}

/// For connectionist temporal classification, where a token lasts for several frames.
DecodingStep ctc_step(const Spec& spec) {
  return [blank = entry_or<std::string>(spec, "pad_token", "<pad>"),
          delimiter = entry_or<std::string>(spec, "word_delimiter_token", "|"),
          cleans = entry_or(spec, "cleanup", true)](Texts& tokens) {
    tokens.erase(std::unique(tokens.begin(), tokens.end()), tokens.end());
    for (std::string& token : tokens) {
      replace_text(token, blank, "");
      if (!cleans) continue;
      close_gaps(token);
      replace_text(token, delimiter, " ");
    }
  };
}

DecodingStep strip_step(const Spec& spec) {
  const std::string& mark = text_in(spec.at("content"));
  if (mark.empty()) throw Error("'content' is empty");
  return [mark, leading = count_in(spec.at("start")),
          trailing = count_in(spec.at("stop"))](Texts& tokens) {
    for (std::string& token : tokens) {
      std::string_view rest = token;
      for (std::size_t i = 0; i < leading && rest.starts_with(mark); ++i)
        rest.remove_prefix(mark.size());
      for (std::size_t i = 0; i < trailing && rest.ends_with(mark); ++i)
        rest.remove_suffix(mark.size());
      token = std::string(rest);
    }
  };
}

DecodingStep replace_step(const Spec& spec) {
  return [matcher = read_matcher(spec.at("pattern")),
          content = text_in(spec.at("content"))](Texts& tokens) {
    for (std::string& token : tokens) token = with_replacement(token, matcher, content);
  };
}

DecodingStep read_decoding_step(const Spec& spec, const std::string& type) {
  if (type == "ByteLevel") return decode_byte_level;
  if (type == "ByteFallback") return decode_byte_tokens;
  if (type == "Fuse") return [](Texts& tokens) { tokens = {join(tokens, "")}; };
  if (type == "WordPiece") return word_piece_step(spec);
  if (type == "Metaspace") return metaspace_step(spec);
  if (type == "BPEDecoder") return suffix_step(spec);
  if (type == "CTC") return ctc_step(spec);
  if (type == "Strip") return strip_step(spec);
  if (type == "Replace") return replace_step(spec);
  throw unsupported_part(type);
}

}  // namespace

Decoder read_decoder(const Spec& spec) {
  std::vector<DecodingStep> steps;
  for_each_step(spec, "decoders", [&](const Spec& step, const std::string& type) {
    steps.push_back(read_decoding_step(step, type));
  });
  return [steps = std::move(steps), separator = spec.is_null() ? " " : ""](Texts tokens) {
    for (const DecodingStep& step : steps) step(tokens);
    return join(tokens, separator);
  };
}

}  // namespace tsrun::tokenizer
