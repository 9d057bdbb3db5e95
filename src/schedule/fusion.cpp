#include "schedule/fusion.h"

#include "schedule/attention.h"
#include "schedule/products.h"
#include "schedule/region_builder.h"
#include "schedule/window_matching.h"
#include "schedule/window_sources.h"

namespace tsrun {
namespace {

ReduceKernel reduce_kernel(FusionState& state, Kernel& kernel, ValueId value, Region epilogue) {
  const Instruction& instruction = state.program[value];
  const auto& reduce = *instruction.as<prim::Reduce>();
  Layout destination = Layout::row_major(instruction.type.shape);
  for (const std::int64_t axis : reduce.axes) {
    destination.strides.insert(destination.strides.begin() + axis, 0);
  }
  const ValueId input = instruction.inputs[0];
  RegionBuilder body(state, kernel, state.program[input].type.shape, std::move(destination));
  return {reduce.reduction, body.build(input, false), std::move(epilogue)};
}

WindowKernel window_kernel(FusionState& state, Kernel& kernel, const WindowMatch& match,
                           Region epilogue) {
  const std::optional<int> filter =
      match.filter ? std::optional(state.add_input(kernel, *match.filter)) : std::nullopt;
  return {match.geometry, add_images(state, kernel, match),      filter, std::move(epilogue),
          std::nullopt,   state.program[match.images].type.dtype};
}

GatherKernel gather_kernel(FusionState& state, Kernel& kernel) {
  const Instruction& instruction = state.program[kernel.output];
  const Dims& table = state.program[instruction.inputs[0]].type.shape;
  const ValueType& indices = state.program[instruction.inputs[1]].type;
  return {.table = state.add_input(kernel, instruction.inputs[0]),
          .indices = state.add_input(kernel, instruction.inputs[1]),
          .dtype = held_as(instruction.type.dtype),
          .index_dtype = indices.dtype,
          .batch = table[0],
          .outer = table[1],
          .rows = table[2],
          .picks = indices.shape[1],
          .inner = table[3],
          .origin = instruction.origin};
}

TreesKernel trees_kernel(FusionState& state, Kernel& kernel) {
  const Instruction& instruction = state.program[kernel.output];
  for (const ValueId input : instruction.inputs) kernel.inputs.push_back(state.store(input));
  const auto shape = [&](prim::Trees::Input input) {
    return state.program[instruction.inputs[input]].type.shape;
  };
  return {.op = *instruction.as<prim::Trees>(),
          .dtype = instruction.type.dtype,
          .rows = shape(prim::Trees::Features)[0],
          .columns = shape(prim::Trees::Features)[1],
          .splits = shape(prim::Trees::Splits)[0].fixed(),
          .trees = shape(prim::Trees::Roots)[0].fixed(),
          .packed = std::make_shared<std::shared_ptr<const void>>()};
}

/// The kernel of a primitive that takes part in no fusion. Empty for any other.
std::optional<Kernel> lone_kernel(FusionState& state, ValueId value) {
  const Instruction& instruction = state.program[value];
  if (instruction.inputs.empty()) return std::nullopt;
  const auto& [dtype, shape] = state.program[instruction.inputs[0]].type;
  Kernel kernel{.output = value, .covers = {value}};
  if (instruction.as<prim::Gather>() != nullptr) {
    kernel.work = gather_kernel(state, kernel);
  } else if (const auto* scatter = instruction.as<prim::Scatter>()) {
    kernel.work = ScatterKernel{gather_kernel(state, kernel),
                                state.add_input(kernel, instruction.inputs[2]), scatter->combine};
  } else if (const auto* fold = instruction.as<prim::Fold>()) {
    kernel.work = FoldKernel{fold->sliding, dtype, instruction.type.shape};
  } else if (const auto* running = instruction.as<prim::Accumulate>()) {
    kernel.work = AccumulateKernel{running->reduction, dtype, shape[0], shape[1], shape[2]};
  } else if (const auto* sort = instruction.as<prim::Sort>()) {
    kernel.work = SortKernel{dtype, shape[0], shape[1], sort->count, sort->descending};
  } else if (instruction.as<prim::Trees>() != nullptr) {
    kernel.work = trees_kernel(state, kernel);
  } else {
    return std::nullopt;
  }
  state.add_input(kernel, instruction.inputs[0]);
  return kernel;
}

bool is_control(const Instruction& instruction) {
  return instruction.as<prim::Group>() != nullptr || instruction.as<prim::Host>() != nullptr ||
         instruction.as<prim::Loop>() != nullptr || instruction.as<prim::Result>() != nullptr ||
         instruction.as<prim::Bind>() != nullptr || instruction.as<prim::Check>() != nullptr;
}

/// Its inputs are the instruction's own, in order.
Kernel control_kernel(FusionState& state, ValueId value) {
  const Instruction& instruction = state.program[value];
  Kernel kernel{.output = value, .covers = {value}};
  for (const ValueId input : instruction.inputs) kernel.inputs.push_back(state.store(input));
  if (instruction.eager_inputs() < instruction.inputs.size())
    kernel.condition = {kernel.inputs[0], true};
  return kernel;
}

/// The kernel that computes one side of a prim::Choose into its result, if that side is chosen.
Kernel side_kernel(FusionState& state, ValueId value, bool side) {
  const Instruction& instruction = state.program[value];
  const Dims& shape = state.program[instruction.inputs[side ? 1 : 2]].type.shape;
  Kernel kernel{.condition = {{state.store(instruction.inputs[0]), side}},
                .output = value,
                .covers = {value}};
  RegionBuilder body(state, kernel, shape, Layout::row_major(shape));
  kernel.work = MapKernel{body.build(instruction.inputs[side ? 1 : 2], false)};
  return kernel;
}

/// The kernel that computes one piece of a prim::Assemble straight into its window.
Kernel piece_kernel(FusionState& state, ValueId value, std::size_t piece) {
  const Instruction& instruction = state.program[value];
  const Window& window = instruction.as<prim::Assemble>()->windows[piece];
  Kernel kernel{.output = value, .covers = {value}};
  RegionBuilder body(state, kernel, window.size, layout_of(window, instruction.type.shape));
  kernel.work = MapKernel{body.build(instruction.inputs[piece], false)};
  return kernel;
}

Kernel fused_kernel(FusionState& state, ValueId value) {
  Dims shape = state.program[value].type.shape;
  // The sums of a depthwise convolution have an axis after their channels.
  if (shape.size() > 1 && shape.back() == 1 && state.program[value].as<prim::Reduce>() != nullptr)
    shape.pop_back();
  Kernel kernel{.output = value};
  RegionBuilder builder(state, kernel, shape, Layout::row_major(shape));
  Region region = builder.build(value, true);
  const ValueId core = builder.core();
  if (core < 0) {
    kernel.work = MapKernel{std::move(region)};
  } else if (state.program[core].as<prim::MatMul>() != nullptr) {
    kernel.work = matmul_kernel(state, kernel, core, std::move(region));
  } else if (const auto windows = match_window_reduction(state, core, value)) {
    kernel.work = window_kernel(state, kernel, *windows, std::move(region));
  } else {
    kernel.work = reduce_kernel(state, kernel, core, std::move(region));
  }
  return kernel;
}

/// With those of the reshapes that it reads through, which have no kernel to wait for them.
void add_binders_of(const Program& program, ValueId value, std::vector<ValueId>& binders) {
  const auto add = [&](const Instruction& instruction) {
    for (const ValueId binder : instruction.binders) {
      if (std::ranges::count(binders, binder) == 0) binders.push_back(binder);
    }
  };
  const Instruction& instruction = program[value];
  add(instruction);
  for (ValueId input : std::span(instruction.inputs).first(instruction.eager_inputs())) {
    for (; program[input].as<prim::Reshape>() != nullptr; input = program[input].inputs[0])
      add(program[input]);
  }
}

/// Finds what a kernel's sizes need, and asks for the kernels that bind them.
void note_sizes(FusionState& state, Kernel& kernel) {
  const Program& program = state.program;
  std::vector<ValueId> values = kernel.covers;
  values.push_back(kernel.output);
  for (const ValueId value : values) {
    if (kernel.work) program.add_symbols_of(program[value], kernel.symbols);
    add_binders_of(program, value, kernel.binders);
  }
  add_symbols(program[kernel.output].type.shape, kernel.symbols);
  for (std::size_t i = 0; kernel.work && i < kernel.inputs.size(); ++i)
    add_symbols(program[kernel.inputs[i]].type.shape, kernel.symbols);
  for (const ValueId binder : kernel.binders) state.store(binder);
}

}  // namespace

std::vector<ValueId> roots_with_binders(const Program& program) {
  std::vector<ValueId> binders;
  std::vector<ValueId> roots = program.roots();
  for (const ValueId root : roots) {
    if (program[root].as<prim::Reshape>() != nullptr) add_binders_of(program, root, binders);
  }
  roots.insert(roots.end(), binders.begin(), binders.end());
  return roots;
}

std::vector<Kernel> fuse(const Program& program, const std::vector<int>& device_of,
                         const FusionOptions& options) {
  FusionState state{program, device_of, options};
  for (const ValueId root : roots_with_binders(program)) state.store(root);

  const std::map<ValueId, ValueId> attention = find_attention(state);
  for (const auto& [output, result] : attention) state.store(output);

  // A kernel only ever asks for earlier values, so one backward pass finds them all.
  std::vector<Kernel> kernels;
  for (ValueId value = program.size(); value-- > 0;) {
    const Instruction& instruction = program[value];
    if (!state.stored[value] || instruction.is_given()) continue;
    const std::size_t first = kernels.size();
    if (instruction.as<prim::Assemble>() != nullptr) {
      for (std::size_t piece = instruction.inputs.size(); piece-- > 0;) {
        kernels.push_back(piece_kernel(state, value, piece));
      }
    } else if (instruction.as<prim::Choose>() != nullptr) {
      for (const bool side : {false, true}) kernels.push_back(side_kernel(state, value, side));
    } else if (attention.contains(value)) {
      kernels.push_back(attention_kernel(state, value, attention.at(value)));
    } else if (is_control(instruction)) {
      kernels.push_back(control_kernel(state, value));
    } else if (std::optional<Kernel> lone = lone_kernel(state, value)) {
      kernels.push_back(std::move(*lone));
    } else {
      kernels.push_back(fused_kernel(state, value));
    }
    for (Kernel& kernel : std::span(kernels).subspan(first)) note_sizes(state, kernel);
  }
  std::ranges::reverse(kernels);
  if (options.fuse) join_window_sources(state, kernels);
  for (Kernel& kernel : kernels) std::ranges::sort(kernel.covers);
  return kernels;
}

}  // namespace tsrun
