#pragma once

#include <random>
#include <string>

#include "tests/fuzz/targets.h"

namespace tsrun::fuzz {

/// Changes one word, number or field and leaves the rest well formed. Such an input gets past the
/// parser to the ops, which few of libFuzzer's own mutations do.
std::string mutate(std::string input, Syntax syntax, std::minstd_rand& random);

/// libFuzzer's own mutation.
std::string mutate_bytes(std::string input, std::size_t longest);

/// Gives the chunks of a PNG file the checksums without which libpng would not look at them.
void mend_png_checksums(std::string& input);

}  // namespace tsrun::fuzz
