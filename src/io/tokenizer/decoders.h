#pragma once

#include "io/tokenizer/spec.h"

namespace tsrun::tokenizer {

/// Makes text of the texts of tokens.
using Decoder = std::function<std::string(std::vector<std::string> tokens)>;

Decoder read_decoder(const Spec& spec);

}  // namespace tsrun::tokenizer
