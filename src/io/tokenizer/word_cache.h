#pragma once

#include "io/tokenizer/models.h"

namespace tsrun::tokenizer {

/// Most words of a text have come before. Each thread remembers some short ones, in a table of a
/// fixed size.
WordEncoder with_word_cache(WordEncoder encode);

}  // namespace tsrun::tokenizer
