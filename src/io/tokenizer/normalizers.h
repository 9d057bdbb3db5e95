#pragma once

#include "io/tokenizer/spec.h"

namespace tsrun::tokenizer {

using Normalizer = std::function<std::string(std::string_view)>;

Normalizer read_normalizer(const Spec& spec);

/// SentencePiece's table of replacements, in base64.
Normalizer precompiled_normalizer(std::string_view base64);

}  // namespace tsrun::tokenizer
