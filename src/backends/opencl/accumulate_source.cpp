#include <cmath>

#include "backends/opencl/kernel_source.h"
#include "core/text.h"

namespace tsrun::opencl {

// Few long lines are cut into chunks: one pass totals each chunk, one accumulates those totals, and
// the last starts each chunk from the total before it.
void write(const AccumulateKernel& kernel, KernelWriter& writer) {
  const std::int64_t lines = kernel.outer * kernel.inner;
  writer.reaches(lines * kernel.length);
  writer.needs().inputs[0] = kernel.dtype;
  writer.needs().dtypes.insert(kernel.dtype);
  writer.set_output(kernel.dtype);

  const bool is_cut =
      kernel.length > 256 && lines < writer.limits().compute_units * writer.group_size();
  const std::int64_t chunk = is_cut ? std::llround(std::sqrt(kernel.length)) : kernel.length;
  const std::int64_t chunks = divide_up(kernel.length, chunk);
  const auto at = [&](std::string_view array, std::int64_t length, std::string_view i = "i") {
    return cat(array, "[(outer * ", length, " + ", i, ") * ", kernel.inner, " + inner]");
  };
  struct Access {
    std::string start;
    std::string element;
    std::string each;
    std::string last;
  };
  const auto add_pass = [&](std::int64_t length, std::int64_t step, const Access& access) {
    writer.add_items("accumulate", lines * divide_up(length, step),
                     {{"T", cat(type_name(kernel.dtype))},
                      {"COMBINE", combiner(kernel.reduction, kernel.dtype)},
                      {"LENGTH", cat(length)},
                      {"INNER", cat(kernel.inner)},
                      {"CHUNK", cat(step)},
                      {"CHUNKS", cat(divide_up(length, step))},
                      {"START(outer, chunk, inner)", access.start},
                      {"ELEMENT(outer, i, inner)", access.element},
                      {"EACH(outer, i, inner, value)", access.each},
                      {"LAST(outer, i, inner, value)", access.last}});
  };

  const std::string identity = identity_literal(kernel.reduction, kernel.dtype);
  Access whole{identity, at("in0", kernel.length), at("out", kernel.length) + " = value", ""};
  if (is_cut) {
    writer.set_scratch(8 * lines * chunks);
    const std::string totals = "((global T*)scratch)";
    const std::string store = at(totals, chunks) + " = value";
    add_pass(kernel.length, chunk, {identity, whole.element, "", store});
    add_pass(chunks, chunks, {identity, at(totals, chunks), store, ""});
    whole.start = cat("(chunk == 0 ? ", identity, " : ", at(totals, chunks, "chunk - 1"), ")");
  }
  add_pass(kernel.length, chunk, whole);
}

}  // namespace tsrun::opencl
