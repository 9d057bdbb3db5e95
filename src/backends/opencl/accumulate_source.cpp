#include <cmath>

#include "backends/opencl/kernel_source.h"
#include "core/text.h"

namespace tsrun::opencl {

namespace {

/// The square root makes the passes equally long. No Dim has it, so an open length has 1024 chunks
/// at most.
Dim chunk_for(Dim length) {
  return length.is_fixed() ? std::llround(std::sqrt(length.fixed()))
                           : max(divide_up(length, 1024), 32);
}

}  // namespace

// Few long lines are cut into chunks: one pass totals each chunk, one accumulates those totals, and
// the last starts each chunk from the total before it.
void write(const AccumulateKernel& kernel, KernelWriter& writer) {
  const Dim lines = kernel.outer * kernel.inner;
  writer.reaches(lines * kernel.length);
  writer.needs().inputs[0] = kernel.dtype;
  writer.needs().dtypes.insert(kernel.dtype);
  writer.set_output(kernel.dtype);

  const std::int64_t items = writer.limits().compute_units * writer.group_size();
  const bool is_cut =
      writer.arguments().holds(kernel.length > 256) && writer.arguments().holds(lines < items);
  const Dim chunk = is_cut ? chunk_for(kernel.length) : kernel.length;
  const auto at = [&](std::string_view array, Dim length, std::string_view i = "i") {
    const std::string line = cat("outer * ", writer.index(length), " + ", i);
    return cat(array, "[(", line, ") * ", writer.index(kernel.inner), " + inner]");
  };
  struct Access {
    std::string start;
    std::string element;
    std::string each;
    std::string last;
  };
  const auto add_pass = [&](Dim length, Dim step, const Access& access) {
    const Dim chunks = step == length ? 1 : divide_up(length, step);
    writer.add_items("accumulate", lines * chunks,
                     {{"T", cat(type_name(kernel.dtype))},
                      {"COMBINE", combiner(kernel.reduction, kernel.dtype)},
                      {"LENGTH", writer.index(length)},
                      {"INNER", writer.index(kernel.inner)},
                      {"CHUNK", writer.index(step)},
                      {"CHUNKS", writer.index(chunks)},
                      {"START(outer, chunk, inner)", access.start},
                      {"ELEMENT(outer, i, inner)", access.element},
                      {"EACH(outer, i, inner, value)", access.each},
                      {"LAST(outer, i, inner, value)", access.last}});
  };

  const std::string identity = identity_literal(kernel.reduction, kernel.dtype);
  Access whole{identity, at("in0", kernel.length), at("out", kernel.length) + " = value", ""};
  if (is_cut) {
    const Dim chunks = divide_up(kernel.length, chunk);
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
