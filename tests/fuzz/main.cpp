// What libFuzzer calls. TSRUN_FUZZ_TARGET names the target, and TSRUN_FUZZ_FOLDER a folder for its
// files. scripts/fuzz sets both.

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "core/time_limit.h"
#include "tests/fuzz/mutations.h"
#include "tests/fuzz/targets.h"

namespace {

using namespace tsrun::fuzz;

const Target* target = nullptr;
const char* folder = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* name = std::getenv("TSRUN_FUZZ_TARGET");
  folder = std::getenv("TSRUN_FUZZ_FOLDER");
  for (const Target& each : all_targets()) {
    if (name != nullptr && each.name == name) target = &each;
  }
  if (target != nullptr && folder != nullptr) return 0;
  std::fputs("TSRUN_FUZZ_TARGET must name a target, and TSRUN_FUZZ_FOLDER a folder\n", stderr);
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const tsrun::TimeLimit time(0.25);
  try_input(*target, {data, size}, folder);
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t longest,
                                               unsigned seed) {
  std::minstd_rand random(seed);
  std::string input(data, size);
  const bool keeps_form = random() % 4 < (target->syntax == Syntax::Binary ? 1 : 3);
  input = keeps_form ? mutate(input, target->syntax, random) : mutate_bytes(input, longest);
  mend_png_checksums(input);
  return input.copy(data, longest);
}
