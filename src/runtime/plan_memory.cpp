#include "runtime/plan_memory.h"

#include <algorithm>
#include <utility>

#include "core/scoped_value.h"

namespace tsrun {
namespace {

using Step = Schedule::Step;

/// Whether a kernel needs one of its inputs only to pack it.
bool only_packs(const Kernel& kernel, int input) {
  const auto* product = kernel.work ? std::get_if<MatMulKernel>(&*kernel.work) : nullptr;
  if (product == nullptr || !product->right.weight || product->left.input == input) return false;
  const auto loads_it = [&](const Term& term) {
    return term.kind == Term::Kind::Load && term.operand == input;
  };
  const auto is_it = [&](const auto& part) { return part && part->input == input; };
  const auto& encoding = product->encoding;
  const bool is_packed = encoding ? (product->right.input == input || is_it(encoding->scales) ||
                                     is_it(encoding->zeros)) &&
                                        !is_it(encoding->left_zero)
                                  : product->right.input == input && !product->windows;
  return is_packed && std::ranges::none_of(product->epilogue.terms, loads_it);
}

}  // namespace

PlanMemory::PlanMemory(const Program& program, Schedule& schedule, Context& context,
                       Workspace& workspace)
    : program_(program),
      schedule_(schedule),
      context_(context),
      workspace_(workspace),
      buffers_(schedule.buffers.size()) {
  for (int buffer = 0; buffer < std::ssize(buffers_); ++buffer) {
    buffers_[buffer].block = &buffers_[buffer].own;
    has_pooled_ = has_pooled_ || is_pooled(buffer);
    if (schedule.buffers[buffer].given >= 0 && constant_in(buffer) == nullptr)
      fed_.push_back(buffer);
  }
  for (const auto* list : {&schedule.results, &schedule.kept}) {
    for (const int buffer : *list) {
      const Schedule::Buffer& wanted = schedule.buffers[buffer];
      if (wanted.given >= 0 || wanted.written == Phase::Setup || buffers_[buffer].recycler)
        continue;
      buffers_[buffer].recycler.emplace(context.devices[wanted.device]);
      handed_.push_back(buffer);
    }
  }
  find_weights(schedule);
  take_slots();
}

const Tensor* PlanMemory::constant_in(int buffer) const {
  const ValueId given = schedule_.buffers[buffer].given;
  const auto* constant = given >= 0 ? program_[given].as<prim::Constant>() : nullptr;
  return constant != nullptr ? &constant->value : nullptr;
}

void PlanMemory::find_weights(Schedule& schedule) {
  constexpr std::size_t fewest_shared_bytes = 1024;
  WeightStore::Found found;
  for (const Step& step : schedule.steps) {
    const Schedule::Buffer& output = schedule.buffers[step.output];
    // Strings point into the plan that made them.
    if (step.phase == Phase::Setup && !output.is_temporary && output.bytes >= fewest_shared_bytes &&
        program_[step.value].type.dtype != DType::String)
      buffers_[step.output].weight = context_.weights.find(program_, step.value, found);
    if (step.kind == Step::Kind::Launch && output.device == host_device)
      find_packed_weights(step, schedule.kernels[step.kernel], found);
  }
}

void PlanMemory::find_packed_weights(const Step& step, Kernel& kernel, WeightStore::Found& found) {
  const auto [product, first_input] = product_in(kernel);
  // A single column gains nothing from packing.
  if (product == nullptr || (product->n == 1 && !product->encoding)) return;
  const std::vector<MatMulKernel::Operand*> parts = product->right_parts();
  for (const MatMulKernel::Operand* part : parts) {
    if (!part->is_reused ||
        schedule_.buffers[step.inputs[first_input + part->input]].written != Phase::Setup)
      return;
  }
  for (MatMulKernel::Operand* part : parts) {
    const int input = first_input + part->input;
    part->weight = buffers_[step.inputs[input]].weight =
        context_.weights.find(program_, kernel.inputs[input], found);
  }
}

/// The largest buffer takes the first slot, so that the plans' needs are alike.
void PlanMemory::take_slots() {
  std::vector<bool> is_fetched(buffers_.size());
  for (const Step& step : schedule_.steps) {
    if (step.phase == Phase::Fetch) is_fetched[step.inputs[0]] = true;
  }
  std::vector<int> passing;
  for (int buffer = 0; buffer < std::ssize(buffers_); ++buffer) {
    if (schedule_.buffers[buffer].written == Phase::Compute && !buffers_[buffer].recycler &&
        !is_fetched[buffer] && !is_pooled(buffer))
      passing.push_back(buffer);
  }
  std::ranges::sort(passing, std::greater(),
                    [&](int buffer) { return schedule_.buffers[buffer].bytes; });
  std::map<int, std::size_t> taken;
  for (const int buffer : passing) {
    const int device = schedule_.buffers[buffer].device;
    buffers_[buffer].block = &workspace_.slot(device, taken[device]++);
  }
}

void PlanMemory::feed(int buffer, Block block, bool is_donated) {
  buffers_[buffer].own = std::move(block);
  buffers_[buffer].is_donated = is_donated;
}

std::vector<bool> PlanMemory::find_read_after_setup() const {
  std::vector<bool> is_read(buffers_.size());
  for (const int buffer : schedule_.results) is_read[buffer] = true;
  for (const int buffer : schedule_.kept) is_read[buffer] = true;
  for (const Step& step : schedule_.steps) {
    if (step.flag >= 0) is_read[step.flag] = true;
    for (int i = 0; step.phase != Phase::Setup && i < std::ssize(step.inputs); ++i) {
      if (step.kind != Step::Kind::Launch || !only_packs(schedule_.kernels[step.kernel], i))
        is_read[step.inputs[i]] = true;
    }
  }
  return is_read;
}

/// Takes what the store has, and gives the steps that make the rest.
std::vector<int> PlanMemory::find_setup_steps() {
  std::vector<ValueId> wanted(buffers_.size(),
                              -1);  // Temporaries share a buffer, so this says which.
  std::vector<int> steps;
  for (auto index = static_cast<int>(schedule_.steps.size()); index-- > 0;) {
    const Step& step = schedule_.steps[index];
    if (step.phase != Phase::Setup) continue;
    const Schedule::Buffer& output = schedule_.buffers[step.output];
    Buffer& buffer = buffers_[step.output];
    if (buffer.weight && buffer.weight->memory_on(output.device)) {
      buffer.own = {buffer.weight->memory_on(output.device), output.bytes};
    } else if (!output.is_temporary || wanted[step.output] == step.value ||
               step.kind == Step::Kind::Control || step.flag >= 0) {
      steps.push_back(index);
      for (std::size_t i = 0; i < step.inputs.size(); ++i)
        wanted[step.inputs[i]] =
            step.kernel >= 0 ? schedule_.kernels[step.kernel].inputs[i] : step.value;
      if (step.flag >= 0) wanted[step.flag] = schedule_.kernels[step.kernel].condition->flag;
    }
  }
  std::ranges::reverse(steps);
  return steps;
}

/// A constant that only the setup reads is not needed in memory after it.
void PlanMemory::run_on_lent_constants(int step, std::size_t input,
                                       const std::function<void(int)>& run) {
  const std::vector<int>& inputs = schedule_.steps[step].inputs;
  while (input < inputs.size() &&
         (buffers_[inputs[input]].own.memory || constant_in(inputs[input]) == nullptr))
    ++input;
  if (input == inputs.size()) return run(step);
  constant_in(inputs[input])->lend([&](const DeviceMemory& elements) {
    const ScopedValue lent(buffers_[inputs[input]].own, {elements});
    run_on_lent_constants(step, input + 1, run);
  });
}

void PlanMemory::set_up(const std::function<void(int)>& run) {
  constexpr std::size_t fewest_lent_bytes = 64 << 10;
  const std::vector<bool> is_read_later = find_read_after_setup();
  for (int buffer = 0; buffer < std::ssize(buffers_); ++buffer) {
    const Tensor* constant = constant_in(buffer);
    if (constant != nullptr && (is_read_later[buffer] || constant->bytes() < fewest_lent_bytes))
      buffers_[buffer].own = {constant->storage(), constant->bytes()};
  }
  for (const int step : find_setup_steps()) run_on_lent_constants(step, 0, run);
}

void PlanMemory::finish_setup() {
  for (int number = 0; number < std::ssize(buffers_); ++number) {
    const Schedule::Buffer& wanted = schedule_.buffers[number];
    Buffer& buffer = buffers_[number];
    if (wanted.written != Phase::Setup || wanted.given >= 0) continue;
    if (buffer.weight) buffer.weight->memory_on(wanted.device) = buffer.own.memory;
    if (wanted.is_temporary) buffer.own = {};
  }
}

void PlanMemory::begin(Phase phase) {
  for (const int buffer : handed_) {
    if (schedule_.buffers[buffer].written == phase) buffers_[buffer].own = {};
  }
}

std::map<int, std::size_t> PlanMemory::shortfall(const std::vector<std::size_t>& bytes) const {
  std::map<int, std::size_t> needs;
  for (int number = 0; number < std::ssize(buffers_); ++number) {
    const Schedule::Buffer& wanted = schedule_.buffers[number];
    const Buffer& buffer = buffers_[number];
    const bool is_shared = buffer.weight && buffer.weight->memory_on(wanted.device);
    if (wanted.given >= 0 || is_shared || is_pooled(number) ||
        bytes[number] <= buffer.block->capacity)
      continue;
    // Each size is below 2^59, but there may be many.
    needs[wanted.device] = std::min(needs[wanted.device] + bytes[number] - buffer.block->capacity,
                                    std::size_t{1} << 62);
  }
  return needs;
}

void PlanMemory::reserve(const std::vector<std::size_t>& bytes) {
  for (int number = 0; number < std::ssize(buffers_); ++number) {
    const Schedule::Buffer& wanted = schedule_.buffers[number];
    if (wanted.written != Phase::Setup && !buffers_[number].recycler && !is_pooled(number) &&
        bytes[number] > 0)
      buffers_[number].block->reserve(context_.devices[wanted.device], bytes[number]);
  }
}

std::byte* PlanMemory::grow(int buffer, std::size_t bytes) {
  Buffer& own = buffers_[buffer];
  const Schedule::Buffer& wanted = schedule_.buffers[buffer];
  if (own.recycler) {
    own.own = own.recycler->next(bytes);
  } else if (is_pooled(buffer)) {
    free(buffer);
    own.own = workspace_.pool(wanted.device).take(context_.devices[wanted.device], bytes);
  } else {
    own.block->reserve(context_.devices[wanted.device],
                       wanted.written == Phase::Setup ? std::max(bytes, wanted.bytes) : bytes);
  }
  return own.block->memory.get();
}

void PlanMemory::count_reads(const Step& step) {
  buffers_[step.output].reads_left = schedule_.buffers[step.output].pooled_reads;
  for (const int input : step.inputs) {
    if (is_pooled(input) && --buffers_[input].reads_left == 0) free(input);
  }
}

void PlanMemory::free(int buffer) {
  if (Block block = std::exchange(buffers_[buffer].own, {}); block.memory)
    workspace_.pool(schedule_.buffers[buffer].device).give_back(std::move(block));
}

void PlanMemory::hand_back(int from, int to) {
  std::swap(*buffers_[from].block, *buffers_[to].block);
  buffers_[from].is_donated = true;
}

bool PlanMemory::hand_over(int from, int to, std::size_t bytes) {
  Buffer& source = buffers_[from];
  Buffer& target = buffers_[to];
  const bool is_given = schedule_.buffers[from].given >= 0;
  if ((is_given && !source.is_donated) || bytes > source.block->capacity) return false;
  if (is_pooled(to)) for_writing(to, bytes);  // The pool must not gain a block in each run.
  // Whoever donated a block will recycle it.
  if (target.recycler && !is_given) {
    grow(to, bytes);
    target.recycler->trade(target.own, *source.block);
  }
  std::swap(*source.block, *target.block);
  source.is_donated = false;
  return true;
}

}  // namespace tsrun
