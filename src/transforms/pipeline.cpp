#include "transforms/pipeline.h"

#include "transforms/appends.h"
#include "transforms/channels_last.h"
#include "transforms/cropped_convolutions.h"
#include "transforms/deep_products.h"
#include "transforms/means.h"
#include "transforms/narrow_operands.h"
#include "transforms/patterns.h"
#include "transforms/quotients.h"
#include "transforms/rewriter.h"
#include "transforms/swapped_halves.h"
#include "transforms/verify.h"

namespace tsrun {

Program run_passes(Program program, bool fuses, bool verifies) {
  const auto run = [&](std::string_view name, const std::function<Program(Program)>& pass) {
    program = pass(std::move(program));
    if (verifies) verify(program, name);
  };
  if (verifies) verify(program, "lowering");
  run("removing marks", remove_marks);
  run("finding composites", find_composites);
  run("scaling means", scale_means);
  run("multiplying before erf", multiply_before_erf);
  if (!fuses) return program;
  run("appending in place", append_in_place);
  run("cropping convolutions", crop_convolutions);
  run("keeping operands narrow", keep_operands_narrow);
  run("selecting swapped halves", select_swapped_halves);
  run("keeping channels last", keep_channels_last);
  run("splitting deep products", split_deep_products);
  return program;
}

}  // namespace tsrun
