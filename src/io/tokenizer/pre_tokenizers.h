#pragma once

#include "io/tokenizer/spec.h"

namespace tsrun::tokenizer {

/// A part of a text that is not empty. No token reaches across two.
struct Word {
  std::string_view text;
  bool is_first;  ///< It starts where the whole text does.
};

using WordSink = std::function<void(Word)>;
using PreTokenizer = std::function<void(Word word, const WordSink& parts)>;

PreTokenizer read_pre_tokenizer(const Spec& spec);

/// The settings that the Metaspace pre-tokenizer shares with its decoder.
struct Metaspace {
  enum class Prefix : std::uint8_t { Always, First, Never };

  explicit Metaspace(const Spec& spec);

  std::string mark;  ///< Stands for a space.
  Prefix prefix = Prefix::Always;
};

}  // namespace tsrun::tokenizer
