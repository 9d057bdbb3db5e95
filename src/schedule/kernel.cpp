#include "schedule/kernel.h"

#include <cstring>

#include "core/text.h"
#include "ir/scalar_info.h"

namespace tsrun {
namespace {

/// How the right operand is stored, if it is not as the sums are: "_int8", "_float16".
std::string precision_of(const MatMulKernel& product) {
  if (!product.encoding) return {};
  return is_half(product.right.dtype) || is_small_float(product.right.dtype)
             ? cat("_", product.right.dtype)
             : cat("_int", product.encoding->bits);
}

}  // namespace

std::pair<MatMulKernel*, int> product_in(Kernel& kernel) {
  if (!kernel.work) return {};
  auto* windows = std::get_if<WindowKernel>(&*kernel.work);
  if (windows != nullptr && windows->source) return {&*windows->source, windows->images};
  return {std::get_if<MatMulKernel>(&*kernel.work), 0};
}

Dim count_points(const Kernel::Work& work) {
  return std::visit(
      Overloaded{[](const MapKernel& map) { return map.body.space.count(); },
                 [](const GatherKernel& gather) {
                   return gather.batch * gather.outer * gather.picks * gather.inner;
                 },
                 [](const ScatterKernel& scatter) {
                   return scatter.gather.batch * scatter.gather.outer * scatter.gather.rows *
                          scatter.gather.inner;
                 },
                 [](const FoldKernel& fold) { return element_count(fold.shape); },
                 [](const AccumulateKernel& running) {
                   return running.outer * running.length * running.inner;
                 },
                 [](const SortKernel& sort) { return sort.rows * sort.count; },
                 [](const TreesKernel& trees) { return trees.rows * trees.op.targets; },
                 [](const AttentionKernel& attention) {
                   return element_count(attention.batch) * attention.queries *
                          attention.value_depth;
                 },
                 [](const auto& with_epilogue) { return with_epilogue.epilogue.space.count(); }},
      work);
}

Dim count_terms(const Kernel::Work& work) {
  if (const auto* reduce = std::get_if<ReduceKernel>(&work))
    return reduce->body.space.with_axes(reduce->axes(true)).count();
  if (const auto* scatter = std::get_if<ScatterKernel>(&work)) return scatter->gather.picks;
  const auto* product = std::get_if<MatMulKernel>(&work);
  return product != nullptr ? product->k : 1;
}

std::optional<std::size_t> copied_input(const Kernel& kernel) {
  if (const auto* scatter = std::get_if<ScatterKernel>(&*kernel.work)) {
    const int table = scatter->gather.table;
    return table != scatter->updates && table != scatter->gather.indices
               ? std::optional<std::size_t>(table)
               : std::nullopt;
  }
  const auto* map = std::get_if<MapKernel>(&*kernel.work);
  if (map == nullptr || kernel.condition || map->body.terms.size() != 1) return std::nullopt;
  const Term& term = map->body.terms[0];
  const Space& space = map->body.space;
  const bool is_plain_copy = term.kind == Term::Kind::Load &&
                             space.is_row_major(space.layouts[0]) &&
                             space.is_row_major(space.layouts[term.layout]);
  return is_plain_copy ? std::optional<std::size_t>(term.operand) : std::nullopt;
}

Kernel without_terms(Kernel kernel) {
  if (const auto* scatter = std::get_if<ScatterKernel>(&*kernel.work)) {
    const Term load{.kind = Term::Kind::Load,
                    .dtype = scatter->gather.dtype,
                    .operand = scatter->gather.table,
                    .layout = 1};
    const Dims all = {count_points(*kernel.work)};
    kernel.work = MapKernel{{{all, {Layout::row_major(all), Layout::row_major(all)}}, {load}}};
    return kernel;
  }
  const auto* reduce = std::get_if<ReduceKernel>(&*kernel.work);
  Region body =
      reduce != nullptr ? reduce->epilogue : std::get<MatMulKernel>(*kernel.work).epilogue;
  for (Term& term : body.terms) {
    if (term.kind != Term::Kind::Core) continue;
    const Tensor start =
        identity_of(reduce != nullptr ? reduce->reduction : Reduction::Sum, term.dtype);
    term = {.kind = Term::Kind::Literal, .dtype = term.dtype};
    std::memcpy(&term.bits, start.data(), start.bytes());
  }
  kernel.work = MapKernel{std::move(body)};
  return kernel;
}

std::string describe(const Kernel& kernel) {
  std::vector<std::string> steps;
  const auto add = [&](std::string_view step) {
    if (std::ranges::find(steps, step) == steps.end()) steps.emplace_back(step);
  };
  const auto add_all = [&](const Region& region) {
    for (const Term& term : region.terms) {
      if (term.kind == Term::Kind::Apply) add(info_of(term.function).name);
      if (term.kind == Term::Kind::Position) add("range");
      if (term.kind == Term::Kind::ReduceRow) add(name_of(term.reduction));
    }
  };
  const auto add_product = [&](const MatMulKernel& product) {
    add(cat(product.windows ? "convolve" : "matmul", precision_of(product)));
    add_all(product.epilogue);
  };
  std::visit(
      Overloaded{
          [&](const MapKernel& map) { add_all(map.body); },
          [&](const ReduceKernel& reduce) {
            add_all(reduce.body);
            add(name_of(reduce.reduction));
            add_all(reduce.epilogue);
          },
          add_product,
          [&](const WindowKernel& windows) {
            if (windows.source) add_product(*windows.source);
            add(windows.filter ? "depthwise" : "max_pool");
            add_all(windows.epilogue);
          },
          [&](const GatherKernel&) { add("gather"); },
          [&](const ScatterKernel&) { add("scatter"); }, [&](const FoldKernel&) { add("fold"); },
          [&](const AccumulateKernel& running) { add(cat("cum", name_of(running.reduction))); },
          [&](const AttentionKernel&) { add("attention"); },
          [&](const TreesKernel&) { add("trees"); }, [&](const SortKernel&) { add("sort"); }},
      *kernel.work);
  return steps.empty() ? "copy" : join(steps, "+");
}

}  // namespace tsrun
