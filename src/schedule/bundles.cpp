#include "schedule/bundles.h"

#include "schedule/binding.h"
#include "schedule/chains.h"

namespace tsrun {
namespace {

template <class... Kinds>
bool is_one_of(const Kernel& kernel) {
  return (std::holds_alternative<Kinds>(*kernel.work) || ...);
}

class Bundler {
 public:
  using Step = Schedule::Step;

  Bundler(const Program& program, const std::set<const Symbol*>& late, Schedule& schedule)
      : program_(program), schedule_(schedule), steps_(schedule.steps) {
    small_work_.resize(schedule.kernels.size());
    for (const Step& step : steps_) {
      if (step.kind != Step::Kind::Launch || step.phase != Phase::Compute || step.is_lazy ||
          step.flag >= 0 || device_of(step) == host_device)
        continue;
      const Kernel& kernel = schedule.kernels[step.kernel];
      if (std::ranges::none_of(kernel.symbols,
                               [&](const Symbol* symbol) { return late.contains(symbol); }))
        small_work_[step.kernel] = work_if_small(kernel);
    }
  }

  void run() {
    for (std::size_t first = 0; first < steps_.size();)
      first = suits(steps_[first]) ? fill(first) : first + 1;
    form_chains(small_work_, schedule_);
  }

 private:
  int device_of(const Step& step) const { return schedule_.buffers[step.output].device; }
  bool suits(const Step& step) const {
    return step.kernel >= 0 && small_work_[step.kernel] &&
           is_one_of<MapKernel, MatMulKernel>(schedule_.kernels[step.kernel]);
  }

  /// A kernel is small if its launch is a good part of its time on a GPU.
  std::optional<Work> work_if_small(const Kernel& kernel) const {
    constexpr double most_bytes = 32 << 20;
    constexpr double most_flops = 1e10;
    if (!is_one_of<MapKernel, MatMulKernel, ReduceKernel, AttentionKernel>(kernel))
      return std::nullopt;
    const Work work = work_of(program_, kernel, with_estimates({}, kernel.symbols, program_.usual));
    return work.bytes <= most_bytes && work.flops <= most_flops ? std::optional(work)
                                                                : std::nullopt;
  }

  /// Moves later steps up behind the first. Gives the end of the bundle.
  std::size_t fill(std::size_t first) {
    constexpr std::size_t most_members = 8;
    constexpr std::size_t most_passed = 12;
    std::size_t end = first + 1;
    for (std::size_t next = end;
         next < std::min(steps_.size(), end + most_passed) && end - first < most_members; ++next) {
      const Step& step = steps_[next];
      if (step.kind == Step::Kind::Control) break;  // It may have effects.
      const std::span all(steps_);
      const auto can_join = [&](const Step& member) {
        return can_run_with(step, member) || (&member == &steps_[first] && can_lead(member, step));
      };
      const auto can_pass = [&](const Step& other) { return can_run_before(step, other); };
      if (!suits(step) || device_of(step) != device_of(steps_[first]) ||
          !std::ranges::all_of(all.subspan(first, end - first), can_join) ||
          !std::ranges::all_of(all.subspan(end, next - end), can_pass))
        continue;
      schedule_.kernels[step.kernel].link = Link::Beside;
      std::ranges::rotate(all.subspan(end, next + 1 - end),
                          all.subspan(end, next + 1 - end).end() - 1);
      ++end;
    }
    return end;
  }

  static bool reads(const Step& step, int buffer) {
    return std::ranges::count(step.inputs, buffer) > 0;
  }

  bool can_run_with(const Step& step, const Step& member) const {
    return !reads(step, member.output) &&
           (step.output != member.output || has_separate_pieces(step.value));
  }

  /// A norm of one short row is no more than a launch, so a product with few rows may repeat it.
  bool can_lead(const Step& first, const Step& step) const {
    const auto* map = std::get_if<MapKernel>(&*schedule_.kernels[first.kernel].work);
    return map != nullptr && map->body.keeps_last_axis &&
           program_[first.value].as<prim::Assemble>() == nullptr &&
           std::holds_alternative<MatMulKernel>(*schedule_.kernels[step.kernel].work);
  }

  /// A piece may be an append in place, which takes the last reader of its input.
  bool can_run_before(const Step& step, const Step& other) const {
    const bool is_piece = program_[step.value].as<prim::Assemble>() != nullptr;
    return !reads(step, other.output) && step.output != other.output &&
           !(is_piece && step.inputs.size() == 1 && reads(other, step.inputs[0]));
  }

  /// The pieces cover their result, so they do not overlap if they are no larger than that.
  bool has_separate_pieces(ValueId value) const {
    const auto* assemble = program_[value].as<prim::Assemble>();
    if (assemble == nullptr) return false;
    Dim count = 0;
    for (const Window& window : assemble->windows) count += element_count(window.size);
    return count == element_count(assemble->shape);
  }

  const Program& program_;
  Schedule& schedule_;
  std::vector<Step>& steps_;
  std::vector<std::optional<Work>> small_work_;  ///< For each kernel.
};

}  // namespace

void form_bundles(const Program& program, const std::set<const Symbol*>& late_symbols,
                  Schedule& schedule) {
  Bundler(program, late_symbols, schedule).run();
}

}  // namespace tsrun
