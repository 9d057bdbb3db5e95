#include "generate/op_reference.h"

#include <doctest/doctest.h>

#include "io/file.h"

namespace tsrun {
namespace {

TEST_CASE("the op reference in the manual is the registry's") {
  const bool is_current =
      read_file(TSRUN_SOURCE_DIR "/man/tsrun-ops.7.md").view() == generate::op_reference();
  CHECK_MESSAGE(is_current,
                "it is stale; to write it again: build/tsrun_generate ops man/tsrun-ops.7.md");
}

}  // namespace
}  // namespace tsrun
